// Package onnxmodel writes small ONNX models for tests, examples and
// benchmarks. It panics on a dtype that ONNX lacks, and leaves every other
// check to the runtime. The field numbers are those of onnx.proto.
package onnxmodel

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/onnxtype"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// A Model is one graph of operators from the default domain.
type Model struct {
	Opset           int // 21 if zero
	Inputs, Outputs []Value
	Initializers    map[string]*tensor.Tensor
	Nodes           []Node
}

// A Value declares an input or output. One with no Dims is a scalar.
type Value struct {
	Name    string
	DType   dtype.DType
	Dims    []Dim
	AnyRank bool // declare no shape at all
}

// Tensor declares a value of known rank.
func Tensor(name string, dt dtype.DType, dims ...Dim) Value {
	return Value{Name: name, DType: dt, Dims: dims}
}

// A Dim is the declared length of an axis.
type Dim struct{ encoded message }

// Fixed is an axis of length n.
func Fixed(n int) Dim { return Dim{message{}.number(1, n)} }

// Symbol is an axis whose length has a name, such as "batch".
func Symbol(name string) Dim { return Dim{message{}.text(2, name)} }

// Unknown is an axis with neither length nor name.
func Unknown() Dim { return Dim{} }

// A Node applies the operator Op to named values.
type Node struct {
	Op              string
	Inputs, Outputs []string
	Attributes      []Attribute
}

// Op returns a node with one output.
func Op(op string, inputs []string, output string, attributes ...Attribute) Node {
	return Node{op, inputs, []string{output}, attributes}
}

// An Attribute is a named constant of a node.
type Attribute struct{ encoded message }

// Values of AttributeProto.AttributeType.
const intKind, stringKind, intsKind = 2, 3, 7

func attribute(name string, kind int) message { return message{}.text(1, name).number(20, kind) }

// Int is an attribute of one integer.
func Int(name string, v int) Attribute { return Attribute{attribute(name, intKind).number(3, v)} }

// String is an attribute of one string.
func String(name, v string) Attribute { return Attribute{attribute(name, stringKind).text(4, v)} }

// Ints is an attribute of a list of integers.
func Ints(name string, vs ...int) Attribute {
	return Attribute{attribute(name, intsKind).number(8, vs...)}
}

// To is the attribute that names the target of a Cast.
func To(dt dtype.DType) Attribute { return Int("to", typeNumber(dt)) }

// Bytes returns the contents of the model's .onnx file.
func (m Model) Bytes() []byte {
	graph := message{}.text(2, "graph")
	for _, n := range m.Nodes {
		graph = graph.nested(1, n.encode())
	}
	for _, name := range slices.Sorted(maps.Keys(m.Initializers)) {
		graph = graph.nested(5, encodeTensor(name, m.Initializers[name]))
	}
	for _, v := range m.Inputs {
		graph = graph.nested(11, v.encode())
	}
	for _, v := range m.Outputs {
		graph = graph.nested(12, v.encode())
	}
	opset := cmp.Or(m.Opset, 21)
	// The IR version rose with each opset from 23 on, and older runtimes refuse a newer one.
	irVersion := max(10, opset-12)
	return message{}.number(1, irVersion).nested(7, graph).nested(8, message{}.number(2, opset))
}

func (n Node) encode() message {
	node := message{}.text(1, n.Inputs...).text(2, n.Outputs...).text(4, n.Op)
	for _, a := range n.Attributes {
		node = node.nested(5, a.encoded)
	}
	return node
}

func (v Value) encode() message {
	tensorType := message{}.number(1, typeNumber(v.DType))
	if !v.AnyRank {
		var shape message
		for _, d := range v.Dims {
			shape = shape.nested(1, d.encoded)
		}
		tensorType = tensorType.nested(2, shape)
	}
	return message{}.text(1, v.Name).nested(2, message{}.nested(1, tensorType))
}

func encodeTensor(name string, t *tensor.Tensor) message {
	raw, err := t.AppendBytes(nil, binary.LittleEndian)
	if err != nil {
		panic(fmt.Errorf("onnxmodel: initializer %q: %w", name, err))
	}
	return message{}.number(1, t.Shape()...).number(2, typeNumber(t.DType())).text(8, name).nested(9, raw)
}

func typeNumber(dt dtype.DType) int {
	n, ok := onnxtype.Of(dt)
	if !ok {
		panic(fmt.Errorf("onnxmodel: ONNX has no %v", dt))
	}
	return int(n)
}

// A message is an encoded protocol buffer. Its methods append a field, once for each value.
type message []byte

func (m message) number(field protowire.Number, values ...int) message {
	for _, v := range values {
		m = protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(v))
	}
	return m
}

func (m message) text(field protowire.Number, values ...string) message {
	for _, v := range values {
		m = m.nested(field, message(v))
	}
	return m
}

func (m message) nested(field protowire.Number, value message) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), value)
}
