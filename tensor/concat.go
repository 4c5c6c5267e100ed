package tensor

import (
	"fmt"
	"math"
	"slices"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/planner"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// Concat joins tensors of one dtype along an axis, in a new row-major tensor.
// Their other axes must match.
func Concat(axis int, ts ...*Tensor) (*Tensor, error) { return join(axis, false, ts) }

// ConcatInto is [Concat] into dst, which must have the result's shape. It casts
// each of ts, so their dtypes may differ. Overlap and failure are as for [Copy],
// and a [dtype.RangeError] counts the elements of dst.
func ConcatInto(dst *Tensor, axis int, ts []*Tensor, opts ...dtype.Option) error {
	return joinInto(dst, axis, false, ts, opts)
}

// Stack joins tensors of one dtype and shape along a new axis, in a new
// row-major tensor. The axis is counted in the result, so -1 appends one.
func Stack(axis int, ts ...*Tensor) (*Tensor, error) { return join(axis, true, ts) }

// StackInto is [Stack] into dst, under the terms of [ConcatInto].
func StackInto(dst *Tensor, axis int, ts []*Tensor, opts ...dtype.Option) error {
	return joinInto(dst, axis, true, ts, opts)
}

// usualRank is the number of axes for which a shape is worked out on the stack.
const usualRank = 8

func join(axis int, stack bool, ts []*Tensor) (*Tensor, error) {
	shape, axis, err := joinedShape(make([]int, 0, usualRank), axis, stack, ts)
	if err != nil {
		return nil, err
	}
	for i, t := range ts {
		if t.DType() != ts[0].DType() {
			return nil, fmt.Errorf("%w: tensor %d is %v and tensor 0 is %v; ConcatInto and StackInto cast",
				dtype.ErrInvalid, i, t.DType(), ts[0].DType())
		}
	}
	out, err := allocateIn(view.ScopeOf(viewsOf(ts)...), ts[0].DType(), shape)
	if err != nil {
		return nil, err
	}
	return out.unless(holding(ts, func() error { return planner.Join(out.view(), axis, viewsOf(ts)) }))
}

func joinInto(dst *Tensor, axis int, stack bool, ts []*Tensor, opts []dtype.Option) error {
	shape, axis, err := joinedShape(make([]int, 0, usualRank), axis, stack, ts)
	if err != nil {
		return err
	}
	if err := checkDestination(dst, shape); err != nil {
		return err
	}
	for i, t := range ts {
		if i == 0 || t.DType() != ts[i-1].DType() {
			if _, err := dtype.Resolve(dst.DType(), t.DType(), opts...); err != nil {
				return fmt.Errorf("tensor %d: %w", i, err)
			}
		}
	}
	return holding([]*Tensor{dst}, func() error {
		return holding(ts, func() error { return planner.Join(dst.view(), axis, viewsOf(ts), opts...) })
	})
}

// joinedShape appends the result's shape to an empty slice, and counts the axis from the start.
func joinedShape(shape []int, axis int, stack bool, ts []*Tensor) ([]int, int, error) {
	if len(ts) == 0 {
		return nil, 0, fmt.Errorf("%w: there are no tensors to join", ErrShape)
	}
	for i, t := range ts {
		if err := t.view().Check(); err != nil {
			return nil, 0, fmt.Errorf("tensor %d: %w", i, err)
		}
	}
	first := ts[0].layout()
	var stacked layout.Layout
	if stack {
		if err := stacked.Unsqueeze(first, axis); err != nil {
			return nil, 0, err
		}
		first = &stacked
	}
	axis, err := first.Axis(axis)
	if err != nil {
		return nil, 0, err
	}
	want, total := ts[0].layout().Shape(), 0
	for i, t := range ts {
		got, entries := t.layout().Shape(), 1
		same := len(got) == len(want)
		for k := 0; same && k < len(got); k++ {
			if k == axis && !stack {
				entries = got[k]
			} else {
				same = got[k] == want[k]
			}
		}
		if !same {
			return nil, 0, fmt.Errorf("%w: cannot join tensor %d of shape %s to tensor 0 of shape %s along axis %d",
				ErrShape, i, layout.Format(got), layout.Format(want), axis)
		}
		if entries > math.MaxInt-total {
			return nil, 0, fmt.Errorf("%w: the size of axis %d overflows int at tensor %d", ErrShape, axis, i)
		}
		total += entries
	}
	shape = append(shape, first.Shape()...)
	shape[axis] = total
	return shape, axis, nil
}

// checkDestination refuses a dst that cannot take a result of the given shape.
func checkDestination(dst *Tensor, shape []int) error {
	if err := dst.view().Check(); err != nil {
		return fmt.Errorf("destination: %w", err)
	}
	if !slices.Equal(dst.layout().Shape(), shape) {
		return fmt.Errorf("%w: the destination is %s, the result has shape %s", ErrShape, dst.view().Describe(), layout.Format(shape))
	}
	return dst.view().CheckWritable()
}

// holding is view.Holding for tensors.
func holding(ts []*Tensor, work func() error) error { return view.Holding(viewsOf(ts), work) }

func viewsOf(ts []*Tensor) []*view.View {
	return unsafe.Slice((**view.View)(unsafe.Pointer(unsafe.SliceData(ts))), len(ts))
}
