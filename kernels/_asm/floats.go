package main

import "math"

// The algorithms that convert between floats. A bfloat16 lane is the common
// ground of the small formats: it holds each of them exactly, and has enough
// spare bits to be rounded again when it was rounded to odd.

func (v vec) floatSplat(f float64) vec {
	if v.bits == 32 {
		return v.splat(uint64(math.Float32bits(float32(f))))
	}
	return v.splat(math.Float64bits(f))
}

// sticky rounds integer lanes to odd at the bit above mask: it drops the masked
// bits, and sets that bit if any was set. Rounding the result again, at least
// two bits higher, is the same as rounding once.
func sticky(x, mask vec) vec {
	return x.or(x.and(mask).add(mask)).clear(mask)
}

func bfloatToSingle(h vec) vec { return zip(h.splat(0), h) }

// singleToBFloat rounds to nearest even.
func singleToBFloat(x vec) vec {
	high, low := x.highHalves(), x.lowHalves()
	// An odd result tips a tie over the half-way mark.
	up := low.or(high.mask(1)).xor(low.splat(0x8000)).greater(low.splat(0))
	return carryUnlessNaN(x, high, up)
}

// singleToBFloatDirected rounds up when the dropped bits, less 0x8000, exceed
// parameter 0 (for a positive value) or parameter 1 (for a negative one).
func singleToBFloatDirected(x vec) vec {
	high, low := x.highHalves(), x.lowHalves()
	threshold := high.negative().choose(x.k.param(1), x.k.param(0))
	return carryUnlessNaN(x, high, low.xor(low.splat(0x8000)).greater(threshold))
}

func carryUnlessNaN(x, high, up vec) vec {
	number := x.notNaN().packMask()
	return high.sub(up.and(number)).or(high.splat(0x40).clear(number))
}

func singleToBFloatOdd(x vec) vec {
	low := x.lowHalves()
	return x.highHalves().or(low.minU(low.splat(1)))
}

// halfToBFloat has the FPU round: adding the value times 2^16, and taking it
// away again, leaves 8 bits. For Inf and NaN the exponent wraps to a harmless
// small number. Only the sign of -0 is lost, and is put back.
func halfToBFloat(h vec) vec {
	x := h.widenFloat()
	scaled := x.add(x.splat(16 << 23))
	return x.floatAdd(scaled).floatSub(scaled).highHalves().or(h.mask(0x8000))
}

// narrowAndCompare rounds x to nearest in lanes half as wide, and tells in
// which lanes that made the magnitude grow or shrink.
func narrowAndCompare(x vec) (nearest, grew, shrank vec) {
	nearest = x.narrowFloat()
	before, after := x.abs(), nearest.widenFloat().abs()
	return nearest, after.floatGreater(before).packMask(), before.floatGreater(after).packMask()
}

// singleToHalfDirected moves the nearest result by one where it went the wrong
// way. Parameters 0 and 1 are all ones if positive, and negative, values round
// away from zero.
func singleToHalfDirected(x vec) vec {
	h, grew, shrank := narrowAndCompare(x)
	away := h.negative().choose(x.k.param(1), x.k.param(0))
	return h.add(grew.clear(away)).sub(shrank.and(away))
}

func doubleToSingleOdd(x vec) vec {
	f, grew, shrank := narrowAndCompare(x)
	return f.add(grew).or(grew.or(shrank).shr(31))
}

// doubleToSingleSticky is a cheaper doubleToSingleOdd, exact only within the
// normal range of a float32.
func doubleToSingleSticky(x vec) vec { return sticky(x, x.splat(1<<29-1)).narrowFloat() }

// infinityToMax saturates a result. Parameter 0 is the code of +Inf.
func infinityToMax(x vec) vec { return x.add(x.abs().equal(x.k.param(0))) }

// The parameters of encodeSmall. m is the format's count of mantissa bits.
const (
	smallFloor        = iota // the bfloat16 of a quarter of the least subnormal
	smallCeiling             // the largest value, or the one past it, less smallFloor
	smallNormalRank          // m + 2: the binades from smallFloor to the least normal
	smallScales              // a table: 0, then 1, 2, 4, ...
	smallSign                // the sign bit
	smallUnsignedZero        // all ones if there is no -0
	smallNaN                 // the code for NaN
	smallNaNPayload          // 1 if a NaN keeps a payload bit
	smallNaNSign             // the sign bit, if a NaN keeps it
)

