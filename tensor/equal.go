package tensor

import (
	"fmt"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/layout"
)

// Equal reports whether a and b have the same shape and values. As with Go's ==,
// -0 equals +0 and a NaN equals nothing. Tensors of different dtypes give an
// error: cast one, or use [AllClose].
func Equal(a, b *Tensor) (bool, error) {
	if err := checkPair(a, b); err != nil {
		return false, err
	}
	dt := a.DType()
	switch {
	case dt != b.DType():
		return false, fmt.Errorf("%w: cannot test %v and %v for equality; cast one, or call AllClose",
			dtype.ErrElementType, dt, b.DType())
	case !a.layout().SameShape(b.layout()):
		return false, nil
	case dt.IsInteger():
		return Identical(a, b)
	}
	m := matching{rule: sameValues, as: dt}
	if dt == dtype.Bool {
		m.as = dtype.U8
	} else if fitsFloat32(dt) {
		m.as = dtype.F32
	}
	return m.all(a, b)
}

// Identical reports whether a and b have the same dtype, shape and bits. So -0
// differs from +0, and a NaN matches itself.
func Identical(a, b *Tensor) (bool, error) {
	if err := checkPair(a, b); err != nil {
		return false, err
	}
	dt := a.DType()
	if dt != b.DType() || !a.layout().SameShape(b.layout()) {
		return false, nil
	}
	return matching{rule: sameBits, as: dt}.all(a, b)
}

// AllClose reports whether |a-b| <= atol + rtol*|b| for every element, computed
// in float64 or complex128, as NumPy's allclose does. The dtypes may differ and
// the shapes broadcast. An infinity is close only to itself, and a NaN to nothing.
func AllClose(a, b *Tensor, rtol, atol float64) (bool, error) {
	if err := checkPair(a, b); err != nil {
		return false, err
	}
	if !(rtol >= 0 && atol >= 0) {
		return false, fmt.Errorf("%w: rtol %v and atol %v must be 0 or more", dtype.ErrInvalid, rtol, atol)
	}
	var both layout.Layout
	if err := both.Broadcast(a.layout().Shape(), b.layout().Shape()); err != nil {
		return false, err
	}
	a, err := a.BroadcastTo(both.Shape()...)
	if err != nil {
		return false, err
	}
	if b, err = b.BroadcastTo(both.Shape()...); err != nil {
		return false, err
	}
	m := matching{rule: closeValues, as: dtype.F64, rtol: rtol, atol: atol}
	if a.DType().IsComplex() || b.DType().IsComplex() {
		m.as = dtype.C128
	} else if fitsFloat32(a.DType()) && fitsFloat32(b.DType()) {
		m.as = dtype.F32
	}
	return m.all(a, b)
}

func checkPair(a, b *Tensor) error {
	if err := a.view().Check(); err != nil {
		return fmt.Errorf("first operand: %w", err)
	}
	if err := b.view().Check(); err != nil {
		return fmt.Errorf("second operand: %w", err)
	}
	return nil
}
