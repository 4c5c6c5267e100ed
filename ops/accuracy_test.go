package ops_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/simd/simdtest"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// A refFormat is an IEEE 754 format: its precision, and its least normal exponent.
type refFormat struct{ bits, least int }

var refFormats = map[dtype.DType]refFormat{dtype.F16: {11, -14}, dtype.BF16: {8, -126}, dtype.F32: {24, -126}, dtype.F64: {53, -1022}}

func (f refFormat) ulp(x float64) float64 {
	_, e := math.Frexp(x)
	if x == 0 {
		e = f.least
	}
	return math.Ldexp(1, max(e-1, f.least)-f.bits+1)
}

func (f refFormat) largest() float64 { return math.Ldexp(2-f.ulp(1), 1-f.least) }

func (f refFormat) round(x refNum) float64 {
	if f.bits == 53 || x.hi == 0 || !refFinite(x.hi) {
		return x.hi
	}
	ulp := f.ulp(x.hi)
	n := math.RoundToEven(x.hi / ulp)
	if math.Abs(n-x.hi/ulp) == 0.5 && x.lo != 0 {
		n = x.hi/ulp + math.Copysign(0.5, x.lo)
	}
	if n = math.Copysign(n*ulp, x.hi); math.Abs(n) >= math.Ldexp(1, 2-f.least) {
		return n * math.Inf(1)
	}
	return n
}

func refSame(x, y float64) bool {
	return math.Float64bits(x) == math.Float64bits(y) || math.IsNaN(x) && math.IsNaN(y)
}

func refValues(x *tensor.Tensor) []float64 {
	values, _ := tensor.Data[float64](tensor.Must(x.Cast(dtype.F64)))
	return values
}

func refTensor(dt dtype.DType, values []float64) *tensor.Tensor {
	return tensor.Must(tensor.Must(tensor.FromSlice(values, len(values))).Cast(dt))
}

// refSpecials holds both signs of the values at which functions change their rules.
func refSpecials(f refFormat) []float64 {
	values := []float64{math.NaN()}
	for _, x := range []float64{0, f.ulp(0), math.Ldexp(1, f.least), f.ulp(1) / 2, 0.5, 1, 1 + f.ulp(1), 1.5, 2, 3, f.largest(), math.Inf(1)} {
		values = append(values, x, -x)
	}
	return values
}

// refSample has a magnitude within 2**±spread. Half the samples have few bits, and so make ties.
func refSample(rng *rand.Rand, f refFormat, spread int) float64 {
	if rng.IntN(2) == 0 {
		f.bits = 1 + rng.IntN(f.bits)
	}
	return f.round(refOf(math.Ldexp(1+rng.Float64(), rng.IntN(2*spread)-spread) * float64(1-2*rng.IntN(2))))
}

// refCheck holds a call on each tier to the exact results. The bound is in ULP,
// and 0 asks for correct rounding. It logs the largest error, for docs/ops.md.
func refCheck(t *testing.T, name string, to dtype.DType, bound float64, exact []refNum, call func(dst *tensor.Tensor) (*tensor.Tensor, error), operands ...*tensor.Tensor) {
	t.Helper()
	var first *tensor.Tensor
	simdtest.OnEachTier(t, func() {
		got := tensor.Must(call(tensor.Must(tensor.Zeros(to, len(exact)))))
		if first == nil {
			first = got
		} else if same, _ := tensor.Identical(first, got); !same {
			t.Errorf("%s of %v into %v has other bits on %v", name, operands[0].DType(), to, simd.Current())
		}
	})
	f, isFloat := refFormats[to]
	if !isFloat {
		f = refFormats[dtype.F64]
	}
	worst, faults := 0.0, 0
	for i, got := range refValues(first) {
		want, ulps := f.round(exact[i]), 0.0
		if got != exact[i].hi || exact[i].lo != 0 {
			ulps = math.Abs((got-exact[i].hi)-exact[i].lo) / f.ulp(exact[i].hi)
		}
		if refFinite(ulps) {
			worst = max(worst, ulps)
		}
		if refSame(got, want) || !isFloat && got == want || bound > 0 && ulps <= bound && exact[i].hi != 0 && math.Signbit(got) == math.Signbit(want) {
			continue
		}
		if faults++; faults <= 2 {
			var args []float64
			for _, x := range operands {
				args = append(args, refValues(x)[i])
			}
			t.Errorf("%s%v of %v into %v = %v, want %v (%.3g ULP)", name, args, operands[0].DType(), to, got, want, ulps)
		}
	}
	t.Logf("measured %s %v %v %.4f", name, operands[0].DType(), to, worst)
}

// refCodes holds every code of a dtype of 8 or 16 bits, or a sample of the latter.
func refCodes(dt dtype.DType, sample bool) *tensor.Tensor {
	if dt.BitSize() == 8 {
		codes := make([]uint8, 256)
		for i := range codes {
			codes[i] = uint8(i)
		}
		return tensor.Must(tensor.FromBlob(dt, codes, len(codes)))
	}
	codes := make([]uint16, 1<<16)
	for i := range codes {
		codes[i] = uint16(i * 40503) // odd, so that each comes once
	}
	if sample {
		codes = codes[:1000]
	}
	x := tensor.Must(tensor.FromBlob(dt, codes, len(codes)))
	if sample {
		return refTensor(dt, slices.Concat(refValues(x), refSpecials(refFormats[dt])))
	}
	return x
}
