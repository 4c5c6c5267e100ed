package onnxproto

import (
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tensorbuf/tensorbuf/formats/archive"
)

// A Field is one occurrence of a field in a message.
type Field struct {
	Number protowire.Number
	Type   protowire.Type
	// Data is a view of the value, without its tag or length.
	Data Message
}

// Walk calls visit for each field of m in order, until the first error.
func (m Message) Walk(visit func(Field) error) error {
	for len(m) > 0 {
		number, wireType, n := protowire.ConsumeTag(m)
		if n < 0 {
			return fmt.Errorf("%w: a protobuf tag: %w", archive.ErrCorrupt, protowire.ParseError(n))
		}
		m = m[n:]
		f := Field{Number: number, Type: wireType}
		switch wireType {
		case protowire.BytesType:
			f.Data, n = protowire.ConsumeBytes(m)
		case protowire.VarintType, protowire.Fixed32Type, protowire.Fixed64Type:
			n = protowire.ConsumeFieldValue(number, wireType, m)
			f.Data = m[:max(n, 0)]
		default: // ONNX has no groups, and to skip one takes unbounded recursion
			return f.wrongType()
		}
		if n < 0 {
			return fmt.Errorf("%w: protobuf field %d, with %d bytes left: %w", archive.ErrCorrupt, number, len(m), protowire.ParseError(n))
		}
		m = m[n:]
		if err := visit(f); err != nil {
			return err
		}
	}
	return nil
}

// Each calls visit with each message or string that one field of m holds.
func (m Message) Each(number protowire.Number, visit func(Message) error) error {
	return m.Walk(func(f Field) error {
		if f.Number != number {
			return nil
		}
		if f.Type != protowire.BytesType {
			return f.wrongType()
		}
		return visit(f.Data)
	})
}

// Last returns the message or string in a field of m, or nil if there is none.
func (m Message) Last(number protowire.Number) (last Message, err error) {
	err = m.Each(number, func(value Message) error {
		last = value
		return nil
	})
	return last, err
}

// Numbers calls visit with the bits of each number in a field of m, packed or
// not. The wire type is that of one number.
func (m Message) Numbers(number protowire.Number, wireType protowire.Type, visit func(uint64) error) error {
	return m.Walk(func(f Field) error {
		if f.Number != number {
			return nil
		}
		if f.Type != wireType && f.Type != protowire.BytesType {
			return f.wrongType()
		}
		for data := f.Data; len(data) > 0; {
			v, n := consumeNumber(data, wireType)
			if n < 0 {
				return fmt.Errorf("%w: a number in protobuf field %d: %w", archive.ErrCorrupt, number, protowire.ParseError(n))
			}
			data = data[n:]
			if err := visit(v); err != nil {
				return err
			}
		}
		return nil
	})
}

// Int returns the integer in a field of m, or 0 if there is none.
func (m Message) Int(number protowire.Number) (last int64, err error) {
	err = m.Numbers(number, protowire.VarintType, func(v uint64) error {
		last = int64(v)
		return nil
	})
	return last, err
}

// Map returns the StringStringEntryProtos in a field of m, or nil if there are none.
func (m Message) Map(number protowire.Number) (pairs map[string]string, err error) {
	err = m.Each(number, func(pair Message) error {
		key, err := pair.Last(pairKey)
		if err != nil {
			return err
		}
		value, err := pair.Last(pairValue)
		if pairs == nil {
			pairs = map[string]string{}
		}
		pairs[string(key)] = string(value)
		return err
	})
	return pairs, err
}

func consumeNumber(data []byte, wireType protowire.Type) (uint64, int) {
	switch wireType {
	case protowire.Fixed32Type:
		v, n := protowire.ConsumeFixed32(data)
		return uint64(v), n
	case protowire.Fixed64Type:
		return protowire.ConsumeFixed64(data)
	}
	return protowire.ConsumeVarint(data)
}

func (f Field) wrongType() error {
	return fmt.Errorf("%w: protobuf field %d cannot have wire type %d", archive.ErrCorrupt, f.Number, f.Type)
}
