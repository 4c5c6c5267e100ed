package ops_test

import (
	"math"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd/simdtest"
	"github.com/tensorbuf/tensorbuf/ops"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// Each line has one kind of value, in runs that are long enough for a batch to hold nothing else.
func TestSumsTellInfinitiesAndZerosFromLostRange(t *testing.T) {
	const length, run = 70, 300
	inf, huge := math.Inf(1), 0x1p127
	kinds := []struct {
		first, rest, last float64
		sum, squares      float64
	}{
		{1, 0, -inf, -inf, inf},
		{huge, huge, -inf, -inf, inf},
		{huge, huge, huge, length * huge, length * huge * huge},
		{inf, 1, -inf, math.NaN(), inf},
		{0, 0, 0, 0, 0},
		{0x1p-90, 0, -0x1p-90, 0, 0x1p-179},
		{1, 2, 3, 2 * length, 4*length + 2},
	}
	var values []float64
	for i := range len(kinds) * run * length {
		k := kinds[i/length/run]
		values = append(values, []float64{k.first, k.rest, k.last}[min(i%length, 1)+i%length/(length-1)])
	}
	for _, dt := range []dtype.DType{dtype.F32, dtype.BF16} {
		rows := tensor.Must(refTensor(dt, values).Reshape(-1, length))
		for axis, x := range []*tensor.Tensor{tensor.Must(tensor.Must(rows.Transpose(0, 1)).Clone()), rows} {
			simdtest.OnEachTier(t, func() {
				sums := refValues(tensor.Must(ops.Sum(tensor.Must(tensor.Zeros(dtype.F64, rows.Dim(0))), x, axis)))
				squares := refValues(tensor.Must(ops.Dot(tensor.Must(tensor.Zeros(dtype.F64, rows.Dim(0))), x, x, axis)))
				for line := range sums {
					if k := kinds[line/run]; !refSame(sums[line], k.sum) || !refSame(squares[line], k.squares) {
						t.Fatalf("%v along %d: line %d gives %v and %v, want %v", dt, axis, line, sums[line], squares[line], k)
					}
				}
			})
		}
	}
}
