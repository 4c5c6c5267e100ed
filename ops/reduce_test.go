package ops_test

import (
	"math"
	"math/big"
	"math/rand/v2"
	"runtime"
	"slices"
	"sort"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd/simdtest"
	"github.com/tensorbuf/tensorbuf/ops"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// linesOf returns the values with an axis moved last.
func linesOf(t *tensor.Tensor, axis int) []float64 {
	var order []int
	for k := range t.Rank() {
		if k != axis {
			order = append(order, k)
		}
	}
	values, _ := tensor.ToSlice[float64](tensor.Must(t.Permute(append(order, axis)...)))
	return values
}

func randomOperand(rng *rand.Rand, dt dtype.DType, shape []int, spiked bool) *tensor.Tensor {
	order, stored := rng.Perm(len(shape)), make([]int, len(shape))
	if rng.IntN(2) == 0 {
		slices.Sort(order)
	}
	for k, at := range order {
		stored[at] = shape[k]
	}
	x := tensor.Must(tensor.Zeros(dtype.F64, stored...))
	values, _ := tensor.Data[float64](x)
	for i := range values {
		if values[i] = 4 * rng.NormFloat64(); spiked && rng.IntN(len(values)/3+1) == 0 {
			values[i] = []float64{math.NaN(), math.Inf(1), math.Inf(-1), 0, -300}[rng.IntN(5)]
		}
	}
	return tensor.Must(tensor.Must(x.Cast(dt)).Permute(order...))
}

// exactSum also returns the sum of magnitudes, which bounds the error.
func exactSum(n int, term func(i int) float64) (sum, size float64) {
	exact := new(big.Float).SetPrec(200)
	for i := range n {
		x := term(i)
		if sum, size = sum+x, size+math.Abs(x); !math.IsNaN(size) && !math.IsInf(size, 0) {
			exact.Add(exact, big.NewFloat(x))
		}
	}
	if !math.IsNaN(size) && !math.IsInf(size, 0) {
		sum, _ = exact.Float64()
	}
	return sum, size
}

type expectation struct{ value, slack float64 }

// expectLines works out what each function gives for one line.
func expectLines(want map[string][]expectation, x, y []float64, k int) {
	add := func(name string, value, slack float64) { want[name] = append(want[name], expectation{value, slack}) }
	sum, size := exactSum(len(x), func(i int) float64 { return x[i] })
	add("Sum", sum, size*2e-6)
	add("Mean", sum/float64(len(x)), size*2e-6)
	dot, size := exactSum(len(x), func(i int) float64 { return x[i] * y[i] })
	add("Dot", dot, size*2e-6)
	for name, extreme := range map[string]float64{"Max": slices.Max(x), "Min": slices.Min(x)} {
		add(name, extreme, 0)
		add("Arg"+name, float64(slices.IndexFunc(x, func(v float64) bool { return v == extreme || math.IsNaN(v) })), 0)
	}
	peak := slices.Max(x)
	total, _ := exactSum(len(x), func(i int) float64 { return math.Exp(x[i] - peak) })
	squares, _ := exactSum(len(x), func(i int) float64 { return x[i] * x[i] })
	order := make([]int, len(x))
	for i, v := range x {
		soft, unit := math.Exp(v-peak)/total, v/math.Sqrt(squares)
		if squares == 0 {
			unit = v
		}
		add("Softmax", soft, soft*6e-6+1e-45)
		add("LogSoftmax", v-peak-math.Log(total), (peak-v)*2e-7+3e-6)
		add("Normalize", unit, math.Abs(unit)*1e-6)
		order[i] = i
	}
	sort.SliceStable(order, func(a, b int) bool {
		return x[order[a]] > x[order[b]] || math.IsNaN(x[order[a]]) && !math.IsNaN(x[order[b]])
	})
	for _, i := range order[:k] {
		add("TopK", x[i], 0)
		add("TopK indices", float64(i), 0)
	}
}

func checkReductions(t *testing.T, rng *rand.Rand, most int) {
	shape := make([]int, 1+rng.IntN(3))
	for _, k := range rng.Perm(len(shape)) {
		shape[k] = min([]int{1 + rng.IntN(5), 1 + rng.IntN(70), 1 + rng.IntN(600), most/2 + 1}[rng.IntN(4)], most)
		most = max(most/shape[k], 1)
	}
	dt := []dtype.DType{dtype.F16, dtype.BF16, dtype.F32, dtype.F64, dtype.F8E4M3FN, dtype.F16, dtype.BF16}[rng.IntN(7)]
	axis := rng.IntN(len(shape))
	x, y := randomOperand(rng, dt, shape, rng.IntN(4) == 0), randomOperand(rng, dt, append(slices.Clone(shape[:len(shape)-1]), 1), false)
	n, k := shape[axis], 1+rng.IntN(min(shape[axis], 150))
	xs, ys, want := linesOf(x, axis), linesOf(tensor.Must(y.BroadcastTo(shape...)), axis), map[string][]expectation{}
	for first := 0; first < len(xs); first += n {
		expectLines(want, xs[first:first+n], ys[first:first+n], k)
	}
	sized := func(dt dtype.DType, n int) *tensor.Tensor {
		return tensor.Must(tensor.Zeros(dt, slices.Replace(slices.Clone(shape), axis, axis+1, n)...))
	}
	earlier := map[string]*tensor.Tensor{}
	simdtest.OnEachTier(t, func() {
		for _, threads := range []int{1, 4} {
			tensor.SetMaxThreads(threads)
			got := map[string]*tensor.Tensor{"Dot": tensor.Must(ops.Dot(sized(dtype.F64, 1), x, y, axis))}
			got["TopK"], got["TopK indices"], _ = ops.TopK(nil, nil, x, axis, k)
			for name, c := range map[string]struct {
				f   func(dst, x *tensor.Tensor, axis int) (*tensor.Tensor, error)
				dst *tensor.Tensor
			}{
				"Sum": {ops.Sum, sized(dtype.F64, 1)}, "Mean": {ops.Mean, sized(dtype.F64, 1)},
				"Max": {ops.Max, sized(dt, 1)}, "Min": {ops.Min, sized(dt, 1)},
				"ArgMax": {ops.ArgMax, sized(dtype.I64, 1)}, "ArgMin": {ops.ArgMin, sized(dtype.I64, 1)},
				"LogSoftmax": {ops.LogSoftmax, sized(dtype.F32, n)},
				"Softmax":    {ops.Softmax, sized(dtype.F32, n)}, "Normalize": {ops.Normalize, sized(dtype.F32, n)},
			} {
				got[name] = tensor.Must(c.f(c.dst, x, axis-len(shape)))
			}
			for name, result := range got {
				if earlier[name] != nil {
					if same, _ := tensor.Identical(result, earlier[name]); !same {
						t.Fatalf("%s of %v %v, strides %v, along %d depends on the tier or the threads", name, dt, shape, x.Strides(), axis)
					}
					continue
				}
				earlier[name] = result
				for i, g := range linesOf(result, axis) {
					if w := want[name][i]; g != w.value && !(math.Abs(g-w.value) <= w.slack) && (!math.IsNaN(g) || !math.IsNaN(w.value)) {
						t.Fatalf("%s of %v %v, strides %v, along %d: result %d is %v, want %v", name, dt, shape, x.Strides(), axis, i, g, w.value)
					}
				}
			}
		}
	})
}

func TestReductionsMatchPlainLoops(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	defer tensor.SetMaxThreads(tensor.SetMaxThreads(0))
	rng := rand.New(rand.NewPCG(5, 5))
	rounds := [][2]int{{2000, 200}, {30000, 25}, {220000, 6}}
	if testing.Short() {
		rounds = [][2]int{{500, 30}, {17000, 2}}
	}
	for _, r := range rounds {
		for range r[1] {
			checkReductions(t, rng, r[0])
		}
	}
}

func TestSumsLeaveFloat32WhenItWouldFail(t *testing.T) {
	for _, size := range []float64{0x1p127, 0x1p-100} {
		x := tensor.Must(tensor.Full(dtype.BF16, size, 64, 64))
		for axis := range 2 {
			if got := linesOf(tensor.Must(ops.Mean(nil, x, axis)), 0)[5]; got != size {
				t.Errorf("the mean of %v is %v", size, got)
			}
			if got := linesOf(tensor.Must(ops.Normalize(nil, x, axis)), 0)[5]; got != 0.125 {
				t.Errorf("64 values of %v normalise to %v", size, got)
			}
		}
	}
}
