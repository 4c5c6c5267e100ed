package onnx

import (
	"fmt"
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/formats/internal/decoded"
	"github.com/tensorbuf/tensorbuf/internal/onnx/onnxproto"
)

// A typedField is a list of numbers that holds elements in place of raw_data.
type typedField struct {
	name     string
	number   protowire.Number
	wireType protowire.Type
	// width is the bytes that one number stands for: an element, a part of a
	// complex one, or a byte of packed ones.
	width int
}

func typedFieldOf(dt dtype.DType) typedField {
	width := max(1, dt.BitSize()/8)
	switch dt {
	case dtype.F32, dtype.C64:
		return typedField{"float_data", onnxproto.TensorFloats, protowire.Fixed32Type, 4}
	case dtype.F64, dtype.C128:
		return typedField{"double_data", onnxproto.TensorDoubles, protowire.Fixed64Type, 8}
	case dtype.I64:
		return typedField{"int64_data", onnxproto.TensorInt64s, protowire.VarintType, width}
	case dtype.U32, dtype.U64:
		return typedField{"uint64_data", onnxproto.TensorUint64s, protowire.VarintType, width}
	}
	return typedField{"int32_data", onnxproto.TensorInt32s, protowire.VarintType, width}
}

// loader returns the loader of e's bytes from this field of m. It leaves the
// decoding for later, but first makes sure that the field is long enough to
// justify the allocation.
func (f typedField) loader(e archive.Entry, m onnxproto.Message) (loader, error) {
	var last []byte
	stored := 0
	err := m.Walk(func(field onnxproto.Field) error {
		if field.Number == f.number {
			last = field.Data
			stored += len(last)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if f.wireType != protowire.VarintType && stored == len(last) {
		return exactly(e, last, f.name) // one run of floats is laid out as raw_data is
	}
	if int64(stored) < e.Size/int64(f.width) {
		return nil, f.wrongCount(e, "fewer")
	}
	return func() ([]byte, error) { return f.decode(e, m) }, nil
}

func (f typedField) decode(e archive.Entry, m onnxproto.Message) ([]byte, error) {
	data, err := decoded.Zeroed(int(min(e.Size, math.MaxInt)))
	if err != nil {
		return nil, err
	}
	rest, bits := data, 8*f.width
	err = m.Numbers(f.number, f.wireType, func(v uint64) error {
		if len(rest) == 0 {
			return f.wrongCount(e, "more")
		}
		if f.number == onnxproto.TensorInt32s {
			v = uint64(int32(v))
		}
		// Writers differ on whether they extend a bit pattern with its sign or with zeros.
		if v>>bits != 0 && int64(v)>>(bits-1) != -1 {
			return fmt.Errorf("%w: %s holds %d, which is too wide for %s", archive.ErrCorrupt, f.name, int64(v), e.Type)
		}
		for i := range f.width {
			rest[i] = byte(v >> (8 * i))
		}
		rest = rest[f.width:]
		return nil
	})
	if err == nil && len(rest) > 0 {
		err = f.wrongCount(e, "fewer")
	}
	return data, err
}

func (f typedField) wrongCount(e archive.Entry, comparison string) error {
	return fmt.Errorf("%w: %s of shape %v takes %d numbers, but %s has %s",
		archive.ErrCorrupt, e.Type, e.Shape, e.Size/int64(f.width), f.name, comparison)
}

// count returns how many numbers this field of m holds.
func (f typedField) count(m onnxproto.Message) (n int, err error) {
	err = m.Numbers(f.number, f.wireType, func(uint64) error {
		n++
		return nil
	})
	return n, err
}
