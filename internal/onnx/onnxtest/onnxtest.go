// Package onnxtest reads ONNX's conformance cases, each a model of one node
// with its inputs and expected outputs.
package onnxtest

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/onnx"
	"github.com/tensorbuf/tensorbuf/internal/onnx/onnxproto"
	"github.com/tensorbuf/tensorbuf/internal/onnx/onnxtype"
	"github.com/tensorbuf/tensorbuf/internal/testenv"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// A Case is one conformance case. Its methods fail the test on a malformed attribute.
type Case struct {
	Name, Op string
	// Inputs and Outputs are in the node's order. An optional one that is left out is nil.
	Inputs, Outputs []*tensor.Tensor

	tb         testing.TB
	attributes map[string]onnxproto.Message
}

// Run runs a subtest for each case of the corpus whose name matches a glob,
// such as "test_cast_*". It fails unless there are exactly count of them.
func Run(t *testing.T, glob string, count int, test func(*testing.T, Case)) {
	t.Helper()
	folders, err := filepath.Glob(filepath.Join(testenv.Corpus(t), "onnx", "node", glob))
	if err != nil || len(folders) != count {
		t.Fatalf("%d cases match %s, want %d (error: %v)", len(folders), glob, count, err)
	}
	for _, folder := range folders {
		t.Run(filepath.Base(folder), func(t *testing.T) { test(t, read(t, folder)) })
	}
}

func read(tb testing.TB, folder string) Case {
	c := Case{Name: filepath.Base(folder), tb: tb, attributes: map[string]onnxproto.Message{}}
	model, err := os.ReadFile(filepath.Join(folder, "model.onnx"))
	c.check(err)
	node := c.field(c.field(model, onnxproto.ModelGraph), onnxproto.GraphNode)
	c.Op = string(c.field(node, onnxproto.NodeOp))
	c.check(node.Each(onnxproto.NodeAttribute, func(a onnxproto.Message) error {
		c.attributes[string(c.field(a, onnxproto.AttributeName))] = a
		return nil
	}))
	c.Inputs = c.values(node, onnxproto.NodeInput, filepath.Join(folder, "test_data_set_0", "input"))
	c.Outputs = c.values(node, onnxproto.NodeOutput, filepath.Join(folder, "test_data_set_0", "output"))
	return c
}

// values opens the files, numbered from 0, of the values that a field of node names.
func (c Case) values(node onnxproto.Message, field protowire.Number, prefix string) (values []*tensor.Tensor) {
	files := 0
	c.check(node.Each(field, func(name onnxproto.Message) error {
		if len(name) == 0 {
			values = append(values, nil)
			return nil
		}
		f, err := onnx.Open(fmt.Sprintf("%s_%d.pb", prefix, files))
		if err != nil {
			return err
		}
		files++
		c.tb.Cleanup(func() { c.check(f.Close()) })
		t, err := f.Tensor(f.Entries()[0].Name)
		values = append(values, t)
		return err
	}))
	return values
}

// Input returns input i, or nil if the node leaves it out.
func (c Case) Input(i int) *tensor.Tensor {
	if i >= len(c.Inputs) {
		return nil
	}
	return c.Inputs[i]
}

// Int returns an attribute of one integer, or fallback if the node lacks it.
func (c Case) Int(name string, fallback int) int {
	a, ok := c.attributes[name]
	if !ok {
		return fallback
	}
	v, err := a.Int(onnxproto.AttributeInt)
	c.check(err)
	return int(v)
}

// Ints returns an attribute of a list of integers, or nil if the node lacks it.
func (c Case) Ints(name string) (values []int) {
	c.check(c.attributes[name].Numbers(onnxproto.AttributeInts, protowire.VarintType, func(v uint64) error {
		values = append(values, int(v))
		return nil
	}))
	return values
}

// Text returns an attribute of one string, or fallback if the node lacks it.
func (c Case) Text(name, fallback string) string {
	a, ok := c.attributes[name]
	if !ok {
		return fallback
	}
	return string(c.field(a, onnxproto.AttributeString))
}

// DType returns an attribute that names a type. It is invalid if the node lacks it.
func (c Case) DType(name string) dtype.DType {
	dt, _ := onnxtype.Number(c.Int(name, 0)).DType()
	return dt
}

func (c Case) field(m onnxproto.Message, number protowire.Number) onnxproto.Message {
	value, err := m.Last(number)
	c.check(err)
	return value
}

func (c Case) check(err error) {
	c.tb.Helper()
	if err != nil {
		c.tb.Fatal(err)
	}
}
