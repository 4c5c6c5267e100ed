// Package planner turns work on strided views into calls of dense kernels, on threads.
//
// A copy drops its unit axes, and sorts and merges the rest (axes.go). It is
// then cut into boxes that are long in the memory of both sides (boxes.go).
// Each box goes from source to destination in one hop, or in a few by way of
// scratch that stays in cache (hops.go). A hop is a loop around a
// two-dimensional cast or move (moves.go).
package planner

import (
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/cast"
	"github.com/tensorbuf/tensorbuf/internal/memory"
	"github.com/tensorbuf/tensorbuf/internal/parallel"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// These sizes count the bytes read and the bytes written.
const (
	// ThreadBytes is the least work that repays starting a thread.
	ThreadBytes = 512 << 10
	// TaskBytes is one thread's turn: small enough to share the work evenly.
	TaskBytes = 128 << 10
)

// Copy casts src into dst, which has the same shape. The caller holds both
// memories, and has checked that dst is writable. The views may overlap.
func Copy(dst, src *view.View, opts ...dtype.Option) error {
	p, err := cast.Lookup(dst.DType(), src.DType(), opts...)
	if err != nil || dst.Layout().Len() == 0 {
		return err
	}
	var ok bool
	switch {
	case Overlap(dst, src):
		return copyOverlapping(dst, src, p)
	case dst.IsContiguous() && src.IsContiguous():
		ok = dense(p, start(dst), start(src), dst.Layout().Len())
	default:
		ok = strided(p, dst, src)
	}
	if !ok {
		return misfit(p, src)
	}
	return nil
}

// start returns the byte that holds the element whose indices are all 0.
func start(v *view.View) unsafe.Pointer {
	p, _ := v.Address(v.Layout().Offset())
	return p
}

func dense(p *cast.Plan, dst, src unsafe.Pointer, n int) bool {
	bytes := p.Traffic(n)
	stream := cast.Streams(bytes)
	if bytes < ThreadBytes || parallel.Threads() == 1 {
		return p.Convert(dst, src, n, stream)
	}
	// Each task starts on a cache line if dst does. Streams run best when they are long.
	turn := int(min(max(bytes/64, TaskBytes), 16*TaskBytes))
	size := turn * 8 / (p.DstBits + p.SrcBits) &^ 511
	return parallel.For((n+size-1)/size, func(i int) bool {
		first := i * size
		return p.Convert(unsafe.Add(dst, first/8*p.DstBits), unsafe.Add(src, first/8*p.SrcBits), min(size, n-first), stream)
	})
}

// Overlap reports whether the bytes that two non-empty views span intersect.
func Overlap(a, b *view.View) bool {
	aLow, aHigh := span(a)
	bLow, bHigh := span(b)
	return aLow < bHigh && bLow < aHigh
}

func span(v *view.View) (low, high uintptr) {
	first, last := v.Layout().Span()
	bits, base := uint64(v.DType().BitSize()), uintptr(v.Base())
	return base + uintptr(uint64(first)*bits/8), base + uintptr((uint64(last+1)*bits+7)/8)
}

func copyOverlapping(dst, src *view.View, p *cast.Plan) error {
	if p.IsCopy() && SameElements(dst, src) {
		return nil
	}
	var between view.View
	between.Layout().Set(0, dst.Layout().Shape(), nil)
	if err := between.Allocate(dst.DType(), memory.Unzeroed); err != nil {
		return err
	}
	if !strided(p, &between, src) {
		return misfit(p, src)
	}
	return Copy(dst, &between)
}

// SameElements reports whether two views of one shape have the same bits at each index.
func SameElements(a, b *view.View) bool {
	aByte, aBit := a.Address(a.Layout().Offset())
	bByte, bBit := b.Address(b.Layout().Offset())
	if aByte != bByte || aBit != bBit || a.DType().BitSize() != b.DType().BitSize() {
		return false
	}
	for i, n := range a.Layout().Shape() {
		if n > 1 && a.Layout().Strides()[i] != b.Layout().Strides()[i] {
			return false
		}
	}
	return true
}

// misfit names the first element, in row-major order, that failed a strict cast.
func misfit(p *cast.Plan, src *view.View) error {
	tile := NewTile()
	defer tile.Release()
	chunks := ChunksFor(src.Layout(), src.DType())
	for i := range chunks.Count() {
		chunk := Chunk(src, &chunks, i)
		if err := p.Misfit(view.Pointer(Read[byte](tile, &chunk, src.DType())), chunk.Layout().Len(), chunks.First(i)); err != nil {
			return err
		}
	}
	return dtype.ErrRange // something else changed the source meanwhile
}
