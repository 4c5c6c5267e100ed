package tosa

import (
	"fmt"
	"math"

	"github.com/tensorbuf/tensorbuf/dtype"
)

// Type is TOSA's name for an element type, as in [archive.Entry.Type].
type Type string

// The types whose byte layout is known. Int48 and Shape are held in I64 tensors.
const (
	Bool     Type = "BOOL"
	Int4     Type = "INT4"
	Int8     Type = "INT8"
	Int16    Type = "INT16"
	Int32    Type = "INT32"
	Int48    Type = "INT48"
	Int64    Type = "INT64"
	Uint8    Type = "UINT8"
	Uint16   Type = "UINT16"
	FP4E2M1  Type = "FP4E2M1"
	FP8E4M3  Type = "FP8E4M3"
	FP8E5M2  Type = "FP8E5M2"
	FP8UE8M0 Type = "FP8UE8M0"
	FP16     Type = "FP16"
	BF16     Type = "BF16"
	FP32     Type = "FP32"
	Shape    Type = "SHAPE"
)

// knownTypes gives each type its dtype. The first row for a dtype is the type that stores it.
var knownTypes = [...]struct {
	typ Type
	dt  dtype.DType
}{
	{Bool, dtype.Bool}, {Int4, dtype.I4}, {Int8, dtype.I8}, {Int16, dtype.I16}, {Int32, dtype.I32},
	{Int64, dtype.I64}, {Int48, dtype.I64}, {Shape, dtype.I64}, {Uint8, dtype.U8}, {Uint16, dtype.U16},
	{FP4E2M1, dtype.F4E2M1}, {FP8E4M3, dtype.F8E4M3FN}, {FP8E5M2, dtype.F8E5M2}, {FP8UE8M0, dtype.F8E8M0},
	{FP16, dtype.F16}, {BF16, dtype.BF16}, {FP32, dtype.F32},
}

// TypeOf returns the type that stores dt, or false if there is none.
func TypeOf(dt dtype.DType) (Type, bool) {
	for _, known := range knownTypes {
		if known.dt == dt {
			return known.typ, true
		}
	}
	return "", false
}

// DType returns the dtype of a tensor that holds t. It is invalid if the layout of t is not known.
func (t Type) DType() dtype.DType {
	for _, known := range knownTypes {
		if known.typ == t {
			return known.dt
		}
	}
	return 0
}

// byteSize returns the bytes that a constant of a known type takes before
// padding. It reports false for a shape that no tensor can have.
func (t Type) byteSize(shape []int) (int64, bool) {
	const maxCount = math.MaxInt64 / 128 // leaves room to count bits, and to pad
	count, empty := int64(1), false
	for _, dim := range shape {
		switch {
		case dim < 0 || int64(dim) > maxCount/count:
			return 0, false
		case dim == 0:
			empty = true
		default:
			count *= int64(dim)
		}
	}
	if empty {
		return 0, true
	}
	if t == Int48 {
		return count * int48Bytes, true
	}
	return (count*int64(t.DType().BitSize()) + 7) / 8, true
}

// fits reports whether data is a constant of this type and shape, with or without its padding.
func (t Type) fits(data []byte, shape []int) bool {
	size, ok := t.byteSize(shape)
	length := int64(len(data))
	return ok && (length == size || length == padded(size)) && allZero(data[size:])
}

func (t Type) errDataSize(data []byte, shape []int) error {
	size, ok := t.byteSize(shape)
	if !ok {
		return corruptf("impossible shape %v", shape)
	}
	return corruptf("%s %v takes %d bytes and then only zero padding, but the data has %d", t, shape, size, len(data))
}

// alignment is the multiple that the data of a constant starts at and is padded to.
const alignment = 8

func padded(size int64) int64 { return (size + alignment - 1) &^ (alignment - 1) }

func allZero(data []byte) bool {
	for _, b := range data {
		if b != 0 {
			return false
		}
	}
	return true
}

func unknownType(number uint32) Type { return Type(fmt.Sprintf("type %d", number)) }
