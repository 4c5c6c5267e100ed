package main

import "math/big"

// economize returns the first n coefficients of a power series, adjusted to stand for the rest on an
// interval, nearly as well as a minimax fit. It cancels each higher term with a Chebyshev
// polynomial, in arithmetic that is the same on every CPU.
func economize(n int, low, high float64, term func(i int) float64) []float64 {
	const extraTerms = 8
	number := func(x float64) *big.Float { return big.NewFloat(x).SetPrec(256) }
	addProduct := func(sum, a, b *big.Float) { sum.Add(sum, number(0).Mul(a, b)) }
	slope, offset := number(4/(high-low)), number(-2*(high+low)/(high-low))
	chebyshev := [][]*big.Float{{number(2)}, {offset, slope}} // each is twice the usual one
	sum := []*big.Float{number(term(0)), number(term(1))}
	for degree := 2; degree < n+extraTerms; degree++ {
		next := []*big.Float{number(0)}
		for i, c := range chebyshev[degree-1] {
			addProduct(next[i], c, offset)
			next = append(next, number(0).Mul(c, slope))
		}
		for i, c := range chebyshev[degree-2] {
			next[i].Sub(next[i], c)
		}
		chebyshev, sum = append(chebyshev, next), append(sum, number(term(degree)))
	}
	for degree := len(sum) - 1; degree >= n; degree-- {
		factor := number(0).Quo(sum[degree], chebyshev[degree][degree])
		factor.Neg(factor)
		for i, c := range chebyshev[degree] {
			addProduct(sum[i], c, factor)
		}
	}
	coefficients := make([]float64, n)
	for i := range coefficients {
		coefficients[i], _ = sum[i].Float64()
	}
	return coefficients
}

// powerSum is the sum of coefficients[i] × v^i, by Horner's rule, which needs the fewest registers.
func (v vec) powerSum(coefficients ...float64) vec {
	if len(coefficients) == 1 {
		return v.floatSplat(coefficients[0])
	}
	return v.powerSum(coefficients[1:]...).timesPlus(v, v.floatSplat(coefficients[0]))
}
