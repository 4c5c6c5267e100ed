package main

import "math"

// The estimates of the error and gamma functions, and of the hypotenuse.

func specialSpecs() []spec {
	return []spec{
		bracketed("Erf", "is the error function of src.", 1, 2, errorFunction),
		bracketed("Erfc", "is 1 less the error function of src.", 1, 2, errorComplement),
		bracketed("Gamma", "is the gamma function of src.", 1, 1, gamma),
		bracketed("Lgamma", "is the logarithm of the magnitude of the gamma function of src.", 1, 1, logGamma),
		bracketed("Hypot", "is the distance of the point (src, aux) from the origin.", 2, 2, hypotenuse),
		elementwise("ShortHypot", "is the root of src² + aux² in float32, or all ones if the sum is NaN or near the ends of its range.", 32, 32, 2, func(x ...vec) vec {
			sum := x[0].floatMul(x[0]).floatAdd(x[1].floatMul(x[1]))
			holds := sum.floatGreater(sum.floatSplat(0x1p-100)).and(sum.floatSplat(0x1p127).floatGreater(sum))
			holds = holds.or(x[0].or(x[1]).abs().equal(sum.splat(0)))
			result := holds.choose(lanewise(opFloatSqrt, sum), sum.splat(1<<32-1))
			return infWins(x[0], x[1], sum.notNaN().choose(result, sum.splat(single.nan)))
		}),
	}
}

// infWins gives +Inf where either operand is infinite, even if the other is NaN.
func infWins(x, y, result vec) vec {
	inf := x.splat(single.inf)
	return x.abs().equal(inf).or(y.abs().equal(inf)).choose(inf, result)
}

func hypotenuse(x ...vec) bracket {
	a, b := x[0].widenFloat(), x[1].widenFloat()
	root := lanewise(opFloatSqrt, a.floatMul(a).mulAdd(b, b))
	return bracket{value: root, relative: 0x1p-48, mayUnderflow: true, finish: func(r vec) vec {
		if r.k.isFastPath {
			return r
		}
		return infWins(x[0], x[1], r)
	}}
}

func errorFunction(x ...vec) bracket {
	const limit = 3.9296875 // from which the result rounds to 1
	wide := x[0].atMost(limit).atLeast(-limit).widenFloat()
	square := wide.floatMul(wide)
	return bracket{value: erfFit.above.at(square).floatMul(wide).floatDiv(erfFit.below.at(square)), relative: 0x1p-37, mayUnderflow: true}
}

func errorComplement(x ...vec) bracket {
	const limit = 10.09375 // from which the result rounds to 0 or 2
	a := x[0].abs().atMost(limit).widenFloat()
	ratio := erfcFit.above.at(a).floatDiv(erfcFit.below.at(a))
	tail := finePower(a.floatMul(a), -math.Log2E).floatMul(ratio)
	signed := x[0].widenFloat()
	return bracket{value: tail.xor(signed.sign()).floatAdd(signed.negative().and(a.floatSplat(2))), relative: 0x1p-38, mayUnderflow: true}
}

// finePower is 2^(x × factor), for a power within the range of float64.
func finePower(x vec, factor float64) vec {
	bias := x.floatSplat(wholeBias + 1023)
	biased := bias.mulAdd(x, x.floatSplat(factor))
	fraction := bias.floatSub(biased).mulAdd(x, x.floatSplat(factor))
	return finePowerFit.at(fraction).floatMul(biased.shl(52))
}

// fineLog is ln(a/b), with one division. The codes give a power of two that is within a factor of 1.5 from the ratio.
func fineLog(a, b vec) vec {
	exponent := a.sub(b).add(a.splat(1023<<52 + 1<<51)).shr(52)
	b = b.floatMul(exponent.shl(52))
	s := a.floatSub(b).floatDiv(a.floatAdd(b))
	whole := exponent.or(a.floatSplat(0x1p52)).floatSub(a.floatSplat(0x1p52 + 1023))
	return fineLogFit.at(s.floatMul(s)).floatMul(s).mulAdd(whole, a.floatSplat(math.Ln2))
}

// wideLogGamma is ln|Γ(x)|, away from the poles. With a = |x|, Γ(a) is Γ(a+1) / a, and |Γ(-a)| is π / (|sin πa| × Γ(a+1)).
func wideLogGamma(x vec) vec {
	reflection := sinePi(x, fineSineFit.scaled(1/math.Pi, 1)).abs()
	wide := x.widenFloat()
	a, one := wide.abs(), wide.floatSplat(1)
	above := wide.negative().choose(reflection, one).floatMul(gammaFit.above.at(a))
	below := wide.negative().choose(one, a).floatMul(gammaFit.below.at(a))
	sum := fineLog(above, below).floatSub(a)
	return sum.mulAdd(fineLog(a.floatAdd(a.floatSplat(4)), one), a.floatAdd(a.floatSplat(0.5))).xor(wide.sign())
}

func isWhole(x vec) vec { return lanewise(opTrunc, x).floatEqual(x) }

func logGamma(operands ...vec) bracket {
	x := operands[0]
	// No bracket around zero rounds to one value, so the two zeros take the value of a NaN until the end.
	isZero := x.equal(x.floatSplat(1)).or(x.equal(x.floatSplat(2)))
	return bracket{value: wideLogGamma(x.or(isZero)), relative: 0x1p-42, absolute: 0x1p-43 + 0x1p-44, finish: func(r vec) vec {
		inf := x.splat(single.inf)
		isPole := isWhole(x).and(x.splat(0).floatAtLeast(x)).or(x.equal(inf))
		return isPole.choose(inf, r.clear(isZero))
	}}
}

func gamma(operands ...vec) bracket {
	x := operands[0]
	// No float32 result changes beyond these limits.
	value := finePower(wideLogGamma(x.atMost(40)).atMost(200).atLeast(-200), math.Log2E)
	return bracket{value: value, relative: 0x1p-38, mayUnderflow: true, finish: func(r vec) vec {
		r = isWhole(x).and(x.negative()).choose(x.splat(single.nan), r.or(lessWholeTurns(x).and(x).sign()))
		return x.abs().equal(x.splat(0)).choose(x.or(x.splat(single.inf)), r)
	}}
}
