package main

import "math"

// The estimates of the exponential family. Each takes 2 to the power of src times the Variant.

func exponentialSpecs() []spec {
	return []spec{
		closeEstimate("Exp", "is 2 to the power of src times the Variant.", func(x vec) (vec, finish) {
			return twoToThe(exponentFactors(x)), nil
		}),
		closeEstimate("Expm1", "is p-1 for the p of EstimateExp.", func(x vec) (vec, finish) {
			biased, fraction := splitExponent(exponentFactors(x))
			whole := powerOfTwo(biased)
			return fraction.powerSum(fractionTerms(9)...).floatMul(fraction).timesPlus(whole, whole.floatSub(whole.floatSplat(1))), signedAs(x)
		}),
		closeEstimate("Sigmoid", "is 1/(p+1) for the p of EstimateExp.", func(x vec) (vec, finish) {
			biased, fraction := splitExponent(exponentFactors(x))
			even, odd := pade(fraction, 1, 1.0/2, 3.0/28, 1.0/84, 1.0/1680) // within 2^-38
			below := even.floatSub(odd)
			return below.floatDiv(even.floatAdd(odd).timesPlus(powerOfTwo(biased), below)), nil
		}),
		closeEstimate("Tanh", "is (p-1)/(p+1) for the p of EstimateExp.", func(x vec) (vec, finish) {
			biased, fraction := splitExponent(exponentFactors(x))
			even, odd := pade(fraction, 1, 1.0/2, 1.0/9, 1.0/72, 1.0/1008, 1.0/30240)
			// The first factor is 0 for a small src, so nothing cancels.
			twice, whole, above := odd.floatAdd(odd), powerOfTwo(biased), even.floatAdd(odd)
			difference := twice.mulAdd(whole.floatSub(whole.floatSplat(1)), above)
			return difference.floatDiv(even.floatSub(odd).mulAdd(whole, above)), signedAs(x)
		}),
		closeEstimate("Sinh", "is (p-1/p)/2 for the p of EstimateExp.", func(x vec) (vec, finish) {
			return hyperbolic(x, vec.floatSub, vec.floatAdd), signedAs(x)
		}),
		closeEstimate("Cosh", "is (p+1/p)/2 for the p of EstimateExp.", func(x vec) (vec, finish) {
			return hyperbolic(x, vec.floatAdd, vec.floatSub), nil
		}),
	}
}

// exponentFactors gives x and the Variant as float64s.
func exponentFactors(x vec) (wide, variant vec) {
	if x.k.isFastPath {
		x.k.leaveIf(x.abs().combine(vec.max).greater(x.k.param(estimateParams, "Limit")), 1)
	} else {
		x = clampExponent(x)
	}
	return x.widenFloat(), x.k.param(estimateParams, "Variant")
}

// clampExponent stops where no float32 result changes, and before a float64 overflows.
// With the constant first, every CPU passes a NaN on.
func clampExponent(x vec) vec { return x.floatSplat(200).floatMin(x.floatSplat(-200).floatMax(x)) }

// splitExponent gives a×b as a whole number, in the low bits of biased, and a fraction of at most a half.
func splitExponent(a, b vec) (biased, fraction vec) {
	magicBias := a.floatSplat(wholeBias + 1023)
	biased = magicBias.mulAdd(a, b)
	return biased, magicBias.floatSub(biased).mulAdd(a, b)
}

func powerOfTwo(biased vec) vec { return biased.shl(52) }

// fractionTerms fits (2^f - 1) / f, to within 2^-37 with eight terms.
func fractionTerms(n int) []float64 {
	return economize(n, -0.5, 0.5, func(i int) float64 { return taylor(math.Ln2, i+1) })
}

// twoToThe is 2^(a×b), to within 2^-38.7.
func twoToThe(a, b vec) vec {
	biased, fraction := splitExponent(a, b)
	return fraction.powerSum(append([]float64{1}, fractionTerms(8)...)...).floatMul(powerOfTwo(biased))
}

// pade gives 2^f as (even+odd) / (even-odd), from the terms of the numerator for e^f. A function
// that divides anyway gets twice the degree for the same work.
func pade(f vec, terms ...float64) (even, odd vec) {
	var parts [2][]float64
	scale := 1.0
	for i, term := range terms {
		parts[i%2] = append(parts[i%2], term*scale)
		scale *= math.Ln2
	}
	square := f.floatMul(f)
	return square.powerSum(parts[0]...), square.powerSum(parts[1]...).floatMul(f)
}

// hyperbolic adds the angles of the whole part and of the fraction.
func hyperbolic(x vec, withCosh, withSinh func(a, b vec) vec) vec {
	biased, f := splitExponent(exponentFactors(x))
	square := f.floatMul(f)
	half := func(first int) vec {
		return square.powerSum(economize(5, 0, 0.25, func(i int) float64 { return taylor(math.Ln2, 2*i+first) / 2 })...)
	}
	sinh, cosh, up := half(1).floatMul(f), half(0), powerOfTwo(biased)
	down := up.splat(2046 << 52).sub(up)
	return withCosh(up, down).floatMul(cosh).mulAdd(withSinh(up, down), sinh)
}
