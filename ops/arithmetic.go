package ops

import (
	"math"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// Add is x + y.
func Add(dst, x, y *tensor.Tensor) (*tensor.Tensor, error) { return addBuiltin.apply(dst, x, y) }

var addBuiltin = builtin{
	name: "Add", two: func(x, y float64) float64 { return x + y },
	rest: sumRest, kernels: kernels{f16: simd.AddF16, bf16: simd.AddBF16, f32: simd.AddF32},
}

// Sub is x - y.
func Sub(dst, x, y *tensor.Tensor) (*tensor.Tensor, error) { return subBuiltin.apply(dst, x, y) }

var subBuiltin = builtin{
	name: "Sub", two: func(x, y float64) float64 { return x - y },
	rest: differenceRest, kernels: kernels{f16: simd.SubF16, bf16: simd.SubBF16, f32: simd.SubF32},
}

// Mul is x × y.
func Mul(dst, x, y *tensor.Tensor) (*tensor.Tensor, error) { return mulBuiltin.apply(dst, x, y) }

var mulBuiltin = builtin{
	name: "Mul", two: func(x, y float64) float64 { return x * y },
	rest: productRest, kernels: kernels{f16: simd.MulF16, bf16: simd.MulBF16, f32: simd.MulF32},
}

// Div is x / y.
func Div(dst, x, y *tensor.Tensor) (*tensor.Tensor, error) { return divBuiltin.apply(dst, x, y) }

var divBuiltin = builtin{
	name: "Div", two: func(x, y float64) float64 { return x / y },
	rest: quotientRest, kernels: kernels{f16: simd.DivF16, bf16: simd.DivBF16, f32: simd.DivF32},
}

// FMA is x × y + z, rounded once. It serves for OpenCL's mad too.
func FMA(dst, x, y, z *tensor.Tensor) (*tensor.Tensor, error) { return fmaBuiltin.apply(dst, x, y, z) }

var fmaBuiltin = builtin{name: "FMA", three: math.FMA, rest: fusedRest, kernels: kernels{f16: simd.FMAF16, bf16: simd.FMABF16, f32: simd.FMAF32}}

// Sqrt is the square root of x.
func Sqrt(dst, x *tensor.Tensor) (*tensor.Tensor, error) { return sqrtBuiltin.apply(dst, x) }

var sqrtBuiltin = builtin{
	name: "Sqrt", one: math.Sqrt, rest: rootRest,
	kernels: kernels{f16: simd.SqrtF16, bf16: simd.SqrtBF16, f32: simd.SqrtF32},
}

// RSqrt is 1 / Sqrt(x).
func RSqrt(dst, x *tensor.Tensor) (*tensor.Tensor, error) { return rsqrtBuiltin.apply(dst, x) }

var rsqrtBuiltin = builtin{
	name: "RSqrt", one: func(x float64) float64 { return 1 / math.Sqrt(x) },
	kernels: kernels{f16: simd.RSqrtF16, bf16: simd.RSqrtBF16, f32: simd.RSqrtF32},
}

// Reciprocal is 1 / x.
func Reciprocal(dst, x *tensor.Tensor) (*tensor.Tensor, error) {
	return reciprocalBuiltin.apply(dst, x)
}

var reciprocalBuiltin = builtin{
	name: "Reciprocal", one: func(x float64) float64 { return 1 / x },
	kernels: kernels{f16: simd.ReciprocalF16, bf16: simd.ReciprocalBF16, f32: simd.ReciprocalF32},
}

// Degrees converts radians to degrees.
func Degrees(dst, x *tensor.Tensor) (*tensor.Tensor, error) { return degreesBuiltin.apply(dst, x) }

var degreesBuiltin = builtin{
	name: "Degrees", one: func(x float64) float64 { return x * (180 / math.Pi) },
	kernels: kernels{f16: simd.TimesParamF16, bf16: simd.TimesParamBF16, f32: simd.TimesParamF32},
	params:  func(dt dtype.DType) [3]uint64 { return timesParam(dt, 180/math.Pi) },
}

// Radians converts degrees to radians.
func Radians(dst, x *tensor.Tensor) (*tensor.Tensor, error) { return radiansBuiltin.apply(dst, x) }

var radiansBuiltin = builtin{
	name: "Radians", one: func(x float64) float64 { return x * (math.Pi / 180) },
	kernels: kernels{f16: simd.TimesParamF16, bf16: simd.TimesParamBF16, f32: simd.TimesParamF32},
	params:  func(dt dtype.DType) [3]uint64 { return timesParam(dt, math.Pi/180) },
}

// timesParam gives a factor twice as wide as dt.
func timesParam(dt dtype.DType, factor float64) [3]uint64 {
	if dt == dtype.F32 {
		return [3]uint64{math.Float64bits(factor)}
	}
	return codeParams(dtype.F32, uint64(math.Float32bits(float32(factor))), 0, 0)
}

// Hypot is Sqrt(x×x + y×y), without overflow on the way.
func Hypot(dst, x, y *tensor.Tensor) (*tensor.Tensor, error) { return hypotBuiltin.apply(dst, x, y) }

var hypotBuiltin = builtin{name: "Hypot", two: math.Hypot, halves: hypotHalves}

// Atan2 is the arctangent of y/x, in the quadrant of the point (x, y).
func Atan2(dst, y, x *tensor.Tensor) (*tensor.Tensor, error) { return atan2Builtin.apply(dst, y, x) }

var atan2Builtin = builtin{name: "Atan2", two: atan2, halves: atan2Halves}

// Atan2Pi is Atan2(y, x) over π.
func Atan2Pi(dst, y, x *tensor.Tensor) (*tensor.Tensor, error) {
	return atan2PiBuiltin.apply(dst, y, x)
}

var atan2PiBuiltin = builtin{name: "Atan2Pi", two: func(y, x float64) float64 { return atan2(y, x) / math.Pi }}

// Pow is x**y.
func Pow(dst, x, y *tensor.Tensor) (*tensor.Tensor, error) { return powBuiltin.apply(dst, x, y) }

var powBuiltin = builtin{name: "Pow", two: pow, halves: powHalves}

// Powr is e**(y × Log(x)), so that it is NaN for x < 0, 0**0, Inf**0 and 1**Inf.
func Powr(dst, x, y *tensor.Tensor) (*tensor.Tensor, error) { return powrBuiltin.apply(dst, x, y) }

var powrBuiltin = builtin{name: "Powr", two: powr}

// Pown is x**n, for n of any integer dtype.
func Pown(dst, x, n *tensor.Tensor) (*tensor.Tensor, error) { return pownBuiltin.apply(dst, x, n) }

var pownBuiltin = builtin{name: "Pown", two: pow, usual: usualPowns, roles: [3]role{1: integerOperand}, oddKeepsSign: true}

// usualPowns takes small powers by squaring, as math.Pow does, but with no branch on n.
func usualPowns(out, x, n []float64) int {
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
func Rootn(dst, x, n *tensor.Tensor) (*tensor.Tensor, error) { return rootnBuiltin.apply(dst, x, n) }

var rootnBuiltin = builtin{name: "Rootn", two: rootn, roles: [3]role{1: integerOperand}, oddKeepsSign: true}

// Mod is the remainder of x / y with the sign of x, as C's fmod.
func Mod(dst, x, y *tensor.Tensor) (*tensor.Tensor, error) { return modBuiltin.apply(dst, x, y) }

var modBuiltin = builtin{name: "Mod", two: math.Mod, usual: usualMods, halves: modHalves}

// Remainder is IEEE 754's remainder of x / y: x less the nearest multiple of y.
func Remainder(dst, x, y *tensor.Tensor) (*tensor.Tensor, error) {
	return remainderBuiltin.apply(dst, x, y)
}

var remainderBuiltin = builtin{name: "Remainder", two: math.Remainder, usual: usualRemainders, halves: remainderHalves}

func usualMods(out, x, y []float64) int { return usualLeftOvers(out, x, y, false) }

func usualRemainders(out, x, y []float64) int { return usualLeftOvers(out, x, y, true) }

// usualLeftOvers guesses the whole quotient. What that leaves is exact if it lies within the result's range.
func usualLeftOvers(out, x, y []float64, nearest bool) int {
	x, y = x[:len(out)], y[:len(out)]
	for i := range out {
		a, b := math.Abs(x[i]), math.Abs(y[i])
		var rest float64
		if nearest {
			if rest = math.FMA(-math.RoundToEven(a/b), b, a); !(2*math.Abs(rest) < b) {
				return i
			}
		} else if rest = math.FMA(-math.Trunc(a/b), b, a); !(rest >= 0 && rest < b) {
			return i
		}
		out[i] = math.Float64frombits(math.Float64bits(rest) ^ math.Float64bits(x[i])&(1<<63))
	}
	return len(out)
}

// Dim is x - y where that is positive, and else 0, as C's fdim.
func Dim(dst, x, y *tensor.Tensor) (*tensor.Tensor, error) { return dimBuiltin.apply(dst, x, y) }

var dimBuiltin = builtin{name: "Dim", two: dim, rest: differenceRest}

// Mix is x + (y - x) × a.
func Mix(dst, x, y, a *tensor.Tensor) (*tensor.Tensor, error) { return mixBuiltin.apply(dst, x, y, a) }

var mixBuiltin = builtin{name: "Mix", three: mix, kernels: kernels{f16: simd.MixF16, bf16: simd.MixBF16}, halves: mixHalves}

// SmoothStep rises from 0 at x = low to 1 at x = high, along a cubic.
func SmoothStep(dst, low, high, x *tensor.Tensor) (*tensor.Tensor, error) {
	return smoothStepBuiltin.apply(dst, low, high, x)
}

var smoothStepBuiltin = builtin{name: "SmoothStep", three: smoothStep}
