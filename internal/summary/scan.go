package summary

import (
	"math"
	"slices"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd"
)

// AllFinite reports true only if data, at most simd.MaxCallBytes of dt, holds no
// NaN or Inf. It reports false wherever it has no quick way to tell.
func AllFinite(dt dtype.DType, data []byte) bool {
	dt = dt.Real()
	if !dt.IsFloat() || dt.BitSize() < 16 {
		return false
	}
	var params simd.ExcessParams
	SetMagnitudeLimit(&params, dt.BitSize(), uint16(dt.Format().MaxBits>>(dt.BitSize()-16)))
	return NoExcess(data, &params)
}

// SetMagnitudeLimit makes [NoExcess] compare the highest 16 bits of each float, without the sign, with top.
func SetMagnitudeLimit(params *simd.ExcessParams, bits int, top uint16) {
	params.Mask, params.Limit = simd.Splat(bits, 0x7fff<<(bits-16)), simd.Splat(16, uint64(top))
}

// NoExcess reports true only if every 16 bits of data, once masked, are at most the limit, and params
// has found no excess before. Like [AllFinite], it reports false if it has no quick way to tell.
func NoExcess(data []byte, params *simd.ExcessParams) bool {
	if !simd.Enabled() || len(data)/2 < simd.Excess.Step() {
		return false
	}
	simd.Excess.Stage(params, nil).Run(nil, unsafe.Pointer(&data[0]), nil, nil, len(data)/2)
	return IsZero(&params.Found)
}

// IsZero reports whether v has no bit set.
func IsZero(v *simd.Vector) bool { return merged(v) == 0 }

func merged(v *simd.Vector) uint64 { return v[0] | v[1] | v[2] | v[3] | v[4] | v[5] | v[6] | v[7] }

// NoHighBits reports true only if no integer in data has a bit of mask, which is repeated to fill 64 bits. If signed is set,
// a bit counts only if it differs from the one below. It reports false if it has no quick way to tell.
func NoHighBits(data []byte, mask uint64, signed bool) bool {
	if !simd.Enabled() || len(data) < simd.HighBits.Step() {
		return false
	}
	var params simd.HighBitsParams
	if signed {
		params.Signed = simd.Splat(64, mask)
	}
	simd.HighBits.Stage(&params, nil).Run(nil, unsafe.Pointer(&data[0]), nil, nil, len(data))
	return merged(&params.Found)&mask == 0
}

// SurelyClose reports true only if each x equals its y, or |x-y| < atol + rtol*|y| in float64. It
// reports false near that bound too, and if it has no quick way to tell.
func SurelyClose[F float32 | float64](xs, ys []F, rtol, atol float64) bool {
	k, bits := &simd.AllClose64, 8*int(unsafe.Sizeof(xs[0]))
	if bits == 32 {
		k = &simd.AllClose32
	}
	if !simd.Enabled() || len(xs) < k.Step() || math.IsInf(rtol, 0) { // that times 0 is NaN
		return false
	}
	// A tolerance shrinks by more than the kernel's roundings can add. One that would be subnormal is dropped.
	shrunk := func(tolerance float64) simd.Vector {
		if tolerance = min(tolerance, math.MaxFloat32) * (1 - 0x1p-20); tolerance < 0x1p-126 {
			tolerance = 0
		}
		if bits == 32 {
			return simd.SplatFloat32(float32(tolerance))
		}
		return simd.SplatFloat64(tolerance)
	}
	ones := simd.Splat(64, math.MaxUint64)
	params := simd.ToleranceParams{Close: ones, Relative: shrunk(rtol), Absolute: shrunk(atol)}
	k.Stage(&params, nil).Run(nil, unsafe.Pointer(&xs[0]), unsafe.Pointer(&ys[0]), nil, len(xs))
	return params.Close == ones
}

// FirstAboveOne returns the index of the first byte that is neither 0 nor 1, or -1.
func FirstAboveOne(data []byte) int {
	for first := 0; first < len(data); first += min(len(data)-first, simd.MaxCallBytes) {
		piece := data[first : first+min(len(data)-first, simd.MaxCallBytes)]
		if NoHighBits(piece, 0xfefefefefefefefe, false) {
			continue
		}
		if i := slices.IndexFunc(piece, func(b byte) bool { return b > 1 }); i >= 0 {
			return first + i
		}
	}
	return -1
}
