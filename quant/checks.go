package quant

import (
	"fmt"
	"slices"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/internal/planner"
	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// Check reports whether the tensors of q suit its scheme and each other.
func (q *Quantized) Check() error {
	if q == nil {
		return fmt.Errorf("%w: the quantized tensor", tensor.ErrNil)
	}
	s := q.Scheme
	if err := s.check(); err != nil {
		return err
	}
	shape := q.Elements.Shape()
	if err := q.checkPart("elements", q.Elements, s.Element, shape); err != nil {
		return err
	}
	scaleShape, err := s.ScaleShape(shape...)
	if err != nil {
		return err
	}
	switch {
	case q.ZeroPoints != nil && (s.Element.IsFloat() || s.Scale == dtype.F8E8M0):
		return fmt.Errorf("%w: %v have no zero points", ErrScheme, s)
	case q.TensorScale != nil && !s.Rule.row().hasTensorScale:
		return fmt.Errorf("%w: rule %v has no scale for the tensor", ErrScheme, s.Rule)
	case q.ZeroPoints != nil || s.Rule.row().hasZeroPoints:
		err = q.checkPart("zero points", q.ZeroPoints, s.Element, scaleShape)
	case s.Rule.row().hasTensorScale:
		err = q.checkPart("tensor's scale", q.TensorScale, dtype.F32, nil)
	}
	if err != nil {
		return err
	}
	return q.checkPart("scales", q.Scales, s.Scale, scaleShape)
}

func (q *Quantized) checkPart(name string, t *tensor.Tensor, dt dtype.DType, shape []int) error {
	v := (*view.View)(t)
	cause := v.Check()
	switch {
	case cause != nil:
		return fmt.Errorf("%w: the %s, which must be %v", cause, name, dt)
	case v.DType() != dt:
		cause = dtype.ErrElementType
	case !q.fits(v.Layout().Shape(), shape):
		cause = tensor.ErrShape
	default:
		return nil
	}
	return fmt.Errorf("%w: the %s must be %v %s, not %s, for %v of shape %v",
		cause, name, dt, layout.Format(shape), v.Describe(), q.Scheme, q.Elements.Shape())
}

// fits reports whether a is want, or differs only by axes of size 1 in a way that has one meaning.
func (q *Quantized) fits(a, want []int) bool {
	if len(want) > 1 {
		return slices.Equal(a, want)
	}
	if b := q.Scheme.Block; b.kind == perAxis && len(a) > 1 && len(want) == 1 && want[0] != 1 {
		// For a square matrix, [1, n] and [n, 1] differ in nothing else.
		rank := q.Elements.Rank()
		if k := len(a) - rank + (b.axis+rank)%rank; k < 0 || a[k] != want[0] {
			return false
		}
	}
	isOne := func(n int) bool { return n == 1 }
	return slices.Equal(slices.DeleteFunc(slices.Clone(a), isOne), slices.DeleteFunc(slices.Clone(want), isOne))
}

// shapeOf is Shape without the copy, for a tensor that is not nil.
func shapeOf(t *tensor.Tensor) []int { return (*view.View)(t).Layout().Shape() }

func checkFloats(t *tensor.Tensor) error {
	v := (*view.View)(t)
	if err := v.Check(); err != nil {
		return err
	}
	if !v.DType().IsFloat() {
		return fmt.Errorf("%w: the values must be floats, not %s", dtype.ErrElementType, v.Describe())
	}
	return nil
}

func (q *Quantized) checkRows(first, count int) error {
	if q.Elements.Rank() == 0 || first < 0 || count < 0 || count > q.Elements.Dim(0)-first {
		return fmt.Errorf("%w: shape %v has no %d rows from row %d", tensor.ErrIndex, q.Elements.Shape(), count, first)
	}
	return nil
}

func (q *Quantized) checkValues(d direction, x *tensor.Tensor, firstRow *int) error {
	if err := checkFloats(x); err != nil {
		return err
	}
	if d == decoding && !x.DType().IsSigned() {
		return fmt.Errorf("%w: the values must be signed floats, not %v", dtype.ErrElementType, x.DType())
	}
	shape := shapeOf(q.Elements)
	if firstRow != nil {
		count := 1
		if x.Rank() > 0 {
			count = x.Dim(0)
		}
		if err := q.checkRows(*firstRow, count); err != nil {
			return err
		}
		shape = append([]int{count}, shape[1:]...)
	}
	if !slices.Equal(shapeOf(x), shape) {
		return fmt.Errorf("%w: the values must have shape %v, not %v", tensor.ErrShape, shape, x.Shape())
	}
	return nil
}

// checkCall checks q and the values, and that each tensor which is written lies apart from the others.
func (q *Quantized) checkCall(d direction, x *tensor.Tensor, firstRow *int, writesTensorScale bool) error {
	if err := q.Check(); err != nil {
		return err
	}
	if err := q.checkValues(d, x, firstRow); err != nil {
		return err
	}
	// The tensor's scale has no role in a region, so it comes after those that do.
	all := [...]*view.View{loop.Roles: (*view.View)(q.TensorScale)}
	writes := [...]bool{loop.Roles: writesTensorScale}
	for k, v := range q.views(x) {
		all[k], writes[k] = v, chains[d].writes[k]
	}
	for i, w := range all {
		if !writes[i] || w == nil || w.Layout().Len() == 0 {
			continue
		}
		if err := w.CheckWritable(); err != nil {
			return err
		}
		for k, other := range all {
			if other != nil && k != i && other.Layout().Len() > 0 && planner.Overlap(w, other) {
				return fmt.Errorf("%w: %s is written, and its memory meets that of %s", tensor.ErrOverlap, w.Describe(), other.Describe())
			}
		}
	}
	return nil
}
