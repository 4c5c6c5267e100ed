package main

import (
	"fmt"
	"math"
)

// The activations of F32, in float32 lanes. internal/compute/activations.go has the same steps in Go, and explains them.

func activationSpecs() (list []spec) {
	for _, bits := range []int{16, 32, 64} {
		list = append(list, elementwise(fmt.Sprint("ReLU", bits), "turns negative floats into +0.", bits, bits, 1, func(x ...vec) vec {
			return isNaNCode(x[0]).choose(x[0].k.param(codeParams, "NaN"), x[0].clear(x[0].negative()))
		}))
	}
	activation := func(name string, f func(x vec) vec) spec {
		s := elementwise(name+"F32", "is "+name+" on F32.", 32, 32, 1, func(x ...vec) vec {
			return x[0].notNaN().choose(f(x[0]).abs().or(x[0].mask(1<<31)), x[0].splat(single.nan))
		})
		s.vectors = 2 // The chain is long, and the CPU needs another beside it.
		return s
	}
	return append(list, activation("SiLU", silu), activation("GELU", gelu), activation("GELUTanh", geluTanh))
}

// gate is x times the logistic function, given 2^64 times e to the power of minus the magnitude of its argument.
func gate(x, magnitude, scaled vec) vec {
	quotient := x.negative().choose(magnitude.floatMul(scaled), x).floatDiv(scaled.timesPlus(x.floatSplat(0x1p-64), x.floatSplat(1)))
	return quotient.floatMul(x.negative().choose(x.floatSplat(0x1p-64), x.floatSplat(1)))
}

func negated(x vec) vec { return x.xor(x.splat(1 << 31)) }

func silu(x vec) vec {
	a := x.abs().floatMin(x.floatSplat(128))
	return gate(x, a, scaledExp(negated(a), nil))
}

func geluTanh(x vec) vec {
	const linear = -2 * math.Sqrt2 / math.SqrtPi
	const cubic = 0.044715 * linear
	const short = -0x1.98845p0 // linear, in so few bits that subtracting the slope from it is exact
	linearHigh, linearLow := x.floatSplat(short), x.floatSplat(linear-short)
	cubicHigh, cubicLow := x.floatSplat(float64(float32(cubic))), x.floatSplat(cubic-float64(float32(cubic)))
	a := x.abs().floatMin(x.floatSplat(11.25))
	square := a.floatMul(a)
	slope := square.timesPlus(cubicHigh, linearHigh)
	slopeLow := linearHigh.floatSub(slope).mulAdd(square, cubicHigh).floatAdd(square.timesPlus(cubicLow, linearLow)).mulSub(square.mulSub(a, a), cubicHigh)
	power := a.floatMul(slope)
	return gate(x, a, scaledExp(power, new(power.mulSub(a, slope).mulSub(a, slopeLow))))
}

func gelu(x vec) vec {
	a := x.abs().floatMin(x.floatSplat(15))
	reciprocal := x.floatSplat(1).floatDiv(a.floatAdd(x.floatSplat(3)))
	u := a.floatSub(x.floatSplat(3)).floatMul(reciprocal)
	terms := []float64{-0.00025930832, -0.000892529, 0.001073238, 0.0069161677, -0.010480145, -0.04725446, 0.23001944, -0.50933236, 0.72908366}
	sum := x.floatSplat(terms[0])
	for _, term := range terms[1:] {
		sum = sum.timesPlus(u, x.floatSplat(term))
	}
	minusHalf := a.floatMul(x.floatSplat(-0.5))
	power := a.floatMul(minusHalf)
	tail := scaledExp(power, new(power.mulSub(a, minusHalf))).floatMul(sum.floatMul(reciprocal)).floatMul(a)
	return x.floatMax(x.splat(0)).mulSub(tail, x.floatSplat(0x1p-64))
}
