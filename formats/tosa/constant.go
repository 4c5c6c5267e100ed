package tosa

import (
	"encoding/binary"
	"fmt"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/formats/internal/decoded"
	"github.com/tensorbuf/tensorbuf/tensor"
)

const int48Bytes = 6

// EncodeConstant returns the bytes of any view as a TOSA constant of the given
// type: row-major, little-endian, and zero-padded to a multiple of 8 bytes. It
// casts t to typ.DType() with opts. A value outside the range of [Int48] is an error.
func EncodeConstant(typ Type, t *tensor.Tensor, opts ...dtype.Option) (data []byte, err error) {
	dt := typ.DType()
	if !dt.IsValid() {
		return nil, errNoLayout(typ)
	}
	if t.DType() != dt {
		if t, err = t.Cast(dt, opts...); err != nil {
			return nil, err
		}
	}
	if data, err = t.AppendBytes(nil, binary.LittleEndian); err != nil {
		return nil, err
	}
	if typ == Int48 {
		if data, err = narrowToInt48(data); err != nil {
			return nil, err
		}
	}
	return append(data, make([]byte, -len(data)&(alignment-1))...), nil
}

// DecodeConstant returns the tensor that the bytes of a TOSA constant hold,
// padded or not. It shares data, except for [Int48], which is widened to I64.
func DecodeConstant(typ Type, data []byte, shape ...int) (*tensor.Tensor, error) {
	if !typ.DType().IsValid() {
		return nil, errNoLayout(typ)
	}
	if !typ.fits(data, shape) {
		return nil, typ.errDataSize(data, shape)
	}
	elements, err := typ.elements(data, shape)
	if err != nil {
		return nil, err
	}
	return tensor.FromBlob(typ.DType(), elements, shape...)
}

func errNoLayout(typ Type) error {
	return fmt.Errorf("%w: TOSA type %q has no known byte layout", archive.ErrUnsupported, typ)
}

// elements turns data that fits into the packed elements of t.DType().
func (t Type) elements(data []byte, shape []int) ([]byte, error) {
	size, _ := t.byteSize(shape)
	if t == Int48 {
		return widenInt48(data[:size])
	}
	return data[:size], nil
}

func widenInt48(data []byte) ([]byte, error) {
	wide, err := decoded.Zeroed(len(data) / int48Bytes * 8)
	if err != nil {
		return nil, err
	}
	for wide = wide[:0]; len(data) > 0; data = data[int48Bytes:] {
		low, high := binary.LittleEndian.Uint32(data), int16(binary.LittleEndian.Uint16(data[4:]))
		wide = binary.LittleEndian.AppendUint64(wide, uint64(high)<<32|uint64(low))
	}
	return wide, nil
}

// narrowToInt48 works in place.
func narrowToInt48(wide []byte) ([]byte, error) {
	narrow := wide[:0]
	for i := 0; i < len(wide); i += 8 {
		if v := int64(binary.LittleEndian.Uint64(wide[i:])); v<<16>>16 != v {
			return nil, fmt.Errorf("%w: element %d is %d, outside the range of INT48", archive.ErrUnsupported, i/8, v)
		}
		narrow = append(narrow, wide[i:i+int48Bytes]...)
	}
	return narrow, nil
}

// narrowToBF16 returns the BF16 elements that a 0.x writer stored as float32.
func narrowToBF16(wide []byte) ([]byte, error) {
	narrow, err := decoded.Zeroed(len(wide) / 2)
	if err != nil {
		return nil, err
	}
	narrow = narrow[:0]
	for i := 0; i < len(wide); i += 4 {
		if !allZero(wide[i : i+2]) {
			return nil, corruptf("element %d has the float32 bits %#08x, which are no BF16 value", i/4, binary.LittleEndian.Uint32(wide[i:]))
		}
		narrow = append(narrow, wide[i+2:i+4]...)
	}
	return narrow, nil
}
