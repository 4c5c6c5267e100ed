package ops_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd/simdtest"
	"github.com/tensorbuf/tensorbuf/ops"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// The shapes straddle the counts of lines and rows at which the reductions change their ways.
func TestReductionsOfManyLines(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 5))
	shapes := [][]int{{3, 1041}, {35, 159}, {259, 33}}
	if !testing.Short() {
		shapes = append(shapes, []int{515, 1100}, []int{2305, 129}, []int{1, 2100})
	}
	for _, shape := range shapes {
		for _, dt := range []dtype.DType{dtype.F16, dtype.BF16, dtype.F32, dtype.F64} {
			x := engineOperand(rng, dt, shape)
			for _, special := range []float64{math.NaN(), math.Copysign(math.NaN(), -1), math.Inf(-1), math.Inf(1), 96, -80} {
				if err := tensor.Set(x, special, rng.IntN(shape[0]), rng.IntN(shape[1])); err != nil {
					t.Fatal(err)
				}
			}
			for axis := range 2 {
				checkFolds(t, x, axis)
			}
		}
	}
}

func checkFolds(t *testing.T, x *tensor.Tensor, axis int) {
	lines := tensor.Must(x.Transpose(axis, 1))
	values := engineValues(lines)
	same := func(a, b float64) bool { return a == b || math.IsNaN(a) && math.IsNaN(b) }
	for name, c := range map[string]struct {
		call func(dst, x *tensor.Tensor, axis int) (*tensor.Tensor, error)
		want func(line []float64) float64
	}{
		"Max": {ops.Max, slices.Max[[]float64]},
		"Min": {ops.Min, slices.Min[[]float64]},
		"Sum": {ops.Sum, func(line []float64) (sum float64) {
			for _, value := range line {
				sum += value
			}
			return sum
		}},
	} {
		var want []float64
		for line := range slices.Chunk(values, x.Dim(axis)) {
			want = append(want, c.want(line))
		}
		simdtest.OnEachTier(t, func() {
			if got := tensor.Must(c.call(engineZeros(dtype.F64, len(want)), x, axis)); !slices.EqualFunc(engineValues(got), want, same) {
				t.Errorf("%s of %v %v, strides %v, along %d is wrong", name, x.DType(), x.Shape(), x.Strides(), axis)
			}
		})
	}
	// Dense rows are held to exact arithmetic elsewhere.
	want := tensor.Must(ops.Softmax(nil, tensor.Must(lines.Clone()), 1))
	got := tensor.Must(tensor.Must(ops.Softmax(nil, x, axis)).Transpose(axis, 1))
	if identical, err := tensor.Identical(got, want); !identical {
		t.Errorf("Softmax of %v %v, strides %v, along %d differs from that of rows: %v", x.DType(), x.Shape(), x.Strides(), axis, err)
	}
}
