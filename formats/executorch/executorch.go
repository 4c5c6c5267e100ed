// Package executorch reads and writes the bytes of Tensor.toByteArray and
// Tensor.fromByteArray in ExecuTorch's Android library: a dtype byte, a rank
// byte, an int32 for each axis, and then the elements, all big-endian.
//
// ExecuTorch calls this form experimental. It suits an exchange with an app
// better than it suits storage.
package executorch

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/formats/internal/container"
	"github.com/tensorbuf/tensorbuf/formats/internal/decoded"
	"github.com/tensorbuf/tensorbuf/internal/cast"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// Name is the name of a file's one entry. The form itself stores none.
const Name = "tensor"

const (
	prefixSize = 2 // the dtype and the rank
	axisSize   = 4
)

// scalarType is a constant of ExecuTorch's DType.
type scalarType struct {
	name  string
	dtype dtype.DType // invalid where toByteArray defines no layout
}

// scalarTypes is indexed by code.
var scalarTypes = [...]scalarType{
	{"UINT8", dtype.U8}, {"INT8", dtype.I8}, {name: "INT16"}, {"INT32", dtype.I32},
	{"INT64", dtype.I64}, {"HALF", dtype.F16}, {"FLOAT", dtype.F32}, {"DOUBLE", dtype.F64},
	{name: "COMPLEX_HALF"}, {name: "COMPLEX_FLOAT"}, {name: "COMPLEX_DOUBLE"}, {name: "BOOL"},
	{name: "QINT8"}, {name: "QUINT8"}, {name: "QINT32"}, {name: "BFLOAT16"},
	{name: "QINT4X2"}, {name: "QINT2X4"}, {name: "BITS1X8"}, {name: "BITS2X4"},
	{name: "BITS4X2"}, {name: "BITS8"}, {name: "BITS16"},
}

func codeOf(dt dtype.DType) int {
	return slices.IndexFunc(scalarTypes[:], func(s scalarType) bool { return s.dtype == dt })
}

// supports reports whether the form holds dt: U8, I8, I32, I64, F16, F32 or F64.
func supports(dt dtype.DType) bool { return dt.IsValid() && codeOf(dt) >= 0 }

// ToByteArray returns what Tensor.toByteArray would for t, which may be any view.
func ToByteArray(t *tensor.Tensor) ([]byte, error) {
	if t == nil {
		return nil, tensor.ErrNil
	}
	header, err := encodeHeader(t.DType(), t.Shape())
	if err != nil {
		return nil, err
	}
	data, err := t.AppendBytes(header, binary.BigEndian)
	if err != nil {
		return nil, err
	}
	return data, nil
}

// FromByteArray returns the tensor that data holds, in new, writable memory.
func FromByteArray(data []byte) (*tensor.Tensor, error) {
	entry, elements, err := parse(data)
	if err != nil {
		return nil, err
	}
	if elements, err = decodeElements(entry, elements); err != nil {
		return nil, err
	}
	return tensor.FromBlob(entry.DType, elements, entry.Shape...)
}

// Open maps a file that holds one tensor, and lists it as [Name].
func Open(path string) (archive.File, error) {
	return container.Open(path, index)
}

// Decode is [Open] for a file in memory.
func Decode(data []byte) (archive.File, error) {
	return container.Load(container.FromBytes(data), index)
}

// Encode writes the one item of c. The form has no place for its name or for metadata.
func Encode(w io.Writer, c archive.Contents) error {
	if len(c.Items) != 1 {
		return fmt.Errorf("%w: ExecuTorch's form holds one tensor, not %d", archive.ErrUnsupported, len(c.Items))
	}
	if err := container.Check(c, supports); err != nil {
		return err
	}
	item := c.Items[0]
	header, err := encodeHeader(item.DType, item.Shape)
	if err != nil {
		return err
	}
	if _, err := w.Write(header); err != nil {
		return err
	}
	return container.WriteElements(w, item, binary.BigEndian)
}

// Write is [Encode] to a file, which appears whole or not at all.
func Write(ctx context.Context, path string, c archive.Contents) error {
	return container.WriteFile(ctx, path, c, Encode)
}

func encodeHeader(dt dtype.DType, shape []int) ([]byte, error) {
	if !supports(dt) {
		return nil, fmt.Errorf("%w: ExecuTorch's form has no %v", archive.ErrUnsupported, dt)
	}
	header := []byte{byte(codeOf(dt)), byte(len(shape))}
	for _, size := range shape {
		if size > math.MaxInt32 {
			return nil, fmt.Errorf("%w: the shape %v has an axis past int32", archive.ErrUnsupported, shape)
		}
		header = binary.BigEndian.AppendUint32(header, uint32(size))
	}
	count, err := layout.Count(shape)
	if err != nil {
		return nil, err
	}
	if size, ok := dt.ByteSize(count); !ok || size > math.MaxInt32-len(header) {
		return nil, fmt.Errorf("%w: %v of shape %v passes the 2 GiB of a Java array", archive.ErrUnsupported, dt, shape)
	}
	return header, nil
}

// parse checks the header against the length of data, and returns the bytes of the elements.
func parse(data []byte) (entry archive.Entry, elements []byte, err error) {
	if len(data) < prefixSize || len(data) < prefixSize+axisSize*int(data[1]) {
		return entry, nil, fmt.Errorf("%w: the header is cut short at %d bytes", archive.ErrCorrupt, len(data))
	}
	if int(data[0]) >= len(scalarTypes) {
		return entry, nil, fmt.Errorf("%w: ExecuTorch has no dtype with the code %d", archive.ErrCorrupt, data[0])
	}
	scalar, shape, elements := scalarTypes[data[0]], make([]int, data[1]), data[prefixSize:]
	for axis := range shape {
		shape[axis] = int(int32(binary.BigEndian.Uint32(elements)))
		elements = elements[axisSize:]
	}
	count, err := layout.Count(shape)
	if err != nil {
		return entry, nil, fmt.Errorf("%w: %w", archive.ErrCorrupt, err)
	}
	if size, ok := scalar.dtype.ByteSize(count); scalar.dtype.IsValid() && (!ok || size != len(elements)) {
		return entry, nil, fmt.Errorf("%w: %s of shape %v has %d elements, but %d bytes follow the header",
			archive.ErrCorrupt, scalar.name, shape, count, len(elements))
	}
	return archive.Entry{Name: Name, DType: scalar.dtype, Type: scalar.name, Shape: shape, Size: int64(len(elements))}, elements, nil
}

// decodeElements returns a little-endian copy of big-endian elements.
func decodeElements(entry archive.Entry, elements []byte) ([]byte, error) {
	if !entry.DType.IsValid() {
		return nil, fmt.Errorf("%w: toByteArray defines no layout for %s", archive.ErrUnsupported, entry.Type)
	}
	data, err := decoded.Zeroed(len(elements))
	if err != nil {
		return nil, err
	}
	copy(data, elements)
	cast.SwapBytes(data, entry.DType.BitSize()/8)
	return data, nil
}

func index(source *container.Source) (container.Index, error) {
	entry, elements, err := parse(source.Bytes())
	if err != nil {
		return container.Index{}, err
	}
	return container.Index{Entries: []archive.Entry{entry}, Load: func(int) (_ *tensor.Tensor, err error) {
		data := elements
		if entry.DType.BitSize() != 8 { // single bytes have no order, and stay a view
			if data, err = decodeElements(entry, elements); err != nil {
				return nil, err
			}
		}
		return source.Tensor(entry.DType, data, entry.Shape, nil)
	}}, nil
}
