package ops

import (
	"math"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// These functions give Bool tensors, and Select takes one.

var (
	compareKernels = kernels{simd.HalfCompare, simd.HalfCompare, simd.SingleCompare}
	withinKernels  = kernels{simd.HalfWithin, simd.HalfWithin, simd.SingleWithin}
	selectKernels  = kernels{simd.HalfSelect, simd.HalfSelect, simd.SingleSelect}
)

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

// The entries of the table of compareKernels.
const (
	equal, greater, less = 1, 1 << 8, 1 << 16
	unordered            = 0x01010101 << 32
)

func compareParams(dt dtype.DType, outcomes uint64) [3]uint64 {
	return [3]uint64{codeParams(dt, infCode(dt), 0, 0)[0], outcomes}
}

// magnitudeParams has withinKernels test for a magnitude from low to high.
func magnitudeParams(dt dtype.DType, low, high uint64) [3]uint64 {
	return codeParams(dt, signCode(dt)-1, low, high-low)
}

// Equal tells where x == y.
func Equal(dst, x, y *tensor.Tensor) (*tensor.Tensor, error) { return equalBuiltin.apply(dst, x, y) }

var equalBuiltin = builtin{
	name: "Equal", result: dtype.Bool, two: func(x, y float64) float64 { return truth(x == y) },
	kernels: compareKernels, params: func(dt dtype.DType) [3]uint64 { return compareParams(dt, equal) },
}

// NotEqual tells where x != y, which holds for a NaN.
func NotEqual(dst, x, y *tensor.Tensor) (*tensor.Tensor, error) {
	return notEqualBuiltin.apply(dst, x, y)
}

var notEqualBuiltin = builtin{
	name: "NotEqual", result: dtype.Bool, two: func(x, y float64) float64 { return truth(x != y) },
	kernels: compareKernels, params: func(dt dtype.DType) [3]uint64 { return compareParams(dt, less|greater|unordered) },
}

// Less tells where x < y.
func Less(dst, x, y *tensor.Tensor) (*tensor.Tensor, error) { return lessBuiltin.apply(dst, x, y) }

var lessBuiltin = builtin{
	name: "Less", result: dtype.Bool, two: func(x, y float64) float64 { return truth(x < y) },
	kernels: compareKernels, params: func(dt dtype.DType) [3]uint64 { return compareParams(dt, less) },
}

// LessEqual tells where x <= y.
func LessEqual(dst, x, y *tensor.Tensor) (*tensor.Tensor, error) {
	return lessEqualBuiltin.apply(dst, x, y)
}

var lessEqualBuiltin = builtin{
	name: "LessEqual", result: dtype.Bool, two: func(x, y float64) float64 { return truth(x <= y) },
	kernels: compareKernels, params: func(dt dtype.DType) [3]uint64 { return compareParams(dt, less|equal) },
}

// Greater tells where x > y.
func Greater(dst, x, y *tensor.Tensor) (*tensor.Tensor, error) {
	return greaterBuiltin.apply(dst, x, y)
}

var greaterBuiltin = builtin{
	name: "Greater", result: dtype.Bool, two: func(x, y float64) float64 { return truth(x > y) },
	kernels: compareKernels, params: func(dt dtype.DType) [3]uint64 { return compareParams(dt, greater) },
}

// GreaterEqual tells where x >= y.
func GreaterEqual(dst, x, y *tensor.Tensor) (*tensor.Tensor, error) {
	return greaterEqualBuiltin.apply(dst, x, y)
}

var greaterEqualBuiltin = builtin{
	name: "GreaterEqual", result: dtype.Bool, two: func(x, y float64) float64 { return truth(x >= y) },
	kernels: compareKernels, params: func(dt dtype.DType) [3]uint64 { return compareParams(dt, greater|equal) },
}

// IsOrdered tells where neither x nor y is NaN.
func IsOrdered(dst, x, y *tensor.Tensor) (*tensor.Tensor, error) {
	return isOrderedBuiltin.apply(dst, x, y)
}

var isOrderedBuiltin = builtin{
	name: "IsOrdered", result: dtype.Bool, two: func(x, y float64) float64 { return truth(!math.IsNaN(x) && !math.IsNaN(y)) },
	kernels: compareKernels, params: func(dt dtype.DType) [3]uint64 { return compareParams(dt, less|equal|greater) },
}

// IsUnordered tells where x or y is NaN.
func IsUnordered(dst, x, y *tensor.Tensor) (*tensor.Tensor, error) {
	return isUnorderedBuiltin.apply(dst, x, y)
}

var isUnorderedBuiltin = builtin{
	name: "IsUnordered", result: dtype.Bool, two: func(x, y float64) float64 { return truth(math.IsNaN(x) || math.IsNaN(y)) },
	kernels: compareKernels, params: func(dt dtype.DType) [3]uint64 { return compareParams(dt, unordered) },
}

// IsNaN tells where x is NaN.
func IsNaN(dst, x *tensor.Tensor) (*tensor.Tensor, error) { return isNaNBuiltin.apply(dst, x) }

var isNaNBuiltin = builtin{
	name: "IsNaN", result: dtype.Bool, one: func(x float64) float64 { return truth(math.IsNaN(x)) },
	kernels: withinKernels, params: func(dt dtype.DType) [3]uint64 { return magnitudeParams(dt, infCode(dt)+1, signCode(dt)-1) },
}

// IsInf tells where x is infinite.
func IsInf(dst, x *tensor.Tensor) (*tensor.Tensor, error) { return isInfBuiltin.apply(dst, x) }

var isInfBuiltin = builtin{
	name: "IsInf", result: dtype.Bool, one: func(x float64) float64 { return truth(math.IsInf(x, 0)) },
	kernels: withinKernels, params: func(dt dtype.DType) [3]uint64 { return magnitudeParams(dt, infCode(dt), infCode(dt)) },
}

// IsFinite tells where x is neither infinite nor NaN.
func IsFinite(dst, x *tensor.Tensor) (*tensor.Tensor, error) { return isFiniteBuiltin.apply(dst, x) }

var isFiniteBuiltin = builtin{
	name: "IsFinite", result: dtype.Bool, one: func(x float64) float64 { return truth(math.Abs(x) <= math.MaxFloat64) },
	kernels: withinKernels, params: func(dt dtype.DType) [3]uint64 { return magnitudeParams(dt, 0, infCode(dt)-1) },
}

// Signbit tells where x has its sign bit set.
func Signbit(dst, x *tensor.Tensor) (*tensor.Tensor, error) { return signbitBuiltin.apply(dst, x) }

var signbitBuiltin = builtin{
	name: "Signbit", result: dtype.Bool, one: func(x float64) float64 { return truth(math.Signbit(x)) },
	kernels: withinKernels, params: func(dt dtype.DType) [3]uint64 { return codeParams(dt, signCode(dt), signCode(dt), 0) },
}

// IsNormal tells where x is finite, and neither zero nor subnormal in its dtype.
func IsNormal(dst, x *tensor.Tensor) (*tensor.Tensor, error) { return isNormalBuiltin.apply(dst, x) }

var isNormalBuiltin = builtin{
	name: "IsNormal", result: dtype.Bool, inFormat: isNormal,
	kernels: withinKernels, params: func(dt dtype.DType) [3]uint64 { return magnitudeParams(dt, 1<<dt.Format().MantissaBits, infCode(dt)-1) },
}

// Select is x where the Bool condition is true, and else y, as NumPy's where.
func Select(dst, condition, x, y *tensor.Tensor) (*tensor.Tensor, error) {
	return selectBuiltin.apply(dst, condition, x, y)
}

var selectBuiltin = builtin{
	name: "Select", three: choose, roles: [3]role{boolOperand}, keepsNaN: true,
	kernels: selectKernels, codes: codeLoops{chooseCodes[uint16], chooseCodes[uint32], chooseCodes[uint64]},
}

func choose(condition, x, y float64) float64 {
	if condition != 0 {
		return x
	}
	return y
}
