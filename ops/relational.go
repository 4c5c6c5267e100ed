package ops

import (
	"math"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// These functions give Bool tensors, and Select takes one.

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

// The entries of simd.HalfCompare's table.
const (
	equal, greater, less = 1, 1 << 8, 1 << 16
	unordered            = 0x01010101 << 32
)

func compareParams(dt dtype.DType, outcomes uint64) [3]uint64 {
	return [3]uint64{halfParams(infCode(dt), 0, 0)[0], outcomes}
}

// magnitudeParams has simd.HalfWithin test for a magnitude from low to high.
func magnitudeParams(low, high uint64) [3]uint64 { return halfParams(0x7fff, low, high-low) }

// Equal tells where x == y.
func Equal(dst, x, y *tensor.Tensor) (*tensor.Tensor, error) { return equalBuiltin.apply(dst, x, y) }

var equalBuiltin = builtin{
	name: "Equal", result: dtype.Bool, two: func(x, y float64) float64 { return truth(x == y) },
	kernels: kernels{f16: simd.HalfCompare, bf16: simd.HalfCompare}, params: func(dt dtype.DType) [3]uint64 { return compareParams(dt, equal) },
}

// NotEqual tells where x != y, which holds for a NaN.
func NotEqual(dst, x, y *tensor.Tensor) (*tensor.Tensor, error) {
	return notEqualBuiltin.apply(dst, x, y)
}

var notEqualBuiltin = builtin{
	name: "NotEqual", result: dtype.Bool, two: func(x, y float64) float64 { return truth(x != y) },
	kernels: kernels{f16: simd.HalfCompare, bf16: simd.HalfCompare}, params: func(dt dtype.DType) [3]uint64 { return compareParams(dt, less|greater|unordered) },
}

// Less tells where x < y.
func Less(dst, x, y *tensor.Tensor) (*tensor.Tensor, error) { return lessBuiltin.apply(dst, x, y) }

var lessBuiltin = builtin{
	name: "Less", result: dtype.Bool, two: func(x, y float64) float64 { return truth(x < y) },
	kernels: kernels{f16: simd.HalfCompare, bf16: simd.HalfCompare}, params: func(dt dtype.DType) [3]uint64 { return compareParams(dt, less) },
}

// LessEqual tells where x <= y.
func LessEqual(dst, x, y *tensor.Tensor) (*tensor.Tensor, error) {
	return lessEqualBuiltin.apply(dst, x, y)
}

var lessEqualBuiltin = builtin{
	name: "LessEqual", result: dtype.Bool, two: func(x, y float64) float64 { return truth(x <= y) },
	kernels: kernels{f16: simd.HalfCompare, bf16: simd.HalfCompare}, params: func(dt dtype.DType) [3]uint64 { return compareParams(dt, less|equal) },
}

// Greater tells where x > y.
func Greater(dst, x, y *tensor.Tensor) (*tensor.Tensor, error) {
	return greaterBuiltin.apply(dst, x, y)
}

var greaterBuiltin = builtin{
	name: "Greater", result: dtype.Bool, two: func(x, y float64) float64 { return truth(x > y) },
	kernels: kernels{f16: simd.HalfCompare, bf16: simd.HalfCompare}, params: func(dt dtype.DType) [3]uint64 { return compareParams(dt, greater) },
}

// GreaterEqual tells where x >= y.
func GreaterEqual(dst, x, y *tensor.Tensor) (*tensor.Tensor, error) {
	return greaterEqualBuiltin.apply(dst, x, y)
}

var greaterEqualBuiltin = builtin{
	name: "GreaterEqual", result: dtype.Bool, two: func(x, y float64) float64 { return truth(x >= y) },
	kernels: kernels{f16: simd.HalfCompare, bf16: simd.HalfCompare}, params: func(dt dtype.DType) [3]uint64 { return compareParams(dt, greater|equal) },
}

// IsOrdered tells where neither x nor y is NaN.
func IsOrdered(dst, x, y *tensor.Tensor) (*tensor.Tensor, error) {
	return isOrderedBuiltin.apply(dst, x, y)
}

var isOrderedBuiltin = builtin{
	name: "IsOrdered", result: dtype.Bool, two: func(x, y float64) float64 { return truth(!math.IsNaN(x) && !math.IsNaN(y)) },
	kernels: kernels{f16: simd.HalfCompare, bf16: simd.HalfCompare}, params: func(dt dtype.DType) [3]uint64 { return compareParams(dt, less|equal|greater) },
}

// IsUnordered tells where x or y is NaN.
func IsUnordered(dst, x, y *tensor.Tensor) (*tensor.Tensor, error) {
	return isUnorderedBuiltin.apply(dst, x, y)
}

var isUnorderedBuiltin = builtin{
	name: "IsUnordered", result: dtype.Bool, two: func(x, y float64) float64 { return truth(math.IsNaN(x) || math.IsNaN(y)) },
	kernels: kernels{f16: simd.HalfCompare, bf16: simd.HalfCompare}, params: func(dt dtype.DType) [3]uint64 { return compareParams(dt, unordered) },
}

// IsNaN tells where x is NaN.
func IsNaN(dst, x *tensor.Tensor) (*tensor.Tensor, error) { return isNaNBuiltin.apply(dst, x) }

var isNaNBuiltin = builtin{
	name: "IsNaN", result: dtype.Bool, one: func(x float64) float64 { return truth(math.IsNaN(x)) },
	kernels: kernels{f16: simd.HalfWithin, bf16: simd.HalfWithin}, params: func(dt dtype.DType) [3]uint64 { return magnitudeParams(infCode(dt)+1, 0x7fff) },
}

// IsInf tells where x is infinite.
func IsInf(dst, x *tensor.Tensor) (*tensor.Tensor, error) { return isInfBuiltin.apply(dst, x) }

var isInfBuiltin = builtin{
	name: "IsInf", result: dtype.Bool, one: func(x float64) float64 { return truth(math.IsInf(x, 0)) },
	kernels: kernels{f16: simd.HalfWithin, bf16: simd.HalfWithin}, params: func(dt dtype.DType) [3]uint64 { return magnitudeParams(infCode(dt), infCode(dt)) },
}

// IsFinite tells where x is neither infinite nor NaN.
func IsFinite(dst, x *tensor.Tensor) (*tensor.Tensor, error) { return isFiniteBuiltin.apply(dst, x) }

var isFiniteBuiltin = builtin{
	name: "IsFinite", result: dtype.Bool, one: func(x float64) float64 { return truth(math.Abs(x) <= math.MaxFloat64) },
	kernels: kernels{f16: simd.HalfWithin, bf16: simd.HalfWithin}, params: func(dt dtype.DType) [3]uint64 { return magnitudeParams(0, infCode(dt)-1) },
}

// Signbit tells where x has its sign bit set.
func Signbit(dst, x *tensor.Tensor) (*tensor.Tensor, error) { return signbitBuiltin.apply(dst, x) }

var signbitBuiltin = builtin{
	name: "Signbit", result: dtype.Bool, one: func(x float64) float64 { return truth(math.Signbit(x)) },
	kernels: kernels{f16: simd.HalfWithin, bf16: simd.HalfWithin}, params: func(dtype.DType) [3]uint64 { return halfParams(0x8000, 0x8000, 0) },
}

// IsNormal tells where x is finite, and neither zero nor subnormal in its dtype.
func IsNormal(dst, x *tensor.Tensor) (*tensor.Tensor, error) { return isNormalBuiltin.apply(dst, x) }

var isNormalBuiltin = builtin{
	name: "IsNormal", result: dtype.Bool, inFormat: isNormal,
	kernels: kernels{f16: simd.HalfWithin, bf16: simd.HalfWithin}, params: func(dt dtype.DType) [3]uint64 { return magnitudeParams(1<<dt.Format().MantissaBits, infCode(dt)-1) },
}

// Select is x where the Bool condition is true, and else y, as NumPy's where.
func Select(dst, condition, x, y *tensor.Tensor) (*tensor.Tensor, error) {
	return selectBuiltin.apply(dst, condition, x, y)
}

var selectBuiltin = builtin{
	name: "Select", three: choose, roles: [3]role{boolOperand}, keepsNaN: true,
	kernels: kernels{f16: simd.HalfSelect, bf16: simd.HalfSelect}, choices: chooseHalves,
}

func choose(condition, x, y float64) float64 {
	if condition != 0 {
		return x
	}
	return y
}

func chooseHalves(out []uint16, conditions []byte, x, y []uint16) {
	for i, c := range conditions {
		code := y[i]
		if c != 0 {
			code = x[i]
		}
		out[i] = code
	}
}
