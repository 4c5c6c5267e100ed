package ops_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd/simdtest"
	"github.com/tensorbuf/tensorbuf/ops"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// refGated is x times a gate that rises from 0 through 1/2 to 1. Far out, only the side on which the result lies is kept.
func refGated(gate func(x refNum) refNum) func(x refNum) refNum {
	return func(x refNum) refNum {
		switch {
		case x.hi < -700:
			return refOf(math.Copysign(0, -1))
		case x.hi > 40 && refFinite(x.hi):
			return refNum{x.hi, -0x1p-200}
		case x.hi != 0 && math.Abs(x.hi) < 0x1p-70:
			return refNum{x.hi / 2, max(x.hi*x.hi/4, math.SmallestNonzeroFloat64)}
		case x.hi == 0 || !refFinite(x.hi):
			return x
		}
		return x.mul(gate(x))
	}
}

func refActivations() []refUnary {
	sigmoid := func(x refNum) refNum {
		if x.hi < 0 {
			return refExp(x).div(refExp(x).add(refOne))
		}
		return refOne.div(refExp(x.neg()).add(refOne))
	}
	root2 := refOf(2).sqrt()
	return []refUnary{
		{"ReLU", ops.ReLU, func(x refNum) refNum { return refOf(max(x.hi, 0)) }, 0},
		{"SiLU", ops.SiLU, refGated(sigmoid), 0},
		{"GELU", ops.GELU, refGated(func(x refNum) refNum { return refErfc(x.neg().div(root2)).scale(-1) }), 0},
		{"GELUTanh", ops.GELUTanh, refGated(func(x refNum) refNum {
			return sigmoid(x.add(x.mul(x).mul(x).mul(refOf(44715)).div(refOf(1e6))).mul(root2).div(refRootPi).scale(1))
		}), 0},
	}
}

func TestActivationsAreCorrectlyRoundedOnEveryHalf(t *testing.T) {
	for _, dt := range []dtype.DType{dtype.F16, dtype.BF16} {
		refCheckUnary(t, refActivations(), refCodes(dt, testing.Short() || simdtest.Race), 0, dt)
	}
}

func TestActivationsOfWideFloats(t *testing.T) {
	rng, values := rand.New(rand.NewPCG(14, 1)), refSpecials(refFormats[dtype.F32])
	for i := range 6000 {
		values = append(values, rng.NormFloat64()*[]float64{0.01, 1, 5, 50}[i%4])
	}
	refCheckUnary(t, refActivations(), refTensor(dtype.F32, values), 7, dtype.F32)
	refCheckUnary(t, refActivations(), refTensor(dtype.F32, values), refOnce, dtype.F16)
	refCheckUnary(t, refActivations(), refTensor(dtype.F64, values), 2000, dtype.F64)
}

func TestLogSoftmaxStaysFiniteWhereSoftmaxUnderflows(t *testing.T) {
	x := tensor.Must(refTensor(dtype.F16, []float64{0, -20.3125, math.Inf(-1)}).Flatten())
	if got := refValues(tensor.Must(ops.LogSoftmax(nil, x, 0))); got[0] != 0 || got[1] != -20.3125 || !math.IsInf(got[2], -1) {
		t.Errorf("got %v", got)
	}
}
