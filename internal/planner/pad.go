package planner

import (
	"errors"
	"slices"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/cast"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/parallel"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// Element holds the bits of one value of any dtype.
type Element [16]byte

// Fill writes a value of dst's dtype to all of dst, which the caller has checked and holds.
func Fill(dst *view.View, value Element) {
	// A small dense fill would cost less than its planning.
	if size, n := dst.DType().BitSize()/8, dst.Layout().Len(); size > 0 && n > 0 && n <= TileBytes/size && dst.IsContiguous() {
		whole := plane{start(dst), unsafe.Pointer(&value), axis{n, size, 0}, axis{n: 1}, size}
		whole.fill(false)
		return
	}
	tile := newTile() // Other threads may read the source, so it cannot be on this stack.
	defer tile.release()
	copy(tile[:], value[:])
	broadcast(dst, tile)
}

// broadcast copies the first element of a tile to all of dst.
func broadcast(dst *view.View, tile *Tile) {
	var source view.View
	source.SetMemory(unsafe.Pointer(tile), dst.DType())
	source.Layout().Repeat(dst.Layout().Shape())
	if dst.Layout().Len() > 0 {
		strided(cast.Default(dst.DType(), dst.DType()), dst, &source)
	}
}

// Pad casts src into dst from the index starts on, and fills the rest of dst with
// a value of its dtype. The caller has checked the shapes, and holds the memories.
// A strict error counts the elements of dst.
func Pad(dst, src *view.View, starts []int, value Element, opts ...dtype.Option) error {
	b := border{newTile(), dst.DType().BitSize() / 8}
	defer b.pattern.release()
	n, inside := dst.Layout().Len(), src.Layout().Len()
	copy(b.pattern[:], value[:])
	for done := b.size; done < min(n-inside, patternBytes/max(b.size, 1))*b.size && done > 0; done *= 2 {
		copy(b.pattern[done:], b.pattern[:done])
	}
	traffic := int64(n)*int64(b.size) + int64(inside)*int64(src.DType().BitSize())/8
	if b.size > 0 && parallel.IsLarge(traffic) && (inside == 0 || !Overlap(dst, src)) &&
		b.surroundInChunks(*dst, *src, slices.Clone(starts), slices.Clone(opts)) {
		return nil
	}
	// After a strict cast fails on threads, this finds the first element that failed.
	return b.surround(dst, src, starts, opts)
}

// A border holds the padding value, repeated. The rows of a border are often too
// short to repay any planning, so they are copied from this pattern.
type border struct {
	pattern *Tile
	size    int // of an element in bytes, or 0 if elements share bytes
}

// patternBytes stays in L1, and is long enough for a kernel.
const patternBytes = 4096

// fill writes the padding value to all of dst.
func (b border) fill(dst *view.View) {
	if b.size == 0 || dst.Layout().Len() == 0 {
		broadcast(dst, b.pattern)
		return
	}
	shape, strides := dst.Layout().Shape(), dst.Layout().Strides()
	width, step, left := lastRun(shape, strides)
	if step != 1 {
		width, left = 1, len(shape)
	}
	count, stride, left := lastRun(shape[:left], strides[:left])
	sets, setStride, left := lastRun(shape[:left], strides[:left])
	if count < 16 && sets > count { // the longer loop goes inside
		count, stride, sets, setStride = sets, setStride, count, stride
	}
	plan, most := cast.Default(dst.DType(), dst.DType()), patternBytes/b.size
	for outer := range product(shape[:left]) {
		rows := rowSet{dst.Base(), dst.Layout().Offset() + offsetOf(outer, shape[:left], strides[:left]), count, width, stride}
		for range sets {
			for column := 0; column < width; column += most {
				n := min(most, width-column)
				copyRows(plan, rows.cut(0, count, column, n), rowSet{unsafe.Pointer(b.pattern), 0, count, n, 0}, false)
			}
			rows.first += setStride
		}
	}
}

// surroundInChunks pads chunk by chunk, so that a thin border is written while its lines are in cache.
func (b border) surroundInChunks(dst, src view.View, starts []int, opts []dtype.Option) bool {
	outer, inner := dst.Layout().Shape(), src.Layout().Shape()
	chunks := layout.NewChunks(outer, taskBytes*8/max(dst.DType().BitSize(), src.DType().BitSize()))
	return parallel.For(chunks.Count(), func(c int) bool {
		// Work out which part of src falls in this chunk, and where in the chunk it starts.
		to, from := Chunk(&dst, &chunks, c), src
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

// surround writes each element of dst once. It copies src first, since the border may
// overlap src. Then it fills the two ends of each axis, less what earlier axes have filled.
func (b border) surround(dst, src *view.View, starts []int, opts []dtype.Option) error {
	inner, outer, strides := src.Layout().Shape(), dst.Layout().Shape(), dst.Layout().Strides()
	offset := dst.Layout().Offset()
	for axis, start := range starts {
		offset += start * strides[axis]
	}
	part := *dst
	part.Layout().Set(offset, inner, strides)
	if err := Copy(&part, src, opts...); err != nil {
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
			b.fill(&part)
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
