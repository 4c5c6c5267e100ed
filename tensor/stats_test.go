package tensor_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd/simdtest"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func ExampleCompare() {
	weights := tensor.Must(tensor.FromSlice([]float32{0.5, 1.0625, 1e-5, 500}, 4))
	loss, _ := tensor.Compare(weights, tensor.Must(weights.Cast(dtype.F8E4M3FN)))
	fmt.Println(loss.MaxError, loss.Overflowed, loss.BecameZero)
	// Output: 52 1 1
}

func near(got, want float64) bool {
	return got == want || math.Abs(got-want) <= 1e-9*math.Abs(want) || math.IsNaN(got) && math.IsNaN(want)
}

// spiked returns a transposed view of values that include zeros, NaN and Inf.
func spiked(dt dtype.DType, rows int) *tensor.Tensor {
	rng := rand.New(rand.NewPCG(uint64(rows), uint64(dt)))
	values := make([]float64, rows*37)
	for i := range values {
		values[i] = 3 + rng.NormFloat64()*math.Exp(3*rng.NormFloat64())
		if rng.IntN(200) == 0 {
			values[i] = []float64{0, 1e-30, math.NaN(), math.Inf(1), math.Inf(-1)}[rng.IntN(5)]
		}
	}
	return tensor.Must(tensor.Must(tensor.Must(tensor.FromSlice(values, 37, rows)).Cast(dt)).Transpose(0, 1))
}

func TestStatsMatchesALoop(t *testing.T) {
	for _, dt := range dtype.All()[:dtype.F64] {
		for _, rows := range []int{0, 1, 5, 4000} {
			x := spiked(dt, rows)
			values, _ := tensor.ToSlice[float64](x)
			want, finite := tensor.Statistics{Min: math.NaN(), Max: math.NaN(), FirstNonFinite: -1}, 0.0
			for i, v := range values {
				switch {
				case math.IsNaN(v):
					want.NaNs++
				case math.IsInf(v, 0):
					want.Infs++
				case finite == 0:
					want.Min, want.Max = v, v
					fallthrough
				default:
					want.Min, want.Max, want.Mean = min(want.Min, v), max(want.Max, v), want.Mean+v
					finite++
				}
				if v == 0 {
					want.Zeros++
				}
				if want.FirstNonFinite < 0 && want.NaNs+want.Infs > 0 {
					want.FirstNonFinite = i
				}
			}
			want.Mean /= finite
			simdtest.OnEachTier(t, func() {
				got, err := tensor.Stats(x)
				if err != nil || !near(got.Mean, want.Mean) || !near(got.Min, want.Min) || !near(got.Max, want.Max) ||
					got.NaNs != want.NaNs || got.Infs != want.Infs || got.Zeros != want.Zeros || got.FirstNonFinite != want.FirstNonFinite {
					t.Errorf("%v with %d rows: got %+v, %v; want %+v", dt, rows, got, err, want)
				}
			})
		}
	}
}

func TestCompareMatchesALoop(t *testing.T) {
	for _, dt := range dtype.All()[:dtype.F64] {
		x := spiked(dtype.F32, 1000)
		y := tensor.Must(x.Cast(dt))
		before, _ := tensor.ToSlice[float64](x)
		after, _ := tensor.ToSlice[float64](y)
		mode, _ := dtype.Resolve(dt, dtype.F64)
		var want tensor.Loss
		for i, a := range before {
			b := after[i]
			if math.IsNaN(a) || math.IsInf(a, 0) {
				if fmt.Sprint(a) != fmt.Sprint(b) {
					want.NonFiniteChanged++
				}
				continue
			}
			if _, fits := dtype.ConvertBits(dt, dtype.F64, math.Float64bits(a), mode); !fits {
				want.Overflowed++
			}
			if b == 0 && a != 0 {
				want.BecameZero++
			}
			if !math.IsInf(b, 0) {
				want.MaxError, want.RMSError = max(want.MaxError, math.Abs(a-b)), want.RMSError+(a-b)*(a-b)
				want.Finite++
			}
		}
		want.RMSError = math.Sqrt(want.RMSError / float64(want.Finite))
		simdtest.OnEachTier(t, func() {
			got, err := tensor.Compare(x, y)
			if near(got.RMSError, want.RMSError) {
				got.RMSError = want.RMSError
			}
			if err != nil || got != want {
				t.Errorf("%v: got %+v, %v; want %+v", dt, got, err, want)
			}
		})
	}
}

func TestStatsAndCompareAtTheExtremes(t *testing.T) {
	huge := tensor.Must(tensor.Full(dtype.F64, 1.5e308, 20000))
	if s, _ := tensor.Stats(huge); !near(s.Mean, 1.5e308) {
		t.Errorf("the mean of huge values is %v", s.Mean)
	}
	for _, size := range []float64{0.1, 1e200, 1e-200, math.MaxFloat64, math.SmallestNonzeroFloat64} {
		same := tensor.Must(tensor.Full(dtype.F64, size, 20001))
		if s, _ := tensor.Stats(same); s.Mean != size {
			t.Errorf("the mean of many times %v is %v", size, s.Mean)
		}
		loss, _ := tensor.Compare(same, tensor.Must(tensor.Zeros(dtype.F64, 20001)))
		if !near(loss.RMSError, size) {
			t.Errorf("an error of %v has an RMS of %v", size, loss.RMSError)
		}
	}
	long := tensor.Must(tensor.FromSlice([]int64{1<<60 + 3, -1<<60 - 5}, 2))
	if loss, _ := tensor.Compare(long, tensor.Must(long.Cast(dtype.F64))); loss != (tensor.Loss{MaxError: 5, RMSError: loss.RMSError, Finite: 2}) {
		t.Errorf("I64 to F64 lost %+v", loss)
	}
	if _, err := tensor.Compare(long, huge); !errors.Is(err, tensor.ErrShape) {
		t.Errorf("unequal shapes gave %v", err)
	}
	if _, err := tensor.Stats(tensor.Must(tensor.Zeros(dtype.C64))); !errors.Is(err, dtype.ErrUnsupportedCast) {
		t.Errorf("a complex tensor gave %v", err)
	}
}

func TestCompareOfLongIntegersOverManyChunks(t *testing.T) {
	values := make([]int64, 30001)
	for i := range values {
		values[i] = 1<<60 + int64(3+i%2) // each becomes 2^60
	}
	long := tensor.Must(tensor.FromSlice(values, -1))
	loss, err := tensor.Compare(long, tensor.Must(long.Cast(dtype.F64)))
	if want := math.Sqrt((15001*9 + 15000*16) / 30001.0); err != nil || loss.MaxError != 4 || !near(loss.RMSError, want) {
		t.Errorf("got %+v, %v; want an RMS of %v", loss, err, want)
	}
}
