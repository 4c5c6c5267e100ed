// Package layout is the arithmetic of shapes and strides. It knows no storage
// and no dtype: every offset and stride counts elements.
//
// Every Layout that a method has set without error keeps these invariants:
//
//  1. The rank is at most MaxRank and no axis is negative.
//  2. The product of the non-zero axes fits an int.
//  3. Every element's offset lies in [0, math.MaxInt).
//  4. An empty layout has offset 0.
//
// Nothing is promised of the strides of an empty layout, or of an axis of size 1.
//
// A method that derives a layout writes it to its receiver, as math/big does.
// The receiver must not be the source, and is unspecified after an error.
// No method lets its arguments escape, or allocates up to rank 6, except to fail.
package layout

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strconv"
)

// MaxRank is the largest number of axes.
const MaxRank = 64

// inlineRank covers the tensors of real models, ViT patches included.
const inlineRank = 6

// The causes of failure, which package tensor exports and describes.
var (
	ErrShape  = errors.New("bad shape")
	ErrAxis   = errors.New("bad axis")
	ErrIndex  = errors.New("bad index")
	ErrNoView = errors.New("no such view")
)

// Layout maps the index (i, j, ...) to the element at
// Offset + i*Strides[0] + j*Strides[1] + .... A plain copy of one is safe.
type Layout struct {
	offset     int
	count      int
	rank       uint8
	contiguous bool
	spill      *axes // holds the axes past inlineRank; copies share it, so it is written only once
	shape      [inlineRank]int
	strides    [inlineRank]int
}

type axes struct{ shape, strides [MaxRank]int }

// New returns a layout from values that are trusted to keep the invariants.
// Nil strides mean row-major.
func New(offset int, shape, strides []int) Layout {
	var l Layout
	l.Set(offset, shape, strides)
	return l
}

// Set is New in place.
func (l *Layout) Set(offset int, shape, strides []int) {
	ownShape, ownStrides := l.resize(len(shape))
	copy(ownShape, shape)
	if strides == nil {
		l.finishRowMajor(offset)
		return
	}
	copy(ownStrides, strides)
	l.finish(offset)
}

// Rank returns the number of axes.
func (l *Layout) Rank() int { return int(l.rank) }

// Len returns the number of elements.
func (l *Layout) Len() int { return l.count }

// Offset returns the position of the element whose indices are all 0.
func (l *Layout) Offset() int { return l.offset }

// IsContiguous reports whether the elements follow each other in row-major order.
func (l *Layout) IsContiguous() bool { return l.contiguous }

// Shape returns the size of each axis. It aliases l and must not be changed.
func (l *Layout) Shape() []int {
	if l.rank > inlineRank {
		return l.spill.shape[:l.rank]
	}
	return l.shape[:l.rank]
}

// Strides returns the step of each axis. It aliases l and must not be changed.
func (l *Layout) Strides() []int {
	if l.rank > inlineRank {
		return l.spill.strides[:l.rank]
	}
	return l.strides[:l.rank]
}

// Span returns the lowest and highest offset of an element, or 0 and -1 when there is none.
func (l *Layout) Span() (low, high int) {
	low, high = l.offset, l.offset
	if l.contiguous {
		return low, high + l.count - 1
	}
	shape := l.Shape()
	for i, stride := range l.Strides() {
		reach := (shape[i] - 1) * stride
		low += min(reach, 0)
		high += max(reach, 0)
	}
	return low, high
}

// Axis checks an axis and counts a negative one from the end.
func (l *Layout) Axis(axis int) (int, error) {
	if a, ok := wrap(axis, int(l.rank)); ok {
		return a, nil
	}
	return 0, l.axisError(axis)
}

func (l *Layout) axisError(axis int) error {
	return fmt.Errorf("%w: axis %d is out of range for shape %s", ErrAxis, axis, Format(l.Shape()))
}

// Locate returns the offset of one element. Negative indices count from the end.
func (l *Layout) Locate(index []int) (int, error) {
	shape, strides := l.Shape(), l.Strides()
	if len(index) != len(shape) {
		return 0, fmt.Errorf("%w: %s has %d entries, shape %s needs %d",
			ErrIndex, Format(index), len(index), Format(shape), len(shape))
	}
	offset := l.offset
	for axis, i := range index {
		i, ok := wrap(i, shape[axis])
		if !ok {
			return 0, fmt.Errorf("%w: %s is out of range for shape %s on axis %d",
				ErrIndex, Format(index), Format(shape), axis)
		}
		offset += i * strides[axis]
	}
	return offset, nil
}

// Format prints a shape as fmt would, but without making it escape to the heap.
func Format(values []int) string {
	text := []byte{'['}
	for i, v := range values {
		if i > 0 {
			text = append(text, ' ')
		}
		if i > MaxRank {
			text = append(text, "..."...)
			break
		}
		text = strconv.AppendInt(text, int64(v), 10)
	}
	return string(append(text, ']'))
}

// resize returns the axes for the caller to fill before it calls a finish method.
func (l *Layout) resize(rank int) (shape, strides []int) {
	l.rank = uint8(rank)
	if rank > inlineRank {
		l.spill = new(axes)
		return l.spill.shape[:rank], l.spill.strides[:rank]
	}
	return l.shape[:rank], l.strides[:rank]
}

// clone is resize with the axes of src filled in.
func (l *Layout) clone(src *Layout) (shape, strides []int) {
	shape, strides = l.resize(src.Rank())
	if src.rank > inlineRank {
		*l.spill = *src.spill
	} else {
		l.shape, l.strides = src.shape, src.strides
	}
	return shape, strides
}

// finish sets the offset and everything that follows from the axes.
func (l *Layout) finish(offset int) {
	shape, strides := l.Shape(), l.Strides()
	count, contiguous := 1, true
	for i, s := range slices.Backward(shape) {
		if s != 1 && strides[i] != count {
			contiguous = false
		}
		count *= s
	}
	if count == 0 {
		offset, contiguous = 0, true
	}
	l.offset, l.count, l.contiguous = offset, count, contiguous
}

// finishRowMajor is finish for a layout whose shape alone is filled in.
func (l *Layout) finishRowMajor(offset int) {
	shape, strides := l.Shape(), l.Strides()
	count, stride := 1, 1
	for i := len(shape) - 1; i >= 0; i-- {
		strides[i] = stride
		stride *= max(shape[i], 1)
		count *= shape[i]
	}
	if count == 0 {
		offset = 0
	}
	l.offset, l.count, l.contiguous = offset, count, true
}

// wrap counts a negative i from n, and reports whether the result lies in [0, n).
func wrap(i, n int) (int, bool) {
	if i < 0 {
		i += n
	}
	return i, uint(i) < uint(n)
}

// multiply returns a*b, and whether it fits an int.
func multiply(a, b uint) (int, bool) {
	high, low := bits.Mul(a, b)
	return int(low), high == 0 && low <= math.MaxInt
}

// magnitude is the absolute value, which is right for math.MinInt too.
func magnitude(n int) uint {
	if n < 0 {
		return -uint(n)
	}
	return uint(n)
}