// roundSmall rounds bfloat16 magnitudes to the codes of a small float, to
// nearest even. It forms the code as a fixed-point number with 8 fraction bits:
// a multiplication does the variable shift that subnormals need.
func roundSmall(magnitude vec) vec {
	p := magnitude.k.param
	x := magnitude.subSat(p(smallFloor)).minU(p(smallCeiling))
	rank := x.shr(7).minU(p(smallNormalRank))
	fixed := x.sub(rank.shl(7)).add(x.splat(0x80)).mul(rank.lookup(p(smallScales)))
	return fixed.add(fixed.splat(0x7f)).add(fixed.shr(8).mask(1)).shr(8).packUnsigned()
}

// encodeSmall encodes bfloat16 lanes in any signed float of 8 bits or fewer.
func encodeSmall(h vec) vec {
	p := h.k.param
	code := roundSmall(h.abs())
	sign := h.packSigned().negative().and(p(smallSign))
	number := code.or(sign.clear(code.equal(code.splat(0)).and(p(smallUnsignedZero))))
	payload := h.abs().subSat(h.splat(0x7f80)).packUnsigned()
	nan := payload.shrBytes(5).and(p(smallNaNPayload)).or(p(smallNaN)).or(sign.and(p(smallNaNSign)))
	return payload.greater(payload.splat(0)).choose(nan, number)
}

// encodeE4M3FN is encodeSmall without the steps that this format does not need.
func encodeE4M3FN(h vec) vec {
	nan := h.abs().greater(h.splat(0x7f80)).packMask()
	return roundSmall(h.abs()).or(nan.mask(0x7f)).or(h.packSigned().mask(0x80))
}

// The parameters of decodeSmall: tables and bytes whose sums give the low and
// the high byte of a 16-bit float.
const (
	decodeLowByLowNibble = iota
	decodeLowAtEnds      // the 8 highest and the 8 lowest magnitudes
	decodeLowAt80        // the NaN of formats without -0
	decodeHighByLowNibble
	decodeHighAtEnds
	decodeHighAt80
	decodeHighByHighNibble
)

// decodeSmall decodes any signed 8-bit float to float16 or bfloat16. Normal
// values are linear in the code, so 16-entry tables do for all 256 codes.
func decodeSmall(x vec) vec {
	p := x.k.param
	nibble, ends, at80 := x.mask(15), x.add(x.splat(8)).abs(), x.equal(x.splat(0x80))
	sum := func(first int) vec {
		return nibble.lookup(p(first)).add(ends.lookupOrZero(p(first + 1))).add(at80.and(p(first + 2)))
	}
	high := sum(decodeHighByLowNibble).add(x.shrBytes(4).mask(15).lookup(p(decodeHighByHighNibble)))
	return zip(sum(decodeLowByLowNibble), high)
}

// e5m2ToHalf only has to quieten NaNs: the code is the top byte of a float16.
func e5m2ToHalf(x vec) vec {
	return zip(x.splat(0), x.or(x.abs().greater(x.splat(0x7c)).mask(2)))
}

// e8m0ToBFloat shifts the code into the exponent. The top mantissa bit turns
// code 00 into 2^-127, and code FF into a NaN.
func e8m0ToBFloat(x vec) vec {
	ends := x.equal(x.splat(0)).or(x.equal(x.splat(0xff)))
	return zip(ends.mask(0x80), x).shr(1)
}

// The parameters of encodeE8M0, as bfloat16 codes.
const (
	e8m0Increment = iota // added before the mantissa is dropped
	e8m0LastZero         // the largest value that gives code 00
	e8m0Highest          // magnitudes above this give NaN
	e8m0Lowest           // signed codes below this give NaN
)

func encodeE8M0(h vec) vec {
	p := h.k.param
	code := h.min(h.splat(0x7f00)).add(p(e8m0Increment)).shr(7).and(h.greater(p(e8m0LastZero)))
	nan := h.abs().greater(p(e8m0Highest)).or(p(e8m0Lowest).greater(h))
	return code.packUnsigned().or(nan.packMask())
}
