package planner

import (
	"unsafe"

	"github.com/tensorbuf/tensorbuf/internal/simd"
)

// A word is moved by one load and one store: 16 bytes are the most that the compiler moves without
// a call. It is an array, so it needs no alignment.
type word interface {
	[1]byte | [2]byte | [4]byte | [8]byte | [16]byte
}

// shortRow is the most bytes that are moved as words, not by a call.
const shortRow = 128

// copyByteRows copies rows of N bytes without a kernel.
func copyByteRows(a *simd.Args) {
	switch {
	case a.N > shortRow:
		for row := range a.Rows {
			copy(bytesAt(a.Dst, row*a.DstStride, a.N), bytesAt(a.Src, row*a.SrcStride, a.N))
		}
	case a.N > 32:
		copyInParts(a)
	case a.N >= 16:
		copyEnds[[16]byte](a)
	case a.N >= 8:
		copyEnds[[8]byte](a)
	case a.N >= 4:
		copyEnds[[4]byte](a)
	case a.N >= 2:
		copyEnds[[2]byte](a)
	default:
		copyEnds[[1]byte](a)
	}
}

func bytesAt(p unsafe.Pointer, offset, n int) []byte {
	return unsafe.Slice((*byte)(unsafe.Add(p, offset)), n)
}

// copyEnds copies each row as one word, or as two that may overlap.
func copyEnds[T word](a *simd.Args) {
	var one T
	dst, src, last, dstStride, srcStride := a.Dst, a.Src, a.N-len(one), a.DstStride, a.SrcStride
	if last == 0 {
		moveRow[T](dst, src, a.Rows, dstStride, srcStride)
		return
	}
	for to, from, left := 0, 0, a.Rows; left > 0; to, from, left = to+dstStride, from+srcStride, left-1 {
		*(*T)(unsafe.Add(dst, to)) = *(*T)(unsafe.Add(src, from))
		*(*T)(unsafe.Add(dst, to+last)) = *(*T)(unsafe.Add(src, from+last))
	}
}

func copyInParts(a *simd.Args) {
	dst, src, size, dstStride, srcStride := a.Dst, a.Src, a.N, a.DstStride, a.SrcStride
	for to, from, left := 0, 0, a.Rows; left > 0; to, from, left = to+dstStride, from+srcStride, left-1 {
		moveParts(unsafe.Add(dst, to), unsafe.Add(src, from), size)
	}
}

// moveParts moves more than 32 bytes. It must stay small enough to be inlined.
func moveParts(dst, src unsafe.Pointer, size int) {
	type parts = [2][16]byte
	for at, last := 0, size-32; at < size; at += 32 {
		start := min(at, last)
		to, from := (*parts)(unsafe.Add(dst, start)), (*parts)(unsafe.Add(src, start))
		to[0] = from[0]
		to[1] = from[1]
	}
}

//go:noinline
func moveRow[T word](dst, src unsafe.Pointer, n, dstStep, srcStep int) {
	// Offsets, not pointers, advance: a pointer must never leave its object.
	to, from := 0, 0
	for ; n >= 4; n, to, from = n-4, to+4*dstStep, from+4*srcStep {
		d, s := unsafe.Add(dst, to), unsafe.Add(src, from)
		*(*T)(d) = *(*T)(s)
		*(*T)(unsafe.Add(d, dstStep)) = *(*T)(unsafe.Add(s, srcStep))
		d, s = unsafe.Add(d, 2*dstStep), unsafe.Add(s, 2*srcStep)
		*(*T)(d) = *(*T)(s)
		*(*T)(unsafe.Add(d, dstStep)) = *(*T)(unsafe.Add(s, srcStep))
	}
	for ; n > 0; n, to, from = n-1, to+dstStep, from+srcStep {
		*(*T)(unsafe.Add(dst, to)) = *(*T)(unsafe.Add(src, from))
	}
}
