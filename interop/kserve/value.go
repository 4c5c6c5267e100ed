package kserve

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// Value is a named input or output. Exactly one of Tensor and Strings is set.
type Value struct {
	Name       string
	Tensor     *tensor.Tensor
	Strings    *Strings
	Parameters Parameters
}

// Strings is a tensor of the datatype BYTES. Its elements may be any bytes, but JSON carries only UTF-8.
// With a nil Shape it is a vector. A scalar has a Shape that is empty but not nil.
type Strings struct {
	Shape []int
	Data  []string // in row-major order
}

// Bytes is the protocol's name for the datatype of [Strings].
const Bytes = "BYTES"

// prefixSize is the size of the length that comes before each raw string.
const prefixSize = 4

// BF16 is Triton's addition to the protocol.
var datatypes = map[dtype.DType]string{
	dtype.Bool: "BOOL",
	dtype.U8:   "UINT8", dtype.U16: "UINT16", dtype.U32: "UINT32", dtype.U64: "UINT64",
	dtype.I8: "INT8", dtype.I16: "INT16", dtype.I32: "INT32", dtype.I64: "INT64",
	dtype.F16: "FP16", dtype.BF16: "BF16", dtype.F32: "FP32", dtype.F64: "FP64",
}

// Datatype returns the protocol's name for dt, such as "FP16".
func Datatype(dt dtype.DType) (string, error) {
	name, ok := datatypes[dt]
	if !ok {
		return "", fmt.Errorf("%w: the protocol has no %v; Cast the tensor, or Bitcast it to U8", dtype.ErrInvalid, dt)
	}
	return name, nil
}

// ParseDatatype is the inverse of [Datatype]. [Bytes] has no dtype, and is an error.
func ParseDatatype(name string) (dtype.DType, error) {
	for dt, known := range datatypes {
		if name == known {
			return dt, nil
		}
	}
	return 0, fmt.Errorf("%w: %.64q is not a numeric datatype of the protocol, such as FP32 or INT64", dtype.ErrInvalid, name)
}

// describe checks v, and returns its datatype and shape.
func (v Value) describe() (datatype string, shape []int, err error) {
	switch {
	case (v.Tensor == nil) == (v.Strings == nil):
		return "", nil, fmt.Errorf("%w: set exactly one of Tensor and Strings", ErrMessage)
	case v.Tensor != nil:
		datatype, err = Datatype(v.Tensor.DType())
		return datatype, v.Tensor.Shape(), err
	case v.Strings.Shape == nil:
		return Bytes, []int{len(v.Strings.Data)}, nil
	}
	count, err := layout.Count(v.Strings.Shape)
	if err == nil && count != len(v.Strings.Data) {
		err = fmt.Errorf("%w: %s has %d elements, and there are %d strings", tensor.ErrShape, layout.Format(v.Strings.Shape), count, len(v.Strings.Data))
	}
	return Bytes, v.Strings.Shape, err
}

// Raw returns what gRPC's InferInputTensor and raw_input_contents need. The contents
// of a contiguous tensor are its own memory, under the terms of [tensor.Tensor.Bytes].
func (v Value) Raw() (datatype string, shape []int64, contents []byte, err error) {
	datatype, dims, err := v.describe()
	if err != nil {
		return "", nil, nil, about(v.Name, err)
	}
	dense, err := v.dense()
	if err == nil {
		contents, err = dense.Bytes()
	}
	if err != nil {
		return "", nil, nil, about(v.Name, err)
	}
	for _, dim := range dims {
		shape = append(shape, int64(dim))
	}
	return datatype, shape, contents, nil
}

// dense returns a contiguous tensor whose bytes are v's raw contents.
func (v Value) dense() (*tensor.Tensor, error) {
	if v.Tensor != nil {
		return v.Tensor.Contiguous()
	}
	var size uint64
	for i, s := range v.Strings.Data {
		if size += prefixSize + uint64(len(s)); uint64(len(s)) > math.MaxUint32 || size > math.MaxInt {
			return nil, fmt.Errorf("%w: string %d has %d bytes", ErrTooLarge, i, len(s))
		}
	}
	raw := make([]byte, 0, size)
	for _, s := range v.Strings.Data {
		raw = append(binary.LittleEndian.AppendUint32(raw, uint32(len(s))), s...)
	}
	return tensor.FromSlice(raw, len(raw))
}

// FromRaw is the inverse of [Value.Raw], for gRPC's raw_output_contents.
// A numeric tensor shares the memory of contents.
func FromRaw(name, datatype string, shape []int64, contents []byte) (Value, error) {
	dims := make([]int, len(shape))
	for i, dim := range shape {
		if dims[i] = int(dim); int64(dims[i]) != dim {
			return Value{}, about(name, malformed("%w: axis %d has size %d", tensor.ErrShape, i, dim))
		}
	}
	v := Value{Name: name}
	kind, err := parseType(datatype, dims)
	if err == nil {
		err = kind.checkSize(int64(len(contents)))
	}
	switch {
	case err != nil:
	case datatype == Bytes:
		v.Strings, err = kind.splitStrings(string(contents))
	default:
		v.Tensor, err = tensor.FromBlob(kind.dtype, contents, dims...)
	}
	return v, about(name, err)
}

// about adds a tensor's name to an error, unless that is nil.
func about(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("tensor %.64q: %w", name, err)
}

// A valueType is a datatype and a shape that have been checked.
type valueType struct {
	datatype string
	dtype    dtype.DType // zero for BYTES
	shape    []int
	count    int
}

func parseType(datatype string, shape []int) (t valueType, err error) {
	t = valueType{datatype: datatype, shape: shape}
	if t.count, err = layout.Count(shape); err == nil && datatype != Bytes {
		t.dtype, err = ParseDatatype(datatype)
	}
	if err != nil {
		return t, malformed("%w", err)
	}
	return t, nil
}

func (t valueType) String() string { return t.datatype + " " + layout.Format(t.shape) }

// checkSize refuses a size in bytes that raw contents of this type cannot have.
func (t valueType) checkSize(size int64) error {
	if t.datatype == Bytes {
		if size < 0 || size/prefixSize < int64(t.count) {
			return malformed("%v cannot fit in %d bytes", t, size)
		}
	} else if want, ok := t.dtype.ByteSize(t.count); !ok {
		return fmt.Errorf("%w: the size of %v overflows int", ErrTooLarge, t)
	} else if size != int64(want) {
		return malformed("%v takes %d bytes, not %d", t, want, size)
	}
	return nil
}

// splitStrings reads raw contents that have passed checkSize.
func (t valueType) splitStrings(raw string) (*Strings, error) {
	data := make([]string, t.count)
	for i := range data {
		if len(raw) < prefixSize {
			return nil, malformed("the bytes of %v end before string %d", t, i)
		}
		size := binary.LittleEndian.Uint32([]byte(raw[:prefixSize]))
		if raw = raw[prefixSize:]; uint64(size) > uint64(len(raw)) {
			return nil, malformed("string %d takes %d bytes, and %d are left", i, size, len(raw))
		}
		data[i], raw = raw[:size], raw[size:]
	}
	if raw != "" {
		return nil, malformed("%d bytes follow the last string of %v", len(raw), t)
	}
	return &Strings{t.shape, data}, nil
}
