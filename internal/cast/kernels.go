package cast

import (
	"math"
	"strconv"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd"
)

// This file finds the kernel for a cast, and works out its parameters.
// kernels/_asm says what each parameter means.

func findKernel(to, from, variant string) simd.Kernel {
	for _, c := range &simd.Casts {
		if c.From == from && c.To == to && c.Variant == variant {
			return c.Kernel
		}
	}
	return simd.None
}

func signedName(bits int) string { return "I" + strconv.Itoa(bits) }

// kernelStages returns the kernels that do a whole cast, or nil.
func kernelStages(to, from dtype.DType, m dtype.Mode) []stage {
	find := func(toName, fromName, variant string, params ...simd.Vector) []stage {
		k := findKernel(toName, fromName, variant)
		if k == simd.None {
			return nil
		}
		return []stage{kernelStage(k, roomFor(to), roomFor(from), params...)}
	}
	toName, fromName := to.String(), from.String()
	switch {
	case m.Saturate && isIEEE(to):
		return nil
	case from.BitSize() <= 4:
		if to.BitSize() > 8 {
			return nil
		}
		return []stage{kernelStage(simd.Lookup16, 8, 8, simd.Table([16]byte(tabulate[uint8](to, from, m, 16))))}
	case from == dtype.Bool && to == dtype.U8, to == dtype.Bool && from != dtype.F8E8M0:
		return find("Bool", signedName(from.BitSize()), "", simd.Splat(from.BitSize(), nonZeroBits(from)))
	case to.IsInteger() && from.IsInteger():
		if roomFor(to) < from.BitSize() {
			fromName = signedName(from.BitSize())
		}
		return find(signedName(roomFor(to)), fromName, "")
	case to.IsInteger() && to.BitSize() < 8 && from.IsFloat():
		low, high := integerLimits(to)
		clamp := kernelStage(simd.ClampBytes, 8, 8, simd.Splat(8, uint64(low)), simd.Splat(8, high))
		return append(route(dtype.I8, from, m), clamp)
	case to == dtype.F8E8M0:
		return find(toName, fromName, "", e8m0Params(m)...)
	case isSmall(to):
		if toName = "Small"; to == dtype.F8E4M3FN || to == dtype.F8E5M2 {
			toName = "Float8"
		}
		return find(toName, fromName, "", encodeParams(to, m)...)
	case isSmall(from) && (to == dtype.F16 || to == dtype.BF16 || to == dtype.F32):
		if stages := find(toName, fromName, ""); stages != nil {
			return stages
		}
		if to == dtype.F32 {
			return find("F32", "Small", "", decodeParams(dtype.BF16, from)...)
		}
		return find("BF16", "Small", "", decodeParams(to, from)...)
	case m.Rounding == toOdd:
		return find(toName, fromName, "Odd")
	case m.Rounding != dtype.NearestEven && to.IsFloat():
		return find(toName, fromName, "Directed", directedParams(to, m.Rounding)...)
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
		k := [...]simd.Kernel{simd.InfinityToMax16, simd.InfinityToMax32, simd.InfinityToMax64}[i]
		return kernelStage(k, bits, bits, simd.Splat(bits, inf))
	}
	return loopStage([...]func(uint64) loop{saturate[uint16], saturate[uint32], saturate[uint64]}[i](inf), bits, bits)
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

func directedParams(to dtype.DType, rounding dtype.Option) (params []simd.Vector) {
	for _, threshold := range roundUpAbove(rounding) {
		if to == dtype.BF16 {
			params = append(params, simd.Splat(16, threshold>>48^0x8000))
		} else {
			params = append(params, simd.Splat(16, ^threshold))
		}
	}
	return params
}

func e8m0Params(m dtype.Mode) []simd.Vector {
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
	return []simd.Vector{simd.Splat(16, increment), simd.Splat(16, lastZero), simd.Splat(16, highest), simd.Splat(16, lowest)}
}

func encodeParams(to dtype.DType, m dtype.Mode) []simd.Vector {
	encode := func(bfloat uint64) uint64 {
		code, _ := dtype.ConvertBits(to, dtype.BF16, bfloat, m)
		return code
	}
	f := to.Format()
	mantissa, leastNormal := f.MantissaBits, 127+1-f.Bias
	lift := 23 - mantissa
	sign, nan := uint64(1)<<(to.BitSize()-1), encode(0x7fc0)
	return []simd.Vector{
		simd.Splat(32, uint64(leastNormal)<<23),
		simd.Splat(32, uint64(127+lift)<<23|uint64(uint16(-(leastNormal+lift)<<mantissa))),
		simd.Splat(32, 1<<mantissa<<16|128),
		simd.Splat(16, 1<<mantissa),
		simd.Splat(8, encode(0x7f80)),
		simd.Splat(8, sign),
		simd.Splat(8, sign^encode(0x8000)),
		simd.Splat(8, nan),
		simd.Splat(8, nan^encode(0x7fe0)),
		simd.Splat(8, nan^encode(0xffc0)),
	}
}

// Float8Params returns the parameters with which a fused kernel encodes an
// 8-bit float under the defaults, and those with which it decodes one to BF16.
func Float8Params(dt dtype.DType) (encode, decode []simd.Vector) {
	return Default(dt, dtype.F32).stages[0].params, Default(dtype.BF16, dt).stages[0].params
}

// decodeParams fits the kernel's small tables to the scalar routine's 256
// results: first to normal codes, and then each correction to what is left.
func decodeParams(to, from dtype.DType) (params []simd.Vector) {
	results := tabulate[uint16](to, from, nearest, 256)
	var byHigh [16]byte
	for _, shift := range []int{0, 8} {
		var byLow, atEnds [16]byte
		missing := func(code int) byte { return byte(results[code]>>shift) - byHigh[code>>4] - byLow[code&15] }
		for i := range byLow {
			byLow[i] = missing(0x20 + i)
		}
		for i := range byHigh {
			byHigh[i] = missing(i<<4 + 8*bit(i%8 == 0))
		}
		for i := range atEnds {
			atEnds[i] = missing((i - 8) & 0x7f)
		}
		params = append(params, simd.Table(byLow), simd.Table(atEnds), simd.Splat(8, uint64(missing(0x80)-atEnds[8])))
	}
	return append(params, simd.Table(byHigh))
}
