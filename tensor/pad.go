package tensor

import (
	"errors"
	"fmt"
	"math"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/memory"
	"github.com/tensorbuf/tensorbuf/internal/planner"
)

// Pad returns a new row-major tensor that holds t inside a border of value, which
// is cast to t's dtype. Axis i gains before[i] entries at its start and after[i]
// at its end. Each list has one width for every axis, or is empty for no border.
func Pad[T dtype.Element](t *Tensor, before, after []int, value T) (*Tensor, error) {
	shape, err := paddedShape(make([]int, 0, usualRank), t, before, after)
	if err != nil {
		return nil, err
	}
	out, err := allocate(t.DType(), shape, memory.Unzeroed)
	if err != nil {
		return nil, err
	}
	return out.unless(PadInto(out, t, before, after, value))
}

// PadInto is [Pad] into dst, which must have the result's shape. It casts both t
// and value to dst's dtype. Overlap and failure are as for [Copy], and a
// [dtype.RangeError] for an element of t counts the elements of dst.
func PadInto[T dtype.Element](dst, t *Tensor, before, after []int, value T, opts ...dtype.Option) error {
	shape, err := paddedShape(make([]int, 0, usualRank), t, before, after)
	if err != nil {
		return err
	}
	if err := checkDestination(dst, shape); err != nil {
		return err
	}
	border, err := elementOf(value).cast(dst.DType(), opts...)
	if err != nil {
		return fmt.Errorf("the padding value: %w", err)
	}
	return holding([]*Tensor{dst, t}, func() error { return pad(dst, t, before, border, opts) })
}

func paddedShape(shape []int, t *Tensor, before, after []int) ([]int, error) {
	if err := t.view().Check(); err != nil {
		return nil, err
	}
	shape = append(shape, t.layout().Shape()...)
	for _, widths := range [...][]int{before, after} {
		if len(widths) != 0 && len(widths) != len(shape) {
			return nil, fmt.Errorf("%w: the widths %s are not one for each axis of %s", ErrShape, layout.Format(widths), t.view().Describe())
		}
		for axis, width := range widths {
			if width < 0 || width > math.MaxInt-shape[axis] {
				return nil, fmt.Errorf("%w: cannot pad axis %d of %s by %d", ErrShape, axis, t.view().Describe(), width)
			}
			shape[axis] += width
		}
	}
	return shape, nil
}

// pad writes each element once: the inside first, since a border may overlap t,
// and then two slabs for each axis, inside the slabs of the axes before it.
func pad(dst, t *Tensor, before []int, border element, opts []dtype.Option) error {
	inner, outer, strides := t.layout().Shape(), dst.layout().Shape(), dst.layout().Strides()
	starts := append(make([]int, 0, usualRank), make([]int, len(inner))...)
	copy(starts, before)
	offset := dst.layout().Offset()
	for axis, start := range starts {
		offset += start * strides[axis]
	}
	part := *dst.view()
	part.Layout().Set(offset, inner, strides)
	if err := planner.Copy(&part, t.view(), opts...); err != nil {
		if e, is := errors.AsType[*dtype.RangeError](err); is {
			e.Index = paddedIndex(e.Index, inner, outer, starts)
		}
		return err
	}

	slab := append(make([]int, 0, usualRank), outer...)
	offset = dst.layout().Offset()
	for axis, start := range starts {
		for _, side := range [...][2]int{{0, start}, {start + inner[axis], outer[axis]}} {
			if slab[axis] = side[1] - side[0]; slab[axis] == 0 {
				continue
			}
			part.Layout().Set(offset+side[0]*strides[axis], slab, strides)
			if err := border.fill(&part); err != nil {
				return err
			}
		}
		slab[axis] = inner[axis]
		offset += start * strides[axis]
	}
	return nil
}

// paddedIndex turns a row-major index in the inner shape into one in the outer.
func paddedIndex(index int, inner, outer, starts []int) (padded int) {
	for axis, step := len(inner)-1, 1; axis >= 0; axis-- {
		padded += (starts[axis] + index%inner[axis]) * step
		index, step = index/inner[axis], step*outer[axis]
	}
	return padded
}
