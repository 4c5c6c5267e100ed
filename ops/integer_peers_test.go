package ops_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/internal/simd/simdtest"
	"github.com/tensorbuf/tensorbuf/internal/testenv"
	"github.com/tensorbuf/tensorbuf/ops"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// peerOperand draws operand k. The second is a divisor. Floats have every pair of some special values.
func peerOperand(rng *rand.Rand, dt dtype.DType, k int) *tensor.Tensor {
	const rows, columns = 45, 270
	if !dt.IsFloat() {
		values := drawIntegers(rng, dt, rows*columns, 64)
		for i, v := range values {
			values[i] += oneIf(v == 0 && k == 1 && dt != dtype.Bool)
		}
		if dt == dtype.Bool { // NumPy expects true to be 1.
			return tensor.Must(integerTensor(dtype.U8, values, rows, columns).Bitcast(dt))
		}
		return integerTensor(dt, values, rows, columns)
	}
	special := []float64{0, math.Copysign(0, -1), 1, -1, 0.1, 3, -7, math.Inf(1), math.Inf(-1), math.NaN(), 1e-44, -1e-320, 3e38, -1e308}
	values := make([]float64, rows*columns)
	for i := range values {
		values[i] = math.Ldexp(rng.NormFloat64(), rng.IntN(dt.BitSize())-dt.BitSize()/2)
		if n := len(special); i < n*n && k < 2 {
			values[i] = special[[]int{i / n, i % n}[k]]
		}
	}
	return tensor.Must(tensor.Must(tensor.FromSlice(values, rows, columns)).Cast(dt))
}

func resultsForPeer(x []*tensor.Tensor) map[string]*tensor.Tensor {
	results, dt := map[string]*tensor.Tensor{}, x[0].DType()
	if dt.IsFloat() {
		return map[string]*tensor.Tensor{
			"FloorDiv": tensor.Must(ops.FloorDiv(nil, x[0], x[1])),
			"CumSum/0": tensor.Must(ops.CumSum(nil, x[2], 0)), "CumSum/1": tensor.Must(ops.CumSum(nil, x[2], 1)),
		}
	}
	for _, b := range integerBuiltins() {
		if dt != dtype.Bool || b.has("b") {
			results[b.name] = tensor.Must(b.call(nil, x...))
		}
	}
	for axis := range 2 {
		for name, result := range reduceAll(x[0], x[1], axis) {
			results[fmt.Sprint(name, "/", axis)] = result
		}
	}
	return results
}

func TestIntegersMatchNumPy(t *testing.T) {
	python, rng := testenv.Python(t), rand.New(rand.NewPCG(14, 6))
	var contents archive.Contents
	operands := map[dtype.DType][]*tensor.Tensor{}
	for _, dt := range append([]dtype.DType{dtype.Bool, dtype.F16, dtype.F32, dtype.F64}, integerDTypes[5:]...) {
		for k := range 3 {
			x := peerOperand(rng, dt, k)
			operands[dt] = append(operands[dt], x)
			contents.Items = append(contents.Items, archive.Item{
				Name: fmt.Sprint(dt, "/", k), DType: dt, Shape: x.Shape(),
				Produce: func(write func(*tensor.Tensor, ...dtype.Option) error) error { return write(x) },
			})
		}
	}
	in, out := filepath.Join(t.TempDir(), "in.safetensors"), filepath.Join(t.TempDir(), "out.safetensors")
	if err := formats.Write(t.Context(), in, contents); err != nil {
		t.Fatal(err)
	}
	if output, err := exec.CommandContext(t.Context(), python, "testdata/integers.py", in, out).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	reference, err := formats.Open(out)
	if err != nil {
		t.Fatal(err)
	}
	defer reference.Close()
	simdtest.EachTier(t, func(t *testing.T) {
		compared := 0
		for dt, x := range operands {
			for name, got := range resultsForPeer(x) {
				want := tensor.Must(reference.Tensor(fmt.Sprint(dt, "/", name)))
				if same, err := tensor.Identical(got, want); !same {
					t.Errorf("%s of %v is %v, want %v: %v", name, dt, got, want, err)
				}
				compared++
			}
		}
		if compared != len(reference.Entries()) {
			t.Errorf("compared %d tensors of %d", compared, len(reference.Entries()))
		}
	})
}
