package compute

import (
	"math"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd"
)

// Add is x + y.
var Add = Builtin{
	name: "Add", args: "x, y", two: func(x, y float64) float64 { return x + y },
	residual: sumResidual, toOdd: kernels{&simd.AddOddF16, &simd.AddOddBF16, &simd.AddOddF32, nil},
	kernels: kernels{&simd.AddF16, &simd.AddBF16, &simd.AddF32, &simd.AddF64}, onIntegers: addIntegers,
}

// Sub is x - y.
var Sub = Builtin{
	name: "Sub", args: "x, y", two: func(x, y float64) float64 { return x - y },
	residual: differenceResidual, toOdd: kernels{&simd.SubOddF16, &simd.SubOddBF16, &simd.SubOddF32, nil},
	kernels: kernels{&simd.SubF16, &simd.SubBF16, &simd.SubF32, &simd.SubF64}, onIntegers: subtractIntegers,
}

// Mul is x × y.
var Mul = Builtin{
	name: "Mul", args: "x, y", two: func(x, y float64) float64 { return x * y },
	residual: productResidual, toOdd: kernels{&simd.MulOddF16, &simd.MulOddBF16, &simd.MulOddF32, nil},
	kernels: kernels{&simd.MulF16, &simd.MulBF16, &simd.MulF32, &simd.MulF64}, onIntegers: multiplyIntegers,
}

// Div is x / y. A quotient of integers is truncated toward zero, as in Go.
var Div = Builtin{
	name: "Div", args: "x, y", two: func(x, y float64) float64 { return x / y },
	residual: quotientResidual, toOdd: kernels{&simd.DivOddF16, &simd.DivOddBF16, &simd.DivOddF32, nil},
	kernels: kernels{&simd.DivF16, &simd.DivBF16, &simd.DivF32, &simd.DivF64},
	divides: true, onIntegers: func(dt dtype.DType) simd.Stage { return divideIntegers(dt, truncatedQuotient) },
}

// FloorDiv is x / y rounded down to a whole number, as NumPy's floor_divide.
var FloorDiv = Builtin{
	name: "FloorDiv", args: "x, y", inFormat: floorDivideAs, onHalves: func(out, x, y, _ []float32) { floorDivideFloats(out, x, y) },
	stage: func(dt dtype.DType) simd.Stage {
		return simd.Portable(nil, byDType(dt, nil, nil, floorDivideLoop[float32], floorDivideLoop[float64]))
	},
	divides: true, onIntegers: func(dt dtype.DType) simd.Stage { return divideIntegers(dt, flooredQuotient) },
}

// FMA is x × y + z, rounded once. It serves for OpenCL's mad too.
var FMA = Builtin{
	name: "FMA", args: "x, y, z", three: math.FMA,
	residual: fusedResidual, toOdd: kernels{&simd.FMAOddF16, &simd.FMAOddBF16, &simd.FMAOddF32, nil},
	kernels: kernels{&simd.FMAF16, &simd.FMABF16, &simd.FMAF32, &simd.FMAF64}, onIntegers: multiplyAddIntegers,
}

// Sqrt is the square root of x.
var Sqrt = Builtin{
	name: "Sqrt", args: "x", one: math.Sqrt, residual: rootResidual, toOdd: kernels{f32: &simd.SqrtOddF32},
	kernels: kernels{&simd.SqrtF16, &simd.SqrtBF16, &simd.SqrtF32, &simd.SqrtF64},
}

// RSqrt is 1 / Sqrt(x).
var RSqrt = Builtin{
	name: "RSqrt", args: "x", one: func(x float64) float64 { return 1 / math.Sqrt(x) },
	kernels: kernels{&simd.RSqrtF16, &simd.RSqrtBF16, &simd.RSqrtF32, &simd.RSqrtF64},
}

// Reciprocal is 1 / x.
var Reciprocal = Builtin{
	name: "Reciprocal", args: "x", one: func(x float64) float64 { return 1 / x },
	kernels: kernels{&simd.ReciprocalF16, &simd.ReciprocalBF16, &simd.ReciprocalF32, &simd.ReciprocalF64},
}

// Degrees converts radians to degrees.
var Degrees = Builtin{
	name: "Degrees", args: "x", one: func(x float64) float64 { return x * (180 / math.Pi) },
	stage: func(dt dtype.DType) simd.Stage { return times(dt, 180/math.Pi) }, kernels: kernels{f32: &simd.DegreesF32},
}

// Radians converts degrees to radians.
var Radians = Builtin{
	name: "Radians", args: "x", one: func(x float64) float64 { return x * (math.Pi / 180) },
	stage: func(dt dtype.DType) simd.Stage { return times(dt, math.Pi/180) }, kernels: kernels{f32: &simd.RadiansF32},
}

// times multiplies a half by a float32, or F64 by a float64.
func times(dt dtype.DType, factor float64) simd.Stage {
	params := &simd.ValueParams{Value: simd.SplatFloat32(float32(factor))}
	if dt == dtype.F64 {
		params.Value = simd.SplatFloat64(factor)
	}
	return withParams(byDType(dt, &simd.TimesF16, &simd.TimesBF16, nil, &simd.TimesF64), params, nil)
}

