package summary

import (
	"math"
	"slices"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd"
)

// NoNaN reports true only if data, at most simd.MaxCallBytes of dt, holds no NaN.
// It reports false wherever it has no quick way to tell.
func NoNaN(dt dtype.DType, data []byte) bool {
	// The kernels give the largest magnitude of each group, in the high bits of 32.
	k, infinity := simd.BFloatGroupMaxima, int32(0x7f800000)
	switch dt {
	case dtype.BF16:
	case dtype.F16:
		infinity = 0x7c000000
	case dtype.F32, dtype.C64:
		k = simd.GroupMaxima
	default:
		return false
	}
	return allAtMost(k, data, dt.Real().BitSize()/8, 0, 1<<31-1, infinity)
}

// allAtMost reports whether a kernel of group maxima, with the given parameters,
// can run on data, whose elements take size bytes, and finds none above limit.
func allAtMost(k simd.Kernel, data []byte, size int, flip, keep uint64, limit int32) bool {
	n := len(data) / size
	if !simd.Enabled() || n < k.Step() {
		return false
	}
	const group = 16
	var maxima [256]int32
	params := [2]simd.Vector{simd.Splat(32, flip), simd.Splat(32, keep)}
	for first := 0; first < n; {
		first = min(first, n-k.Step()) // the last step overlaps the one before
		count := min(n-first, group*len(maxima)) &^ (k.Step() - 1)
		k.Run(&simd.Args{Dst: unsafe.Pointer(&maxima), Src: unsafe.Pointer(&data[first*size]), Params: unsafe.Pointer(&params), N: count, Rows: 1})
		for _, largest := range maxima[:count/group] {
			if largest > limit {
				return false
			}
		}
		first += count
	}
	return true
}

// FirstAboveOne returns the index of the first byte that is neither 0 nor 1, or -1.
func FirstAboveOne(data []byte) int {
	for first := 0; first < len(data); first += min(len(data)-first, simd.MaxCallBytes) {
		piece := data[first : first+min(len(data)-first, simd.MaxCallBytes)]
		// With its sign flipped, a word that has no spare bit set is the least int32.
		clean := 0
		if allAtMost(simd.GroupMaxima, piece, 4, 1<<31, 0xfefefefe, math.MinInt32) {
			clean = len(piece) &^ 3
		}
		if i := slices.IndexFunc(piece[clean:], func(b byte) bool { return b > 1 }); i >= 0 {
			return first + clean + i
		}
	}
	return -1
}
