package tensor

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/memory"
	"github.com/tensorbuf/tensorbuf/internal/parallel"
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
	padding, err := elementOf(value).cast(dst.DType(), opts...)
	if err != nil {
		return fmt.Errorf("the padding value: %w", err)
	}
	return holding([]*Tensor{dst, t}, func() error { return pad(dst, t, before, padding, opts) })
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

func pad(dst, t *Tensor, before []int, value element, opts []dtype.Option) error {
	starts := append(make([]int, 0, usualRank), make([]int, t.Rank())...)
	copy(starts, before)
	tile := planner.NewTile()
	defer tile.Release()
	value.store(view.Pointer(tile[:]), 0)
	size := dst.DType().BitSize() / 8 // 0 for elements that share bytes
	b := border{value, planner.NewPattern(tile, max(size, 1), dst.Len()-t.Len())}

	traffic := int64(dst.Len())*int64(size) + int64(t.Len())*int64(t.DType().BitSize())/8
	if size > 0 && traffic >= planner.ThreadBytes && (t.Len() == 0 || !planner.Overlap(dst.view(), t.view())) &&
		b.surroundOnThreads(*dst.view(), *t.view(), slices.Clone(starts), slices.Clone(opts)) {
		return nil
	}
	// This also follows a failure on threads, to find the first.
	return b.surround(dst.view(), t.view(), starts, opts)
}

// A border is the padding value. The pattern serves only elements of whole bytes.
type border struct {
	value   element
	pattern planner.Pattern
}

// surroundOnThreads pads chunk by chunk, so that a thin border is written while its lines are in cache.
func (b border) surroundOnThreads(dst, src view.View, starts []int, opts []dtype.Option) bool {
	outer, inner := dst.Layout().Shape(), src.Layout().Shape()
	chunks := layout.NewChunks(outer, planner.TaskBytes*8/max(dst.DType().BitSize(), src.DType().BitSize()))
	return parallel.For(chunks.Count(), func(c int) bool {
		to, from := planner.Chunk(&dst, &chunks, c), src
		sides := append(make([]int, 0, usualRank), make([]int, len(outer)-to.Layout().Rank())...)
		sides = append(sides, to.Layout().Shape()...) // 0 for each axis that the chunk lacks
		skips, kept := append(make([]int, 0, usualRank), starts...), append(make([]int, 0, usualRank), inner...)
		offset := src.Layout().Offset()
		for axis, rest := len(outer)-1, chunks.First(c); axis >= 0; axis, rest = axis-1, rest/outer[axis] {
			low, side := rest%outer[axis], max(sides[axis], 1)
			sides[axis], skips[axis] = side, min(max(starts[axis]-low, 0), side)
			kept[axis] = max(min(low+side, starts[axis]+inner[axis])-low-skips[axis], 0)
			offset += max(low-starts[axis], 0) * src.Layout().Strides()[axis]
		}
		to.Layout().Set(to.Layout().Offset(), sides, dst.Layout().Strides())
		from.Layout().Set(offset, kept, src.Layout().Strides())
		return b.surround(&to, &from, skips, opts) == nil
	})
}

// surround writes each element once: the inside first, since a border may overlap
// src, and then two slabs for each axis, inside the slabs of the axes before it.
func (b border) surround(dst, src *view.View, starts []int, opts []dtype.Option) error {
	inner, outer, strides := src.Layout().Shape(), dst.Layout().Shape(), dst.Layout().Strides()
	offset := dst.Layout().Offset()
	for axis, start := range starts {
		offset += start * strides[axis]
	}
	part := *dst
	part.Layout().Set(offset, inner, strides)
	if err := planner.Copy(&part, src, opts...); err != nil {
		if e, is := errors.AsType[*dtype.RangeError](err); is {
			e.Index = paddedIndex(e.Index, inner, outer, starts)
		}
		return err
	}

	slab := append(make([]int, 0, usualRank), outer...)
	offset = dst.Layout().Offset()
	for axis, start := range starts {
		for _, side := range [...][2]int{{0, start}, {start + inner[axis], outer[axis]}} {
			if slab[axis] = side[1] - side[0]; slab[axis] == 0 {
				continue
			}
			part.Layout().Set(offset+side[0]*strides[axis], slab, strides)
			if dst.DType().BitSize() >= 8 {
				b.pattern.Fill(&part)
			} else if err := b.value.fill(&part); err != nil {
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
