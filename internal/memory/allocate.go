// Package memory hands out aligned memory that the garbage collector owns, and
// tracks the lifetime of memory that it does not.
package memory

import (
	"slices"
	"strings"
	"unsafe"
)

// Alignment is the size of a cache line, and of the widest vector.
const Alignment = 64

// Zeroed returns size aligned bytes of zeros, or ErrTooLarge.
func Zeroed(size int) ([]byte, error) {
	return obtain(size, func(size int) []byte { return make([]byte, size) })
}

// Unzeroed is Zeroed for a result that is about to be wholly overwritten. The
// bytes are stale, so the caller must drop them if it fails before it has
// written them all. The last byte is zero, for the spare bits of a sub-byte dtype.
func Unzeroed(size int) ([]byte, error) {
	data, err := obtain(size, staleBytes)
	if len(data) > 0 {
		mapSmallPages(data)
		data[size-1] = 0
	}
	return data, err
}

func staleBytes(size int) []byte {
	// A strings.Builder is the only public way to get memory that the runtime does not clear. The
	// string is dropped here, so nothing sees it change.
	var builder strings.Builder
	builder.Grow(size)
	builder.WriteByte(0) // An empty string need not point at the buffer.
	return unsafe.Slice(unsafe.StringData(builder.String()), builder.Cap())
}

// Clear is the builtin clear in pieces, between which the garbage collector can
// stop the goroutine. In one piece, it would stall the whole program.
func Clear(data []byte) {
	for piece := range slices.Chunk(data, 256<<10) {
		clearPiece(piece)
	}
}

// This is not inlined, because a goroutine can be preempted on entry to a function.
//
//go:noinline
func clearPiece(data []byte) { clear(data) }

// hugeThreshold is the smallest size that must contain a whole 2 MiB page.
const hugeThreshold = 4 << 20

const (
	hugePage = 2 << 20
	// mappedThreshold is the smallest size for which a system call costs little beside writing the bytes.
	mappedThreshold = 128 << 10
)

// mapSmallPages maps fresh pages that will not be huge in one call, which is faster than a fault for each.
// Huge pages are left to the threads that will write them, which then share the work of clearing them.
func mapSmallPages(data []byte) {
	if len(data) < hugeThreshold {
		mapIfFresh(data)
		return
	}
	middle := alignUp(data, hugePage)
	mapIfFresh(data[:len(data)-len(middle)])
	mapIfFresh(middle[len(middle)&^(hugePage-1):])
}

// mapIfFresh takes zeros in the middle as the sign of fresh pages. On pages that are mapped already, the call would be a loss.
func mapIfFresh(data []byte) {
	if len(data) >= mappedThreshold && [256]byte(data[len(data)/2:]) == [256]byte{} {
		populate(data)
	}
}

// prepare cuts size aligned bytes out of a block that has Alignment to spare.
func prepare(block []byte, size int) []byte {
	data := alignUp(block, Alignment)[:size:size]
	if size >= hugeThreshold {
		adviseHugePages(data)
	}
	return data
}

// alignUp drops the bytes before the first multiple of a power of two.
func alignUp(block []byte, alignment int) []byte {
	return block[-uintptr(unsafe.Pointer(unsafe.SliceData(block)))&uintptr(alignment-1):]
}