// Hypot is Sqrt(x×x + y×y), without overflow on the way.
var Hypot = Builtin{
	name: "Hypot", args: "x, y", two: math.Hypot, onHalves: hypotSingles,
	shortKernel: &simd.ShortHypot, estimate: estimate{kernel: &simd.EstimateHypot},
}

// Atan2 is the arctangent of y/x, in the quadrant of the point (x, y).
var Atan2 = Builtin{name: "Atan2", args: "y, x", two: atan2, onHalves: atan2Singles, estimate: estimate{kernel: &simd.EstimateAtan2}}

// Atan2Pi is Atan2(y, x) over π.
var Atan2Pi = Builtin{
	name: "Atan2Pi", args: "y, x", two: func(y, x float64) float64 { return atan2(y, x) / math.Pi },
	estimate: estimate{kernel: &simd.EstimateAtan2Pi},
}

// Pow is x**y.
var Pow = Builtin{name: "Pow", args: "x, y", two: pow, onHalves: powSingles, estimate: estimate{kernel: &simd.EstimatePow, around: withWholePowers}}

// Powr is e**(y × Log(x)), so that it is NaN for x < 0, 0**0, Inf**0 and 1**Inf.
var Powr = Builtin{name: "Powr", args: "x, y", two: powr, estimate: estimate{kernel: &simd.EstimatePowr}}

// Pown is x**n, for n of any integer dtype.
var Pown = Builtin{
	name: "Pown", args: "x, n", two: pow, fastLoop: fastPowns, roles: [3]kinds{1: integers}, oddKeepsSign: true,
	estimate: estimate{kernel: &simd.EstimatePown},
}

// fastPowns takes small powers by squaring, as math.Pow does, but with no branch on n.
func fastPowns(out, x, n []float64) int {
	x, n = x[:len(out)], n[:len(out)]
	low, high, results := [4]float64{1}, [4]float64{1}, [2]float64{}
	for i, base := range x {
		// With a base from 2^-63 to 2^64, no such power leaves float64's range.
		if n[i]*n[i] >= 16*16 || math.Float64bits(base)>>52&0x7ff-(1023-63) > 126 {
			return i
		}
		whole, square := int64(n[i]), base*base
		negative, fourth := whole>>63, square*square
		k := whole ^ negative - negative
		low[1], low[2], low[3] = base, square, square*base
		high[1], high[2] = fourth, fourth*fourth
		results[0] = low[k&3] * high[k>>2&1] * high[k>>2&2]
		results[1] = 1 / results[0]
		out[i] = results[negative&1]
	}
	return len(out)
}

// Rootn is the n-th root of x, for n of any integer dtype.
var Rootn = Builtin{
	name: "Rootn", args: "x, n", two: rootn, roles: [3]kinds{1: integers}, oddKeepsSign: true,
	estimate: estimate{kernel: &simd.EstimateRootn},
}

// Mod is the remainder of x / y with the sign of x, as C's fmod and Go's %.
var Mod = Builtin{
	name: "Mod", args: "x, y", two: math.Mod, fastLoop: fastMods, isExact: true, kernels: kernels{f32: &simd.ModF32},
	divides: true, onIntegers: func(dt dtype.DType) simd.Stage { return divideIntegers(dt, truncatedRemainder) },
}

// Remainder is IEEE 754's remainder of x / y: x less the nearest multiple of y.
var Remainder = Builtin{name: "Remainder", args: "x, y", two: math.Remainder, fastLoop: fastRemainders, isExact: true, kernels: kernels{f32: &simd.RemainderF32}}

func fastMods(out, x, y []float64) int { return guessRemainders(out, x, y, false) }

func fastRemainders(out, x, y []float64) int { return guessRemainders(out, x, y, true) }

// guessRemainders guesses the whole quotient. What that leaves is exact if it lies within the result's range.
func guessRemainders(out, x, y []float64, nearest bool) int {
	x, y = x[:len(out)], y[:len(out)]
	for i := range out {
		a, b := math.Abs(x[i]), math.Abs(y[i])
		var r float64
		if nearest {
			if r = math.FMA(-math.RoundToEven(a/b), b, a); !(2*math.Abs(r) < b) {
				return i
			}
		} else if r = math.FMA(-math.Trunc(a/b), b, a); !(r >= 0 && r < b) {
			return i
		}
		out[i] = math.Float64frombits(math.Float64bits(r) ^ math.Float64bits(x[i])&(1<<63))
	}
	return len(out)
}

// Dim is x - y where that is positive, and else 0, as C's fdim.
var Dim = Builtin{name: "Dim", args: "x, y", two: dim, residual: differenceResidual, kernels: kernels{&simd.DimF16, &simd.DimBF16, &simd.DimF32, &simd.DimF64}}

// Mix is x + (y - x) × a.
var Mix = Builtin{name: "Mix", args: "x, y, a", three: mix, kernels: kernels{f16: &simd.MixF16, bf16: &simd.MixBF16, f32: &simd.MixF32}, onHalves: mixSingles}

// SmoothStep rises from 0 at x = low to 1 at x = high, along a cubic.
var SmoothStep = Builtin{name: "SmoothStep", args: "low, high, x", three: smoothStep, kernels: kernels{f32: &simd.SmoothStepF32}}
