package onnx

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/formats/internal/container"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/onnx/onnxproto"
	"github.com/tensorbuf/tensorbuf/internal/onnx/onnxtype"
)

// unnamed is the name of an entry to which the file gives none.
const unnamed = "tensor"

// addTensor lists a TensorProto under name or, if that is empty, under its own.
func (r *reader) addTensor(name string, m onnxproto.Message) error {
	e, err := describe(name, m, m, onnxproto.TensorDims)
	var bytes loader
	if err == nil {
		bytes, err = r.locate(&e, m)
	}
	if err != nil {
		return fmt.Errorf("tensor %q: %w", e.Name, err)
	}
	r.add(e, bytes)
	return nil
}

// addSparse lists a SparseTensorProto, as an entry with no dtype.
func (r *reader) addSparse(name string, m onnxproto.Message) error {
	values, err := m.Last(onnxproto.SparseValues)
	if err != nil {
		return err
	}
	e, err := describe(name, values, m, onnxproto.SparseDims)
	if err != nil {
		return fmt.Errorf("sparse tensor %q: %w", e.Name, err)
	}
	e.DType, e.Type, e.Size = 0, "sparse "+e.Type, int64(len(m))
	r.add(e, nil)
	return nil
}

// describe reads a name and type from the TensorProto m, and a shape from a field of shaped.
func describe(name string, m, shaped onnxproto.Message, dims protowire.Number) (archive.Entry, error) {
	own, err := m.Last(onnxproto.TensorName)
	e := archive.Entry{Name: cmp.Or(name, string(own), unnamed), Shape: []int{}}
	if err != nil {
		return e, err
	}
	number, err := m.Int(onnxproto.TensorType)
	if err != nil {
		return e, err
	}
	if number <= 0 || number > math.MaxInt32 {
		return e, fmt.Errorf("%w: data_type is %d", archive.ErrCorrupt, number)
	}
	e.DType, _ = onnxtype.Number(number).DType()
	e.Type = onnxtype.Number(number).Name()
	err = shaped.Numbers(dims, protowire.VarintType, func(n uint64) error {
		if n > math.MaxInt {
			return fmt.Errorf("%w: an axis of size %d", archive.ErrCorrupt, int64(n))
		}
		if len(e.Shape) == layout.MaxRank {
			return fmt.Errorf("%w: more than %d axes", archive.ErrUnsupported, layout.MaxRank)
		}
		e.Shape = append(e.Shape, int(n))
		return nil
	})
	return e, err
}

// locate finds the data of the TensorProto m, and completes e.
func (r *reader) locate(e *archive.Entry, m onnxproto.Message) (loader, error) {
	raw, errRaw := m.Last(onnxproto.TensorRaw)
	segment, errSegment := m.Last(onnxproto.TensorSegment)
	location, errLocation := m.Int(onnxproto.TensorLocation)
	if err := cmp.Or(errRaw, errSegment, errLocation); err != nil {
		return nil, err
	}
	if segment != nil {
		e.DType, e.Type = 0, "segment of "+e.Type
	}
	if !e.DType.IsValid() {
		e.Size = int64(len(raw))
		return nil, m.Each(onnxproto.TensorStrings, func(text onnxproto.Message) error {
			e.Size += int64(len(text))
			return nil
		})
	}
	size, err := container.Size(e.DType, e.Shape)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", archive.ErrCorrupt, err)
	}
	e.Size = size
	switch {
	case location == onnxproto.LocationExternal:
		return r.external(*e, m)
	case raw != nil:
		return exactly(*e, raw, "raw_data")
	}
	return typedFieldOf(e.DType).loader(*e, m)
}

// exactly returns the loader of data, which must be all of e's bytes.
func exactly(e archive.Entry, data []byte, place string) (loader, error) {
	if int64(len(data)) != e.Size {
		return nil, fmt.Errorf("%w: %s of shape %v takes %d bytes, but %s has %d", archive.ErrCorrupt, e.Type, e.Shape, e.Size, place, len(data))
	}
	return func() ([]byte, error) { return data, nil }, nil
}

func (r *reader) external(e archive.Entry, m onnxproto.Message) (loader, error) {
	keys, err := m.Map(onnxproto.TensorExternal)
	if err != nil {
		return nil, err
	}
	location := keys["location"]
	if location == "" {
		return nil, fmt.Errorf("%w: external data with no location", archive.ErrCorrupt)
	}
	if r.source.Path() == "" {
		return func() ([]byte, error) {
			return nil, fmt.Errorf("%w: the data is in the file %q: open the model by its path", archive.ErrUnsupported, location)
		}, nil
	}
	sibling, err := r.externalFile(location)
	if err != nil {
		return nil, fmt.Errorf("external data: %w", err)
	}
	data := sibling.Bytes()
	total := uint64(len(data))
	offset, errOffset := strconv.ParseUint(cmp.Or(keys["offset"], "0"), 10, 64)
	length, errLength := strconv.ParseUint(cmp.Or(keys["length"], "0"), 10, 64)
	// With no length, or 0, ONNX Runtime reads as many bytes as the shape needs.
	if length == 0 {
		length = uint64(e.Size)
	}
	if errors.Join(errOffset, errLength) != nil || offset > total || length > total-offset {
		return nil, fmt.Errorf("%w: offset %q and length %q name no %d bytes of %q, which has %d",
			archive.ErrCorrupt, keys["offset"], keys["length"], e.Size, location, total)
	}
	if e.Size == 0 && length == total-offset { // an empty tensor may state the rest of the file
		length = 0
	}
	return exactly(e, data[offset:offset+length], fmt.Sprintf("its part of %q", location))
}

// externalFile resolves each location once, since thousands of tensors may share it.
func (r *reader) externalFile(location string) (*container.Source, error) {
	if file := r.externalFiles[location]; file != nil {
		return file, nil
	}
	file, err := r.source.ConfinedSibling(location)
	r.externalFiles[location] = file
	return file, err
}
