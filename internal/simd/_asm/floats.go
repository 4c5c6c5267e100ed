package main

import "math"

// The algorithms that convert between floats.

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

func bfloatToSingle(h vec) vec     { return zip(h.splat(0), h) }
func bfloatForNarrowing(h vec) vec { return zipForNarrowing(h.splat(0), h) }

// assumeNumbers adds a guard that takes the slow path if x has a NaN.
func assumeNumbers(x vec) {
	if half := len(x.regs) / 2; !x.isNumber {
		x.k.leaveIf(lanewise(opEitherNaN, x.with(x.regs[:half]), x.with(x.regs[half:])), 1)
	}
}

// singleToBFloat rounds to nearest even.
func singleToBFloat(x vec) vec {
	high, low := x.highHalves(), x.lowHalves()
	// A tie rounds up only if the result is odd, so its last bit is added to the dropped ones.
	dropped := low.or(high.mask(1))
	if x.k.isFastPath || x.isNumber { // This needs no mask, which would cost AVX-512 one more instruction.
		assumeNumbers(x)
		return high.add(dropped.subSat(low.splat(0x8000)).minU(low.splat(1)))
	}
	return carryUnlessNaN(x, high, dropped.xor(low.splat(0x8000)).greater(low.splat(0)))
}

var directedParams = newParams("Directed", "Positive says how positive values round.", "Negative says how negative values do.")

// singleToBFloatDirected rounds up when the dropped bits, less 0x8000, exceed
// the parameter for the value's sign.
func singleToBFloatDirected(x vec) vec {
	high, low := x.highHalves(), x.lowHalves()
	threshold := high.negative().choose(x.k.param(directedParams, "Negative"), x.k.param(directedParams, "Positive"))
	return carryUnlessNaN(x, high, low.xor(low.splat(0x8000)).greater(threshold))
}

func carryUnlessNaN(x, high, up vec) vec {
	if x.k.isFastPath || x.isNumber {
		assumeNumbers(x)
		return high.sub(up)
	}
	number := x.notNaN().packMask()
	return high.sub(up.and(number)).or(high.splat(0x40).clear(number))
}

func singleToBFloatOdd(x vec) vec {
	low := x.lowHalves()
	return x.highHalves().or(low.minU(low.splat(1)))
}

// halfToBFloat lets the FPU do the rounding. Adding the value times 2^16 and subtracting it again
// leaves 8 significant bits. For Inf and NaN the exponent wraps to a harmless small number. Only
// the sign of -0 is lost, and is put back.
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
// way. The parameter for a sign is all ones if such values round
// away from zero.
func singleToHalfDirected(x vec) vec {
	h, grew, shrank := narrowAndCompare(x)
	away := h.negative().choose(x.k.param(directedParams, "Negative"), x.k.param(directedParams, "Positive"))
	return h.add(grew.clear(away)).sub(shrank.and(away))
}

func doubleToSingleOdd(x vec) vec {
	f, grew, shrank := narrowAndCompare(x)
	return f.add(grew).or(grew.or(shrank).shr(31))
}

// doubleToSingleSticky is a cheaper doubleToSingleOdd. It keeps 21 bits and a
// sticky one, and is exact only within the normal range of a float32.
func doubleToSingleSticky(x vec) vec {
	words := x.as(32).minU(x.splat(0xffffffff<<32 | 1))
	f := lanewise(opShiftLeftBy, words, x.splat(31)).as(64).narrowFloat()
	f.isNumber = x.isNumber
	return f
}

// doubleToSingleWide rounds to odd for a target that has the exponent range of a float32. Its fast
// path is doubleToSingleSticky, guarded against subnormal results.
func doubleToSingleWide(x vec) vec {
	if !x.k.isFastPath {
		return doubleToSingleOdd(x)
	}
	f := doubleToSingleSticky(x)
	// Doubling drops the sign, and taking 1 away sends zero to the top.
	least := f.add(f).sub(f.splat(1)).combine(vec.minU)
	x.k.leaveIf(least.minU(f.splat(1<<24)).equal(least), 1)
	return f
}

// doubleToBFloat rounds twice on its fast path, first to float32. That gives the right result
// unless the float32 is a tie between two bfloat16 values, which a guard detects.
func doubleToBFloat(x vec) vec {
	if !x.k.isFastPath {
		return singleToBFloat(doubleToSingleOdd(x))
	}
	f := x.narrowFloat()
	assumeNumbers(f)
	return assumeNoTie(f)
}

// assumeNoTie rounds an already rounded float32 to bfloat16, and takes the slow path on a tie.
func assumeNoTie(f vec) vec {
	raised := f.add(f.splat(0x8000))
	low := raised.lowHalves()
	f.k.leaveIf(low.equal(low.splat(0)), 1)
	return raised.highHalves()
}

// infinityToMax saturates a result. The Value is the code of +Inf.
func infinityToMax(x vec) vec { return x.add(x.abs().equal(x.k.value())) }

// In these, m is the format's count of mantissa bits.
var encodeParams = newParams("Encode",
	"LeastNormal is the least normal value, as a float32.",
	"MagicBias is 2^(23-m), with the code of exponent 0 negated in its low 16 bits.",
	"Weights holds 128 and 2^m, in turn.",
	"Binade is 2^m.",
	"Ceiling is the code for overflow.",
	"Sign is the sign bit.",
	"UnsignedZero is the sign bit, if there is no -0.",
	"NaN is the code for NaN.",
	"NaNPayload is 1 if a NaN keeps a payload bit.",
	"NaNSign is the sign bit, if a NaN keeps it.")

