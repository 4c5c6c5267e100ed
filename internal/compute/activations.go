package compute

import (
	"math"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd"
)

// ReLU is x where that is positive or NaN, and else 0.
var ReLU = Builtin{
	name: "ReLU", args: "x", isExact: true, one: func(x float64) float64 { return max(x, 0) },
	stage: func(dt dtype.DType) simd.Stage {
		return byDType(dt, &simd.ReLU16, &simd.ReLU16, &simd.ReLU32, &simd.ReLU64).Stage(codeParams(dt, 0, 0), nil)
	},
}

// SiLU is x × Sigmoid(x), which is also called swish.
var SiLU = Builtin{
	name: "SiLU", args: "x", one: func(x float64) float64 { return gated(x, sigmoid(x)) }, residual: gateResidual,
	inSingles: func() simd.Stage { return activation(&simd.SiLUF32, siluSingle) },
}

// GELU is x times the standard normal distribution function of x.
var GELU = Builtin{
	name: "GELU", args: "x", one: func(x float64) float64 { return gated(x, math.Erfc(-x/math.Sqrt2)/2) }, residual: gateResidual,
	inSingles: func() simd.Stage { return activation(&simd.GELUF32, geluSingle) },
}

// GELUTanh is the usual approximation of GELU: x/2 × (1 + Tanh(√(2/π) × (x + 0.044715 x³))).
var GELUTanh = Builtin{
	name: "GELUTanh", args: "x", residual: gateResidual,
	one:       func(x float64) float64 { return gated(x, sigmoid(x*math.FMA(x*x, geluCubic, geluLinear))) },
	inSingles: func() simd.Stage { return activation(&simd.GELUTanhF32, geluTanhSingle) },
}

// Half of 1 + Tanh(u) is Sigmoid(2u), which has no cancellation. These are the terms of that 2u.
const (
	geluLinear = 2 * math.Sqrt2 / math.SqrtPi
	geluCubic  = 0.044715 * geluLinear
)

// gated is x × gate, and gives -Inf its limit, which is -0.
func gated(x, gate float64) float64 { return max(x, -math.MaxFloat64) * gate }

// gateResidual serves where float64 makes the gate exactly 1/2 or 1. The result may then be a tie that the exact one is not.
func gateResidual(x, _, _, r float64) float64 { return truth(r == x/2) - truth(r == x) }

// The rest of this file is the kernels' steps in Go. Each exponential is 2^64 times too
// large, so that only the last step can give a subnormal.

func activation(k *simd.Kernel, f func(x float32) float32) simd.Stage {
	return k.Stage(func(out, in, _, _, _ unsafe.Pointer, n int) {
		results := simd.Slice[float32](out, n)
		for i, x := range simd.Slice[float32](in, n) {
			results[i] = single(math.Copysign(float64(f(x)), float64(x)))
			if x != x {
				results[i] = single(math.NaN())
			}
		}
	}).Padded()
}

// gateSingle is x times the logistic function, given the scaled exponential of minus the magnitude of its argument.
func gateSingle(x, magnitude, scaled float32) float32 {
	divisor := mulAdd(scaled, 0x1p-64, 1)
	if math.Signbit(float64(x)) {
		return magnitude * scaled / divisor * 0x1p-64
	}
	return x / divisor
}

func siluSingle(x float32) float32 {
	a := min(max(x, -x), 128)
	return gateSingle(x, a, scaledExp(-a, 0))
}

// geluTanhSingle keeps what each step of the cubic loses, since the exponential would magnify that.
func geluTanhSingle(x float32) float32 {
	const linear, cubic float32 = -0x1.98845p0, -geluCubic // The first has so few bits that subtracting the slope from it is exact.
	const linearLow, cubicLow = float32(-geluLinear - float64(linear)), float32(-geluCubic - float64(cubic))
	a := min(max(x, -x), 11.25)
	square := float32(a * a)
	slope := mulAdd(square, cubic, linear)
	slopeLow := mulAdd(-mulAdd(-a, a, square), cubic, mulAdd(square, cubic, linear-slope)+mulAdd(square, cubicLow, linearLow))
	power := float32(a * slope)
	return gateSingle(x, a, scaledExp(power, mulAdd(-a, slopeLow, mulAdd(-a, slope, power))))
}

// geluSingle takes the normal distribution's tail beyond a as e**(-a²/2) × P(u) / (a+3), for
// u = (a-3)/(a+3). P is a minimax fit up to a = 15, past which no result changes.
func geluSingle(x float32) float32 {
	a := min(max(x, -x), 15)
	reciprocal := 1 / (a + 3)
	u, sum := (a-3)*reciprocal, float32(0)
	for _, term := range [...]float32{-0.00025930832, -0.000892529, 0.001073238, 0.0069161677, -0.010480145, -0.04725446, 0.23001944, -0.50933236, 0.72908366} {
		sum = mulAdd(sum, u, term)
	}
	minusHalf := a * -0.5
	power := float32(a * minusHalf)
	tail := scaledExp(power, mulAdd(-a, minusHalf, power)) * (sum * reciprocal) * a
	return mulAdd(-tail, 0x1p-64, max(x, 0))
}
