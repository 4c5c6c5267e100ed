// Package planner turns work on strided views into calls of dense kernels, on threads.
//
// A copy drops its unit axes, and sorts and merges the rest (axes.go). It is
// then cut into boxes that are long in the memory of both sides (boxes.go).
// Each box goes from source to destination in one pass, or in a few by way of
// scratch that stays in cache (passes.go). A pass is a loop around a
// two-dimensional cast or move (moves.go), which picks a kernel (transpose.go,
// shuffles.go, fill.go) or a plain loop (words.go). Elements of less than a byte
// are unpacked for that, unless they can move as they are (packed.go).
//
// Join, Take and Pad copy many small parts. Where those have dense rows, they go
// to the same loops without planning (rowset.go, take_rows.go).
package planner

import (
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/cast"
	"github.com/tensorbuf/tensorbuf/internal/parallel"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// taskBytes is what a thread reads and writes in one task. It is small enough to share the work evenly.
const taskBytes = 128 << 10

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
		if p.IsCopy() && SameElements(dst, src) {
			return nil
		}
		return throughTemporary(dst, func(between *view.View) error { return Copy(between, src, opts...) })
	case dst.IsContiguous() && src.IsContiguous():
		ok = dense(p, start(dst), start(src), dst.Layout().Len())
	default:
		ok = strided(p, dst, src)
	}
	if !ok {
		return orErrRange(firstRangeError(p, src))
	}
	return nil
}

// CopyPart is Copy for a chunk of larger work, on the calling goroutine, by the
// default cast, which must exist. The views must not overlap. With stream set,
// a dense dst is stored past the cache.
func CopyPart(dst, src *view.View, stream bool) {
	p := cast.Default(dst.DType(), src.DType())
	if dst.IsContiguous() && src.IsContiguous() {
		p.Convert(start(dst), start(src), dst.Layout().Len(), stream)
	} else {
		strided(p, dst, src)
	}
}

// start returns the byte that holds the element whose indices are all 0.
func start(v *view.View) unsafe.Pointer {
	p, _ := v.Address(v.Layout().Offset())
	return p
}

func dense(p *cast.Plan, dst, src unsafe.Pointer, n int) bool {
	bytes := p.Traffic(n)
	stream := p.StreamsDense(n)
	if !parallel.Worth(bytes) {
		return p.Convert(dst, src, n, stream)
	}
	// Each task starts on a cache line if dst does. Streams run best when they are long.
	turn := int(min(max(bytes/64, taskBytes), 16*taskBytes))
	size := turn * 8 / (p.DstBits + p.SrcBits) &^ 511
	return denseCopies.For(&denseCopy{p, dst, src, stream}, n, size, (*denseCopy).convert)
}

// A denseCopy is what the threads of a contiguous copy share.
type denseCopy struct {
	plan     *cast.Plan
	dst, src unsafe.Pointer
	stream   bool
}

var denseCopies parallel.Pool[denseCopy]

func (c *denseCopy) convert(first, stop int) bool {
	p := c.plan
	return p.Convert(unsafe.Add(c.dst, first/8*p.DstBits), unsafe.Add(c.src, first/8*p.SrcBits), stop-first, c.stream)
}
