package compute

import (
	"math"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd/simdtest"
	"github.com/tensorbuf/tensorbuf/tensor"
)

type estimatedFunction struct {
	name       string
	builtin    *Builtin
	definition func(float64) float64
}

func estimatedFunctions() []estimatedFunction {
	return []estimatedFunction{
		{"Exp", &Exp, exp}, {"Exp2", &Exp2, math.Exp2}, {"Exp10", &Exp10, exp10},
		{"Expm1", &Expm1, math.Expm1}, {"Sinh", &Sinh, sinh}, {"Cosh", &Cosh, cosh}, {"Cbrt", &Cbrt, math.Cbrt}, {"RSqrt", &RSqrt, RSqrt.one},
		{"Log1p", &Log1p, math.Log1p}, {"Asinh", &Asinh, math.Asinh}, {"Acosh", &Acosh, math.Acosh}, {"Atanh", &Atanh, math.Atanh},
		{"Log", &Log, log}, {"Log2", &Log2, log2}, {"Log10", &Log10, log10},
		{"Sin", &Sin, math.Sin}, {"Cos", &Cos, math.Cos}, {"Tanh", &Tanh, math.Tanh}, {"Sigmoid", &Sigmoid, sigmoid},
		{"Tan", &Tan, math.Tan}, {"Asin", &Asin, math.Asin}, {"Acos", &Acos, acos}, {"Atan", &Atan, math.Atan},
		{"SinPi", &SinPi, sinPi}, {"CosPi", &CosPi, cosPi}, {"TanPi", &TanPi, tanPi},
		{"AsinPi", &AsinPi, asinPi}, {"AcosPi", &AcosPi, acosPi}, {"AtanPi", &AtanPi, atanPi},
		{"Erf", &Erf, math.Erf}, {"Erfc", &Erfc, math.Erfc}, {"Gamma", &Gamma, math.Gamma}, {"Lgamma", &Lgamma, lgamma},
		{"Degrees", &Degrees, Degrees.one}, {"Radians", &Radians, Radians.one}, {"Round", &Round, math.Round}, {"Logb", &Logb, math.Logb},
	}
}

func (f estimatedFunction) check(t *testing.T, values []float32, inPlace bool) {
	x := tensor.Must(tensor.FromSlice(values, len(values)))
	dst := tensor.Must(x.Cast(dtype.F32))
	if inPlace {
		x = dst
	}
	got, _ := tensor.Data[uint32](tensor.Must(f.builtin.Apply(dst, x)))
	for i, value := range values {
		if want := math.Float32bits(single(f.definition(float64(value)))); got[i] != want {
			t.Fatalf("%s(%x) has the code %#x, want %#x", f.name, value, got[i], want)
		}
	}
}

func TestEstimatesMatchTheDefinitions(t *testing.T) {
	n := 100_003
	if testing.Short() {
		n = 2003
	}
	rng, values := rand.New(rand.NewPCG(3, 2)), make([]float32, n)
	for i := range values {
		values[i] = []float32{
			math.Float32frombits(rng.Uint32()), math.Float32frombits(rng.Uint32() & 0xff800000), float32(rng.NormFloat64()),
			float32(rng.NormFloat64() * 80), float32(rng.IntN(1<<20)) * (math.Pi / 2), float32(1 + rng.NormFloat64()/1e4),
		}[rng.IntN(6)]
	}
	copy(values, []float32{0, math.Float32frombits(1 << 31), 1, float32(math.Inf(1)), float32(math.Inf(-1)), math.Float32frombits(math.MaxUint32)})
	simdtest.OnEachTier(t, func() {
		for _, f := range estimatedFunctions() {
			f.check(t, values, false)
			f.check(t, values, true)
		}
	})
}

func TestExhaustiveEstimates(t *testing.T) {
	if os.Getenv("TENSORBUF_EXHAUSTIVE") != "all" {
		t.Skip("set TENSORBUF_EXHAUSTIVE=all to try every float32")
	}
	for _, f := range estimatedFunctions() {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			values := make([]float32, 1<<14)
			for high := range uint32(1 << 18) {
				for low := range values {
					values[low] = math.Float32frombits(high<<14 | uint32(low))
				}
				f.check(t, values, false)
			}
		})
	}
}
