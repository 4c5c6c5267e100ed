package main

import "math"

// The estimates of the logarithm family. Each is a binary logarithm times the Variant.

func logarithmSpecs() []spec {
	logarithm := func(name, of string, f func(x vec) (vec, finish)) spec {
		return closeEstimate(name, "is the binary logarithm of "+of+", times the Variant.", func(x vec) (vec, finish) {
			result, last := f(x)
			return result.floatMul(x.k.param(estimateParams, "Variant")), last
		})
	}
	inf := math.Inf(1)
	return []spec{
		logarithm("Log", "src", func(x vec) (vec, finish) { return binaryLog(x, logTerms), nil }),
		logarithm("Log1p", "1+src", func(x vec) (vec, finish) {
			wide := x.widenFloat()
			return wideLog(wide.floatAdd(wide.floatSplat(1))), between(x, -1, -inf, inf, itselfBelow(x, 0x1p-26))
		}),
		logarithm("Asinh", "src + √(src²+1)", func(x vec) (vec, finish) {
			return logWithRoot(x.abs(), 1), between(x, -inf, -inf, inf, func(r vec) vec { return itselfBelow(x, 0x1p-12)(signedAs(x)(r)) })
		}),
		logarithm("Acosh", "src + √(src²-1)", func(x vec) (vec, finish) {
			return logWithRoot(x, -1), between(x, 1-0x1p-24, math.NaN(), inf, func(r vec) vec { return r })
		}),
		logarithm("Atanh", "(1+src) / (1-src)", func(x vec) (vec, finish) {
			exponent := nearestExponent(x.floatSplat(1).floatAdd(x).floatDiv(x.floatSplat(1).floatSub(x)))
			wide, whole := x.widenFloat(), exponent.shl(23).add(x.floatSplat(1)).widenFloat()
			rest := logOfRatio(wide.floatAdd(wide.floatSplat(1)), whole.mulSub(whole, wide), logTerms)
			return rest(exponent.widen(opInt32ToDouble, 64)), between(x, -1, -inf, 1, itselfBelow(x, 0x1p-13))
		}),
	}
}

// The series is within 2^-37.8 with logTerms, and within 2^-45 with one more.
const logTerms = 5

// logOfRatio returns a function that adds the binary logarithm of above/below, which must be within
// a factor of √2 from 1. That is twice the inverse hyperbolic tangent of their difference over their sum.
func logOfRatio(above, below vec, terms int) (addTo func(vec) vec) {
	s := above.floatSub(below).floatDiv(above.floatAdd(below))
	sum := s.floatMul(s).powerSum(economize(terms, 0, 0.02944, func(i int) float64 { return 2 * math.Log2E / float64(2*i+1) })...)
	return func(exponent vec) vec { return sum.timesPlus(s, exponent) }
}

// nearestExponent is that of the power of two within a factor of √2 from a normal float32.
func nearestExponent(x vec) vec {
	return x.sub(x.floatSplat(math.Sqrt2/2)).shift(opShiftRightSigned, 23)
}

// binaryLog takes any float32s. Its fast path takes those that are positive and normal.
func binaryLog(x vec, terms int) vec {
	normal, isSmall := x, x.floatSplat(0x1p-126).floatGreater(x)
	if x.k.isFastPath {
		assumeBetween(x, 0x1p-126, math.Inf(1))
	} else {
		normal = isSmall.choose(x.floatMul(x.floatSplat(0x1p32)), x)
	}
	exponent := nearestExponent(normal)
	m := normal.sub(exponent.shl(23)).widenFloat()
	addTo := logOfRatio(m, m.floatSplat(1), terms)
	if x.k.isFastPath {
		return addTo(exponent.widen(opInt32ToDouble, 64))
	}
	whole := lanewise(opIntToFloat, exponent.sub(isSmall.mask(32)))
	return addTo(between(x, 0, math.Inf(-1), math.Inf(1), func(r vec) vec { return r })(whole).widenFloat())
}

// wideLog is the binary logarithm of positive, normal float64s.
func wideLog(x vec) vec {
	raised := x.add(x.splat(math.Float64bits(1) - math.Float64bits(math.Sqrt2/2)))
	addTo := logOfRatio(x, raised.mask(0x7ff<<52), logTerms)
	return addTo(raised.shr(52).or(x.floatSplat(0x1p52)).floatSub(x.floatSplat(0x1p52 + 1023)))
}

// logWithRoot is the binary logarithm of x + √(x² + offset).
func logWithRoot(x vec, offset float64) vec {
	wide := x.widenFloat()
	return wideLog(wide.floatAdd(lanewise(opFloatSqrt, wide.floatSplat(offset).mulAdd(wide, wide))))
}

// itselfBelow gives x itself where its magnitude is under a bound.
func itselfBelow(x vec, bound float64) finish {
	return func(r vec) vec { return x.floatSplat(bound).floatGreater(x.abs()).choose(x, r) }
}

func isBetween(x vec, low, high float64) vec {
	return x.floatGreater(x.floatSplat(low)).and(x.floatSplat(high).floatGreater(x))
}

// assumeBetween adds a guard that takes the slow path unless x lies strictly between two bounds.
func assumeBetween(x vec, low, high float64) {
	inside := isBetween(x, low, high).combine(vec.and)
	x.k.leaveIf(inside.equal(inside.splat(0)), 1)
}

// between finishes a function that is atLow at the low end of its domain, Inf at the high end, and NaN outside.
func between(x vec, low, atLow, high float64, inside finish) finish {
	if x.k.isFastPath {
		assumeBetween(x, low, high)
		return inside
	}
	return func(r vec) vec {
		special := x.floatEqual(x.floatSplat(high)).choose(x.splat(single.inf), x.splat(single.nan))
		if !math.IsNaN(atLow) {
			special = x.floatEqual(x.floatSplat(low)).choose(x.floatSplat(atLow), special)
		}
		return isBetween(x, low, high).choose(inside(r), special)
	}
}
