package compute

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd/simdtest"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// inRuns draws n values, with one kind for each run, since a fast path needs a whole step of usual ones.
func inRuns[T any](rng *rand.Rand, n int, kinds ...func() T) []T {
	var values []T
	for len(values) < n {
		kind := kinds[rng.IntN(len(kinds))]
		for range rng.IntN(200) {
			values = append(values, kind())
		}
	}
	return values[:n]
}

func usualAndSpecialSingles(rng *rand.Rand, n int) []float32 {
	inf := float32(math.Inf(1))
	specials := []float32{0, 1, 1 - 0x1p-24, 1 + 0x1p-23, 0.5, 2, 3, 16, 17, 0x1p-149, 0x1p-126, 1<<24 - 1, 1 << 24, math.MaxFloat32, inf, inf - inf}
	return inRuns(rng, n,
		func() float32 {
			return math.Float32frombits(math.Float32bits(specials[rng.IntN(len(specials))]) ^ rng.Uint32()<<31)
		},
		func() float32 { return math.Float32frombits(rng.Uint32()) },
		func() float32 { return math.Float32frombits(rng.Uint32() >> 1) },
		func() float32 { return float32(math.Exp(rng.NormFloat64())) },
		func() float32 { return float32(1 + rng.ExpFloat64()) },
		func() float32 { return 2*rng.Float32() - 1 },
		func() float32 { return (rng.Float32() - 0.5) / 4096 },
		func() float32 { return float32(rng.NormFloat64() * 30) },
		func() float32 { return float32(rng.IntN(41) - 20) },
		func() float32 { return float32(4096 + rng.IntN(1700)) }, // half of whose squares are ties
	)
}

func TestEstimatesOfRunsMatchTheDefinitions(t *testing.T) {
	n := 30_003
	if testing.Short() {
		n = 2003
	}
	values := usualAndSpecialSingles(rand.New(rand.NewPCG(5, 1)), n)
	simdtest.OnEachTier(t, func() {
		for _, f := range estimatedFunctions() {
			f.check(t, values, false)
		}
	})
}

func TestPowersMatchTheDefinitions(t *testing.T) {
	n := 60_003
	if testing.Short() {
		n = 1503
	}
	rng := rand.New(rand.NewPCG(5, 2))
	x := tensor.Must(tensor.FromSlice(usualAndSpecialSingles(rng, n), n))
	check := func(b *Builtin, y *tensor.Tensor, to dtype.DType) {
		plain := &Builtin{two: b.two, roles: b.roles, oddKeepsSign: b.oddKeepsSign}
		want, _ := tensor.Must(plain.Apply(tensor.Must(x.Cast(to)), x, y)).Bytes()
		simdtest.OnEachTier(t, func() {
			dst, base := tensor.Must(x.Cast(to)), x
			if to == dtype.F32 {
				base = dst
			}
			got, _ := tensor.Must(b.Apply(dst, base, y)).Bytes()
			for i := range got {
				if got[i] != want[i] {
					t.Fatalf("%s with %v into %v differs in element %d: %#x, want %#x", b.name, y, to, i*n/len(got), got[i], want[i])
				}
			}
		})
	}
	y := tensor.Must(tensor.FromSlice(usualAndSpecialSingles(rng, n), n))
	check(&Pow, y, dtype.F32)
	check(&Pow, y, dtype.F16)
	check(&Powr, y, dtype.F32)
	for _, exponent := range []float32{2, 3, -2, 0, 0.5} {
		check(&Pow, tensor.Must(tensor.FromSlice(slices.Repeat([]float32{exponent}, n), n)), dtype.F32)
	}
	whole := tensor.Must(tensor.FromSlice(inRuns(rng, n,
		func() int64 { return rng.Int64N(31) - 15 }, func() int64 { return rng.Int64N(301) - 150 },
		func() int64 { return int64(rng.Uint64()) >> rng.IntN(64) }), n))
	for _, b := range []*Builtin{&Pown, &Rootn} {
		check(b, whole, dtype.BF16)
		for _, dt := range []dtype.DType{dtype.I64, dtype.U64, dtype.I32, dtype.I4} {
			check(b, tensor.Must(whole.Cast(dt)), dtype.F32)
		}
	}
}
