package onnxproto

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tensorbuf/tensorbuf/internal/onnx/onnxtype"
)

// A Message is an encoded protocol buffer. Its methods append a field, once for each value.
type Message []byte

// Number appends integers.
func (m Message) Number(field protowire.Number, values ...int) Message {
	for _, v := range values {
		m = protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(v))
	}
	return m
}

// Text appends strings.
func (m Message) Text(field protowire.Number, values ...string) Message {
	for _, v := range values {
		m = m.Nested(field, Message(v))
	}
	return m
}

// Nested appends a message, or plain bytes.
func (m Message) Nested(field protowire.Number, value Message) Message {
	return append(m.Begin(field, int64(len(value))), value...)
}

// Begin appends the start of a field whose size bytes the caller writes next.
func (m Message) Begin(field protowire.Number, size int64) Message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.BytesType), uint64(size))
}

// Pairs appends a StringStringEntryProto for each key, in sorted order.
func (m Message) Pairs(field protowire.Number, pairs map[string]string) Message {
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		m = m.Nested(field, Message{}.Text(pairKey, key).Text(pairValue, pairs[key]))
	}
	return m
}

// Tensor returns a TensorProto that lacks only its data.
func Tensor(name string, number onnxtype.Number, shape []int) Message {
	return Message{}.Number(TensorDims, shape...).Number(TensorType, int(number)).Text(TensorName, name)
}

// Model returns a ModelProto of the default domain that lacks only its graph.
func Model(opset int) Message {
	// The IR version rose with each opset from 23 on, and older runtimes refuse a newer one.
	irVersion := max(10, opset-12)
	return Message{}.Number(ModelIRVersion, irVersion).Nested(ModelOpset, Message{}.Number(OpsetVersion, opset))
}
