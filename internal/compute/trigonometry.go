package compute

import (
	"math"

	"github.com/tensorbuf/tensorbuf/internal/simd"
)

// The circular, error and gamma functions. For F16, BF16 and narrower floats, each is a look-up in a table.

// Sin is the sine of x radians.
var Sin = Builtin{name: "Sin", args: "x", one: math.Sin, estimate: estimate{kernel: &simd.EstimateSin}}

// Cos is the cosine of x radians.
var Cos = Builtin{name: "Cos", args: "x", one: math.Cos, estimate: estimate{kernel: &simd.EstimateCos}}

// Tan is the tangent of x radians.
var Tan = Builtin{name: "Tan", args: "x", one: math.Tan, estimate: estimate{kernel: &simd.EstimateTan}}

// Asin is the arcsine of x, in radians.
var Asin = Builtin{name: "Asin", args: "x", one: math.Asin, estimate: estimate{kernel: &simd.EstimateAsin}}

// Acos is the arccosine of x, in radians.
var Acos = Builtin{name: "Acos", args: "x", one: acos, estimate: estimate{kernel: &simd.EstimateAcos}}

// Atan is the arctangent of x, in radians.
var Atan = Builtin{name: "Atan", args: "x", one: math.Atan, estimate: estimate{kernel: &simd.EstimateAtan}}

// SinPi is the sine of πx.
var SinPi = Builtin{name: "SinPi", args: "x", one: sinPi, estimate: estimate{kernel: &simd.EstimateSinPi}}

// CosPi is the cosine of πx.
var CosPi = Builtin{name: "CosPi", args: "x", one: cosPi, estimate: estimate{kernel: &simd.EstimateCosPi}}

// TanPi is the tangent of πx.
var TanPi = Builtin{name: "TanPi", args: "x", one: tanPi, estimate: estimate{kernel: &simd.EstimateTanPi}}

// AsinPi is the arcsine of x, over π.
var AsinPi = Builtin{name: "AsinPi", args: "x", one: asinPi, estimate: estimate{kernel: &simd.EstimateAsinPi}}

// AcosPi is the arccosine of x, over π.
var AcosPi = Builtin{name: "AcosPi", args: "x", one: acosPi, estimate: estimate{kernel: &simd.EstimateAcosPi}}

// AtanPi is the arctangent of x, over π.
var AtanPi = Builtin{name: "AtanPi", args: "x", one: atanPi, estimate: estimate{kernel: &simd.EstimateAtanPi}}

// Erf is the error function of x.
var Erf = Builtin{name: "Erf", args: "x", one: math.Erf, estimate: estimate{kernel: &simd.EstimateErf}}

// Erfc is 1 - Erf(x), without its cancellation.
var Erfc = Builtin{name: "Erfc", args: "x", one: math.Erfc, estimate: estimate{kernel: &simd.EstimateErfc}}

// Gamma is the gamma function of x.
var Gamma = Builtin{name: "Gamma", args: "x", one: math.Gamma, estimate: estimate{kernel: &simd.EstimateGamma}}

// Lgamma is the natural logarithm of |Gamma(x)|.
var Lgamma = Builtin{name: "Lgamma", args: "x", one: lgamma, estimate: estimate{kernel: &simd.EstimateLgamma}}