// roundSmall rounds the magnitudes of float32 or bfloat16 lanes to the codes of a small float, to
// nearest even. The FPU does the rounding, subnormals included, when it adds a magic bias. The
// bias is scaled to the value's exponent, so that the last bit of the sum has the weight of the
// last bit of the result. The code is then the sum's low bits, plus its exponent times 2^m.
func roundSmall(x vec) vec {
	p := x.k.fields(encodeParams)
	magnitude, binade := x.abs(), x.mask(0x7f80<<(x.bits-16))
	if x.isMagnitude {
		magnitude = x
	}
	if x.bits == 16 {
		magnitude, binade = bfloatForNarrowing(magnitude), bfloatForNarrowing(binade)
	}
	sum := magnitude.mulAdd(binade.max(p("LeastNormal")), p("MagicBias"))
	var code vec
	if x.k.isa.has(opWeighHalves, 32) {
		code = lanewise(opWeighHalves, sum, p("Weights")).packSigned().shr(7)
	} else {
		code = sum.highHalves().shr(7).mul(p("Binade")).add(sum.lowHalves())
	}
	return code.packUnsigned().minU(p("Ceiling"))
}

// encodeSmall encodes float32 or bfloat16 lanes in any signed float of 8 bits or fewer.
func encodeSmall(x vec) vec {
	p := x.k.fields(encodeParams)
	code := roundSmall(x)
	sign := x.clampTo(8, true).negative().and(p("Sign"))
	number := code.or(sign.clear(code.equal(code.splat(0)).and(p("UnsignedZero"))))
	return keepNaN(x, sign, number)
}

// encodeFloat8 is encodeSmall for the formats of 8 bits that have a -0.
func encodeFloat8(x vec) vec {
	code := roundSmall(x)
	sign := x.clampTo(8, true).mask(0x80)
	return keepNaN(x, sign, code.or(sign))
}

func keepNaN(x, sign, number vec) vec {
	p := x.k.fields(encodeParams)
	switch {
	case x.isNumber:
		return number
	case x.k.isFastPath && x.bits == 32:
		assumeNumbers(x)
		return number
	case x.k.isFastPath:
		x.k.leaveIf(x.abs().combine(vec.max).add(x.splat(0x7f)), 0x8000)
		return number
	case x.bits == 32:
		x = singleToBFloatOdd(x)
	}
	payload := x.abs().subSat(x.splat(0x7f80)).packUnsigned()
	nan := payload.shrBytes(5).and(p("NaNPayload")).or(p("NaN")).or(sign.and(p("NaNSign")))
	return payload.greater(payload.splat(0)).choose(nan, number)
}

var decodeParams = newParams("Decode",
	"ByLowNibble[2] holds tables of the result's low byte and its high byte, as do the next two fields. Their entries are added.",
	"AtEnds[2] corrects the 8 highest and the 8 lowest magnitudes.",
	"At80[2] corrects the NaN of formats without -0.",
	"ByHighNibble is a table of the high byte.",
	"ByMagnitude[4] holds the low bytes and then the high bytes of all 128 magnitudes, for CPUs that can look those up at once.",
	"ByMagnitudeAt80[2] is At80 for those tables.")

// decodeSmall decodes any signed 8-bit float to float16 or bfloat16. Normal
// values are linear in the code, so 16-entry tables do for all 256 codes.
func decodeSmall(x vec) vec {
	p := func(field string, i int) vec { return x.k.paramAt(decodeParams, field, 64*i) }
	nibble, ends, at80 := x.mask(15), x.add(x.splat(8)).abs(), x.equal(x.splat(0x80))
	if x.k.isa.has(opLookUp128, 8) {
		lookUp := func(i int) vec {
			return lanewise(opLookUp128, x, p("ByMagnitude", 2*i), p("ByMagnitude", 2*i+1)).xor(at80.and(p("ByMagnitudeAt80", i)))
		}
		return zip(lookUp(0), lookUp(1).xor(x.mask(0x80)))
	}
	sum := func(i int) vec {
		return nibble.lookup(p("ByLowNibble", i)).add(ends.lookupOrZero(p("AtEnds", i))).add(at80.and(p("At80", i)))
	}
	high := sum(1).add(x.shrBytes(4).mask(15).lookup(p("ByHighNibble", 0)))
	return zip(sum(0), high)
}

// e5m2ToHalf only has to quiet NaNs: the code is the top byte of a float16.
func e5m2ToHalf(x vec) vec {
	return zip(x.splat(0), x.or(x.abs().greater(x.splat(0x7c)).mask(2)))
}

// e8m0ToBFloat shifts the code into the exponent. The top mantissa bit turns
// code 00 into 2^-127, and code FF into a NaN.
func e8m0ToBFloat(x vec) vec {
	ends := x.equal(x.splat(0)).or(x.equal(x.splat(0xff)))
	return zip(ends.mask(0x80), x).shr(1)
}

// These are bfloat16 codes.
var e8m0Params = newParams("E8M0",
	"Increment is added before the mantissa is dropped.",
	"LastZero is the largest value that gives code 00.",
	"Highest is the largest magnitude that does not give NaN.",
	"Lowest is the least signed code that does not give NaN.")

func encodeE8M0(h vec) vec {
	p := h.k.fields(e8m0Params)
	code := h.min(h.splat(0x7f00)).add(p("Increment")).shr(7).and(h.greater(p("LastZero")))
	nan := h.abs().greater(p("Highest")).or(p("Lowest").greater(h))
	return code.packUnsigned().or(nan.packMask())
}
