package layout

import (
	"fmt"
	"slices"
)

// SameShape reports whether l and other have the same axes.
func (l *Layout) SameShape(other *Layout) bool { return slices.Equal(l.Shape(), other.Shape()) }

// BroadcastTo repeats src over shape by NumPy's rules, with strides of 0.
func (l *Layout) BroadcastTo(src *Layout, shape []int) error {
	if _, err := Count(shape); err != nil {
		return err
	}
	if len(shape) < src.Rank() {
		return broadcastError(src, shape)
	}
	return l.Stretch(src, shape)
}

// Stretch is BroadcastTo by the rules of NumPy's dst[...] = src, under which src may have extra
// leading axes of size 1. It does not check shape.
func (l *Layout) Stretch(src *Layout, shape []int) error {
	ownShape, strides := l.resize(len(shape))
	for i, n := range shape {
		ownShape[i], strides[i] = n, 0
	}
	srcStrides, added := src.Strides(), len(shape)-src.Rank()
	for i, n := range src.Shape() {
		if axis := i + added; axis >= 0 && shape[axis] == n {
			strides[axis] = srcStrides[i]
		} else if n != 1 {
			return broadcastError(src, shape)
		}
	}
	l.finish(src.offset)
	return nil
}

func broadcastError(src *Layout, shape []int) error {
	return fmt.Errorf("%w: cannot broadcast %s to %s", ErrShape, Format(src.Shape()), Format(shape))
}

// Broadcast sets l to the row-major layout of the shape that two checked shapes broadcast to.
func (l *Layout) Broadcast(a, b []int) error {
	long, short := a, b
	if len(long) < len(short) {
		long, short = b, a
	}
	shape, _ := l.resize(len(long))
	copy(shape, long)
	tail := shape[len(long)-len(short):]
	for i, n := range short {
		if tail[i] == 1 {
			tail[i] = n
		} else if n != 1 && n != tail[i] {
			return fmt.Errorf("%w: %s and %s do not broadcast together", ErrShape, Format(a), Format(b))
		}
	}
	if _, err := Count(shape); err != nil {
		return err
	}
	l.finishRowMajor(0)
	return nil
}

// Repeat sets l to a trusted shape in which every index is the element at offset 0.
func (l *Layout) Repeat(shape []int) {
	ownShape, strides := l.resize(len(shape))
	copy(ownShape, shape)
	clear(strides)
	l.finish(0)
}
