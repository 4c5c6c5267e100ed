package tensor

import (
	"fmt"
	"math"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/planner"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// Pad returns a new row-major tensor that holds t inside a border of value, which
// is cast to t's dtype. Axis i gains before[i] entries at its start and after[i]
// at its end. Each list has one width for every axis, or is empty for no border.
func Pad[T dtype.Element](t *Tensor, before, after []int, value T) (*Tensor, error) {
	shape, err := paddedShape(make([]int, 0, usualRank), t, before, after)
	if err != nil {
		return nil, err
	}
	out, err := allocateIn(view.ScopeOf(t.view()), t.DType(), shape)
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
	padding, err := elementOf(value).cast(dst.DType(), opts...)
	if err != nil {
		return fmt.Errorf("the padding value: %w", err)
	}
	starts := append(make([]int, 0, usualRank), make([]int, t.Rank())...)
	copy(starts, before)
	return holding([]*Tensor{dst, t}, func() error { return planner.Pad(dst.view(), t.view(), starts, padding.bits(), opts...) })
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
