package main

import (
	"fmt"
	"math"
)

// The kernels that take floats apart, or that follow the few steps of a definition. Their results need no fix-up.

func partSpecs() []spec {
	list := []spec{
		single.arithmetic("Round", 1, func(x ...vec) vec {
			return lanewise(opTrunc, x[0].floatAdd(x[0].sign().or(x[0].floatSplat(0.5-0x1p-25))))
		}),
		onSingles("Fract", "is src less its floor, but below 1.", 1, func(x ...vec) vec {
			rest := x[0].floatSub(lanewise(opFloor, x[0])).atMost(1 - 0x1p-24)
			return single.canonical(isZeroOrInf(x[0]).choose(x[0].sign(), rest))
		}),
		onSingles("Modf", "is the part of src after the point.", 1, func(x ...vec) vec {
			return single.canonical(x[0].floatSub(lanewise(opTrunc, x[0])).clear(isZeroOrInf(x[0])).or(x[0].sign()))
		}),
		onSingles("Logb", "is the binary exponent of src.", 1, func(x ...vec) vec {
			v := x[0].abs()
			special := v.equal(v.splat(0)).choose(v.floatSplat(math.Inf(-1)), single.canonical(v))
			return isOrdinary(v).choose(lanewise(opIntToFloat, binaryExponent(v)), special)
		}),
		onSingles("Ilogb", "is the binary exponent of src as an int32, or else the least or the largest int32.", 1, func(x ...vec) vec {
			v := x[0].abs()
			return isOrdinary(v).choose(binaryExponent(v), v.splat(math.MaxInt32).xor(v.equal(v.splat(0))))
		}),
		onSingles("FrexpFraction", "is src scaled by a power of two to between a half and 1.", 1, func(x ...vec) vec {
			v := x[0]
			return isOrdinary(v).choose(normalCode(v).mask(1<<23-1).or(v.floatSplat(0.5)).or(v.sign()), single.canonical(v))
		}),
		onSingles("FrexpExponent", "is the power of two that FrexpFractionF32 takes away, as an int32.", 1, func(x ...vec) vec {
			return binaryExponent(x[0]).add(x[0].splat(1)).and(isOrdinary(x[0]))
		}),
		onSingles("Ldexp", "is src times 2 to the power of aux, which is a whole float32.", 2, timesPowerOfTwo),
		onSingles("Degrees", "is src times 180/π.", 1, func(x ...vec) vec { return timesConstant(x[0], 180/math.Pi) }),
		onSingles("Radians", "is src times π/180.", 1, func(x ...vec) vec { return timesConstant(x[0], math.Pi/180) }),
		onSingles("Mix", "is src + (aux - src) × third.", 3, mixInDoubles),
		elementwise("SmoothStepF32", "rises along a cubic as third goes from src to aux.", 32, 32, 3, func(x ...vec) vec {
			low := x[0].widenFloat()
			t := x[2].widenFloat().floatSub(low).floatDiv(x[1].widenFloat().floatSub(low)).atLeast(0).atMost(1)
			return single.canonical(t.floatMul(t).floatMul(t.timesPlus(t.floatSplat(-2), t.floatSplat(3))).narrowFloat())
		}),
		onSingles("Mod", "is C's fmod.", 2, func(x ...vec) vec { return wholeDivision(x[0], x[1], opTrunc, false) }),
		onSingles("Remainder", "is IEEE 754's remainder.", 2, func(x ...vec) vec { return wholeDivision(x[0], x[1], opRoundEven, false) }),
		onSingles("Remquo", "is the sign and the low 7 bits of the quotient of RemainderF32, as an int32.", 2, func(x ...vec) vec {
			return wholeDivision(x[0], x[1], opRoundEven, true)
		}),
	}
	for _, f := range []floatType{half, bfloat, single, double} {
		list = append(list, f.arithmetic("Dim", 2, func(x ...vec) vec { return x[0].floatSub(x[1]).clear(x[1].floatAtLeast(x[0])) }))
	}
	for _, bits := range []int{16, 32} {
		for _, s := range []spec{
			elementwise(fmt.Sprint("Nextafter", bits), "is the code that follows src in the direction of aux.", bits, bits, 2, nextCode),
			elementwise(fmt.Sprint("Step", bits), "is 0 where aux is less than src, and else 1.", bits, bits, 2, func(x ...vec) vec {
				return x[0].k.param(codeParams, "One").as(bits).clear(codeRank(x[0]).greater(codeRank(x[1])).clear(eitherNaNCode(x[0], x[1])))
			}),
			elementwise(fmt.Sprint("MaxMag", bits), "is C's fmaxmag, or with Reverse, fminmag.", bits, bits, 2, extremeMagnitude),
		} {
			s.vectors = 2
			list = append(list, s)
		}
	}
	return list
}

func onSingles(name, doc string, operands int, f func(x ...vec) vec) spec {
	s := elementwise(name+"F32", doc, 32, 32, operands, f)
	s.vectors = 2
	return s
}

func isZeroOrInf(x vec) vec { return x.abs().equal(x.splat(0)).or(x.abs().equal(x.splat(single.inf))) }

// isOrdinary marks what is finite and not zero. The sum makes Inf and NaN negative.
func isOrdinary(x vec) vec { return x.abs().add(x.splat(1 << 23)).greater(x.splat(1 << 23)) }

// normalCode is the code that |x| would have if exponents could be negative. A subnormal's code counts units of 2^-149.
func normalCode(x vec) vec {
	return x.splat(1<<23).greater(x.abs()).choose(lanewise(opIntToFloat, x.abs()).sub(x.splat(149<<23)), x.abs())
}

func binaryExponent(x vec) vec {
	return normalCode(x).shift(opShiftRightSigned, 23).sub(x.splat(127))
}

