package summary

import (
	"encoding/binary"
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
	size := dt.Real().BitSize() / 8
	n := len(data) / size
	if !simd.Enabled() || n < k.Step() {
		return false
	}
	const group = 16
	var maxima [256]int32
	params := [2]simd.Vector{1: simd.Splat(32, 1<<31-1)}
	for first := 0; first < n; {
		first = min(first, n-k.Step()) // the last step overlaps the one before
		count := min(n-first, group*len(maxima)) &^ (k.Step() - 1)
		k.Run(&simd.Args{Dst: unsafe.Pointer(&maxima), Src: unsafe.Pointer(&data[first*size]), Params: unsafe.Pointer(&params), N: count, Rows: 1})
		for _, largest := range maxima[:count/group] {
			if largest > infinity {
				return false
			}
		}
		first += count
	}
	return true
}

// FirstAboveOne returns the index of the first byte that is neither 0 nor 1, or -1.
func FirstAboveOne(data []byte) int {
	const spareBits = 0xfefefefefefefefe
	word, rest := binary.LittleEndian.Uint64, data
	for len(rest) >= 64 {
		low := word(rest) | word(rest[8:]) | word(rest[16:]) | word(rest[24:])
		high := word(rest[32:]) | word(rest[40:]) | word(rest[48:]) | word(rest[56:])
		if (low|high)&spareBits != 0 {
			break
		}
		rest = rest[64:]
	}
	i := slices.IndexFunc(rest, func(b byte) bool { return b > 1 })
	if i < 0 {
		return -1
	}
	return len(data) - len(rest) + i
}
