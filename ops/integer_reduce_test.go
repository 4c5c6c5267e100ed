package ops_test

import (
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd/simdtest"
	"github.com/tensorbuf/tensorbuf/ops"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func Example_integers() {
	ids := tensor.Must(tensor.FromSlice([]int64{7, 8, 9, 0, 0, 4}, 2, 3))
	mask := tensor.Must(ops.NotEqual(nil, ids, tensor.Scalar(0)))
	fmt.Println(tensor.ToSlice[int64](tensor.Must(ops.Sum(nil, mask, -1))))
	fmt.Println(tensor.ToSlice[int64](tensor.Must(ops.CumSum(nil, mask, -1))))
	// Output:
	// [3 1] <nil>
	// [1 2 3 0 0 1] <nil>
}

// lineShapes has counts of lines and their lengths: empty, short, past a step, a segment and a batch.
func lineShapes() [][2]int {
	shapes := [][2]int{{3, 0}, {0, 3}, {1, 1}, {70, 3}, {5, 20}, {20, 33}, {4, 100}, {3, 597}, {67, 40}}
	if !testing.Short() {
		shapes = append(shapes, [2]int{1100, 2}, [2]int{1030, 17}, [2]int{35, 300}, [2]int{1, 70001}, [2]int{2, 17000})
	}
	return shapes
}

// asColumns returns the same matrix, with its lines side by side in memory.
func asColumns(t *tensor.Tensor) *tensor.Tensor {
	if t.DType() == dtype.Bool { // whose bytes must stay as they are
		return tensor.Must(asColumns(tensor.Must(t.Bitcast(dtype.U8))).Bitcast(dtype.Bool))
	}
	return tensor.Must(tensor.Must(tensor.Must(t.Transpose(0, 1)).Clone()).Transpose(0, 1))
}

// reduceInGo appends the results for one line. A mean is the bits of a float64.
func reduceInGo(results map[string][]int64, dt dtype.DType, x, y []int64) {
	add := func(name string, v int64) { results[name] = append(results[name], v) }
	var sum, dot, differing int64
	var exact, term big.Int
	largest, least := 0, 0
	for i, v := range x {
		sum, dot = sum+v, dot+v*y[i]
		differing += int64(bits.OnesCount64(uint64(v^y[i]) << (64 - dt.BitSize())))
		add("CumSum", sum)
		if term.SetInt64(v); dt == dtype.U64 {
			term.SetUint64(uint64(v))
		}
		exact.Add(&exact, &term)
		if isLess(dt, x[largest], v) {
			largest = i
		}
		if isLess(dt, v, x[least]) {
			least = i
		}
	}
	add("Sum", sum)
	add("Dot", dot)
	add("Hamming", differing)
	add("Any", oneIf(sum > 0))
	add("All", oneIf(sum == int64(len(x))))
	if len(x) == 0 {
		add("Mean", 0x7ff8<<48)
		return
	}
	mean, _ := new(big.Rat).SetFrac(&exact, big.NewInt(int64(len(x)))).Float64()
	add("Mean", int64(math.Float64bits(mean)))
	add("Max", x[largest])
	add("Min", x[least])
	add("ArgMax", int64(largest))
	add("ArgMin", int64(least))
}

// reduceAll gives every reduction that takes the operands.
func reduceAll(x, y *tensor.Tensor, axis int) map[string]*tensor.Tensor {
	results := map[string]*tensor.Tensor{
		"Sum": tensor.Must(ops.Sum(nil, x, axis)), "Mean": tensor.Must(ops.Mean(nil, x, axis)), "CumSum": tensor.Must(ops.CumSum(nil, x, axis)),
		"Dot": tensor.Must(ops.Dot(nil, x, y, axis)), "Hamming": tensor.Must(ops.Hamming(nil, y, x, axis)),
	}
	if x.Dim(axis) > 0 {
		results["Max"], results["Min"] = tensor.Must(ops.Max(nil, x, axis)), tensor.Must(ops.Min(nil, x, axis))
		results["ArgMax"], results["ArgMin"] = tensor.Must(ops.ArgMax(nil, x, axis)), tensor.Must(ops.ArgMin(nil, x, axis))
	}
	if x.DType() == dtype.Bool {
		results["Any"], results["All"] = tensor.Must(ops.Any(nil, x, axis)), tensor.Must(ops.All(nil, x, axis))
	}
	return results
}

func TestIntegerReductionsMatchGo(t *testing.T) {
	rng := rand.New(rand.NewPCG(14, 4))
	for _, dt := range integerDTypes {
		for _, shape := range lineShapes() {
			count, n := shape[0], shape[1]
			a, b := drawIntegers(rng, dt, count*n, 64), drawIntegers(rng, dt, count*n, 64)
			// Some lines are at the end of the range throughout, or but for one place.
			for line := range slices.Chunk(a, max(n, 1)) {
				if ends := [2]int64{wrapTo(dt, 1<<(dt.BitSize()-1)*oneIf(dt.IsSigned())), 0}; rng.IntN(3) == 0 {
					ends[1] = wrapTo(dt, ends[0]-1)
					copy(line, slices.Repeat(ends[rng.IntN(2):][:1], n))
					line[rng.IntN(n)] = ends[rng.IntN(2)]
				}
			}
			x, y := integerTensor(dt, a, count, n), integerTensor(dt, b, count, n)
			want, wantOfQuery := map[string][]int64{}, map[string][]int64{}
			query := append(slices.Clone(b), make([]int64, n)...)[:n]
			for line := range count {
				reduceInGo(want, dt, a[line*n:][:n], b[line*n:][:n])
				reduceInGo(wantOfQuery, dt, a[line*n:][:n], query)
			}
			simdtest.OnEachTier(t, func() {
				checkIntegerReductions(t, x, y, want)
				checkIntegerReductions(t, asColumns(x), asColumns(y), want)
				checkIntegerReductions(t, x, integerTensor(dt, query, n), wantOfQuery)
			})
		}
	}
}

func checkIntegerReductions(t *testing.T, x, y *tensor.Tensor, want map[string][]int64) {
	t.Helper()
	for name, got := range reduceAll(x, y, -1) {
		result := dtype.I64
		switch name {
		case "Max", "Min", "Any", "All":
			result = x.DType()
		case "Mean":
			got = tensor.Must(got.Bitcast(dtype.I64))
		}
		if got.DType() != result || !slices.Equal(integersOf(got), want[name]) {
			t.Fatalf("%s of %v %v with strides %v is\n%v, want %v", name, x.DType(), x.Shape(), x.Strides(), got, want[name][:min(len(want[name]), 20)])
		}
	}
}

func TestMeanOfIntegersRoundsOnce(t *testing.T) {
	// Each mean is just above a tie of float32, by less than a float64 shows.
	for _, values := range [][]int64{{1<<60 + 1<<36, 1<<60 + 1<<36 + 1}, {-1<<60 - 1<<36, -1<<60 - 1<<36 - 1}} {
		got := tensor.Must(ops.Mean(tensor.Must(tensor.Zeros(dtype.F32)), tensor.Must(tensor.FromSlice(values, 2)), 0))
		if want := math.Copysign(0x1p60+0x1p37, float64(values[0])); engineValues(got)[0] != want {
			t.Errorf("the mean of %v is %v, want %v", values, got, want)
		}
	}
}

func TestCumSumOfFloatsRoundsEachSumOnce(t *testing.T) {
	rng := rand.New(rand.NewPCG(14, 5))
	for _, dt := range []dtype.DType{dtype.F16, dtype.BF16, dtype.F32, dtype.F64, dtype.F4E2M1} {
		for _, shape := range lineShapes() {
			values := make([]float64, shape[0]*shape[1])
			for i := range values {
				values[i] = rng.NormFloat64()
			}
			if n := len(values); n > 0 {
				values[n-1-n/100], values[n-1-n/200], values[0] = math.Inf(1), math.Inf(-1), math.Copysign(0, -1)
			}
			x := tensor.Must(tensor.Must(tensor.FromSlice(values, shape[:]...)).Cast(dt))
			sums := engineValues(x)
			for i := range sums {
				if i%shape[1] > 0 {
					sums[i] += sums[i-1]
				}
				if math.IsNaN(sums[i]) {
					sums[i] = math.Float64frombits(0x7ff8 << 48)
				}
			}
			exact := tensor.Must(tensor.FromSlice(sums, shape[:]...))
			simdtest.OnEachTier(t, func() {
				rows, columns := tensor.Must(x.Clone()), asColumns(tensor.Must(x.Clone()))
				for i, c := range [][2]*tensor.Tensor{{nil, x}, {nil, columns}, {engineZeros(dtype.F64, shape[:]...), x}, {rows, rows}, {columns, columns}} {
					got := tensor.Must(ops.CumSum(c[0], c[1], 1))
					if same, _ := tensor.Identical(got, tensor.Must(exact.Cast(got.DType()))); !same {
						t.Fatalf("case %d: CumSum of %v %v is %v, want %v", i, dt, shape, got, exact)
					}
				}
			})
		}
	}
}
