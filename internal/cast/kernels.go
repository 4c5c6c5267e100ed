package cast

import (
	"math"
	"strconv"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd"
)

// This file finds the kernel for a cast, and works out its parameters.

// findStage returns the cast kernel with these names, or nil if there is none. params points to
// the struct that the kernel takes.
func findStage(to, from dtype.DType, toName, fromName, variant string, params unsafe.Pointer) []stage {
	for i := range simd.Casts {
		if c := &simd.Casts[i]; c.From == fromName && c.To == toName && c.Variant == variant {
			return []stage{kernelStage(c.Kernel.StageWith(params, nil), unpackedBits(to), unpackedBits(from))}
		}
	}
	return nil
}

func signedName(bits int) string { return "I" + strconv.Itoa(bits) }

// kernelStages returns the kernels that do a whole cast, or nil.
func kernelStages(to, from dtype.DType, m dtype.Mode) []stage {
	find := func(toName, fromName, variant string) []stage {
		return findStage(to, from, toName, fromName, variant, nil)
	}
	toName, fromName := to.String(), from.String()
	switch {
	case m.Saturate && isIEEE(to):
		return nil
	case from.BitSize() <= 4:
		if to.BitSize() > 8 {
			return nil
		}
		return []stage{kernelStage(simd.Lookup16.Stage(&simd.ValueParams{Value: simd.Table([16]byte(tabulate[uint8](to, from, m, 16)))}, nil), 8, 8)}
	case from == dtype.Bool && to == dtype.U8, to == dtype.Bool && from != dtype.F8E8M0:
		return findStage(to, from, "Bool", signedName(from.BitSize()), "", unsafe.Pointer(&simd.ValueParams{Value: simd.Splat(from.BitSize(), nonZeroBits(from))}))
	case to.IsInteger() && from.IsInteger():
		if unpackedBits(to) < from.BitSize() {
			fromName = signedName(from.BitSize())
		}
		return find(signedName(unpackedBits(to)), fromName, "")
	case to.IsInteger() && to.BitSize() < 8 && from.IsFloat():
		low, high := integerLimits(to)
		clamp := kernelStage(simd.ClampBytes.Stage(&simd.RangeParams{Low: simd.Splat(8, uint64(low)), High: simd.Splat(8, high)}, nil), 8, 8)
		return append(route(dtype.I8, from, m), clamp)
	case to == dtype.F8E8M0:
		return findStage(to, from, toName, fromName, "", unsafe.Pointer(e8m0Params(m)))
	case isSmall(to):
		if toName = "Small"; to == dtype.F8E4M3FN || to == dtype.F8E5M2 {
			toName = "Float8"
		}
		return findStage(to, from, toName, fromName, "", unsafe.Pointer(encodeParams(to, m)))
	case isSmall(from) && (to == dtype.F16 || to == dtype.BF16 || to == dtype.F32):
		if stages := find(toName, fromName, ""); stages != nil {
			return stages
		}
		if to == dtype.F32 {
			return findStage(to, from, "F32", "Small", "", unsafe.Pointer(decodeParams(dtype.BF16, from)))
		}
		return findStage(to, from, "BF16", "Small", "", unsafe.Pointer(decodeParams(to, from)))
	case m.Rounding == toOdd:
		return find(toName, fromName, "Odd")
	case m.Rounding != dtype.NearestEven && to.IsFloat():
		return findStage(to, from, toName, fromName, "Directed", unsafe.Pointer(directedParams(to, m.Rounding)))
	}
	return find(toName, fromName, "")
}

// nonZeroBits returns the bits of which one must be set in a value that is true.
func nonZeroBits(dt dtype.DType) uint64 {
	bits := dt.BitSize()
	if dt.IsFloat() && dt.Format().HasNegativeZero {
		bits--
	}
	return math.MaxUint64 >> (64 - bits)
}

func integerLimits(dt dtype.DType) (low int64, high uint64) {
	high = dt.Format().MaxBits
	if dt.IsSigned() {
		low = ^int64(high)
	}
	return low, high
}

func infinityToMax(dt dtype.DType) stage {
	bits, inf := dt.BitSize(), dt.Format().MaxBits+1
	i := sizeIndex(bits) - 1
	if simd.Enabled() {
		k := [...]*simd.With[simd.ValueParams]{&simd.InfinityToMax16, &simd.InfinityToMax32, &simd.InfinityToMax64}[i]
		return kernelStage(k.Stage(&simd.ValueParams{Value: simd.Splat(bits, inf)}, nil), bits, bits)
	}
	return loopStage(nil, [...]func(uint64) loop{saturate[uint16], saturate[uint32], saturate[uint64]}[i](inf), bits, bits)
}

