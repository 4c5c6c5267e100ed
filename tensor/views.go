package tensor

import (
	"fmt"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/layout"
)

// Each view is a wrapper small enough to inline, around a method that fills in
// new(Tensor). So a view that stays in its caller's function is not allocated.

// share starts t as a view of src, with its layout still to be set.
func (t *Tensor) share(src *Tensor) error {
	if err := src.view().Check(); err != nil {
		return err
	}
	t.view().Share(src.view())
	return nil
}

// Permute returns a view whose axis i is t's axis axes[i]. It takes every axis once.
func (t *Tensor) Permute(axes ...int) (*Tensor, error) {
	return t.permute(new(Tensor), axes)
}

func (t *Tensor) permute(out *Tensor, axes []int) (*Tensor, error) {
	if err := out.share(t); err != nil {
		return nil, err
	}
	return out.unless(out.layout().Permute(t.layout(), axes))
}

// Transpose returns a view with two axes swapped.
func (t *Tensor) Transpose(a, b int) (*Tensor, error) {
	return t.transpose(new(Tensor), a, b)
}

func (t *Tensor) transpose(out *Tensor, a, b int) (*Tensor, error) {
	if err := out.share(t); err != nil {
		return nil, err
	}
	return out.unless(out.layout().Transpose(t.layout(), a, b))
}

// Slice returns the view start:stop:step of one axis, by Python's rules: negative
// bounds count from the end, bounds past an end are clamped, and a negative step
// walks backward. math.MinInt and math.MaxInt serve as open ends, so ::-1 is
// Slice(axis, math.MaxInt, math.MinInt, -1).
func (t *Tensor) Slice(axis, start, stop, step int) (*Tensor, error) {
	return t.slice(new(Tensor), axis, start, stop, step)
}

func (t *Tensor) slice(out *Tensor, axis, start, stop, step int) (*Tensor, error) {
	if err := out.share(t); err != nil {
		return nil, err
	}
	return out.unless(out.layout().Slice(t.layout(), axis, start, stop, step))
}

// Narrow returns a view of length entries of one axis. Unlike [Tensor.Slice],
// it fails unless all of them exist.
func (t *Tensor) Narrow(axis, start, length int) (*Tensor, error) {
	return t.narrow(new(Tensor), axis, start, length)
}

func (t *Tensor) narrow(out *Tensor, axis, start, length int) (*Tensor, error) {
	if err := out.share(t); err != nil {
		return nil, err
	}
	return out.unless(out.layout().Narrow(t.layout(), axis, start, length))
}

// Select returns a view of one entry of an axis, without that axis.
func (t *Tensor) Select(axis, index int) (*Tensor, error) {
	return t.selectIndex(new(Tensor), axis, index)
}

func (t *Tensor) selectIndex(out *Tensor, axis, index int) (*Tensor, error) {
	if err := out.share(t); err != nil {
		return nil, err
	}
	return out.unless(out.layout().Select(t.layout(), axis, index))
}

// Flip returns a view with the given axes reversed, or all axes if none is given.
func (t *Tensor) Flip(axes ...int) (*Tensor, error) {
	return t.flip(new(Tensor), axes)
}

func (t *Tensor) flip(out *Tensor, axes []int) (*Tensor, error) {
	if err := out.share(t); err != nil {
		return nil, err
	}
	return out.unless(out.layout().Flip(t.layout(), axes))
}

// Squeeze returns a view without the given axes, which must have size 1. If
// none is given, it drops every axis of size 1.
func (t *Tensor) Squeeze(axes ...int) (*Tensor, error) {
	return t.squeeze(new(Tensor), axes)
}

func (t *Tensor) squeeze(out *Tensor, axes []int) (*Tensor, error) {
	if err := out.share(t); err != nil {
		return nil, err
	}
	return out.unless(out.layout().Squeeze(t.layout(), axes))
}

// Unsqueeze returns a view with a new axis of size 1. The axis is counted in
// the result, so -1 appends one.
func (t *Tensor) Unsqueeze(axis int) (*Tensor, error) {
	return t.unsqueeze(new(Tensor), axis)
}

func (t *Tensor) unsqueeze(out *Tensor, axis int) (*Tensor, error) {
	if err := out.share(t); err != nil {
		return nil, err
	}
	return out.unless(out.layout().Unsqueeze(t.layout(), axis))
}

// BroadcastTo returns a view that repeats t over shape, by NumPy's rules. If it
// repeats any element, writes to it fail with [ErrOverlap].
func (t *Tensor) BroadcastTo(shape ...int) (*Tensor, error) {
	return t.broadcastTo(new(Tensor), shape)
}

func (t *Tensor) broadcastTo(out *Tensor, shape []int) (*Tensor, error) {
	if err := out.share(t); err != nil {
		return nil, err
	}
	return out.unless(out.layout().BroadcastTo(t.layout(), shape))
}

// Bitcast returns a view that reads t's bits as another dtype. Between dtypes
// of one width it works on any view. Otherwise the last axis must have stride 1,
// and is resized: F32 [2 3] becomes U8 [2 12], and U8 [2 3] becomes U4 [2 6].
func (t *Tensor) Bitcast(dt dtype.DType) (*Tensor, error) {
	return t.bitcast(new(Tensor), dt)
}

func (t *Tensor) bitcast(out *Tensor, dt dtype.DType) (*Tensor, error) {
	if err := t.view().Check(); err != nil {
		return nil, err
	}
	return out.unless(out.view().Bitcast(t.view(), dt))
}

// Split cuts one axis into consecutive views of the given sizes, which must add
// up to the size of the axis. One size may be -1, for whatever the others leave.
func (t *Tensor) Split(axis int, sizes ...int) ([]*Tensor, error) {
	if err := t.view().Check(); err != nil {
		return nil, err
	}
	axis, err := t.layout().Axis(axis)
	if err != nil {
		return nil, err
	}
	rest, ok := splitRest(t.Dim(axis), sizes)
	if !ok {
		return nil, fmt.Errorf("%w: the sizes %s do not add up to axis %d of shape %s",
			ErrShape, layout.Format(sizes), axis, layout.Format(t.layout().Shape()))
	}
	views, parts := make([]Tensor, len(sizes)), make([]*Tensor, len(sizes))
	start := 0
	for i, size := range sizes {
		if size == -1 {
			size = rest
		}
		if parts[i], err = t.narrow(&views[i], axis, start, size); err != nil {
			return nil, err
		}
		start += size
	}
	return parts, nil
}

// splitRest returns what a size of -1 stands for, and whether the sizes cover total.
func splitRest(total int, sizes []int) (rest int, ok bool) {
	rest, inferred := total, false
	for _, size := range sizes {
		switch {
		case size == -1 && !inferred:
			inferred = true
		case size < 0 || size > rest:
			return 0, false
		default:
			rest -= size
		}
	}
	return rest, inferred || rest == 0
}
