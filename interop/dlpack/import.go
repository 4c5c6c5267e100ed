package dlpack

import (
	"fmt"
	"io"
	"math"
	"math/bits"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/buffer"
	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// Import takes over a managed tensor, and returns a tensor that shares its memory.
//
// Closing the io.Closer waits for calls in flight, and then calls the deleter, once. No finalizer
// does so. After that, the tensor and its views return [tensor.ErrClosed].
//
// If Import fails, it has called the deleter already. The exception is
// errors.ErrUnsupported, for a platform on which it cannot call C.
//
// Lanes lengthen the last axis, so float4_e2m1fn_x2 of shape [4 3] is F4E2M1 of shape [4 6].
func Import(managed unsafe.Pointer) (*tensor.Tensor, io.Closer, error) {
	m, err := managedAt(managed)
	if err != nil {
		return nil, nil, err
	}
	t, b, err := m.wrap()
	if err != nil {
		m.delete()
		return nil, nil, fmt.Errorf("importing from DLPack: %w", err)
	}
	return t, b, nil
}

// wrap returns a tensor over a buffer whose Close deletes m.
func (m *managedTensor) wrap() (*tensor.Tensor, *buffer.Buffer, error) {
	if m.major != majorVersion {
		return nil, nil, fmt.Errorf("%w: %d.%d, where %d.x is needed", ErrVersion, m.major, m.minor, majorVersion)
	}
	if d := m.deviceType; d != deviceCPU && d != deviceCUDAHost && d != deviceROCmHost {
		return nil, nil, fmt.Errorf("%w: the tensor is on device %d of DLPack's type %d; move it to the CPU first",
			ErrDevice, m.deviceID, d)
	}
	dt, err := m.dataType.dtype()
	if err != nil {
		return nil, nil, err
	}
	shape, strides, err := m.elementAxes(dt)
	if err != nil {
		return nil, nil, err
	}
	base, offset, n, err := m.span(dt, shape, strides)
	if err != nil {
		return nil, nil, err
	}
	wrap := buffer.Wrap
	if m.flags&flagReadOnly != 0 {
		wrap = buffer.WrapReadOnly
	}
	b, err := wrap(dt, base, n, m.delete)
	if err != nil {
		return nil, nil, err
	}
	t, err := tensor.FromBuffer(b, offset, shape, strides)
	return t, b, err
}

// vectorAxes returns copies of the shape and strides as the producer counts them.
func (m *managedTensor) vectorAxes() (shape, strides []int, err error) {
	if m.ndim < 0 || m.ndim > tensor.MaxRank {
		return nil, nil, fmt.Errorf("%w: ndim is %d, and must be from 0 to %d", tensor.ErrShape, m.ndim, tensor.MaxRank)
	}
	if m.ndim > 0 && m.shape == nil {
		return nil, nil, fmt.Errorf("%w: the shape is null, but ndim is %d", tensor.ErrShape, m.ndim)
	}
	shape = ints(m.shape, m.ndim)
	var rowMajor layout.Layout
	if err := rowMajor.SetRowMajor(shape); err != nil {
		return nil, nil, err
	}
	// Null strides meant row-major before version 1.2.
	if m.strides == nil || rowMajor.Len() == 0 {
		return shape, rowMajor.Strides(), nil
	}
	return shape, ints(m.strides, m.ndim), nil
}

// ints loses nothing, because every platform that can call C here has 64 bits.
func ints(p *int64, n int32) []int {
	values := make([]int, n)
	for i, value := range unsafe.Slice(p, n) {
		values[i] = int(value)
	}
	return values
}

// elementAxes returns the shape and strides in packed elements of dt.
func (m *managedTensor) elementAxes(dt dtype.DType) (shape, strides []int, err error) {
	lanes := int(m.dataType.lanes)
	if err := checkLanes(dt, lanes); err != nil {
		return nil, nil, err
	}
	if shape, strides, err = m.vectorAxes(); err != nil {
		return nil, nil, err
	}
	scale := lanes
	if width := dt.BitSize(); width < 8 && m.flags&flagPadded != 0 {
		if lanes > 1 || 8%width != 0 {
			return nil, nil, fmt.Errorf("%w: no strides describe padded %v with a lane count of %d; have the producer pack it",
				tensor.ErrNoView, dt, lanes)
		}
		scale = 8 / width // The view steps over the padding, which is the high bits of each byte.
	}
	if lanes > 1 && len(shape) == 0 {
		return []int{lanes}, []int{1}, nil
	}
	last := len(shape) - 1
	if lanes > 1 && shape[last] > 1 && strides[last] != 1 {
		return nil, nil, fmt.Errorf("%w: %d lanes of %v join the last axis, which is not contiguous in shape %v with strides %v; "+
			"export it contiguous or untransposed", tensor.ErrNoView, lanes, dt, shape, strides)
	}
	scaled := make([]int, len(strides))
	for i, stride := range strides {
		if shape[i] <= 1 {
			continue // The stride is never used, and may be anything.
		}
		if limit := math.MaxInt / scale; stride > limit || stride < -limit {
			return nil, nil, errOverflow(shape, strides)
		}
		scaled[i] = stride * scale
	}
	if lanes > 1 {
		if shape[last] > math.MaxInt/lanes {
			return nil, nil, errOverflow(shape, strides)
		}
		shape[last], scaled[last] = shape[last]*lanes, 1
	}
	return shape, scaled, nil
}

// span returns the run of n elements at base that holds them all, and the offset of the first in it.
func (m *managedTensor) span(dt dtype.DType, shape, strides []int) (base unsafe.Pointer, offset, n int, err error) {
	count, err := layout.Count(shape)
	if err != nil || count == 0 {
		return nil, 0, 0, err
	}
	if m.data == nil {
		return nil, 0, 0, fmt.Errorf("%w: the data is null, but the shape is %v", tensor.ErrNil, shape)
	}
	width := dt.BitSize()
	room := math.MaxInt / 2 / width // This is more than any address space, and keeps the sums below in range.
	below, above := 0, 0
	for i, stride := range strides {
		step := max(stride, -stride)
		if step > 0 && shape[i]-1 > (room-below-above)/step {
			return nil, 0, 0, errOverflow(shape, strides)
		}
		if stride < 0 {
			below += (shape[i] - 1) * step
		} else {
			above += (shape[i] - 1) * step
		}
	}
	// The run must start on a byte, as every group of this many elements does.
	group := 8 >> min(bits.TrailingZeros(uint(width)), 3)
	offset = (below + group - 1) / group * group
	back := uint64(offset * width / 8)
	first, carry := bits.Add64(uint64(uintptr(m.data)), m.byteOffset, 0)
	if carry != 0 || back >= first {
		return nil, 0, 0, fmt.Errorf("%w: byte offset %d, shape %v and strides %v from %p leave the address space",
			tensor.ErrShape, m.byteOffset, shape, strides, m.data)
	}
	return unsafe.Add(m.data, m.byteOffset-back), offset, offset + above + 1, nil
}

func errOverflow(shape, strides []int) error {
	return fmt.Errorf("%w: shape %v with strides %v is larger than the address space", tensor.ErrShape, shape, strides)
}
