package compute

import (
	"math"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd"
)

// These functions give Bool tensors, and Select takes one.

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

// The outcomes of a comparison, as bytes of simd.CodeParams.Outcomes.
const (
	equal, greater, less = 1, 1 << 8, 1 << 16
	unordered            = 0x01010101 << 32
)

func compare(dt dtype.DType, outcomes uint64) simd.Stage {
	return onCodes(dt, &simd.HalfCompare, &simd.SingleCompare, &simd.DoubleCompare, 0, outcomes)
}

// within tests whether some bits of a code lie from low to high.
func within(dt dtype.DType, mask, low, high uint64) simd.Stage {
	bits := dt.BitSize()
	params := &simd.WithinParams{Mask: simd.Splat(bits, mask), Low: simd.Splat(bits, low), Span: simd.Splat(bits, high-low)}
	return withParams(byDType(dt, &simd.HalfWithin, &simd.HalfWithin, &simd.SingleWithin, &simd.DoubleWithin), params, nil)
}

func magnitudeWithin(dt dtype.DType, low, high uint64) simd.Stage {
	return within(dt, signCode(dt)-1, low, high)
}

// Equal tells where x == y.
var Equal = Builtin{
	name: "Equal", args: "x, y", result: dtype.Bool, two: func(x, y float64) float64 { return truth(x == y) },
	stage:      func(dt dtype.DType) simd.Stage { return compare(dt, equal) },
	onIntegers: func(dt dtype.DType) simd.Stage { return compareIntegers(dt, equal) },
	onBools:    func() simd.Stage { return logical(oneSet | inverted) },
}

// NotEqual tells where x != y, which holds for a NaN.
var NotEqual = Builtin{
	name: "NotEqual", args: "x, y", result: dtype.Bool, two: func(x, y float64) float64 { return truth(x != y) },
	stage:      func(dt dtype.DType) simd.Stage { return compare(dt, less|greater|unordered) },
	onIntegers: func(dt dtype.DType) simd.Stage { return compareIntegers(dt, less|greater) },
	onBools:    func() simd.Stage { return logical(oneSet) },
}

// Less tells where x < y.
var Less = Builtin{
	name: "Less", args: "x, y", result: dtype.Bool, two: func(x, y float64) float64 { return truth(x < y) },
	stage:      func(dt dtype.DType) simd.Stage { return compare(dt, less) },
	onIntegers: func(dt dtype.DType) simd.Stage { return compareIntegers(dt, less) },
}

// LessEqual tells where x <= y.
var LessEqual = Builtin{
	name: "LessEqual", args: "x, y", result: dtype.Bool, two: func(x, y float64) float64 { return truth(x <= y) },
	stage:      func(dt dtype.DType) simd.Stage { return compare(dt, less|equal) },
	onIntegers: func(dt dtype.DType) simd.Stage { return compareIntegers(dt, less|equal) },
}

// Greater tells where x > y.
var Greater = Builtin{
	name: "Greater", args: "x, y", result: dtype.Bool, two: func(x, y float64) float64 { return truth(x > y) },
	stage:      func(dt dtype.DType) simd.Stage { return compare(dt, greater) },
	onIntegers: func(dt dtype.DType) simd.Stage { return compareIntegers(dt, greater) },
}

// GreaterEqual tells where x >= y.
var GreaterEqual = Builtin{
	name: "GreaterEqual", args: "x, y", result: dtype.Bool, two: func(x, y float64) float64 { return truth(x >= y) },
	stage:      func(dt dtype.DType) simd.Stage { return compare(dt, greater|equal) },
	onIntegers: func(dt dtype.DType) simd.Stage { return compareIntegers(dt, greater|equal) },
}

// IsOrdered tells where neither x nor y is NaN.
var IsOrdered = Builtin{
	name: "IsOrdered", args: "x, y", result: dtype.Bool, two: func(x, y float64) float64 { return truth(!math.IsNaN(x) && !math.IsNaN(y)) },
	stage: func(dt dtype.DType) simd.Stage { return compare(dt, less|equal|greater) },
}

// IsUnordered tells where x or y is NaN.
var IsUnordered = Builtin{
	name: "IsUnordered", args: "x, y", result: dtype.Bool, two: func(x, y float64) float64 { return truth(math.IsNaN(x) || math.IsNaN(y)) },
	stage: func(dt dtype.DType) simd.Stage { return compare(dt, unordered) },
}

// IsNaN tells where x is NaN.
var IsNaN = Builtin{
	name: "IsNaN", args: "x", result: dtype.Bool, one: func(x float64) float64 { return truth(math.IsNaN(x)) },
	stage: func(dt dtype.DType) simd.Stage { return magnitudeWithin(dt, infCode(dt)+1, signCode(dt)-1) },
}

// IsInf tells where x is infinite.
var IsInf = Builtin{
	name: "IsInf", args: "x", result: dtype.Bool, one: func(x float64) float64 { return truth(math.IsInf(x, 0)) },
	stage: func(dt dtype.DType) simd.Stage { return magnitudeWithin(dt, infCode(dt), infCode(dt)) },
}

// IsFinite tells where x is neither infinite nor NaN.
var IsFinite = Builtin{
	name: "IsFinite", args: "x", result: dtype.Bool, one: func(x float64) float64 { return truth(math.Abs(x) <= math.MaxFloat64) },
	stage: func(dt dtype.DType) simd.Stage { return magnitudeWithin(dt, 0, infCode(dt)-1) },
}

// Signbit tells where x has its sign bit set.
var Signbit = Builtin{
	name: "Signbit", args: "x", result: dtype.Bool, one: func(x float64) float64 { return truth(math.Signbit(x)) },
	stage: func(dt dtype.DType) simd.Stage { return within(dt, signCode(dt), signCode(dt), signCode(dt)) },
}

// IsNormal tells where x is finite, and neither zero nor subnormal in its dtype.
var IsNormal = Builtin{
	name: "IsNormal", args: "x", result: dtype.Bool, inFormat: isNormal,
	stage: func(dt dtype.DType) simd.Stage {
		return magnitudeWithin(dt, 1<<dt.Format().MantissaBits, infCode(dt)-1)
	},
}

// Select is x where the Bool condition is true, and else y, as NumPy's where.
var Select = Builtin{
	name: "Select", args: "condition, x, y", three: choose, roles: [3]kinds{bools}, keepsNaN: true,
	isExact: true, picks: true, kernels: kernels{&simd.HalfSelect, &simd.HalfSelect, &simd.SingleSelect, &simd.DoubleSelect},
	onIntegers: selectIntegers, onBools: selectBools,
	stage: func(dt dtype.DType) simd.Stage {
		return codeLoop(dt, chooseCodes[uint16], chooseCodes[uint32], chooseCodes[uint64])
	},
}

func choose(condition, x, y float64) float64 {
	if condition != 0 {
		return x
	}
	return y
}
