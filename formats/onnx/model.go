package onnx

import (
	"cmp"
	"fmt"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/internal/onnx/onnxproto"
	"github.com/tensorbuf/tensorbuf/internal/onnx/onnxtype"
)

// maxDepth limits the nesting of subgraphs. It is more than protobuf's own
// parser takes: 100 levels of messages, of which a subgraph uses three.
const maxDepth = 64

// A scope is a GraphProto or a FunctionProto.
type scope struct {
	message  onnxproto.Message
	function bool
	depth    int
}

// A modelReader visits scopes breadth first, so the main graph's tensors come first.
type modelReader struct {
	*reader
	queue []scope
}

func (r *reader) addModel(model onnxproto.Message) error {
	m := modelReader{reader: r}
	graph := m.enqueue(scope{})
	err := cmp.Or(
		model.Each(onnxproto.ModelGraph, graph),
		model.Each(onnxproto.ModelFunction, m.enqueue(scope{function: true})),
		model.Each(onnxproto.ModelTrainingInfo, func(info onnxproto.Message) error {
			return cmp.Or(info.Each(onnxproto.TrainingInitialization, graph), info.Each(onnxproto.TrainingAlgorithm, graph))
		}),
	)
	if err != nil {
		return err
	}
	for len(m.queue) > 0 {
		s, first := m.queue[0], len(r.entries)
		m.queue = m.queue[1:]
		if err := m.addScope(s); err != nil {
			return err
		}
		if err := checkDistinct(r.entries[first:]); err != nil {
			return err
		}
	}
	numberRepeats(r.entries)
	return nil
}

// enqueue returns the function that queues a message as a scope like s.
func (m *modelReader) enqueue(s scope) func(onnxproto.Message) error {
	return func(message onnxproto.Message) error {
		if s.depth > maxDepth {
			return fmt.Errorf("%w: subgraphs nest more than %d deep", archive.ErrCorrupt, maxDepth)
		}
		if len(message) > 0 {
			s.message = message
			m.queue = append(m.queue, s)
		}
		return nil
	}
}

func (m *modelReader) addScope(s scope) error {
	node := func(node onnxproto.Message) error { return m.addNode(node, s.depth) }
	if s.function {
		return s.message.Each(onnxproto.FunctionNode, node)
	}
	return cmp.Or(
		s.message.Each(onnxproto.GraphInitializer, func(t onnxproto.Message) error { return m.addTensor("", t) }),
		s.message.Each(onnxproto.GraphSparseInitializer, func(t onnxproto.Message) error { return m.addSparse("", t) }),
		s.message.Each(onnxproto.GraphNode, node),
	)
}

func (m *modelReader) addNode(node onnxproto.Message, depth int) error {
	m.operators++
	op, errOp := node.Last(onnxproto.NodeOp)
	domain, errDomain := node.Last(onnxproto.NodeDomain)
	output, errOutput := node.Last(onnxproto.NodeOutput)
	if err := cmp.Or(errOp, errDomain, errOutput); err != nil {
		return err
	}
	if string(op) == "Constant" && (len(domain) == 0 || string(domain) == "ai.onnx") {
		name := cmp.Or(string(output), unnamed)
		return node.Each(onnxproto.NodeAttribute, func(a onnxproto.Message) error { return m.addConstant(name, a) })
	}
	subgraph := m.enqueue(scope{depth: depth + 1})
	return node.Each(onnxproto.NodeAttribute, func(a onnxproto.Message) error {
		return cmp.Or(a.Each(onnxproto.AttributeGraph, subgraph), a.Each(onnxproto.AttributeGraphs, subgraph))
	})
}

// addConstant lists the value in an attribute of a Constant node.
func (r *reader) addConstant(name string, attribute onnxproto.Message) error {
	kind, errKind := attribute.Last(onnxproto.AttributeName)
	reference, errReference := attribute.Last(onnxproto.AttributeReference)
	if err := cmp.Or(errKind, errReference); err != nil || len(reference) > 0 {
		return err // a reference is a function's parameter, and has no value of its own
	}
	switch string(kind) {
	case "value":
		return attribute.Each(onnxproto.AttributeTensor, func(t onnxproto.Message) error { return r.addTensor(name, t) })
	case "sparse_value":
		return attribute.Each(onnxproto.AttributeSparse, func(t onnxproto.Message) error { return r.addSparse(name, t) })
	case "value_float":
		return r.addNumbers(name, dtype.F32, attribute, onnxproto.AttributeFloat)
	case "value_floats":
		return r.addNumbers(name, dtype.F32, attribute, onnxproto.AttributeFloats)
	case "value_int":
		return r.addNumbers(name, dtype.I64, attribute, onnxproto.AttributeInt)
	case "value_ints":
		return r.addNumbers(name, dtype.I64, attribute, onnxproto.AttributeInts)
	case "value_string":
		return r.addStrings(name, attribute, onnxproto.AttributeString)
	case "value_strings":
		return r.addStrings(name, attribute, onnxproto.AttributeStrings)
	}
	return nil
}

func (r *reader) addNumbers(name string, dt dtype.DType, attribute onnxproto.Message, number protowire.Number) error {
	field := typedFieldOf(dt)
	field.name, field.number = "the Constant node", number
	count, err := field.count(attribute)
	if err != nil {
		return err
	}
	onnxType, _ := onnxtype.Of(dt)
	e := archive.Entry{Name: name, DType: dt, Type: onnxType.Name(), Shape: []int{count}, Size: int64(count) * int64(field.width)}
	if number == onnxproto.AttributeFloat || number == onnxproto.AttributeInt {
		e.Shape, e.Size = []int{}, int64(field.width)
		if count == 0 { // a proto3 writer leaves out a zero
			r.add(e, func() ([]byte, error) { return make([]byte, field.width), nil })
			return nil
		}
	}
	r.add(e, func() ([]byte, error) { return field.decode(e, attribute) })
	return nil
}

func (r *reader) addStrings(name string, attribute onnxproto.Message, number protowire.Number) error {
	e := archive.Entry{Name: name, Type: onnxtype.String.Name(), Shape: []int{0}}
	err := attribute.Each(number, func(text onnxproto.Message) error {
		e.Shape[0]++
		e.Size += int64(len(text))
		return nil
	})
	if number == onnxproto.AttributeString {
		e.Shape = []int{}
	}
	r.add(e, nil)
	return err
}

// checkDistinct checks the entries of one scope, in which ONNX allows a name once.
func checkDistinct(entries []archive.Entry) error {
	seen := make(map[string]bool, len(entries))
	for _, e := range entries {
		if seen[e.Name] {
			return fmt.Errorf("%w: one graph has two tensors named %q", archive.ErrCorrupt, e.Name)
		}
		seen[e.Name] = true
	}
	return nil
}

// numberRepeats turns a name that several scopes use into "w", "w#2", "w#3",
// skipping any that the model uses itself.
func numberRepeats(entries []archive.Entry) {
	uses := make(map[string]int, len(entries))
	for _, e := range entries {
		uses[e.Name] = 0
	}
	for i, e := range entries {
		uses[e.Name]++
		for uses[e.Name] > 1 {
			entries[i].Name = e.Name + "#" + strconv.Itoa(uses[e.Name])
			if _, taken := uses[entries[i].Name]; !taken {
				break
			}
			uses[e.Name]++
		}
	}
}
