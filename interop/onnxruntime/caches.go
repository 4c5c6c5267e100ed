package onnxruntime

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"slices"

	"github.com/edsrzf/mmap-go"

	"github.com/tensorbuf/tensorbuf/internal/memory"
	"github.com/tensorbuf/tensorbuf/internal/onnx/onnxproto"
)

// cacheOperators has the operators that can update a cache in place. Each pair is
// the position of a past among the inputs, and of its present among the outputs.
var cacheOperators = map[string][][2]int{
	"com.microsoft:GroupQueryAttention": {{3, 1}, {4, 2}},
	":TensorScatter":                    {{0, 0}},
	":ScatterND":                        {{0, 0}},
}

// Fields of onnx.proto.
const nodeDomain, attributeGraph = 7, 6

// findCaches returns the past of each present that may overwrite it. Most operators, such as
// Transpose, go wrong in place, and the runtime does not say which. So this reads the graph.
// It returns nil for a model that it cannot read, which only costs copies.
func findCaches(model onnxproto.Message) map[string]string {
	graph, err := model.Last(onnxproto.ModelGraph)
	if err != nil {
		return nil
	}
	pasts, readers := map[string]string{}, map[string]int{}
	var subgraphs []onnxproto.Message
	err = graph.Each(onnxproto.GraphNode, func(node onnxproto.Message) error {
		op, errOp := node.Last(onnxproto.NodeOp)
		domain, errDomain := node.Last(nodeDomain)
		name := string(domain) + ":" + string(op)
		if name == ":Shape" { // It reads no elements.
			return nil
		}
		var inputs, outputs []string
		err := errors.Join(errOp, errDomain,
			node.Each(onnxproto.NodeInput, appendTo(&inputs)), node.Each(onnxproto.NodeOutput, appendTo(&outputs)),
			node.Each(onnxproto.NodeAttribute, func(attribute onnxproto.Message) error {
				return attribute.Each(attributeGraph, func(subgraph onnxproto.Message) error {
					subgraphs = append(subgraphs, subgraph)
					return nil
				})
			}))
		for _, input := range inputs {
			readers[input]++
		}
		for _, pair := range cacheOperators[name] {
			if pair[0] < len(inputs) && pair[1] < len(outputs) {
				pasts[outputs[pair[1]]] = inputs[pair[0]]
			}
		}
		return err
	})
	if err != nil {
		return nil
	}
	maps.DeleteFunc(pasts, func(_, past string) bool {
		return readers[past] > 1 || slices.ContainsFunc(subgraphs, func(g onnxproto.Message) bool { return bytes.Contains(g, []byte(past)) })
	})
	return pasts
}

func appendTo(names *[]string) func(onnxproto.Message) error {
	return func(name onnxproto.Message) error {
		*names = append(*names, string(name))
		return nil
	}
}

// findCachesInFile maps the file, so that its weights are not read.
func findCachesInFile(path string) map[string]string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	data, err := mmap.Map(file, mmap.RDONLY, 0)
	if err != nil {
		return nil
	}
	life := memory.NewLifetime(func() { _ = data.Unmap() })
	defer life.Close()
	hold, _ := life.Hold() // It catches the fault if the file is cut short.
	defer hold.Release(&err)
	return findCaches(onnxproto.Message(data))
}

// addCaches checks the pairs from WithInPlace, and adds those that findCaches found.
func (s *Session) addCaches(found map[string]string) error {
	err := errors.Join(checkNames("input", s.inputs, maps.Values(s.inPlace)), checkNames("output", s.outputs, maps.Keys(s.inPlace)))
	for present, past := range found {
		if s.inPlace[present] == "" && findPort(s.outputs, past) < 0 {
			s.inPlace[present] = past
		}
	}
	return err
}
