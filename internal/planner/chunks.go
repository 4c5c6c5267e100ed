package planner

import (
	"slices"
	"sync"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/cast"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// TileBytes lets a few tiles stay in L2, and makes a chunk's planning cheap beside its work.
const TileBytes = 64 << 10

// Tile is scratch memory for one chunk, which is a row-major part of a view. It is not cleared between uses.
type Tile [TileBytes]byte

var tilePool = sync.Pool{New: func() any { return new(Tile) }}

// newTile returns a tile, which is aligned, from a pool.
func newTile() *Tile { return tilePool.Get().(*Tile) }

// release gives t back to the pool.
func (t *Tile) release() { tilePool.Put(t) }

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

// smallPack is the most elements that Pack copies itself.
const smallPack = 1024

// Pack casts src, which the caller holds, to row-major elements of dt at dst.
func Pack(dst unsafe.Pointer, dt dtype.DType, src *view.View, opts ...dtype.Option) error {
	// A small plain copy would cost less than its planning.
	if dt == src.DType() && dt.BitSize() >= 8 && len(opts) == 0 && src.IsContiguous() && src.Layout().Len() <= smallPack {
		from := src.Dense()
		copy(bytesAt(dst, 0, len(from)), from)
		return nil
	}
	var packed view.View
	packed.SetMemory(dst, dt)
	packed.Layout().Set(0, src.Layout().Shape(), nil)
	return Copy(&packed, src, opts...)
}

// PackSwapped is Pack without a cast, that reverses the bytes of each real number.
func PackSwapped(dst []byte, src *view.View) error {
	var packed view.View
	packed.SetMemory(view.Pointer(dst), src.DType())
	packed.Layout().Set(0, src.Layout().Shape(), nil)
	width := src.DType().Real().BitSize() / 8
	if width > 1 && len(dst) > 0 && src.IsContiguous() && !Overlap(&packed, src) {
		cast.CopySwapped(dst, src.Dense(), width)
		return nil
	}
	err := Copy(&packed, src)
	cast.SwapBytes(dst, width)
	return err
}
