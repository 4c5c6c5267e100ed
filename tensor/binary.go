package tensor

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/onnx/onnxtype"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// The binary form is an ONNX TensorProto. Its three fields are encoded here, so
// that this package needs no protobuf module.

// The wire types of protocol buffers.
const (
	wireVarint = 0
	wireBytes  = 2
)

// The tags of TensorProto's fields. Each holds a field number and a wire type.
const (
	tagDim        = 1<<3 | wireVarint
	tagPackedDims = 1<<3 | wireBytes
	tagDataType   = 2<<3 | wireVarint
	tagRawData    = 9<<3 | wireBytes
)

// dataType returns TensorProto's number for a valid dtype. ONNX 1.23 added the
// 6-bit floats, which the module's model files and runtime do not take.
func dataType(dt dtype.DType) uint64 {
	switch dt {
	case dtype.F6E2M3:
		return 27
	case dtype.F6E3M2:
		return 28
	}
	number, _ := onnxtype.Of(dt)
	return uint64(number)
}

// MarshalBinary is [Tensor.AppendBinary] into a new slice. Package gob uses it.
func (t *Tensor) MarshalBinary() ([]byte, error) { return t.AppendBinary(nil) }

// AppendBinary appends any view to dst as an ONNX TensorProto, which keeps the
// dtype, the shape and every bit. The zero Tensor appends nothing, so that an
// unset field survives gob. On failure it returns dst.
func (t *Tensor) AppendBinary(dst []byte) ([]byte, error) {
	if t == nil {
		return dst, ErrNil
	}
	if t.view().IsNil() {
		return dst, nil
	}
	size, err := view.ByteSize(t.DType(), t.layout())
	if err != nil {
		return dst, err
	}
	header := make([]byte, 0, 64)
	for _, dim := range t.layout().Shape() {
		header = binary.AppendUvarint(append(header, tagDim), uint64(dim))
	}
	header = binary.AppendUvarint(append(header, tagDataType), dataType(t.DType()))
	header = binary.AppendUvarint(append(header, tagRawData), uint64(size))
	grown, err := appendPacked(dst, header, t.view(), false)
	if err != nil {
		return dst, err
	}
	return grown, nil
}

// UnmarshalBinary reads a TensorProto whose elements are in raw_data, and copies
// them. Empty data leaves t as it is. Since a tensor never changes its dtype
// or shape, t must be the zero Tensor: any other gives [ErrInitialized].
func (t *Tensor) UnmarshalBinary(data []byte) error {
	if err := t.checkUnset(); err != nil || len(data) == 0 {
		return err
	}
	var proto tensorProto
	if err := proto.parse(data); err != nil {
		return err
	}
	decoded, err := proto.tensor()
	if err == nil {
		*t = *decoded
	}
	return err
}

// tensorProto holds the fields of a TensorProto that matter here.
type tensorProto struct {
	dims     []int
	dataType uint64
	rawData  []byte
}

func (p *tensorProto) parse(data []byte) error {
	for len(data) > 0 {
		tag, rest, err := cutVarint(data)
		if err != nil {
			return err
		}
		if wire := tag & 7; wire != wireVarint && wire != wireBytes {
			return fmt.Errorf("%w: field %d of the TensorProto has wire type %d", ErrEncoding, tag>>3, wire)
		}
		value, rest, err := cutVarint(rest)
		if err != nil {
			return err
		}
		var payload []byte
		if tag&7 == wireBytes {
			if value > uint64(len(rest)) {
				return fmt.Errorf("%w: field %d of the TensorProto takes %d bytes, and %d are left", ErrEncoding, tag>>3, value, len(rest))
			}
			payload, rest = rest[:value], rest[value:]
		}
		switch tag {
		case tagDim:
			err = p.addDim(value)
		case tagPackedDims:
			err = p.addPackedDims(payload)
		case tagDataType:
			p.dataType = value
		case tagRawData:
			p.rawData = payload
		}
		if err != nil {
			return err
		}
		data = rest
	}
	return nil
}

func cutVarint(data []byte) (value uint64, rest []byte, err error) {
	value, n := binary.Uvarint(data)
	if n <= 0 {
		return 0, nil, fmt.Errorf("%w: a number in the TensorProto is cut short or too long", ErrEncoding)
	}
	return value, data[n:], nil
}

func (p *tensorProto) addPackedDims(data []byte) error {
	for len(data) > 0 {
		dim, rest, err := cutVarint(data)
		if err == nil {
			err = p.addDim(dim)
		}
		if err != nil {
			return err
		}
		data = rest
	}
	return nil
}

func (p *tensorProto) addDim(dim uint64) error {
	switch {
	case len(p.dims) == MaxRank:
		return fmt.Errorf("%w: the TensorProto has more than %d axes", ErrShape, MaxRank)
	case dim > math.MaxInt:
		return fmt.Errorf("%w: axis %d of the TensorProto has size %d", ErrShape, len(p.dims), int64(dim))
	}
	p.dims = append(p.dims, int(dim))
	return nil
}

func (p *tensorProto) tensor() (*Tensor, error) {
	for _, dt := range dtype.All() {
		if dataType(dt) != p.dataType {
			continue
		}
		shared, err := FromBlob(dt, p.rawData, p.dims...)
		if err != nil {
			return nil, fmt.Errorf("raw_data of a TensorProto of shape %s: %w", layout.Format(p.dims), err)
		}
		return shared.Clone()
	}
	return nil, fmt.Errorf("%w: the TensorProto's data_type %d names no dtype", dtype.ErrInvalid, p.dataType)
}
