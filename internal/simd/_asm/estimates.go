package main

import (
	"fmt"
	"math"
)

// The kernels that estimate a function of float32s, in float64 lanes. Each gives
// the correctly rounded result, or else all ones, which is a NaN, for the caller to replace.

var estimateParams = newParams("Estimate",
	"Variant is a float64 that picks a function from the kernel's kin.", "IsOdd is all ones or zero.")

// margin is more than twice the relative error of any estimate, or of the float64 definition.
const margin = 0x1p-35

// wholeBias, added to a float64, leaves the nearest whole number in its low bits.
const wholeBias = 0x1.8p52

// estimate takes a function that gives float64 lanes, and the float32 lanes in which those hold.
func estimate(name, doc string, f func(x vec) (result, holds vec)) spec {
	return spec{name: "Estimate" + name, doc: doc, bits: [3]int{dst: 32, src: 32}, body: func(k *kernel) {
		result, holds := f(k.load(src, 32))
		low, high := result.floatMul(result.floatSplat(1-margin)).narrowFloat(), result.floatMul(result.floatSplat(1+margin)).narrowFloat()
		unsure := low.splat(1<<32 - 1).clear(low.equal(high).and(holds))
		k.store(dst, low.or(unsure))
	}}
}

func estimateSpecs() []spec {
	return []spec{
		estimate("Exp", "is 2 to the power of src times the Variant.", func(x vec) (vec, vec) {
			whole, rest := splitPower(x, 9)
			return rest.timesPlus(whole, whole), x.notNaN()
		}),
		estimate("Logistic", "is 1/(p+1) for the p of EstimateExp, or with IsOdd, (p-1)/(p+1).", logistic),
		estimate("Log", "is the binary logarithm of src, times the Variant.", logarithm),
		estimate("Sin", "is the sine of src plus π times the Variant.", sine),
		findUnsure(32), findUnsure(64),
	}
}

var unsureParams = newParams("Unsure",
	"Below has the bits that are zero in any tie of a narrower float.",
	"Half is the next bit, which is set in a tie between that float's normal values.",
	"LeastNormal is the code of its least normal value, below which a tie may lack that bit.")

// findUnsure marks the results that need a second look: those that a kernel gave
// up on, and those that rounding to a narrower float might round a second time.
func findUnsure(bits int) spec {
	return elementwise(fmt.Sprint("FindUnsure", bits), "gives a byte of all ones where src is all ones, or may be a tie.", 8, bits, 1, func(x ...vec) vec {
		p, v, zero := x[0].k.fields(unsureParams), x[0], x[0].splat(0)
		isSubnormal := p("LeastNormal").as(bits).greater(v.abs()).clear(v.abs().equal(zero))
		isTie := v.and(p("Below")).equal(zero).clear(v.and(p("Half")).equal(zero).clear(isSubnormal))
		return byteMask(isTie.or(v.equal(v.splat(math.MaxUint64))))
	})
}

// series is the sum of term(i) × x^i, for i under n. The even and the odd terms make two short chains.
func series(x vec, n int, term func(i int) float64) vec {
	var sums [2]vec
	square := x.floatMul(x)
	for i := n - 1; i >= 0; i-- {
		if i >= n-2 {
			sums[i%2] = x.floatSplat(term(i))
		} else {
			sums[i%2] = sums[i%2].timesPlus(square, x.floatSplat(term(i)))
		}
	}
	return sums[1].timesPlus(x, sums[0])
}

// taylor is x^n / n!.
func taylor(x float64, n int) float64 {
	term := 1.0
	for i := 1; i <= n; i++ {
		term = term * x / float64(i)
	}
	return term
}

// splitPower gives 2^(x × the variant) as whole × (1 + rest), where whole is a power of two.
func splitPower(x vec, terms int) (whole, rest vec) {
	// No float32 result changes further out, and no float64 overflows within.
	x = x.floatMax(x.floatSplat(-200)).floatMin(x.floatSplat(200)).widenFloat()
	exponent, magicBias := x.floatMul(x.k.param(estimateParams, "Variant")), x.floatSplat(wholeBias+1023)
	biased := exponent.floatAdd(magicBias)
	fraction := exponent.floatSub(biased.floatSub(magicBias))
	return biased.shl(52), fraction.floatMul(series(fraction, terms, func(i int) float64 { return taylor(math.Ln2, i+1) }))
}

func logistic(x vec) (result, holds vec) {
	whole, rest := splitPower(x, 10)
	one, isOdd := whole.floatSplat(1), x.k.param(estimateParams, "IsOdd").as(64)
	lessOne := whole.floatSub(one).mulAdd(whole, rest)
	result = lessOne.and(isOdd).or(one.clear(isOdd)).floatDiv(lessOne.floatAdd(one.floatSplat(2)))
	return result, x.notNaN().clear(x.equal(x.splat(1 << 31))) // -0 would lose its sign
}

// logarithm splits off a power of two, to leave m within a factor of √2 from 1,
// whose logarithm is twice the inverse hyperbolic tangent of (m-1)/(m+1).
func logarithm(x vec) (result, holds vec) {
	exponent := x.sub(x.floatSplat(math.Sqrt2/2)).shift(opShiftRightSigned, 23)
	m := x.sub(exponent.shl(23)).widenFloat()
	s := m.floatSub(m.floatSplat(1)).floatDiv(m.floatAdd(m.floatSplat(1)))
	sum := series(s.floatMul(s), 7, func(i int) float64 { return 2 * math.Log2E / float64(2*i+1) })
	result = exponent.widen(opInt32ToDouble, 64).mulAdd(s, sum).floatMul(x.k.param(estimateParams, "Variant"))
	return result, x.floatAtLeast(x.floatSplat(0x1p-126)).and(finite(x))
}

// sine takes away the nearest multiple of π, whose parity gives the sign.
func sine(x vec) (result, holds vec) {
	const piHigh = 0x1.921fb54442d18p1
	wide, phase := x.widenFloat(), x.k.param(estimateParams, "Variant")
	biased := wide.floatMul(wide.floatSplat(1 / math.Pi)).floatAdd(phase).floatAdd(wide.floatSplat(wholeBias))
	turns := biased.floatSub(wide.floatSplat(wholeBias)).floatSub(phase)
	rest := wide.mulSub(turns, wide.floatSplat(piHigh)).mulSub(turns, wide.floatSplat(math.Pi-piHigh))
	sum := series(rest.floatMul(rest), 8, func(i int) float64 { return taylor(1, 2*i+1) * float64(1-i%2*2) })
	return rest.floatMul(sum).xor(biased.shl(63)), x.floatSplat(1 << 20).floatGreater(x.abs())
}