// roundUpAbove returns, for positive and for negative values, the largest
// fraction of the last place, out of 2^64, that does not round a magnitude up.
func roundUpAbove(rounding dtype.Option) [2]uint64 {
	const never, half = math.MaxUint64, 1 << 63
	switch rounding {
	case dtype.NearestEven:
		return [2]uint64{half, half}
	case dtype.NearestAway:
		return [2]uint64{half - 1, half - 1}
	case dtype.TowardPositive:
		return [2]uint64{0, never}
	case dtype.TowardNegative:
		return [2]uint64{never, 0}
	}
	return [2]uint64{never, never}
}

func directedParams(to dtype.DType, rounding dtype.Option) *simd.DirectedParams {
	param := func(threshold uint64) simd.Vector {
		if to == dtype.BF16 {
			return simd.Splat(16, threshold>>48^0x8000)
		}
		return simd.Splat(16, ^threshold)
	}
	thresholds := roundUpAbove(rounding)
	return &simd.DirectedParams{Positive: param(thresholds[0]), Negative: param(thresholds[1])}
}

func e8m0Params(m dtype.Mode) *simd.E8M0Params {
	var increment, lastZero, highest, lowest uint64 = 0, 0x7f, 0x7f00, 0x40
	switch m.Rounding {
	case dtype.TowardPositive:
		increment, lastZero = 0x7f, 0x40
	case dtype.NearestEven, dtype.NearestAway:
		increment, lastZero = 0x40, 0x5f
	}
	if m.Saturate {
		highest, lowest = 0x7f80, 0x8000
	}
	return &simd.E8M0Params{
		Increment: simd.Splat(16, increment), LastZero: simd.Splat(16, lastZero), Highest: simd.Splat(16, highest), Lowest: simd.Splat(16, lowest),
	}
}

func encodeParams(to dtype.DType, m dtype.Mode) *simd.EncodeParams {
	encode := func(bfloat uint64) uint64 {
		code, _ := dtype.ConvertBits(to, dtype.BF16, bfloat, m)
		return code
	}
	f := to.Format()
	mantissa, leastNormal := f.MantissaBits, 127+1-f.Bias
	shift := 23 - mantissa
	sign, nan := uint64(1)<<(to.BitSize()-1), encode(0x7fc0)
	return &simd.EncodeParams{
		LeastNormal:  simd.Splat(32, uint64(leastNormal)<<23),
		MagicBias:    simd.Splat(32, uint64(127+shift)<<23|uint64(uint16(-(leastNormal+shift)<<mantissa))),
		Weights:      simd.Splat(32, 1<<mantissa<<16|128),
		Binade:       simd.Splat(16, 1<<mantissa),
		Ceiling:      simd.Splat(8, encode(0x7f80)),
		Sign:         simd.Splat(8, sign),
		UnsignedZero: simd.Splat(8, sign^encode(0x8000)),
		NaN:          simd.Splat(8, nan),
		NaNPayload:   simd.Splat(8, nan^encode(0x7fe0)),
		NaNSign:      simd.Splat(8, nan^encode(0xffc0)),
	}
}

// EncodeParams returns the parameters with which a fused kernel encodes a small float under the defaults.
func EncodeParams(dt dtype.DType) *simd.EncodeParams {
	_, params := Default(dt, dtype.F32).stages[0].Kernel()
	return (*simd.EncodeParams)(params)
}

// decodeParams fills the kernel's 16-entry tables so that their entries add up to the results of
// ConvertBits for all 256 codes. Two tables cover the normal values. The others correct the
// subnormals and the special codes.
func decodeParams(to, from dtype.DType) *simd.DecodeParams {
	results, p := tabulate[uint16](to, from, nearest, 256), new(simd.DecodeParams)
	var byHigh [16]byte
	for half := range 2 {
		var byLow, atEnds [16]byte
		result := func(code int) byte { return byte(results[code] >> (8 * half)) }
		missing := func(code int) byte { return result(code) - byHigh[code>>4] - byLow[code&15] }
		for i := range byLow {
			byLow[i] = missing(0x20 + i)
		}
		for i := range byHigh {
			byHigh[i] = missing(i<<4 + 8*bit(i%8 == 0))
		}
		for i := range atEnds {
			atEnds[i] = missing((i - 8) & 0x7f)
		}
		p.ByLowNibble[half], p.AtEnds[half], p.At80[half] = simd.Table(byLow), simd.Table(atEnds), simd.Splat(8, uint64(missing(0x80)-atEnds[8]))
		for code := range 128 {
			p.ByMagnitude[2*half+code/64][code%64/8] |= uint64(result(code)) << (code % 8 * 8)
		}
		p.ByMagnitudeAt80[half] = simd.Splat(8, uint64(result(0x80)^result(0)^byte(half<<7)))
	}
	p.ByHighNibble = simd.Table(byHigh)
	return p
}
