package tensor_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd/simdtest"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// One pair among equal ones, within a few roundings of the bound, decides AllClose at any scale.
func TestAllCloseNearItsBound(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for round := range 400 {
		dt, n := []dtype.DType{dtype.F32, dtype.F64}[round%2], 32+rng.IntN(50)
		y := float64(float32(math.Ldexp(rng.NormFloat64(), []int{0, -140, -126, 125}[rng.IntN(4)])))
		x := float64(float32(y * (1 + rng.NormFloat64()/8)))
		bound, share := math.Abs(x-y)*(1+math.Ldexp(float64(rng.IntN(9)-4), -18-rng.IntN(10))), float64(rng.IntN(3))/2
		rtol, atol := share*bound/math.Abs(y), (1-share)*bound
		want := x == y || math.Abs(x-y) <= atol+rtol*math.Abs(y)
		if round%10 < 2 {
			odd := []float64{math.Inf(1), math.Inf(-1), math.NaN(), 1}
			x, y = odd[rng.IntN(4)], odd[rng.IntN(4)]
			want = x == y
		}
		xs, ys, at := make([]float64, n), make([]float64, n), rng.IntN(n)
		xs[at], ys[at] = x, y
		a, b := tensor.Must(tensor.Must(tensor.FromSlice(xs, n)).Cast(dt)), tensor.Must(tensor.Must(tensor.FromSlice(ys, n)).Cast(dt))
		simdtest.OnEachTier(t, func() {
			if got, err := tensor.AllClose(a, b, rtol, atol); got != want || err != nil {
				t.Fatalf("%v: %v and %v with rtol %v and atol %v: got %v, %v", dt, x, y, rtol, atol, got, err)
			}
		})
	}
}

func TestStatsOfLongFiniteRuns(t *testing.T) {
	const n = 4200
	for _, dt := range []dtype.DType{dtype.F32, dtype.F64} {
		for _, at := range []int{0, 3000, n - 1} {
			values := slices.Repeat([]float64{0, -2, 8}, n/3)
			values[at] = []float64{math.NaN(), math.Inf(-1)}[at%2]
			want := tensor.Statistics{Min: -2, Max: 8, Mean: 2.0 * n / (n - 1), NaNs: 1, Zeros: n/3 - 1, FirstNonFinite: at}
			if at == n-1 {
				want.Mean, want.NaNs, want.Infs, want.Zeros = (2.0*n-8)/(n-1), 0, 1, n/3
			}
			x := tensor.Must(tensor.Must(tensor.FromSlice(values, n)).Cast(dt))
			simdtest.OnEachTier(t, func() {
				if got, err := tensor.Stats(x); got != want || err != nil {
					t.Fatalf("%v: got %+v, %v; want %+v", dt, got, err, want)
				}
			})
		}
	}
}
