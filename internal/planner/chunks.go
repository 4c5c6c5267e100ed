package planner

import (
	"slices"
	"sync"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/parallel"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// TileBytes lets a few tiles stay in L2, and makes a chunk's planning cheap beside its work.
const TileBytes = 64 << 10

// Tile is scratch memory for one chunk, which is a row-major part of a view. It is not cleared between uses.
type Tile [TileBytes]byte

var tilePool = sync.Pool{New: func() any { return new(Tile) }}

// NewTile returns a tile, which is aligned, from a pool.
func NewTile() *Tile { return tilePool.Get().(*Tile) }

// Release gives t back to the pool.
func (t *Tile) Release() { tilePool.Put(t) }

// ChunksFor cuts a layout into chunks that fit a tile once they are cast to dt.
func ChunksFor(l *layout.Layout, dt dtype.DType) layout.Chunks {
	return layout.NewChunks(l.Shape(), TileBytes*8/dt.BitSize())
}

// FollowMemory permutes views of one shape alike, so that row-major order runs
// along the memory of the first. It is for work whose order is free, and reports
// whether it changed anything.
func FollowMemory(views ...*view.View) bool {
	lead := views[0].Layout()
	if lead.IsContiguous() {
		return false
	}
	axes := make([]axis, 0, usualRank)
	for _, stride := range slices.Backward(lead.Strides()) {
		axes = append(axes, axis{src: stride})
	}
	// A broadcast view is left alone, since its order in memory says little.
	order := bySource(make([]int, 0, usualRank), axes)
	if slices.IsSorted(order) || slices.Contains(lead.Strides(), 0) {
		return false
	}
	slices.Reverse(order)
	for i, k := range order {
		order[i] = len(order) - 1 - k
	}
	for _, v := range views {
		var permuted layout.Layout
		_ = permuted.Permute(v.Layout(), order) // order names each axis once
		*v.Layout() = permuted
	}
	return true
}

// Chunk returns chunk i of v.
func Chunk(v *view.View, chunks *layout.Chunks, i int) (chunk view.View) {
	chunk.Share(v)
	chunks.Narrow(chunk.Layout(), v.Layout(), i)
	return chunk
}

// Pack casts src, which the caller holds, to row-major elements of dt at dst.
func Pack(dst unsafe.Pointer, dt dtype.DType, src *view.View, opts ...dtype.Option) error {
	var packed view.View
	packed.SetMemory(dst, dt)
	packed.Layout().Set(0, src.Layout().Shape(), nil)
	return Copy(&packed, src, opts...)
}

// Read returns the elements of a held chunk, packed as dt: in place where they
// already are, and otherwise in t. The cast must exist.
func Read[T dtype.Element](t *Tile, chunk *view.View, dt dtype.DType) []T {
	if chunk.DType() == dt && chunk.IsContiguous() && view.IsAligned[T](chunk.Dense()) {
		return view.Reinterpret[T](chunk.Dense())
	}
	if err := Pack(unsafe.Pointer(t), dt, chunk); err != nil {
		panic(err)
	}
	size, _ := dt.ByteSize(chunk.Layout().Len())
	return view.Reinterpret[T](t[:size])
}

// Fold calls of for consecutive ranges of n chunks, on threads, and returns the
// results in order. The ranges do not depend on the number of threads.
func Fold[R any](n int, of func(first, stop int) R) []R {
	const fewestChunks, mostRanges = taskBytes / TileBytes, 1024
	each := max(fewestChunks, (n+mostRanges-1)/mostRanges)
	results := make([]R, (n+each-1)/each)
	task := func(i int) bool {
		results[i] = of(i*each, min((i+1)*each, n))
		return true
	}
	if n >= parallel.ThreadBytes/TileBytes {
		parallel.For(len(results), task)
		return results
	}
	for i := range results {
		task(i)
	}
	return results
}
