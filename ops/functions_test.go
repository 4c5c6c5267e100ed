package ops_test

import (
	"math"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd/simdtest"
	"github.com/tensorbuf/tensorbuf/ops"
	"github.com/tensorbuf/tensorbuf/tensor"
)

type refUnary struct {
	name   string
	call   func(dst, x *tensor.Tensor) (*tensor.Tensor, error)
	exact  func(x refNum) refNum
	result dtype.DType // if it is not a float
}

// refOdd extends a function of positive numbers to an odd one.
func refOdd(f func(refNum) refNum) func(refNum) refNum {
	return func(x refNum) refNum { return f(x.signed(x.hi)).signed(x.hi) }
}

func refTruth(b bool) refNum {
	if b {
		return refOne
	}
	return refNum{}
}

// refTrunc goes through an integer. From 2**52 on, every value is whole.
func refTrunc(x refNum) refNum {
	if math.Abs(x.hi) < 0x1p52 {
		return refOf(float64(int64(math.Abs(x.hi)))).signed(x.hi)
	}
	return x
}

func refFloor(x refNum) refNum {
	if whole := refTrunc(x); whole.hi <= x.hi {
		return whole
	}
	return refTrunc(x).sub(refOne)
}

// refRound rounds a positive x to a whole number.
func refRound(toEven bool) func(refNum) refNum {
	return func(x refNum) refNum {
		whole := refTrunc(x)
		rest := x.hi - whole.hi
		return whole.add(refTruth(rest > 0.5 || rest == 0.5 && (!toEven || refIsOdd(whole.hi))))
	}
}

func refLogb(x refNum) refNum {
	if x.hi == 0 || !refFinite(x.hi) {
		return refLog(x.signed(x.hi))
	}
	if e := int(math.Float64bits(x.hi) >> 52 & 0x7ff); e > 0 {
		return refOf(float64(e - 1023))
	}
	return refLogb(x.scale(64)).sub(refOf(64))
}

func refFrexp(x refNum) (fraction, exponent refNum) {
	if x.hi == 0 || !refFinite(x.hi) {
		return x, refNum{}
	}
	exponent = refLogb(x).add(refOne)
	return x.scale(-int(exponent.hi)), exponent
}

func refExactFunctions() []refUnary {
	return []refUnary{
		{"Abs", ops.Abs, func(x refNum) refNum { return x.signed(x.hi) }, 0},
		{"Neg", ops.Neg, refNum.neg, 0},
		{"Sqrt", ops.Sqrt, refNum.sqrt, 0},
		{"Reciprocal", ops.Reciprocal, refOne.div, 0},
		{"Trunc", ops.Trunc, refTrunc, 0},
		{"Floor", ops.Floor, refFloor, 0},
		{"Ceil", ops.Ceil, func(x refNum) refNum { return refFloor(x.neg()).neg() }, 0},
		{"Round", ops.Round, refOdd(refRound(false)), 0},
		{"RoundToEven", ops.RoundToEven, refOdd(refRound(true)), 0},
		{"Logb", ops.Logb, refLogb, 0},
		{"Sign", ops.Sign, func(x refNum) refNum {
			if math.IsNaN(x.hi) {
				return refNum{}
			}
			return refTruth(x.hi != 0).signed(x.hi)
		}, 0},
		{"Ilogb", ops.Ilogb, func(x refNum) refNum {
			if math.IsNaN(x.hi) {
				return refOf(math.MaxInt32)
			}
			return refOf(min(max(refLogb(x).hi, math.MinInt32), math.MaxInt32))
		}, dtype.I32},
		{"Frexp", func(dst, x *tensor.Tensor) (*tensor.Tensor, error) {
			fraction, _, err := ops.Frexp(dst, nil, x)
			return fraction, err
		}, func(x refNum) refNum { fraction, _ := refFrexp(x); return fraction }, 0},
		{"Frexp.exponent", func(dst, x *tensor.Tensor) (*tensor.Tensor, error) {
			_, exponent, err := ops.Frexp(nil, dst, x)
			return exponent, err
		}, func(x refNum) refNum { _, exponent := refFrexp(x); return exponent }, dtype.I32},
		{"Modf", func(dst, x *tensor.Tensor) (*tensor.Tensor, error) {
			whole, _, err := ops.Modf(dst, nil, x)
			return whole, err
		}, refTrunc, 0},
		{"Modf.fraction", func(dst, x *tensor.Tensor) (*tensor.Tensor, error) {
			_, fraction, err := ops.Modf(nil, dst, x)
			return fraction, err
		}, refOdd(func(x refNum) refNum { x.hi = min(x.hi, 0x1p60); return x.sub(refTrunc(x)) }), 0},
		{"IsNaN", ops.IsNaN, func(x refNum) refNum { return refTruth(math.IsNaN(x.hi)) }, dtype.Bool},
		{"IsInf", ops.IsInf, func(x refNum) refNum { return refTruth(1/x.hi == 0) }, dtype.Bool},
		{"IsFinite", ops.IsFinite, func(x refNum) refNum { return refTruth(x.hi*0 == 0) }, dtype.Bool},
		{"Signbit", ops.Signbit, func(x refNum) refNum { return refOf(float64(math.Float64bits(x.hi) >> 63)) }, dtype.Bool},
	}
}

