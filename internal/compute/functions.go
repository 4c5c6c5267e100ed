package compute

import (
	"math"

	"github.com/tensorbuf/tensorbuf/internal/simd"
)

// For F16, BF16 and narrower floats, each of these is a look-up in a table.

// Round is x rounded to a whole number, with ties away from zero.
var Round = Builtin{name: "Round", args: "x", one: math.Round, kernels: kernels{f32: &simd.RoundF32}}

// Logb is the binary exponent of x.
var Logb = Builtin{name: "Logb", args: "x", one: math.Logb, kernels: kernels{f32: &simd.LogbF32}}

// Cbrt is the cube root of x.
var Cbrt = Builtin{name: "Cbrt", args: "x", one: math.Cbrt, estimate: estimate{kernel: &simd.EstimateCbrt}}

// Exp is e**x.
var Exp = Builtin{
	name: "Exp", args: "x", one: exp, estimate: estimate{kernel: &simd.EstimateExp, variant: math.Log2E},
	withTable: kernels{f16: &simd.ExpF16, bf16: &simd.ExpBF16},
}

// Exp2 is 2**x.
var Exp2 = Builtin{name: "Exp2", args: "x", one: math.Exp2, estimate: estimate{kernel: &simd.EstimateExp, variant: 1}}

// Exp10 is 10**x.
var Exp10 = Builtin{name: "Exp10", args: "x", one: exp10, estimate: estimate{kernel: &simd.EstimateExp, variant: math.Ln10 / math.Ln2}}

// Expm1 is e**x - 1.
var Expm1 = Builtin{name: "Expm1", args: "x", one: math.Expm1, estimate: estimate{kernel: &simd.EstimateExpm1, variant: math.Log2E}}

// Log is the natural logarithm of x.
var Log = Builtin{name: "Log", args: "x", one: log, estimate: estimate{kernel: &simd.EstimateLog, variant: math.Ln2}}

// Log2 is the binary logarithm of x.
var Log2 = Builtin{name: "Log2", args: "x", one: log2, estimate: estimate{kernel: &simd.EstimateLog, variant: 1}}

// Log10 is the decimal logarithm of x.
var Log10 = Builtin{name: "Log10", args: "x", one: log10, estimate: estimate{kernel: &simd.EstimateLog, variant: math.Ln2 / math.Ln10}}

// Log1p is the natural logarithm of 1 + x.
var Log1p = Builtin{name: "Log1p", args: "x", one: math.Log1p, estimate: estimate{kernel: &simd.EstimateLog1p, variant: math.Ln2}}

// Sinh is the hyperbolic sine of x.
var Sinh = Builtin{name: "Sinh", args: "x", one: sinh, estimate: estimate{kernel: &simd.EstimateSinh, variant: math.Log2E}}

// Cosh is the hyperbolic cosine of x.
var Cosh = Builtin{name: "Cosh", args: "x", one: cosh, estimate: estimate{kernel: &simd.EstimateCosh, variant: math.Log2E}}

// Tanh is the hyperbolic tangent of x.
var Tanh = Builtin{name: "Tanh", args: "x", one: math.Tanh, estimate: estimate{kernel: &simd.EstimateTanh, variant: 2 * math.Log2E}}

// Asinh is the inverse hyperbolic sine of x.
var Asinh = Builtin{name: "Asinh", args: "x", one: math.Asinh, estimate: estimate{kernel: &simd.EstimateAsinh, variant: math.Ln2}}

// Acosh is the inverse hyperbolic cosine of x.
var Acosh = Builtin{name: "Acosh", args: "x", one: math.Acosh, estimate: estimate{kernel: &simd.EstimateAcosh, variant: math.Ln2}}

// Atanh is the inverse hyperbolic tangent of x.
var Atanh = Builtin{name: "Atanh", args: "x", one: math.Atanh, estimate: estimate{kernel: &simd.EstimateAtanh, variant: math.Ln2 / 2}}

// Sigmoid is 1 / (1 + e**-x).
var Sigmoid = Builtin{name: "Sigmoid", args: "x", one: sigmoid, estimate: estimate{kernel: &simd.EstimateSigmoid, variant: -math.Log2E}}
