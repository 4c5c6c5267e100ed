package summary

import (
	"slices"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd"
)

// AllFinite reports true only if data, at most simd.MaxCallBytes of dt, holds no
// NaN or Inf. It reports false wherever it has no quick way to tell.
func AllFinite(dt dtype.DType, data []byte) bool {
	dt = dt.Real()
	return dt.IsFloat() && dt.BitSize() >= 16 && MagnitudesAtMost(data, dt.BitSize(), uint16(dt.Format().MaxBits>>(dt.BitSize()-16)))
}

// MagnitudesAtMost reports true only if the highest 16 bits of each float in data, without
// the sign, are at most top. Like [AllFinite], it reports false if it has no quick way to tell.
func MagnitudesAtMost(data []byte, bits int, top uint16) bool {
	return noExcess(data, simd.Splat(bits, 0x7fff<<(bits-16)), simd.Splat(16, uint64(top)))
}

// noExcess reports true only if every 16 bits of data, once masked, are at most limit. It needs a kernel to tell.
func noExcess(data []byte, mask, limit simd.Vector) bool {
	if !simd.Enabled() || len(data)/2 < simd.Excess.Step() {
		return false
	}
	params := simd.ExcessParams{Mask: mask, Limit: limit}
	simd.Excess.Stage(&params, nil).Run(nil, unsafe.Pointer(&data[0]), nil, nil, len(data)/2)
	return params.Found == simd.Vector{}
}

// FirstAboveOne returns the index of the first byte that is neither 0 nor 1, or -1.
func FirstAboveOne(data []byte) int {
	for first := 0; first < len(data); first += min(len(data)-first, simd.MaxCallBytes) {
		piece := data[first : first+min(len(data)-first, simd.MaxCallBytes)]
		clean := 0
		if noExcess(piece, simd.Splat(8, 0xfe), simd.Vector{}) {
			clean = len(piece) &^ 1
		}
		if i := slices.IndexFunc(piece[clean:], func(b byte) bool { return b > 1 }); i >= 0 {
			return first + clean + i
		}
	}
	return -1
}
