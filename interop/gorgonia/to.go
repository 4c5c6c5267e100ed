package gorgonia

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"unsafe"

	gt "gorgonia.org/tensor"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/memory"
	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// ToDense returns a row-major copy of t. No Gorgonia operation on it can change t,
// and it outlives a scope and a wrapped, pooled or mapped buffer. [ShareDense] saves the copy.
func ToDense(t *tensor.Tensor) (*gt.Dense, error) {
	e, err := typeOfTensor(t)
	if err != nil {
		return nil, err
	}
	packed, err := castCopy(t, t.DType())
	if err != nil {
		return nil, err
	}
	return e.share(packed)
}

// ToDenseAs is [ToDense] with elements of type T. If t has another dtype, it casts
// in one pass, under the options. It is also the way to Gorgonia's int and uint.
func ToDenseAs[T Element](t *tensor.Tensor, opts ...dtype.Option) (*gt.Dense, error) {
	packed, err := castCopy(t, dtype.Of[T](), opts...)
	if err != nil {
		return nil, err
	}
	return share[T](packed)
}

// ShareDense returns a Dense over t's own memory, or an error: it never copies.
// It refuses read-only and misaligned memory, reversed and broadcast axes, and
// Bool bytes above 1. If t is in a scope, or its buffer is wrapped, pooled or mapped,
// the Dense is valid only until that is closed.
//
// Gorgonia moves elements in place: T and then Reshape or Transpose reorder t's memory.
// A view that is not contiguous becomes what Gorgonia's own T or Slice would give,
// with their faults. At, SetAt, elementwise arithmetic and Materialize are right on
// both. On a transposed view, Transpose, Reshape and T may reorder t's memory.
// On a view with gaps, MatMul ignores the strides, and Zero clears the gaps too.
func ShareDense(t *tensor.Tensor) (*gt.Dense, error) {
	e, err := typeOfTensor(t)
	if err != nil {
		return nil, err
	}
	return e.share(t)
}

// castCopy is Cast, but its Bool bytes are always 0 or 1, as Go's must be.
// Its result is in no scope, because a Dense cannot tell when one is closed.
func castCopy(t *tensor.Tensor, dt dtype.DType, opts ...dtype.Option) (*tensor.Tensor, error) {
	if dt == dtype.Bool && t.DType() == dtype.Bool { // Only a cast from another dtype makes every true a 1.
		var err error
		if t, err = t.Bitcast(dtype.U8); err != nil {
			return nil, err
		}
	}
	if view.ScopeOf((*view.View)(t)) == nil {
		return t.Cast(dt, opts...)
	}
	out := new(view.View)
	out.Layout().Set(0, t.Shape(), nil)
	if err := out.Allocate(dt, memory.Unzeroed); err != nil {
		return nil, err
	}
	return (*tensor.Tensor)(out), tensor.Copy((*tensor.Tensor)(out), t, opts...)
}

// share is ShareDense for a tensor of T's dtype.
func share[T Element](t *tensor.Tensor) (*gt.Dense, error) {
	if t.Len() == 0 {
		return rowMajor([]T{}, t.Shape()), nil
	}
	data, err := span[T](t)
	if err != nil {
		return nil, err
	}
	if t.IsContiguous() {
		return rowMajor(data, t.Shape()), nil
	}
	order := memoryOrder(t.Strides())
	stored, err := t.Permute(order...)
	if err != nil {
		return nil, err
	}
	if stored.IsContiguous() {
		// MatMul knows a transpose only by the record that T leaves, not by its strides.
		axes := make([]int, len(order))
		for i, axis := range order {
			axes[axis] = i
		}
		d := rowMajor(data, stored.Shape())
		return d, d.T(axes...)
	}
	// Operations read strides only if the Dense comes from Slice and is marked NonContiguous.
	whole, err := rowMajor(data, []int{len(data)}).Slice()
	if err != nil {
		return nil, err
	}
	strides := t.Strides()
	for axis := range strides {
		if t.Dim(axis) == 1 {
			strides[axis] = 1 // Ours may be anything, and Gorgonia's Slice uses it.
		}
	}
	d := whole.(*gt.Dense)
	d.AP = gt.MakeAP(t.Shape(), strides, gt.NonContiguous, gt.NotTriangle)
	return d, nil
}

// span returns the memory from the first element of t, which is not empty,
// to its last, if Gorgonia can read and write it as a []T.
func span[T Element](t *tensor.Tensor) ([]T, error) {
	v := (*view.View)(t)
	if err := v.CheckWritable(); err != nil {
		return nil, fmt.Errorf("%w; Gorgonia may write to any element, so use ToDense, which copies", err)
	}
	last := 0
	for axis, stride := range t.Strides() {
		if stride < 0 && t.Dim(axis) > 1 {
			return nil, fmt.Errorf("%w: Gorgonia cannot walk axis %d of %s backward; ToDense copies", tensor.ErrNoView, axis, v.Describe())
		}
		last += stride * (t.Dim(axis) - 1)
	}
	first, _ := v.Address(v.Layout().Offset())
	bytes := unsafe.Slice((*byte)(first), (last+1)*view.SizeOf[T]())
	if !view.IsAligned[T](bytes) {
		return nil, fmt.Errorf("%w for %s; ToDense copies", tensor.ErrMisaligned, v.Describe())
	}
	if t.DType() == dtype.Bool {
		largest, err := largestByte(t)
		if err != nil {
			return nil, err
		}
		if largest > 1 {
			return nil, fmt.Errorf("%w: %s holds the byte %d, which is no Go bool; ToDense copies", dtype.ErrElementType, v.Describe(), largest)
		}
	}
	return view.Reinterpret[T](bytes), nil
}

// memoryOrder returns the axes from the largest stride to the smallest.
func memoryOrder(strides []int) []int {
	order := make([]int, len(strides))
	for axis := range order {
		order[axis] = axis
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(strides[b], strides[a]) })
	return order
}

func rowMajor[T Element](data []T, shape []int) *gt.Dense {
	d := gt.New(gt.WithShape(shape...), gt.WithBacking(data))
	runtime.KeepAlive(data) // WithBacking passes the address through a uintptr.
	return d
}