func timesPowerOfTwo(operands ...vec) vec {
	x, n := operands[0], operands[1]
	if x.k.isFastPath {
		x.k.leaveIf(n.abs().greater(n.floatSplat(126)), 1)
		return single.canonical(x.floatMul(n.floatAdd(n.floatSplat(0x1p23 + 127)).shl(23)))
	}
	n = n.atMost(400).atLeast(-400).widenFloat()
	return single.canonical(x.widenFloat().floatMul(n.floatAdd(n.floatSplat(0x1p52 + 1023)).shl(52)).narrowFloat())
}

// timesConstant is the product in float64, rounded. For π/180 and its reciprocal, two float32s give the same
// on every mantissa, unless the lesser product underflows. Both are positive, which keeps the sign of a zero.
func timesConstant(x vec, factor float64) vec {
	if !x.k.isFastPath {
		return single.canonical(x.widenFloat().floatMul(x.k.splat(64, math.Float64bits(factor))).narrowFloat())
	}
	high := math.Float64frombits(math.Float64bits(factor) &^ (1<<29 - 1))
	isTiny := x.floatSplat(0x1p-80).greater(x.abs()).clear(x.abs().equal(x.splat(0)))
	x.k.leaveIf(isTiny.or(lanewise(opEitherNaN, x, x)), 1)
	return x.floatMul(x.floatSplat(factor-high)).mulAdd(x, x.floatSplat(high))
}

// mixInDoubles has the steps of the definition: a second one adds what y-x lost to rounding.
func mixInDoubles(operands ...vec) vec {
	if x, y := operands[0].abs(), operands[1].abs(); x.k.isFastPath {
		// Nothing is lost if the exponents are near, or if either operand is zero.
		least := x.min(y)
		x.k.leaveIf(x.max(y).sub(least).greater(x.splat(27<<23)).and(least.greater(x.splat(0))), 1)
	}
	x, y, a := operands[0].widenFloat(), operands[1].widenFloat(), operands[2].widenFloat()
	gap := y.floatSub(x)
	r := x.mulAdd(gap, a)
	if x.k.isFastPath {
		assumeNumbers(r)
		return r.narrowFloat()
	}
	xPart := y.floatSub(gap)
	lost := y.floatSub(gap.floatAdd(xPart)).floatAdd(xPart.floatSub(x))
	r = lost.abs().floatGreater(r.splat(0)).and(finite(r)).choose(r.mulAdd(lost, a), r)
	return single.canonical(r.narrowFloat())
}

// wholeDivision gives what is left of x by a whole multiple of y, or else the sign and low bits of that multiple.
func wholeDivision(x, y vec, rounding op, wantsQuotient bool) vec {
	a, b := x.abs(), y.abs()
	var quotient, rest vec
	if x.k.isFastPath {
		// What a guess leaves is exact if it lies in the result's range. A short quotient shows a tie too.
		quotient = lanewise(rounding, a.floatDiv(b))
		rest = a.mulSub(quotient, b)
		holds := rest.floatAtLeast(x.splat(0)).and(b.floatGreater(rest))
		if rounding == opRoundEven {
			holds = b.floatAtLeast(rest.floatAdd(rest).abs()).and(x.floatSplat(0x1p22).floatGreater(quotient))
		}
		x.k.leaveIf(holds.equal(x.splat(0)), 1)
	} else {
		a, b = a.widenFloat(), b.widenFloat().atMost(0x1p200)
		// Each step is exact, keeps the low 7 bits of the quotient, and takes 51 of the other 270.
		period := b.floatMul(b.floatSplat(128))
		reciprocal := b.floatSplat(1).floatDiv(period)
		for range 6 {
			a = a.mulSub(lanewise(opRoundEven, a.floatMul(reciprocal)), period)
		}
		a = a.floatAdd(a.negative().and(period))
		quotient = lanewise(rounding, a.floatDiv(b))
		rest = single.canonical(a.mulSub(quotient, b).narrowFloat().xor(x.sign()))
		if !wantsQuotient {
			return rest
		}
		quotient = quotient.narrowFloat()
		quotient = quotient.and(quotient.notNaN())
	}
	if !wantsQuotient {
		return rest.xor(x.sign())
	}
	isNegative := x.xor(y).negative()
	return lanewise(opFloatToInt, quotient).mask(127).xor(isNegative).sub(isNegative)
}

// codeRank orders the codes of numbers as their values, with the zeros equal.
func codeRank(v vec) vec { return v.abs().xor(v.negative()).sub(v.negative()) }

func eitherNaNCode(x, y vec) vec { return x.abs().max(y.abs()).greater(x.k.param(codeParams, "Inf")) }

func nextCode(operands ...vec) vec {
	x, y := operands[0], operands[1]
	from, to := codeRank(x), codeRank(y)
	step := from.greater(to).xor(x.negative()).or(x.splat(1))
	next := from.equal(x.splat(0)).choose(y.sign().or(x.splat(1)), x.add(step))
	return eitherNaNCode(x, y).choose(x.k.param(codeParams, "NaN"), from.equal(to).choose(y, next))
}

// extremeMagnitude breaks a tie by the sign, and lets a NaN lose.
func extremeMagnitude(operands ...vec) vec {
	x, y := operands[0], operands[1]
	isLarger := y.abs().greater(x.abs()).or(y.abs().equal(x.abs()).and(x.negative()))
	takeY := isLarger.xor(x.k.param(codeParams, "Reverse")).clear(isNaNCode(y)).or(isNaNCode(x))
	return isNaNCode(x).and(isNaNCode(y)).choose(x.k.param(codeParams, "NaN"), takeY.choose(y, x))
}
