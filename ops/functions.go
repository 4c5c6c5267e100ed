package ops

import (
	"math"

	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// For F16, BF16 and narrower floats, each of these is a look-up in a table.

func unary(name string, f func(float64) float64, dst, x *tensor.Tensor) (*tensor.Tensor, error) {
	return (&builtin{name: name, one: f}).apply(dst, x)
}

// estimated is unary with a kernel for F32.
func estimated(name string, f func(float64) float64, e estimate, dst, x *tensor.Tensor) (*tensor.Tensor, error) {
	return (&builtin{name: name, one: f, estimate: e}).apply(dst, x)
}

// Round is x rounded to a whole number, with ties away from zero.
func Round(dst, x *tensor.Tensor) (*tensor.Tensor, error) { return unary("Round", math.Round, dst, x) }

// Logb is the binary exponent of x.
func Logb(dst, x *tensor.Tensor) (*tensor.Tensor, error) { return unary("Logb", math.Logb, dst, x) }

// Cbrt is the cube root of x.
func Cbrt(dst, x *tensor.Tensor) (*tensor.Tensor, error) { return unary("Cbrt", math.Cbrt, dst, x) }

// Exp is e**x.
func Exp(dst, x *tensor.Tensor) (*tensor.Tensor, error) {
	return estimated("Exp", exp, estimate{kernel: simd.EstimateExp, variant: math.Log2E}, dst, x)
}

// Exp2 is 2**x.
func Exp2(dst, x *tensor.Tensor) (*tensor.Tensor, error) {
	return estimated("Exp2", math.Exp2, estimate{kernel: simd.EstimateExp, variant: 1}, dst, x)
}

// Exp10 is 10**x.
func Exp10(dst, x *tensor.Tensor) (*tensor.Tensor, error) {
	return estimated("Exp10", exp10, estimate{kernel: simd.EstimateExp, variant: math.Ln10 / math.Ln2}, dst, x)
}

// Expm1 is e**x - 1.
func Expm1(dst, x *tensor.Tensor) (*tensor.Tensor, error) { return unary("Expm1", math.Expm1, dst, x) }

// Log is the natural logarithm of x.
func Log(dst, x *tensor.Tensor) (*tensor.Tensor, error) {
	return estimated("Log", log, estimate{kernel: simd.EstimateLog, variant: math.Ln2}, dst, x)
}

// Log2 is the binary logarithm of x.
func Log2(dst, x *tensor.Tensor) (*tensor.Tensor, error) {
	return estimated("Log2", log2, estimate{kernel: simd.EstimateLog, variant: 1}, dst, x)
}

// Log10 is the decimal logarithm of x.
func Log10(dst, x *tensor.Tensor) (*tensor.Tensor, error) {
	return estimated("Log10", log10, estimate{kernel: simd.EstimateLog, variant: math.Ln2 / math.Ln10}, dst, x)
}

// Log1p is the natural logarithm of 1 + x.
func Log1p(dst, x *tensor.Tensor) (*tensor.Tensor, error) { return unary("Log1p", math.Log1p, dst, x) }

// Sin is the sine of x radians.
func Sin(dst, x *tensor.Tensor) (*tensor.Tensor, error) {
	return estimated("Sin", math.Sin, estimate{kernel: simd.EstimateSin, variant: 0}, dst, x)
}

// Cos is the cosine of x radians.
func Cos(dst, x *tensor.Tensor) (*tensor.Tensor, error) {
	return estimated("Cos", math.Cos, estimate{kernel: simd.EstimateSin, variant: 0.5}, dst, x)
}

// Tan is the tangent of x radians.
func Tan(dst, x *tensor.Tensor) (*tensor.Tensor, error) { return unary("Tan", math.Tan, dst, x) }

// Asin is the arcsine of x, in radians.
func Asin(dst, x *tensor.Tensor) (*tensor.Tensor, error) { return unary("Asin", math.Asin, dst, x) }

// Acos is the arccosine of x, in radians.
func Acos(dst, x *tensor.Tensor) (*tensor.Tensor, error) { return unary("Acos", acos, dst, x) }

// Atan is the arctangent of x, in radians.
func Atan(dst, x *tensor.Tensor) (*tensor.Tensor, error) { return unary("Atan", math.Atan, dst, x) }

// Sinh is the hyperbolic sine of x.
func Sinh(dst, x *tensor.Tensor) (*tensor.Tensor, error) { return unary("Sinh", sinh, dst, x) }

// Cosh is the hyperbolic cosine of x.
func Cosh(dst, x *tensor.Tensor) (*tensor.Tensor, error) { return unary("Cosh", cosh, dst, x) }

// Tanh is the hyperbolic tangent of x.
func Tanh(dst, x *tensor.Tensor) (*tensor.Tensor, error) {
	return estimated("Tanh", math.Tanh, estimate{kernel: simd.EstimateLogistic, variant: 2 * math.Log2E, isOdd: true}, dst, x)
}

// Asinh is the inverse hyperbolic sine of x.
func Asinh(dst, x *tensor.Tensor) (*tensor.Tensor, error) { return unary("Asinh", math.Asinh, dst, x) }

// Acosh is the inverse hyperbolic cosine of x.
func Acosh(dst, x *tensor.Tensor) (*tensor.Tensor, error) { return unary("Acosh", math.Acosh, dst, x) }

// Atanh is the inverse hyperbolic tangent of x.
func Atanh(dst, x *tensor.Tensor) (*tensor.Tensor, error) { return unary("Atanh", math.Atanh, dst, x) }

// SinPi is the sine of πx.
func SinPi(dst, x *tensor.Tensor) (*tensor.Tensor, error) { return unary("SinPi", sinPi, dst, x) }

// CosPi is the cosine of πx.
func CosPi(dst, x *tensor.Tensor) (*tensor.Tensor, error) { return unary("CosPi", cosPi, dst, x) }

// TanPi is the tangent of πx.
func TanPi(dst, x *tensor.Tensor) (*tensor.Tensor, error) { return unary("TanPi", tanPi, dst, x) }

// AsinPi is the arcsine of x, over π.
func AsinPi(dst, x *tensor.Tensor) (*tensor.Tensor, error) { return unary("AsinPi", asinPi, dst, x) }

// AcosPi is the arccosine of x, over π.
func AcosPi(dst, x *tensor.Tensor) (*tensor.Tensor, error) { return unary("AcosPi", acosPi, dst, x) }

// AtanPi is the arctangent of x, over π.
func AtanPi(dst, x *tensor.Tensor) (*tensor.Tensor, error) { return unary("AtanPi", atanPi, dst, x) }

// Erf is the error function of x.
func Erf(dst, x *tensor.Tensor) (*tensor.Tensor, error) { return unary("Erf", math.Erf, dst, x) }

// Erfc is 1 - Erf(x), without its cancellation.
func Erfc(dst, x *tensor.Tensor) (*tensor.Tensor, error) { return unary("Erfc", math.Erfc, dst, x) }

// Gamma is the gamma function of x.
func Gamma(dst, x *tensor.Tensor) (*tensor.Tensor, error) { return unary("Gamma", math.Gamma, dst, x) }

// Lgamma is the natural logarithm of |Gamma(x)|.
func Lgamma(dst, x *tensor.Tensor) (*tensor.Tensor, error) { return unary("Lgamma", lgamma, dst, x) }

// Sigmoid is 1 / (1 + e**-x).
func Sigmoid(dst, x *tensor.Tensor) (*tensor.Tensor, error) {
	return estimated("Sigmoid", sigmoid, estimate{kernel: simd.EstimateLogistic, variant: -math.Log2E}, dst, x)
}
