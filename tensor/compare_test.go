package tensor_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// weights returns values of the size that a trained layer has.
func weights(dt dtype.DType, n int) *tensor.Tensor {
	random, values := rand.New(rand.NewPCG(1, 2)), make([]float64, n)
	for i := range values {
		values[i] = 0.02 * random.NormFloat64()
	}
	return tensor.Must(tensor.Must(tensor.FromSlice(values, n)).Cast(dt))
}

func TestMergedLossesEqualTheWhole(t *testing.T) {
	x := spiked(dtype.F32, 1000)
	y := tensor.Must(x.Cast(dtype.F16))
	want, _ := tensor.Compare(x, y)
	var got tensor.Loss
	for _, run := range [][2]int{{0, 0}, {0, 7}, {7, 900}, {907, 93}} {
		part, _ := tensor.Compare(tensor.Must(x.Narrow(0, run[0], run[1])), tensor.Must(y.Narrow(0, run[0], run[1])))
		got.Merge(part)
	}
	if near(got.RMSError, want.RMSError) {
		got.RMSError = want.RMSError
	}
	if got != want || want.Finite == 0 {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func BenchmarkCompare(b *testing.B) {
	defer tensor.SetMaxThreads(tensor.SetMaxThreads(1))
	for _, pair := range [][2]dtype.DType{{dtype.BF16, dtype.F16}, {dtype.BF16, dtype.F8E4M3FN}, {dtype.F32, dtype.F16}} {
		x := weights(pair[0], 256<<10)
		y := tensor.Must(x.Cast(pair[1]))
		b.Run(fmt.Sprint(pair[0], "_to_", pair[1]), func(b *testing.B) {
			for b.Loop() {
				if _, err := tensor.Compare(x, y); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N)/float64(x.Len()), "ns/element")
		})
	}
}

// An F64 original takes the path that skips nothing.
func TestCompareSkipsOnlyWhatIsUnchanged(t *testing.T) {
	x := weights(dtype.BF16, 50001)
	for i, special := range []float64{math.NaN(), math.Inf(-1), 1e9, 1e-20, math.Copysign(0, -1)} {
		if err := tensor.Set(x, special, 12500*i); err != nil {
			t.Fatal(err)
		}
	}
	for _, dt := range []dtype.DType{dtype.F16, dtype.F32, dtype.F8E5M2, dtype.I8} {
		y := tensor.Must(x.Cast(dt))
		want, _ := tensor.Compare(tensor.Must(x.Cast(dtype.F64)), y)
		got, err := tensor.Compare(x, y)
		if near(got.RMSError, want.RMSError) {
			got.RMSError = want.RMSError
		}
		if err != nil || got != want || want.Finite == 0 {
			t.Errorf("%v: got %+v, %v; want %+v", dt, got, err, want)
		}
	}
}