// refFormatFunctions depend on the format of the operand or the result.
func refFormatFunctions(f refFormat) []refUnary {
	return []refUnary{
		{"IsNormal", ops.IsNormal, func(x refNum) refNum {
			return refTruth(refFinite(x.hi) && refLogb(x).hi >= float64(f.least))
		}, dtype.Bool},
		{"Fract", ops.Fract, func(x refNum) refNum {
			if x.hi == 0 || math.IsInf(x.hi, 0) {
				return refNum{}.signed(x.hi)
			}
			if rest := x.sub(refFloor(x)); f.round(rest) != 1 {
				return rest
			}
			return refOf(1 - f.ulp(0.5))
		}, 0},
	}
}

func refSeriesFunctions() []refUnary {
	return []refUnary{
		{"RSqrt", ops.RSqrt, func(x refNum) refNum { return refOne.div(x.sqrt()) }, 0},
		{"Cbrt", ops.Cbrt, refOdd(func(x refNum) refNum { return refSnap(refExp(refLog(x).div(refOf(3)))) }), 0},
		{"Degrees", ops.Degrees, refOf(180).div(refPi).mul, 0},
		{"Radians", ops.Radians, refPi.div(refOf(180)).mul, 0},
		{"Exp", ops.Exp, refExp, 0},
		{"Exp2", ops.Exp2, func(x refNum) refNum { return refSnap(refExp(x.mul(refLn2))) }, 0},
		{"Exp10", ops.Exp10, func(x refNum) refNum { return refSnap(refExp(x.mul(refLn10))) }, 0},
		{"Expm1", ops.Expm1, refExpm1, 0},
		{"Log", ops.Log, refLog, 0},
		{"Log2", ops.Log2, func(x refNum) refNum { return refLog(x).div(refLn2) }, 0},
		{"Log10", ops.Log10, func(x refNum) refNum { return refLog(x).div(refLn10) }, 0},
		{"Log1p", ops.Log1p, refLog1p, 0},
		{"Sin", ops.Sin, func(x refNum) refNum { return refSinPi(refHalfTurns(x)) }, 0},
		{"Cos", ops.Cos, func(x refNum) refNum { return refCosPi(refHalfTurns(x)) }, 0},
		{"Tan", ops.Tan, func(x refNum) refNum { return refTanPi(refHalfTurns(x)) }, 0},
		{"SinPi", ops.SinPi, refSinPi, 0},
		{"CosPi", ops.CosPi, refCosPi, 0},
		{"TanPi", ops.TanPi, refTanPi, 0},
		{"Asin", ops.Asin, refAsin, 0},
		{"Acos", ops.Acos, refAcos, 0},
		{"Atan", ops.Atan, refAtan, 0},
		{"AsinPi", ops.AsinPi, func(x refNum) refNum { return refAsin(x).div(refPi) }, 0},
		{"AcosPi", ops.AcosPi, func(x refNum) refNum { return refAcos(x).div(refPi) }, 0},
		{"AtanPi", ops.AtanPi, func(x refNum) refNum { return refAtan(x).div(refPi) }, 0},
		{"Sinh", ops.Sinh, refOdd(func(x refNum) refNum { return refExpm1(x).sub(refExpm1(x.neg())).scale(-1) }), 0},
		{"Cosh", ops.Cosh, func(x refNum) refNum { return refExp(x).add(refExp(x.neg())).scale(-1) }, 0},
		{"Tanh", ops.Tanh, refOdd(func(x refNum) refNum {
			e := refExpm1(x.scale(1).neg())
			return e.neg().div(e.add(refOf(2)))
		}), 0},
		{"Asinh", ops.Asinh, refOdd(func(x refNum) refNum {
			if x == refInf {
				return x
			}
			return refLog1p(x.add(x.mul(x).div(x.mul(x).add(refOne).sqrt().add(refOne))))
		}), 0},
		{"Acosh", ops.Acosh, func(x refNum) refNum { return refLog(x.add(x.sub(refOne).sqrt().mul(x.add(refOne).sqrt()))) }, 0},
		{"Atanh", ops.Atanh, refOdd(func(x refNum) refNum { return refLog1p(x.scale(1).div(refOne.sub(x))).scale(-1) }), 0},
		{"Erf", ops.Erf, refErf, 0},
		{"Erfc", ops.Erfc, refErfc, 0},
		{"Gamma", ops.Gamma, refGamma, 0},
		{"Lgamma", ops.Lgamma, refLgamma, 0},
		{"Sigmoid", ops.Sigmoid, func(x refNum) refNum { return refOne.div(refExp(x.neg()).add(refOne)) }, 0},
	}
}

