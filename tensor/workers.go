package tensor

import (
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/loop"
)

// workers serves the calls whose tiles need no state that threads must copy.
var workers loop.Pool[struct{}]

// scratch returns n elements of one of the iterator's scratch tiles, with stale contents.
func scratch[T dtype.Element](it *loop.Iter, tile, n int) []T {
	return unsafe.Slice((*T)(it.Scratch(tile)), n)
}

// wideningCost is the [loop.Tiling] cost of an element that is cast to a wider
// dtype and read as that: the bytes that it gains.
func wideningCost(from, to dtype.DType) int { return max(to.BitSize()-from.BitSize(), 0) / 8 }
