// Package onnxmodel writes small ONNX models for tests and benchmarks.
// It panics on a dtype that ONNX lacks, and leaves every other
// check to the runtime. The field numbers are those of onnx.proto.
package onnxmodel

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/onnx/onnxproto"
	"github.com/tensorbuf/tensorbuf/internal/onnx/onnxtype"
	"github.com/tensorbuf/tensorbuf/tensor"
)

type message = onnxproto.Message

// A Model is one graph of operators.
type Model struct {
	Opset           int // 21 if zero
	Inputs, Outputs []Value
	Initializers    map[string]*tensor.Tensor
	Nodes           []Node
	Metadata        map[string]string
}

// A Value declares an input or output. One with no Dims is a scalar.
type Value struct {
	Name    string
	DType   dtype.DType
	Dims    []Dim
	AnyRank bool // declare no shape at all
	Type    Type // if set, it replaces the three fields above
}

// Tensor declares a value of known rank.
func Tensor(name string, dt dtype.DType, dims ...Dim) Value {
	return Value{Name: name, DType: dt, Dims: dims}
}

// A Type is that of a value which is not a numeric tensor.
type Type struct{ encoded message }

// Strings is a tensor of strings, of any shape.
func Strings() Type { return Type{message{}.Nested(1, message{}.Number(1, stringType))} }

// Numbers is a tensor of any shape.
func Numbers(dt dtype.DType) Type { return Value{DType: dt, AnyRank: true}.typeOf() }

// Sequence is a list of elements.
func Sequence(element Type) Type {
	return Type{message{}.Nested(4, message{}.Nested(1, element.encoded))}
}

// Optional is an element or nothing.
func Optional(element Type) Type {
	return Type{message{}.Nested(9, message{}.Nested(1, element.encoded))}
}

// Map has keys of a dtype, or strings if that is 0.
func Map(key dtype.DType, value Type) Type {
	number := stringType
	if key != 0 {
		number = typeNumber(key)
	}
	return Type{message{}.Nested(5, message{}.Number(1, number).Nested(2, value.encoded))}
}

const stringType = 8 // TensorProto.STRING

// A Dim is the declared length of an axis.
type Dim struct{ encoded message }

// Fixed is an axis of length n.
func Fixed(n int) Dim { return Dim{message{}.Number(1, n)} }

// Symbol is an axis whose length has a name, such as "batch".
func Symbol(name string) Dim { return Dim{message{}.Text(2, name)} }

// Unknown is an axis with neither length nor name.
func Unknown() Dim { return Dim{} }

// A Node applies the operator Op to named values. Op may start with a domain, as in "ai.onnx.ml:ZipMap".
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
const intKind, stringKind, intsKind, stringsKind = 2, 3, 7, 8

func attribute(name string, kind int) message {
	return message{}.Text(onnxproto.AttributeName, name).Number(onnxproto.AttributeType, kind)
}

// Int is an attribute of one integer.
func Int(name string, v int) Attribute {
	return Attribute{attribute(name, intKind).Number(onnxproto.AttributeInt, v)}
}

// String is an attribute of one string.
func String(name, v string) Attribute {
	return Attribute{attribute(name, stringKind).Text(onnxproto.AttributeString, v)}
}

// Ints is an attribute of several integers.
func Ints(name string, v ...int) Attribute {
	return Attribute{attribute(name, intsKind).Number(8, v...)}
}

// Texts is an attribute of several strings.
func Texts(name string, v ...string) Attribute {
	return Attribute{attribute(name, stringsKind).Text(9, v...)}
}

// To is the attribute that names the target of a Cast.
func To(dt dtype.DType) Attribute { return Int("to", typeNumber(dt)) }

// Bytes returns the contents of the model's .onnx file.
func (m Model) Bytes() []byte {
	graph := message{}.Text(onnxproto.GraphName, "graph")
	for _, n := range m.Nodes {
		graph = graph.Nested(onnxproto.GraphNode, n.encode())
	}
	for _, name := range slices.Sorted(maps.Keys(m.Initializers)) {
		graph = graph.Nested(onnxproto.GraphInitializer, encodeTensor(name, m.Initializers[name]))
	}
	for _, v := range m.Inputs {
		graph = graph.Nested(onnxproto.GraphInput, v.encode())
	}
	for _, v := range m.Outputs {
		graph = graph.Nested(onnxproto.GraphOutput, v.encode())
	}
	model := onnxproto.Model(cmp.Or(m.Opset, 21)).Nested(onnxproto.ModelGraph, graph).Pairs(14, m.Metadata)
	for _, domain := range slices.Sorted(maps.Keys(domainVersions)) {
		if slices.ContainsFunc(m.Nodes, func(n Node) bool { return strings.HasPrefix(n.Op, domain+":") }) {
			model = model.Nested(8, message{}.Text(1, domain).Number(2, domainVersions[domain]))
		}
	}
	return model
}

var domainVersions = map[string]int{"ai.onnx.ml": 3, "com.microsoft": 1}

func (n Node) encode() message {
	node := message{}.Text(onnxproto.NodeInput, n.Inputs...).Text(onnxproto.NodeOutput, n.Outputs...)
	if domain, op, ok := strings.Cut(n.Op, ":"); ok {
		node = node.Text(onnxproto.NodeOp, op).Text(7, domain)
	} else {
		node = node.Text(onnxproto.NodeOp, n.Op)
	}
	for _, a := range n.Attributes {
		node = node.Nested(onnxproto.NodeAttribute, a.encoded)
	}
	return node
}

func (v Value) encode() message { return message{}.Text(1, v.Name).Nested(2, v.typeOf().encoded) }

func (v Value) typeOf() Type {
	if v.Type.encoded != nil {
		return v.Type
	}
	tensorType := message{}.Number(1, typeNumber(v.DType))
	if !v.AnyRank {
		var shape message
		for _, d := range v.Dims {
			shape = shape.Nested(1, d.encoded)
		}
		tensorType = tensorType.Nested(2, shape)
	}
	return Type{message{}.Nested(1, tensorType)}
}

func encodeTensor(name string, t *tensor.Tensor) message {
	raw, err := t.AppendBytes(nil, binary.LittleEndian)
	if err != nil {
		panic(fmt.Errorf("onnxmodel: initializer %q: %w", name, err))
	}
	return onnxproto.Tensor(name, onnxtype.Number(typeNumber(t.DType())), t.Shape()).Nested(onnxproto.TensorRaw, raw)
}

func typeNumber(dt dtype.DType) int {
	n, ok := onnxtype.Of(dt)
	if !ok {
		panic(fmt.Errorf("onnxmodel: ONNX has no %v", dt))
	}
	return int(n)
}
