package tensor

import (
	"bytes"
	"fmt"
	"math"
	"math/cmplx"
	"slices"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/planner"
	"github.com/tensorbuf/tensorbuf/internal/view"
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
	case dt == dtype.Bool:
		return equalAs[uint8](a, b)
	case dt == dtype.F64:
		return equalAs[float64](a, b)
	case dt == dtype.C64:
		return equalAs[complex64](a, b)
	case dt == dtype.C128:
		return equalAs[complex128](a, b)
	default: // Every other float widens to float32 exactly.
		return equalAs[float32](a, b)
	}
}

func equalAs[T dtype.Element](a, b *Tensor) (bool, error) {
	return allBoxes(a.view(), b.view(), dtype.Of[T](), func(x, y []T, _ int) bool { return slices.Equal(x, y) })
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
	return allBoxes(a.view(), b.view(), dt, func(x, y []byte, n int) bool {
		last := len(x) - 1
		return bytes.Equal(x[:last], y[:last]) && (x[last]^y[last])&lastByteMask(dt, n) == 0
	})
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
	within := func(distance, size float64) bool {
		return distance <= atol+rtol*size && size <= math.MaxFloat64
	}
	if a.DType().IsComplex() || b.DType().IsComplex() {
		return allBoxes(a.view(), b.view(), dtype.C128, func(xs, ys []complex128, _ int) bool {
			return slices.EqualFunc(xs, ys, func(x, y complex128) bool { return x == y || within(cmplx.Abs(x-y), cmplx.Abs(y)) })
		})
	}
	return allBoxes(a.view(), b.view(), dtype.F64, func(xs, ys []float64, _ int) bool {
		return slices.EqualFunc(xs, ys, func(x, y float64) bool { return x == y || within(math.Abs(x-y), math.Abs(y)) })
	})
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

// allBoxes reads two views of one shape as dt, n elements at a time, until match fails.
func allBoxes[T dtype.Element](a, b *view.View, dt dtype.DType, match func(x, y []T, n int) bool) (_ bool, err error) {
	holdA, err := a.Hold()
	if err != nil {
		return false, err
	}
	defer holdA.Release(&err)
	holdB, err := b.Hold()
	if err != nil {
		return false, err
	}
	defer holdB.Release(&err)
	scratchA, scratchB := planner.NewTile(), planner.NewTile()
	defer scratchA.Release()
	defer scratchB.Release()

	chunks := planner.ChunksFor(a.Layout(), dt)
	for i := range chunks.Count() {
		boxA, boxB := planner.Chunk(a, &chunks, i), planner.Chunk(b, &chunks, i)
		if !match(planner.Read[T](scratchA, &boxA, dt), planner.Read[T](scratchB, &boxB, dt), boxA.Layout().Len()) {
			return false, nil
		}
	}
	return true, nil
}
