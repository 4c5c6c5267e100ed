package layout

import (
	"fmt"
	"math/bits"
)

// Permute makes axis i of l the axis order[i] of src.
func (l *Layout) Permute(src *Layout, order []int) error {
	srcShape, srcStrides := src.Shape(), src.Strides()
	if len(order) != len(srcShape) {
		return fmt.Errorf("%w: the order %s must name all %d axes of shape %s",
			ErrAxis, Format(order), len(srcShape), Format(srcShape))
	}
	if _, err := src.axisSet(order); err != nil {
		return err
	}
	shape, strides := l.resize(len(order))
	for i, axis := range order {
		axis, _ = wrap(axis, len(order))
		shape[i], strides[i] = srcShape[axis], srcStrides[axis]
	}
	l.finish(src.offset)
	return nil
}

// Transpose swaps two axes of src.
func (l *Layout) Transpose(src *Layout, a, b int) error {
	a, err := src.Axis(a)
	if err != nil {
		return err
	}
	if b, err = src.Axis(b); err != nil {
		return err
	}
	shape, strides := l.clone(src)
	shape[a], shape[b] = shape[b], shape[a]
	strides[a], strides[b] = strides[b], strides[a]
	l.finish(src.offset)
	return nil
}

// Flip reverses the given axes of src, or all of them when none is given.
func (l *Layout) Flip(src *Layout, axes []int) error {
	flipped, err := src.axisSet(axes)
	if err != nil {
		return err
	}
	shape, strides := l.clone(src)
	offset := src.offset
	for i, n := range shape {
		if len(axes) == 0 || flipped>>i&1 != 0 {
			offset += (n - 1) * strides[i]
			strides[i] = -strides[i]
		}
	}
	l.finish(offset)
	return nil
}

// Squeeze drops the given axes of size 1, or all such axes when none is given.
func (l *Layout) Squeeze(src *Layout, axes []int) error {
	dropped, err := src.axisSet(axes)
	if err != nil {
		return err
	}
	for i, n := range src.Shape() {
		if n == 1 && len(axes) == 0 {
			dropped |= 1 << i
		} else if n != 1 && dropped>>i&1 != 0 {
			return fmt.Errorf("%w: cannot squeeze axis %d of shape %s, whose size is not 1", ErrAxis, i, Format(src.Shape()))
		}
	}
	l.without(src, dropped)
	l.finish(src.offset)
	return nil
}

// Unsqueeze inserts an axis of size 1, which becomes the given axis of l.
func (l *Layout) Unsqueeze(src *Layout, axis int) error {
	srcShape, srcStrides := src.Shape(), src.Strides()
	rank := len(srcShape) + 1
	if rank > MaxRank {
		return rankError(rank)
	}
	at, ok := wrap(axis, rank)
	if !ok {
		return src.axisError(axis)
	}
	shape, strides := l.resize(rank)
	shape[at], strides[at] = 1, 1
	if at < len(srcShape) {
		strides[at] = srcShape[at] * srcStrides[at]
	}
	for i, n := range srcShape {
		to := i
		if i >= at {
			to++
		}
		shape[to], strides[to] = n, srcStrides[i]
	}
	l.finish(src.offset)
	return nil
}

// axisSet checks a list of distinct axes and returns one bit for each.
func (l *Layout) axisSet(axes []int) (set uint64, err error) {
	for _, axis := range axes {
		a, ok := wrap(axis, l.Rank())
		if !ok {
			return 0, l.axisError(axis)
		}
		if set>>a&1 != 0 {
			return 0, fmt.Errorf("%w: %s repeats axis %d of shape %s", ErrAxis, Format(axes), a, Format(l.Shape()))
		}
		set |= 1 << a
	}
	return set, nil
}

// without copies src as clone does, but drops the axes whose bits are set.
func (l *Layout) without(src *Layout, dropped uint64) (shape, strides []int) {
	shape, strides = l.resize(src.Rank() - bits.OnesCount64(dropped))
	srcStrides, to := src.Strides(), 0
	for i, n := range src.Shape() {
		if dropped>>i&1 == 0 {
			shape[to], strides[to] = n, srcStrides[i]
			to++
		}
	}
	return shape, strides
}
