package tensor

import (
	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// MaxRank is the largest number of axes that a tensor may have.
const MaxRank = layout.MaxRank

// Tensor is an n-dimensional array. The element at index (i, j, ...) lies
// i*Strides[0] + j*Strides[1] + ... elements from the one at (0, 0, ...).
//
// On a nil Tensor, methods that can fail return [ErrNil], and the rest return zero values.
// The exception is [Tensor.MarshalJSON], whose receiver is a value.
type Tensor view.View

func (t *Tensor) view() *view.View { return (*view.View)(t) }

func (t *Tensor) layout() *layout.Layout { return t.view().Layout() }

// Must returns t, and panics if err is not nil. It suits shapes that are constants.
func Must(t *Tensor, err error) *Tensor {
	if err != nil {
		panic(err)
	}
	return t
}

// DType returns the type of the elements.
func (t *Tensor) DType() dtype.DType {
	if t == nil {
		return 0
	}
	return t.view().DType()
}

// Rank returns the number of axes, which is 0 for a scalar.
func (t *Tensor) Rank() int {
	if t == nil {
		return 0
	}
	return t.layout().Rank()
}

// Len returns the number of elements, which is 1 for a scalar.
func (t *Tensor) Len() int {
	if t == nil {
		return 0
	}
	return t.layout().Len()
}

// Dim returns the size of an axis, or -1 if t has no such axis.
func (t *Tensor) Dim(axis int) int {
	rank := t.Rank()
	if axis < 0 {
		axis += rank
	}
	if axis < 0 || axis >= rank {
		return -1
	}
	return t.layout().Shape()[axis]
}

// Shape returns the size of each axis, in a new slice.
func (t *Tensor) Shape() []int {
	if t == nil {
		return nil
	}
	return append([]int{}, t.layout().Shape()...)
}

// Strides returns the step of each axis, in elements, in a new slice. A step is
// negative on a reversed axis and 0 on a broadcast one.
func (t *Tensor) Strides() []int {
	if t == nil {
		return nil
	}
	return append([]int{}, t.layout().Strides()...)
}

// IsContiguous reports whether the elements follow each other in row-major
// order, from the start of a byte.
func (t *Tensor) IsContiguous() bool { return t != nil && t.view().IsContiguous() }

// ReadOnly reports whether t is a view of a read-only buffer.
func (t *Tensor) ReadOnly() bool { return t != nil && t.view().ReadOnly() }
