package compute

import (
	"math"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd"
)

// These functions move bits, or round to a whole number.

// Abs is |x|.
var Abs = Builtin{
	name: "Abs", args: "x", isExact: true, one: math.Abs, keepsNaN: true,
	stage:      func(dt dtype.DType) simd.Stage { return moveSign(dt, 1, 0, 0) },
	onIntegers: func(dt dtype.DType) simd.Stage { return negateIntegers(dt, false) },
}

// Neg is -x.
var Neg = Builtin{
	name: "Neg", args: "x", isExact: true, one: func(x float64) float64 { return -x }, keepsNaN: true,
	stage:      func(dt dtype.DType) simd.Stage { return moveSign(dt, 0, 1, 0) },
	onIntegers: func(dt dtype.DType) simd.Stage { return negateIntegers(dt, true) },
}

// Copysign is the magnitude of x with the sign of y.
var Copysign = Builtin{
	name: "Copysign", args: "x, y", isExact: true, two: math.Copysign, keepsNaN: true,
	stage: func(dt dtype.DType) simd.Stage { return moveSign(dt, 1, 0, 1) },
}

// Sign is 1 or -1 by the sign of x. A zero stays as it is, and NaN gives 0.
var Sign = Builtin{
	name: "Sign", args: "x", isExact: true, one: sign, stage: func(dt dtype.DType) simd.Stage {
		return onCodes(dt, &simd.HalfSign, &simd.SingleSign, &simd.DoubleSign, 0, 0)
	},
	onIntegers: signOfIntegers,
}

// Floor rounds x to a whole number: down.
var Floor = Builtin{
	name: "Floor", args: "x", isExact: true, one: math.Floor,
	kernels: kernels{&simd.FloorF16, &simd.FloorBF16, &simd.FloorF32, &simd.FloorF64},
}

// Ceil rounds x to a whole number: up.
var Ceil = Builtin{
	name: "Ceil", args: "x", isExact: true, one: math.Ceil,
	kernels: kernels{&simd.CeilF16, &simd.CeilBF16, &simd.CeilF32, &simd.CeilF64},
}

// Trunc rounds x to a whole number: toward zero.
var Trunc = Builtin{
	name: "Trunc", args: "x", isExact: true, one: math.Trunc,
	kernels: kernels{&simd.TruncF16, &simd.TruncBF16, &simd.TruncF32, &simd.TruncF64},
}

// RoundToEven rounds x to a whole number: to nearest, with ties to even, as C's rint.
var RoundToEven = Builtin{
	name: "RoundToEven", args: "x", isExact: true, one: math.RoundToEven,
	kernels: kernels{&simd.RoundToEvenF16, &simd.RoundToEvenBF16, &simd.RoundToEvenF32, &simd.RoundToEvenF64},
}

// Fract is x - Floor(x), but always below 1, as OpenCL's fract.
var Fract = Builtin{name: "Fract", args: "x", inFormat: fract, kernels: kernels{f32: &simd.FractF32}}

// Ilogb is the binary exponent of x, as I32, with the special cases of math.Ilogb.
var Ilogb = Builtin{
	name: "Ilogb", args: "x", one: func(x float64) float64 { return float64(math.Ilogb(x)) }, result: dtype.I32,
	kernels: kernels{f32: &simd.IlogbF32},
}

// Ldexp is x × 2**n, for n of any integer dtype.
var Ldexp = Builtin{name: "Ldexp", args: "x, n", two: timesPowerOfTwo, roles: [3]kinds{1: integers}, scales: true, kernels: kernels{f32: &simd.LdexpF32}}

// timesPowerOfTwo is ldexp, by one product where 2**n is a normal float64.
func timesPowerOfTwo(x, n float64) float64 {
	if n*n > 1022*1022 {
		return ldexp(x, n)
	}
	return x * math.Float64frombits(uint64(int64(n)+1023)<<52)
}

// Nextafter is the value of the operands' dtype that follows x in the direction of y.
var Nextafter = Builtin{
	name: "Nextafter", args: "x, y", isExact: true, inFormat: nextafter,
	stage: func(dt dtype.DType) simd.Stage {
		return onCodesOrLoop(dt, &simd.Nextafter16, &simd.Nextafter32, nextafterCodes[uint16], nextafterCodes[uint32], nextafterCodes[uint64])
	},
}

// FMax is the larger of x and y. A NaN loses to a number, and -0 to +0.
var FMax = Builtin{
	name: "FMax", args: "x, y", isExact: true, picks: true, two: fmax, stage: func(dt dtype.DType) simd.Stage {
		return onCodes(dt, &simd.HalfMax, &simd.SingleMax, &simd.DoubleMax, 0, 0)
	},
	onIntegers: func(dt dtype.DType) simd.Stage { return largerInteger(dt, orderParams(dt, false, false)) },
}

// FMin is the smaller of x and y. A NaN loses to a number, and +0 to -0.
var FMin = Builtin{
	name: "FMin", args: "x, y", isExact: true, picks: true, two: fmin, stage: func(dt dtype.DType) simd.Stage {
		return onCodes(dt, &simd.HalfMax, &simd.SingleMax, &simd.DoubleMax, math.MaxUint64, 0)
	},
	onIntegers: func(dt dtype.DType) simd.Stage { return largerInteger(dt, orderParams(dt, true, false)) },
}

// MaxMag is whichever of x and y has the larger magnitude, or else FMax(x, y).
var MaxMag = Builtin{
	name: "MaxMag", args: "x, y", isExact: true, two: maxMag,
	stage: func(dt dtype.DType) simd.Stage { return onCodes(dt, &simd.MaxMag16, &simd.MaxMag32, nil, 0, 0) },
}

// MinMag is whichever of x and y has the smaller magnitude, or else FMin(x, y).
var MinMag = Builtin{
	name: "MinMag", args: "x, y", isExact: true, two: minMag,
	stage: func(dt dtype.DType) simd.Stage {
		return onCodes(dt, &simd.MaxMag16, &simd.MaxMag32, nil, math.MaxUint64, 0)
	},
}

// Clamp is FMin(FMax(x, low), high).
var Clamp = Builtin{
	name: "Clamp", args: "x, low, high", isExact: true, picks: true, three: func(x, low, high float64) float64 { return fmin(fmax(x, low), high) },
	stage: func(dt dtype.DType) simd.Stage {
		return onCodes(dt, &simd.HalfClamp, &simd.SingleClamp, &simd.DoubleClamp, 0, 0)
	},
	onIntegers: clampIntegers,
}

// Step is 0 where x < edge, and else 1.
var Step = Builtin{
	name: "Step", args: "edge, x", isExact: true, two: func(edge, x float64) float64 { return 1 - truth(x < edge) },
	stage: func(dt dtype.DType) simd.Stage {
		return onCodesOrLoop(dt, &simd.Step16, &simd.Step32, stepCodes[uint16], stepCodes[uint32], stepCodes[uint64])
	},
}
