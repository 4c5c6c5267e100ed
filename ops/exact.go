package ops

import (
	"math"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// These functions are exact.

var (
	signKernels  = kernels{simd.HalfSign, simd.HalfSign, simd.SingleSign}
	maxKernels   = kernels{simd.HalfMax, simd.HalfMax, simd.SingleMax}
	clampKernels = kernels{simd.HalfClamp, simd.HalfClamp, simd.SingleClamp}
)

// Abs is |x|.
func Abs(dst, x *tensor.Tensor) (*tensor.Tensor, error) { return absBuiltin.apply(dst, x) }

var absBuiltin = builtin{name: "Abs", one: math.Abs, keepsNaN: true, signs: signMove{drop: 1}}

// Neg is -x.
func Neg(dst, x *tensor.Tensor) (*tensor.Tensor, error) { return negBuiltin.apply(dst, x) }

var negBuiltin = builtin{name: "Neg", one: func(x float64) float64 { return -x }, keepsNaN: true, signs: signMove{flip: 1}}

// Copysign is the magnitude of x with the sign of y.
func Copysign(dst, x, y *tensor.Tensor) (*tensor.Tensor, error) {
	return copysignBuiltin.apply(dst, x, y)
}

var copysignBuiltin = builtin{name: "Copysign", two: math.Copysign, keepsNaN: true, signs: signMove{drop: 1, take: 1}}

// A signMove has 1 for each thing that a function does to the sign bit of x. It takes the sign from y.
type signMove struct{ drop, flip, take uint64 }

// run goes by the codes, so that a signalling NaN stays one. It sees floats of any width as their 16-bit parts.
func (m signMove) run(dt dtype.DType, out, x, y []uint16) {
	sign, whole := signCode(dt), 0
	params := [...]simd.Vector{simd.Splat(dt.BitSize(), m.drop*sign), simd.Splat(dt.BitSize(), m.flip*sign), simd.Splat(dt.BitSize(), m.take*sign)}
	if k := simd.SignBits; simd.Enabled() && len(out) >= k.Step() {
		whole = len(out) &^ (k.Step() - 1)
		k.Run(&simd.Args{Dst: view.Pointer(out), Src: view.Pointer(x), Aux: view.Pointer(y), Params: unsafe.Pointer(&params), N: whole, Rows: 1})
	}
	for i := whole; i < len(out); i++ {
		part := i % 4 * 16
		out[i] = (x[i]&^uint16(params[0][0]>>part) ^ uint16(params[1][0]>>part)) | y[i]&uint16(params[2][0]>>part)
	}
}

// codeParams repeats three codes of dt.
func codeParams(dt dtype.DType, a, b, c uint64) [3]uint64 {
	lanes := simd.Splat(dt.BitSize(), 1)[0]
	return [3]uint64{a * lanes, b * lanes, c * lanes}
}

// The codes of a float dtype that has an infinity.
func signCode(dt dtype.DType) uint64 { return 1 << (dt.BitSize() - 1) }
func infCode(dt dtype.DType) uint64  { return dt.Format().MaxBits + 1 }
func nanCode(dt dtype.DType) uint64  { return infCode(dt) | 1<<(dt.Format().MantissaBits-1) }
func oneCode(dt dtype.DType) uint64  { return uint64(dt.Format().Bias) << dt.Format().MantissaBits }

// Sign is 1 or -1 by the sign of x. A zero stays as it is, and NaN gives 0.
func Sign(dst, x *tensor.Tensor) (*tensor.Tensor, error) { return signBuiltin.apply(dst, x) }

var signBuiltin = builtin{
	name: "Sign", one: sign, kernels: signKernels,
	params: func(dt dtype.DType) [3]uint64 { return codeParams(dt, infCode(dt), oneCode(dt), 0) },
}

// Floor rounds x to a whole number: down.
func Floor(dst, x *tensor.Tensor) (*tensor.Tensor, error) { return floorBuiltin.apply(dst, x) }

var floorBuiltin = builtin{name: "Floor", one: math.Floor, kernels: kernels{f16: simd.FloorF16, bf16: simd.FloorBF16, f32: simd.FloorF32}}

// Ceil rounds x to a whole number: up.
func Ceil(dst, x *tensor.Tensor) (*tensor.Tensor, error) { return ceilBuiltin.apply(dst, x) }

var ceilBuiltin = builtin{name: "Ceil", one: math.Ceil, kernels: kernels{f16: simd.CeilF16, bf16: simd.CeilBF16, f32: simd.CeilF32}}

// Trunc rounds x to a whole number: toward zero.
func Trunc(dst, x *tensor.Tensor) (*tensor.Tensor, error) { return truncBuiltin.apply(dst, x) }

var truncBuiltin = builtin{name: "Trunc", one: math.Trunc, kernels: kernels{f16: simd.TruncF16, bf16: simd.TruncBF16, f32: simd.TruncF32}}

// RoundToEven rounds x to a whole number: to nearest, with ties to even, as C's rint.
func RoundToEven(dst, x *tensor.Tensor) (*tensor.Tensor, error) {
	return roundToEvenBuiltin.apply(dst, x)
}

var roundToEvenBuiltin = builtin{name: "RoundToEven", one: math.RoundToEven, kernels: kernels{f16: simd.RoundToEvenF16, bf16: simd.RoundToEvenBF16, f32: simd.RoundToEvenF32}}

// Fract is x - Floor(x), but always below 1, as OpenCL's fract.
func Fract(dst, x *tensor.Tensor) (*tensor.Tensor, error) { return fractBuiltin.apply(dst, x) }

var fractBuiltin = builtin{name: "Fract", inFormat: fract}

// Ilogb is the binary exponent of x, as I32, with the special cases of math.Ilogb.
func Ilogb(dst, x *tensor.Tensor) (*tensor.Tensor, error) { return ilogbBuiltin.apply(dst, x) }

var ilogbBuiltin = builtin{name: "Ilogb", one: func(x float64) float64 { return float64(math.Ilogb(x)) }, result: dtype.I32}

// Ldexp is x × 2**n, for n of any integer dtype.
func Ldexp(dst, x, n *tensor.Tensor) (*tensor.Tensor, error) { return ldexpBuiltin.apply(dst, x, n) }

var ldexpBuiltin = builtin{name: "Ldexp", two: timesPowerOfTwo, roles: [3]role{1: integerOperand}}

// timesPowerOfTwo is ldexp, by one product where 2**n is a normal float64.
func timesPowerOfTwo(x, n float64) float64 {
	if n*n > 1022*1022 {
		return ldexp(x, n)
	}
	return x * math.Float64frombits(uint64(int64(n)+1023)<<52)
}

// Nextafter is the value of the operands' dtype that follows x in the direction of y.
func Nextafter(dst, x, y *tensor.Tensor) (*tensor.Tensor, error) {
	return nextafterBuiltin.apply(dst, x, y)
}

var nextafterBuiltin = builtin{
	name: "Nextafter", inFormat: nextafter,
	codes: codeLoops{nextafterCodes[uint16], nextafterCodes[uint32], nextafterCodes[uint64]},
}

// FMax is the larger of x and y. A NaN loses to a number, and -0 to +0.
func FMax(dst, x, y *tensor.Tensor) (*tensor.Tensor, error) { return fmaxBuiltin.apply(dst, x, y) }

var fmaxBuiltin = builtin{
	name: "FMax", two: fmax, kernels: maxKernels,
	params: func(dt dtype.DType) [3]uint64 { return codeParams(dt, infCode(dt), 0, nanCode(dt)) },
}

// FMin is the smaller of x and y. A NaN loses to a number, and +0 to -0.
func FMin(dst, x, y *tensor.Tensor) (*tensor.Tensor, error) { return fminBuiltin.apply(dst, x, y) }

var fminBuiltin = builtin{
	name: "FMin", two: fmin, kernels: maxKernels,
	params: func(dt dtype.DType) [3]uint64 { return codeParams(dt, infCode(dt), 2*signCode(dt)-1, nanCode(dt)) },
}

// MaxMag is whichever of x and y has the larger magnitude, or else FMax(x, y).
func MaxMag(dst, x, y *tensor.Tensor) (*tensor.Tensor, error) { return maxMagBuiltin.apply(dst, x, y) }

var maxMagBuiltin = builtin{name: "MaxMag", two: maxMag}

// MinMag is whichever of x and y has the smaller magnitude, or else FMin(x, y).
func MinMag(dst, x, y *tensor.Tensor) (*tensor.Tensor, error) { return minMagBuiltin.apply(dst, x, y) }

var minMagBuiltin = builtin{name: "MinMag", two: minMag}

// Clamp is FMin(FMax(x, low), high).
func Clamp(dst, x, low, high *tensor.Tensor) (*tensor.Tensor, error) {
	return clampBuiltin.apply(dst, x, low, high)
}

var clampBuiltin = builtin{
	name: "Clamp", three: func(x, low, high float64) float64 { return fmin(fmax(x, low), high) },
	kernels: clampKernels,
	params:  func(dt dtype.DType) [3]uint64 { return codeParams(dt, infCode(dt), 0, nanCode(dt)) },
}

// Step is 0 where x < edge, and else 1.
func Step(dst, edge, x *tensor.Tensor) (*tensor.Tensor, error) {
	return stepBuiltin.apply(dst, edge, x)
}

var stepBuiltin = builtin{
	name: "Step", two: func(edge, x float64) float64 { return 1 - truth(x < edge) },
	codes: codeLoops{stepCodes[uint16], stepCodes[uint32], stepCodes[uint64]},
}
