package compute

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/simd/simdtest"
	"github.com/tensorbuf/tensorbuf/tensor"
)

var specialSingles = []float32{
	0, math.Float32frombits(1 << 31), 0x1p-149, -0x1p-148, 0.5, 1, -1, 2, -2.5, math.MaxFloat32,
	float32(math.Inf(1)), float32(math.Inf(-1)), math.Float32frombits(math.MaxUint32), math.Float32frombits(0x7f800001),
}

// mixedSingles starts with the k-th of every pair of special values. Runs of one kind follow, since a stray value would end a fast path.
func mixedSingles(rng *rand.Rand, k, n int) []float32 {
	values, count, kind := make([]float32, n), len(specialSingles), 0
	for i := range values {
		if i%32 == 0 {
			kind = rng.IntN(7)
		}
		values[i] = []float32{
			float32(rng.NormFloat64()), float32(rng.NormFloat64() * 20), float32(rng.IntN(41)-20) / 2, specialSingles[rng.IntN(count)],
			math.Float32frombits(rng.Uint32()), math.Float32frombits(rng.Uint32() & 0x80ffffff >> rng.IntN(24)),
			float32(math.Ldexp(rng.NormFloat64(), rng.IntN(32))),
		}[kind]
		if i < count*count {
			values[i] = specialSingles[[]int{i % count, i / count, rng.IntN(count)}[k]]
		}
	}
	return values
}

// Kernels for F32 also serve narrower operands and results, and must give the bits of plain Go there too.
func TestFunctionKernelsMatchTheDefinitions(t *testing.T) {
	n, pairs := 20_003, [][2]dtype.DType{{dtype.F32, dtype.F32}, {dtype.BF16, dtype.BF16}, {dtype.F16, dtype.F16}, {dtype.F32, dtype.F16}, {dtype.F16, dtype.F32}}
	if testing.Short() {
		n, pairs = 515, pairs[:2]
	}
	rng := rand.New(rand.NewPCG(15, 4))
	for _, pair := range pairs {
		var operands [3]*tensor.Tensor
		for k := range operands {
			operands[k] = tensor.Must(tensor.Must(tensor.FromSlice(mixedSingles(rng, k, n), n)).Cast(pair[0]))
		}
		for _, b := range []*Builtin{
			&Sin, &Cos, &Tan, &Asin, &Acos, &Atan, &SinPi, &CosPi, &TanPi, &AsinPi, &AcosPi, &AtanPi, &Erf, &Erfc, &Gamma, &Lgamma,
			&Atan2, &Atan2Pi, &Hypot, &Mix, &SmoothStep, &Dim, &Mod, &Remainder, &remquoQuotient, &Degrees, &Radians, &Nextafter,
			&frexpFraction, &frexpExponent, &modfFraction, &Ldexp, &Ilogb, &Logb, &Round, &Fract, &Step, &MaxMag, &MinMag,
		} {
			args := operands[:max(1+strings.Count(b.args, ","), 1+int(truth(b.two != nil)))]
			if len(args) == 1 && pair[0] != dtype.F32 && testing.Short() { // whose tables are slow to build under an emulator
				continue
			}
			if b.scales {
				args = []*tensor.Tensor{args[0], tensor.Must(args[1].Cast(dtype.I32))}
			}
			apply := func() []byte {
				var dst *tensor.Tensor
				if b.result == 0 {
					dst = tensor.Must(tensor.Must(tensor.FromSlice(make([]float32, n), n)).Cast(pair[1]))
				}
				data, _ := tensor.Must(b.Apply(dst, args...)).Bytes()
				return data
			}
			best := simd.Current()
			simd.SetTier(simd.Generic)
			want := apply()
			simd.SetTier(best)
			simdtest.OnEachTier(t, func() {
				for i, got := range apply() {
					if size := len(want) / n; got != want[i] {
						var values []float64
						for _, arg := range args {
							wide, _ := tensor.Data[float64](tensor.Must(arg.Cast(dtype.F64)))
							values = append(values, wide[i/size])
						}
						t.Errorf("%v: %s%x from %v to %v has %#x in byte %d, want %#x", simd.Current(), b.name, values, pair[0], pair[1], got, i%size, want[i])
						break
					}
				}
			})
		}
	}
}