// refCheckUnary checks each function of x, into each dtype.
func refCheckUnary(t *testing.T, functions []refUnary, x *tensor.Tensor, bound float64, dsts ...dtype.DType) {
	t.Helper()
	values := refValues(x)
	exact := make([]refNum, len(values))
	for _, f := range functions {
		var halves sync.WaitGroup
		for _, span := range [][2]int{{0, len(values) / 2}, {len(values) / 2, len(values)}} {
			halves.Go(func() {
				for i := span[0]; i < span[1]; i++ {
					exact[i] = f.exact(refOf(values[i]))
				}
			})
		}
		halves.Wait()
		for _, to := range dsts {
			if f.result != 0 {
				to = f.result
			}
			refCheck(t, f.name, to, bound, exact, func(dst *tensor.Tensor) (*tensor.Tensor, error) { return f.call(dst, x) }, x)
		}
	}
}

func TestOneArgumentFunctionsAreCorrectlyRoundedOnEveryHalf(t *testing.T) {
	for _, dt := range []dtype.DType{dtype.F16, dtype.BF16} {
		x := refCodes(dt, testing.Short() || simdtest.Race)
		for _, functions := range [][]refUnary{refExactFunctions(), refFormatFunctions(refFormats[dt]), refSeriesFunctions()} {
			refCheckUnary(t, functions, x, 0, dt)
		}
	}
}

// refOnce is the error of rounding a good float64 once. Rounding through a narrower float breaks it.
const refOnce = 0.50001

func TestOneArgumentFunctionsRoundOnceIntoAnotherDType(t *testing.T) {
	for _, dt := range []dtype.DType{dtype.F16, dtype.BF16, dtype.F8E4M3FN, dtype.F8E5M2} {
		x := refCodes(dt, true)
		dsts := []dtype.DType{dtype.F16, dtype.BF16, dtype.F32}
		if dt.BitSize() == 16 { // each dst costs a whole table
			dsts = map[dtype.DType][]dtype.DType{dtype.F16: {dtype.BF16}, dtype.BF16: {dtype.F32}}[dt]
		}
		refCheckUnary(t, refExactFunctions(), x, 0, dsts...)
		refCheckUnary(t, refSeriesFunctions(), x, refOnce, dsts...)
	}
}

func TestOneArgumentFunctionsOfWideFloats(t *testing.T) {
	rng := rand.New(rand.NewPCG(8, 1))
	for _, dt := range []dtype.DType{dtype.F32, dtype.F64} {
		values := refSpecials(refFormats[dtype.F32])
		for i := range 1000 {
			values = append(values, refSample(rng, refFormats[dt], []int{2, 6, 100}[i%3]))
		}
		x := refTensor(dt, values)
		refCheckUnary(t, refExactFunctions(), x, 0, dt, dtype.F16, dtype.BF16)
		refCheckUnary(t, refFormatFunctions(refFormats[dt]), x, 0, dt)
		refCheckUnary(t, refSeriesFunctions(), x, refOnce, dtype.F16, dtype.F32)
		if dt == dtype.F64 {
			refCheckUnary(t, refSeriesFunctions(), x, refWideBound, dt)
		}
	}
}

func TestOneArgumentFunctionsReachTheEndsOfF64(t *testing.T) {
	for _, f := range refSeriesFunctions() {
		values := map[string][]float64{
			"Exp": {709.7, -740}, "Expm1": {709.7}, "Exp2": {1023.9, -1070}, "Exp10": {308.2, -320}, "Gamma": {171.5, -170.5},
			"Log": {5e-324, 1e-310, 1e308}, "Log2": {5e-324, 1e-310, 1e308}, "Log10": {5e-324, 1e-310, 1e308}, "Lgamma": {1e-310, 1e300},
		}[f.name]
		if values != nil {
			refCheckUnary(t, []refUnary{f}, refTensor(dtype.F64, values), refWideBound, dtype.F64)
		}
	}
}

// refWideBound is for F64 results, which are as good as package math makes them.
const refWideBound = 512
