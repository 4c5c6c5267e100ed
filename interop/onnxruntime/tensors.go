package onnxruntime

import (
	"fmt"
	"slices"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// reportedDTypes is enum ONNXTensorElementDataType, by which the runtime reports
// types. From 24 on, it differs from the numbers in ONNX files.
var reportedDTypes = [...]dtype.DType{
	1: dtype.F32, 2: dtype.U8, 3: dtype.I8, 4: dtype.U16, 5: dtype.I16, 6: dtype.I32, 7: dtype.I64,
	9: dtype.Bool, 10: dtype.F16, 11: dtype.F64, 12: dtype.U32, 13: dtype.U64, 14: dtype.C64, 15: dtype.C128,
	16: dtype.BF16, 17: dtype.F8E4M3FN, 18: dtype.F8E4M3FNUZ, 19: dtype.F8E5M2, 20: dtype.F8E5M2FNUZ,
	21: dtype.U4, 22: dtype.I4, 23: dtype.F4E2M1, 24: dtype.U2, 25: dtype.I2, 26: dtype.F8E8M0,
}

// reportedDType returns 0 for strings and for numbers that it does not know.
func reportedDType(code uintptr) dtype.DType {
	if code >= uintptr(len(reportedDTypes)) {
		return 0
	}
	return reportedDTypes[code]
}

// probeCreationCodes asks the library what each number creates. Some versions
// read it as an ONNX number, not as their own enum, so that 26 makes I2.
func (c *caller) probeCreationCodes() map[dtype.DType]uintptr {
	codes := map[dtype.DType]uintptr{}
	element := make([]complex128, 1) // the widest
	for code, dt := range reportedDTypes {
		if dt == 0 {
			continue
		}
		value, err := c.get(createTensorWithData, c.cpuMemory, pinSlice(&c.pins, element), 16, address(c.dims[:]), 0, uintptr(code))
		if err != nil {
			continue // The library lacks this type.
		}
		if created, _, err := c.valueType(value); err == nil && created != 0 {
			codes[created] = uintptr(code)
		}
		c.call(releaseValue, value)
	}
	return codes
}

// newValue returns an OrtValue that shares the memory of a contiguous view, which is pinned at data.
func (c *caller) newValue(v *view.View, data uintptr) (uintptr, error) {
	code, ok := c.creationCodes[v.DType()]
	if !ok {
		return 0, fmt.Errorf("%w: ONNX Runtime %s takes no %v tensors", dtype.ErrElementType, c.version, v.DType())
	}
	shape := v.Layout().Shape()
	value, err := c.get(createTensorWithData, c.cpuMemory, data, uintptr(len(v.Dense())),
		c.setDims(shape), uintptr(len(shape)), code)
	if err != nil {
		return 0, fmt.Errorf("%w: %w", ErrRun, err)
	}
	return value, nil
}

// setDims returns a valid shape as a C array, which lasts until the next use of dims.
func (c *caller) setDims(shape []int) uintptr {
	for i, size := range shape {
		c.dims[i] = int64(size)
	}
	return address(c.dims[:])
}

// inputValues caches the latest OrtValue of each input. Such a value is only an address, a dtype
// and a shape, and does not own or keep alive its memory. It may safely outlive that memory,
// because it is reused only for a pinned tensor that matches it in all three.
type inputValues []inputValue

type inputValue struct {
	value, data uintptr
	dtype       dtype.DType
	shape       []int
}

// inputValue returns the cached OrtValue for input i, or makes one. The result belongs to c.
// The cache saves two C calls for each input in a loop that refills its tensors.
func (c *caller) inputValue(i int, v *view.View, data uintptr) (uintptr, error) {
	for i >= len(*c.inputs) {
		*c.inputs = append(*c.inputs, inputValue{})
	}
	kept, shape := &(*c.inputs)[i], v.Layout().Shape()
	if kept.data == data && kept.dtype == v.DType() && slices.Equal(kept.shape, shape) {
		return kept.value, nil
	}
	value, err := c.newValue(v, data)
	if err != nil {
		return 0, err
	}
	if kept.value != 0 {
		c.call(releaseValue, kept.value)
	}
	*kept = inputValue{value, data, v.DType(), append(kept.shape[:0], shape...)}
	return value, nil
}

func (r *Runtime) releaseInputs(inputs *inputValues) {
	for _, kept := range *inputs {
		if kept.value != 0 {
			r.release(releaseValue, kept.value)
		}
	}
}

// valueType returns the dtype and shape of an OrtValue. The shape is valid until the next call.
func (c *caller) valueType(value uintptr) (dtype.DType, []int64, error) {
	if len(c.api) > int(getShapeReference) { // One call in place of five.
		if err := c.try(getShapeReference, value, c.result(0), c.result(1), c.result(2)); err != nil {
			return 0, nil, err
		}
		return reportedDType(c.results[0]), foreignSlice[int64](c.results[1], int(c.results[2])), nil
	}
	info, err := c.get(getTensorTypeAndShape, value)
	if err != nil {
		return 0, nil, err
	}
	defer c.call(releaseTensorInfo, info)
	return c.tensorType(info)
}

// tensorType is valueType for an OrtTensorTypeAndShapeInfo.
func (c *caller) tensorType(info uintptr) (dtype.DType, []int64, error) {
	code, err := c.get(getTensorElementType, info)
	if err != nil {
		return 0, nil, err
	}
	rank, err := c.get(getDimensionsCount, info)
	if err != nil {
		return 0, nil, err
	}
	if rank > tensor.MaxRank {
		return 0, nil, fmt.Errorf("%w: rank %d is above %d", tensor.ErrShape, rank, tensor.MaxRank)
	}
	return reportedDType(code), c.dims[:rank], c.try(getDimensions, info, address(c.dims[:]), rank)
}

// takeTensor returns the tensor in an OrtValue, while the inputs are held. If they have a scope,
// that takes over the value, and *value becomes 0. Otherwise the tensor is a copy: sharing
// would need a finalizer, which a slice from Data would outlive.
func (x *exchange) takeTensor(c *caller, value *uintptr, want dtype.DType) (*tensor.Tensor, error) {
	dt, dims, err := c.valueType(*value)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrRun, err)
	}
	if dt != want {
		return nil, fmt.Errorf("%w: the model declares %v, but the runtime gave %v", dtype.ErrElementType, want, dt)
	}
	shape := make([]int, 0, 8)
	for _, size := range dims {
		shape = append(shape, int(size))
	}
	data, err := c.get(getTensorMutableData, *value)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrRun, err)
	}
	v := new(view.View)
	if err := v.Layout().SetRowMajor(shape); err != nil {
		return nil, err
	}
	v.SetMemory(foreign(data), dt)
	source, scope := v.Dense(), x.inputs.scope()
	// A model may return one of its inputs, whose memory is not the runtime's to give.
	if t := (*tensor.Tensor)(v); scope != nil && len(source) > 0 && fillsBytes(t) && !x.inputs.reaches(t, "") {
		r, taken := c.Runtime, *value
		scope.Adopt(func() { r.release(releaseValue, taken) }) // It keeps its allocator alive, even past the session.
		*value = 0
		v.Enter(scope)
		return t, nil
	}
	if len(source) > plainCopyLimit || dt.BitSize() < 8 { // Cast clears the spare bits.
		v.Enter(scope)
		return (*tensor.Tensor)(v).Cast(dt)
	}
	if err := v.AllocateIn(scope, dt); err != nil {
		return nil, err
	}
	copy(v.Dense(), source)
	return (*tensor.Tensor)(v), nil
}

// plainCopyLimit is the largest output, in bytes, that the builtin copy handles. Such a copy is
// too short to split among threads, or to delay the garbage collector.
const plainCopyLimit = 64 << 10

// fillsBytes reports whether a contiguous tensor has no spare bits in its last byte.
func fillsBytes(t *tensor.Tensor) bool { return t.Len()*t.DType().BitSize()%8 == 0 }

// isDirect reports whether C can use a tensor's own memory.
func isDirect(t *tensor.Tensor) bool {
	v := (*view.View)(t)
	alignment := max(v.DType().Real().BitSize()/8, 1)
	return v.IsContiguous() && address(v.Dense())%uintptr(alignment) == 0
}
