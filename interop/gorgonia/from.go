package gorgonia

import (
	"fmt"

	gt "gorgonia.org/tensor"

	"github.com/tensorbuf/tensorbuf/buffer"
	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// FromDense returns a tensor whose elements are those that d.At gives. It shares
// d's memory, be d sliced, lazily transposed or column-major. Only manually
// managed memory is copied, since a tensor cannot tell when that is freed.
//
// Gorgonia's int and uint become the dtypes of their width. A Dense with a mask
// is refused if any of its elements is masked.
//
// The result keeps the layout that d has now. Gorgonia's Transpose, Reshape and T
// move the elements of a lazily transposed Dense in place: convert again after them.
func FromDense(d *gt.Dense) (*tensor.Tensor, error) {
	e, err := typeOfDense(d)
	if err != nil {
		return nil, err
	}
	if !d.IsNativelyAccessible() {
		return nil, fmt.Errorf("%w: Dense of shape %v on engine %T", ErrInaccessible, d.Shape(), d.Engine())
	}
	// Raw starts at the view's first element. Data would give no slice
	// for a scalar, and panics on an empty Dense.
	t, err := layOut(d, e.ours, d.Raw)
	if err != nil {
		return nil, err
	}
	if err := checkUnmasked(d); err != nil {
		return nil, err
	}
	if d.IsManuallyManaged() {
		return t.Clone()
	}
	return t, nil
}

// layOut views data with the shape and strides of d.
func layOut[T dtype.Element](d *gt.Dense, dt dtype.DType, data []T) (*tensor.Tensor, error) {
	b, err := buffer.FromBlob(dt, data)
	if err != nil {
		return nil, err
	}
	shape, strides := d.Shape(), d.Strides()
	switch {
	case shape.IsScalarEquiv():
		strides = nil // At ignores them, and they may be missing.
	case shape.IsVector() && len(strides) == 1 && len(shape) == 2:
		strides = []int{strides[0], strides[0]} // A column-major row or column has one stride.
	case len(strides) != len(shape):
		return nil, fmt.Errorf("%w: Dense of shape %v has strides %v", tensor.ErrShape, shape, strides)
	}
	return tensor.FromBuffer(b, 0, shape, strides)
}

// checkUnmasked looks only at d's own elements: its mask also covers the gaps between them.
func checkUnmasked(d *gt.Dense) error {
	if !d.IsMasked() {
		return nil
	}
	mask, err := layOut(d, dtype.Bool, d.Mask())
	if err != nil {
		return err
	}
	if largest, err := largestByte(mask); err != nil || largest == 0 {
		return err
	}
	return fmt.Errorf("%w in a Dense of shape %v: give them values, then drop the mask with ResetMask", ErrMasked, d.Shape())
}
