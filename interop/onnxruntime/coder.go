package onnxruntime

import (
	"fmt"
	"slices"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// coder turns the Value of one port into an OrtValue, or back, in the caller's own exchange.
type coder struct {
	*caller
	port *port
}

// temporary has the exchange free a new OrtValue.
func (c coder) temporary(value uintptr, err error) (uintptr, error) {
	if err == nil {
		c.exchange.temporaries = append(c.exchange.temporaries, value)
	}
	return value, err
}

// join makes a sequence or a map.
func (c coder) join(kind uintptr, parts ...uintptr) (uintptr, error) {
	return c.temporary(c.get(createValue, pinSlice(&c.pins, parts), uintptr(len(parts)), kind))
}

// part decodes an element of a sequence, or the keys or values of a map.
func part[T any](c coder, whole, index uintptr, decode func(coder, *uintptr) (T, error)) (T, error) {
	value, err := c.get(getValue, whole, index, c.allocator)
	if err != nil {
		return *new(T), err
	}
	defer func() { c.call(releaseValue, value) }() // Releasing 0 does nothing.
	return decode(c, &value)
}

// encode copies an element of a sequence, so that it needs no hold.
func (t Tensor) encode(c coder) (uintptr, error) {
	copied, err := t.Clone()
	if err != nil {
		return 0, err
	}
	if t.DType() != c.port.element {
		return 0, fmt.Errorf("%w: the model wants %v, but got %v", dtype.ErrElementType, c.port.element, t.DType())
	}
	if err := checkBools(copied); err != nil {
		return 0, err
	}
	v := (*view.View)(copied)
	return c.temporary(c.newValue(v, pinSlice(&c.pins, v.Dense())))
}

func (Tensor) decode(c coder, value *uintptr) (Value, error) {
	t, err := c.exchange.takeTensor(c.caller, value, c.port.element)
	return Tensor{t}, err
}

func (s Strings) encode(c coder) (uintptr, error) {
	shape := s.Shape
	if shape == nil {
		shape = []int{len(s.Elements)}
	}
	count, err := layout.Count(shape)
	if err != nil {
		return 0, err
	}
	if count != len(s.Elements) || !c.port.fits(shape) {
		return 0, fmt.Errorf("%w: got %d strings with shape %v", tensor.ErrShape, len(s.Elements), shape)
	}
	value, err := c.temporary(c.get(createTensor, c.allocator, c.setDims(shape), uintptr(len(shape)), stringElements))
	if err != nil {
		return 0, err
	}
	for i, text := range s.Elements { // FillStringTensor would end each at its first NUL.
		room, err := c.get(resizeString, value, uintptr(i), uintptr(len(text)))
		if err != nil {
			return 0, err
		}
		copy(foreignSlice[byte](room, len(text)), text)
	}
	return value, nil
}

func (Strings) decode(c coder, value *uintptr) (Value, error) { return c.strings(*value) }

func (c coder) strings(value uintptr) (s Strings, err error) {
	_, dims, err := c.valueType(value)
	if err != nil {
		return s, err
	}
	s.Shape = make([]int, len(dims))
	count := 1
	for i, size := range dims {
		s.Shape[i], count = int(size), count*int(size)
	}
	size, err := c.get(getStringsLength, value)
	if err != nil || count == 0 {
		return s, err
	}
	data, starts := make([]byte, size), make([]uintptr, count+1)
	if err := c.try(getStrings, value, pinSlice(&c.pins, data), size, pinSlice(&c.pins, starts), uintptr(count)); err != nil {
		return s, err
	}
	starts[count], s.Elements = size, make([]string, count)
	for i := range count {
		s.Elements[i] = string(data[starts[i]:starts[i+1]])
	}
	return s, nil
}

func (s Sequence[T]) encode(c coder) (_ uintptr, err error) {
	if len(s) == 0 {
		return 0, fmt.Errorf("%w: ONNX Runtime takes no empty sequence", tensor.ErrShape)
	}
	parts := make([]uintptr, len(s))
	for i, element := range s {
		if parts[i], err = element.encode(c); err != nil {
			return 0, fmt.Errorf("element %d: %w", i, err)
		}
	}
	return c.join(sequenceKind, parts...)
}

func (Sequence[T]) decode(c coder, value *uintptr) (Value, error) {
	count, err := c.get(getValueCount, *value)
	if err != nil {
		return nil, err
	}
	s := make(Sequence[T], count)
	for i := range count {
		element, err := part(c, *value, i, s[i].decode)
		if err != nil {
			return nil, fmt.Errorf("element %d: %w", i, err)
		}
		s[i] = element.(T)
	}
	return s, nil
}

func (m Map[K, V]) encode(c coder) (uintptr, error) {
	keys, values := make([]K, 0, len(m)), make([]V, 0, len(m))
	for key, value := range m {
		keys, values = append(keys, key), append(values, value)
	}
	keyTensor, err := encodeScalars(c, keys)
	if err != nil {
		return 0, err
	}
	valueTensor, err := encodeScalars(c, values)
	if err != nil {
		return 0, err
	}
	return c.join(mapKind, keyTensor, valueTensor)
}

func (Map[K, V]) decode(c coder, value *uintptr) (Value, error) {
	keys, err := part(c, *value, 0, decodeScalars[K])
	if err != nil {
		return nil, err
	}
	values, err := part(c, *value, 1, decodeScalars[V])
	if err != nil {
		return nil, err
	}
	m := make(Map[K, V], len(keys))
	for i, key := range keys {
		m[key] = values[i]
	}
	return m, nil
}

func encodeScalars[T Scalar](c coder, list []T) (uintptr, error) {
	dt := dtype.I64
	switch list := any(list).(type) {
	case []string:
		return Strings{Elements: list}.encode(c)
	case []float32:
		dt = dtype.F32
	case []float64:
		dt = dtype.F64
	}
	size := uintptr(len(list) * dt.BitSize() / 8)
	return c.temporary(c.get(createTensorWithData, c.cpuMemory, pinSlice(&c.pins, list), size,
		c.setDims([]int{len(list)}), 1, c.creationCodes[dt]))
}

// decodeScalars reads a vector that the model declares to hold T.
func decodeScalars[T Scalar](c coder, value *uintptr) (list []T, err error) {
	if texts, ok := any(&list).(*[]string); ok {
		s, err := c.strings(*value)
		*texts = s.Elements
		return list, err
	}
	dt, dims, err := c.valueType(*value)
	if err != nil {
		return nil, err
	}
	if len(dims) != 1 || scalarNames[dt] != fmt.Sprintf("%T", *new(T)) {
		return nil, fmt.Errorf("%w: the runtime gave a map with %v %v", dtype.ErrElementType, dt, dims)
	}
	count := int(dims[0])
	data, err := c.get(getTensorMutableData, *value)
	if err != nil {
		return nil, err
	}
	return slices.Clone(foreignSlice[T](data, count)), nil
}
