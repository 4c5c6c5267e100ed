package ops_test

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tensorbuf/tensorbuf/buffer"
	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/internal/memory/memorytest"
	"github.com/tensorbuf/tensorbuf/internal/simd/simdtest"
	"github.com/tensorbuf/tensorbuf/internal/testenv"
	"github.com/tensorbuf/tensorbuf/ops"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// unsorted draws lines of n values, as floats or as the bits of integers, in one of the patterns that the sorts tell apart.
func unsorted(rng *rand.Rand, dt dtype.DType, lines, n int) *tensor.Tensor {
	special := []float64{math.NaN(), math.Float64frombits(0xfff7 << 48), math.Inf(1), math.Inf(-1), 0, math.Copysign(0, -1), 5e-324, -1e-45}
	extreme := []int64{math.MinInt64, math.MaxInt64, math.MaxInt64 - 1, math.MinInt32, math.MaxInt32, -1, 0, 1}
	floats, ints := make([]float64, lines*n), make([]int64, lines*n)
	pattern, shift, common, run := rng.IntN(8), rng.IntN(64), rng.IntN(8), 1+rng.IntN(3)
	for i := range floats {
		f, d := 3*rng.NormFloat64(), int64(rng.Uint64())>>shift
		switch pick := rng.IntN(8); {
		case pattern == 0:
			f, d = float64(i%n/run), int64(i%n/run)
		case pattern == 1:
			f, d = -float64(i%n/run), int64((n-i%n)/run)
		case pattern == 2 && rng.IntN(20) > 0, pattern == 3 && run == 1:
			f, d = special[common], extreme[common]
		case pattern == 4, pattern > 4 && run > 1 && rng.IntN(30) == 0:
			f, d = special[pick], extreme[pick]
		case pattern == 5: // Clusters differ only in their low bits.
			f, d = float64(pick-4)+math.Ldexp(f, -shift), int64(pick)<<shift+rng.Int64N(500)
		}
		floats[i], ints[i] = f, d
	}
	if dt.IsFloat() {
		return tensor.Must(tensor.Must(tensor.FromSlice(floats, lines, n)).Cast(dt))
	}
	x := tensor.Must(tensor.FromSlice(ints, lines, n))
	if dt == dtype.U64 {
		return tensor.Must(x.Bitcast(dt))
	}
	return tensor.Must(x.Cast(dt))
}

// stableOrder returns the first k of each row of a matrix.
func stableOrder[T float64 | int64 | uint64](x *tensor.Tensor, k int, descending bool) (values, indices *tensor.Tensor) {
	all, _ := tensor.ToSlice[T](x)
	var sorted []T
	var places []int64
	for line := range slices.Chunk(all, x.Shape()[1]) {
		order := make([]int64, len(line))
		for i, v := range line {
			if order[i] = int64(i); math.IsNaN(float64(v)) {
				line[i] = T(math.Float64frombits(0x7ff8 << 48))
			}
		}
		slices.SortStableFunc(order, func(a, b int64) int {
			if descending {
				a, b = b, a
			}
			if dtype.Of[T]() == dtype.F64 {
				return cmp.Compare(-line[b], -line[a]) // Compare takes NaN as the least.
			}
			return cmp.Compare(line[a], line[b])
		})
		for _, i := range order[:k] {
			sorted, places = append(sorted, line[i]), append(places, i)
		}
	}
	return tensor.Must(tensor.FromSlice(sorted, x.Shape()[0], k)), tensor.Must(tensor.FromSlice(places, x.Shape()[0], k))
}

// scattered copies a matrix into a random layout, with its rows along the given axis.
func scattered(rng *rand.Rand, x *tensor.Tensor, axis int) *tensor.Tensor {
	x = tensor.Must(x.Transpose(axis, 1))
	turn := rng.IntN(2)
	y := tensor.Must(tensor.Must(tensor.Zeros(x.DType(), x.Shape()[turn], x.Shape()[1-turn])).Transpose(0, turn))
	if rng.IntN(4) == 0 {
		y = tensor.Must(y.Flip(rng.IntN(2)))
	}
	if err := tensor.Copy(y, x); err != nil {
		panic(err)
	}
	return y
}

// checkOrder tests TopK if k is less than n, and else Sort.
func checkOrder(t *testing.T, rng *rand.Rand, dt dtype.DType, lines, n, k int) {
	t.Helper()
	rows, axis, descending, reference := unsorted(rng, dt, lines, n), rng.IntN(2), k < n || rng.IntN(2) == 0, stableOrder[int64]
	to := dt
	if dt.IsFloat() {
		reference, to = stableOrder[float64], []dtype.DType{dt, dt, dtype.F16, dtype.F64, dtype.F8E5M2}[rng.IntN(5)]
	} else if dt == dtype.U64 {
		reference = stableOrder[uint64]
	}
	wantValues, wantIndices := reference(rows, k, descending)
	wantValues = tensor.Must(wantValues.Cast(to))
	simdtest.OnEachTier(t, func() {
		defer tensor.SetMaxThreads(tensor.SetMaxThreads(1 + rng.IntN(2)))
		x := scattered(rng, rows, axis)
		var values, indices *tensor.Tensor
		switch how := rng.IntN(3); {
		case how == 0 && k == n && to == dt:
			values = x
		case how == 1 || to != dt:
			values, indices = scattered(rng, tensor.Must(tensor.Ones(to, lines, k)), axis), scattered(rng, tensor.Must(tensor.Ones(dtype.I64, lines, k)), axis)
		}
		var err error
		if k == n {
			values, indices, err = ops.Sort(values, indices, x, axis, descending)
		} else {
			values, indices, err = ops.TopK(values, indices, x, axis-2, k)
		}
		if err != nil {
			t.Fatal(err)
		}
		for _, pair := range [][2]*tensor.Tensor{{indices, wantIndices}, {values, wantValues}} {
			got := tensor.Must(pair[0].Transpose(axis, 1))
			if same, _ := tensor.Identical(got, pair[1]); !same {
				t.Fatalf("first %d of %v, strides %v, axis %d, descending %v:\ngot %v\nwant %v", k, rows, x.Strides(), axis, descending, got, pair[1])
			}
		}
	})
}

func TestSortAndTopKMatchAStableSort(t *testing.T) {
	rng, rounds := rand.New(rand.NewPCG(1, 2)), 1500
	if testing.Short() {
		rounds = 200
	}
	all, usual := slices.DeleteFunc(dtype.All(), dtype.DType.IsComplex), []dtype.DType{dtype.F32, dtype.F64, dtype.I64, dtype.U64, dtype.BF16, dtype.U32}
	for round := range rounds {
		dt, n := all[rng.IntN(len(all))], 1+rng.IntN([]int{10, 40, 250, 1000, 6000}[rng.IntN(5)])
		if round%2 == 0 {
			dt = usual[rng.IntN(len(usual))]
		}
		checkOrder(t, rng, dt, 1+rng.IntN(1+1000/n), n, []int{n, n, 1 + rng.IntN(n), 1 + rng.IntN(n/20+1)}[rng.IntN(4)])
	}
}

// These take threads, several calls of each kernel, and several windows.
func TestSortAndTopKOfLargeTensors(t *testing.T) {
	if testing.Short() {
		t.Skip("the reference is slow")
	}
	rng := rand.New(rand.NewPCG(3, 4))
	for _, dt := range []dtype.DType{dtype.F32, dtype.F16, dtype.I64} {
		for _, c := range [][3]int{{2, 40_000, 40_000}, {1, 530_000, 700}, {3000, 8, 2}, {100, 600, 600}} {
			checkOrder(t, rng, dt, c[0], c[1], c[2])
		}
	}
}

func TestSortOverItsInput(t *testing.T) {
	ids := tensor.Must(tensor.FromSlice([]int64{1<<62 + 1, -5, 1 << 62}, 3))
	values, _, err := ops.Sort(nil, ids, ids, 0, false)
	if err != nil {
		t.Fatal(err)
	}
	gotValues, _ := tensor.ToSlice[int64](values)
	if got, _ := tensor.ToSlice[int64](ids); !slices.Equal(got, []int64{1, 2, 0}) || !slices.Equal(gotValues, []int64{-5, 1 << 62, 1<<62 + 1}) {
		t.Errorf("with x as the indices, got %v at %v", values, ids)
	}
	if _, _, err := ops.Sort(tensor.Must(ids.Flip(0)), nil, ids, 0, false); err != nil || !slices.Equal(engineValues(ids), []float64{2, 1, 0}) {
		t.Errorf("into the reverse of x, got %v, %v", ids, err)
	}
}

func TestSortRefusesBadInput(t *testing.T) {
	x, long := engineZeros(dtype.I64, 2, 3), engineZeros(dtype.F32, 100_000)
	longIndices := engineZeros(dtype.I64, 100_000)
	defer buffer.SetAllocationLimit(buffer.SetAllocationLimit(1000))
	for i, c := range []struct {
		values, indices, x *tensor.Tensor
		axis               int
		want               error
	}{
		{nil, nil, nil, 0, tensor.ErrNil},
		{nil, nil, x, 2, tensor.ErrAxis},
		{nil, nil, engineZeros(dtype.F32), 0, tensor.ErrAxis},
		{nil, nil, engineZeros(dtype.C64, 2), 0, dtype.ErrElementType},
		{engineZeros(dtype.F64, 2, 3), nil, x, 0, dtype.ErrElementType},
		{nil, engineZeros(dtype.I32, 2, 3), x, 0, dtype.ErrElementType},
		{engineZeros(dtype.I64, 3, 2), nil, x, 0, tensor.ErrShape},
		{x, x, x, 0, tensor.ErrOverlap},
		{long, longIndices, long, 0, tensor.ErrTooLarge},
		{nil, nil, engineZeros(dtype.F32, 2, 0), 1, nil},
		{nil, nil, engineZeros(dtype.F32, 0, 2), 1, nil},
	} {
		if _, _, err := ops.Sort(c.values, c.indices, c.x, c.axis, false); !errors.Is(err, c.want) {
			t.Errorf("case %d: got %v, want %v", i, err, c.want)
		}
	}
}

func TestSortAllocatesNothing(t *testing.T) {
	for _, shape := range [][2]int{{1, 50_000}, {500, 100}} {
		for _, dt := range []dtype.DType{dtype.F16, dtype.I64} {
			x := tensor.Must(randomOperand(rand.New(rand.NewPCG(5, 6)), dtype.F32, shape[:], false).Cast(dt))
			var values, indices *tensor.Tensor
			var err error
			if n := testenv.AllocsOnThreads(t, func() { values, indices, err = ops.Sort(values, indices, x, 1, true) }); n != 0 || err != nil {
				t.Errorf("%v %v: %d allocations, error %v", dt, shape, n, err)
			}
		}
	}
}

func TestSortLetsTheCollectorIn(t *testing.T) {
	if testing.Short() {
		t.Skip("sorts a long line many times")
	}
	x, values := tensor.Must(tensor.Ones(dtype.F32, 4<<20)), engineZeros(dtype.F32, 4<<20)
	data, _ := values.Bytes()
	memorytest.LetsCollectorIn(t, data, func() { clear(data) }, func() { _, _, _ = ops.Sort(values, nil, x, 0, false) })
}

func TestSortAndTopKMatchPyTorch(t *testing.T) {
	python, rng := testenv.Torch(t), rand.New(rand.NewPCG(7, 8))
	var contents archive.Contents
	add := func(name string, x *tensor.Tensor) {
		contents.Items = append(contents.Items, archive.Item{
			Name: name, DType: x.DType(), Shape: x.Shape(),
			Produce: func(write func(*tensor.Tensor, ...dtype.Option) error) error { return write(x) },
		})
	}
	dtypes := []dtype.DType{dtype.F64, dtype.F32, dtype.F16, dtype.BF16, dtype.I64, dtype.I32, dtype.I16, dtype.I8, dtype.U8, dtype.Bool}
	const cases = 100
	for i := range cases {
		n, axis := []int{2, 8, 64, 1000, 40_000}[i/len(dtypes)%5], rng.IntN(2)
		x, name := scattered(rng, unsorted(rng, dtypes[i%len(dtypes)], 1+2000/n, n), axis), fmt.Sprintf("%d/%d/", i, axis)
		add(name+"x", x)
		addPair := func(call string) func(values, indices *tensor.Tensor, err error) {
			return func(values, indices *tensor.Tensor, err error) {
				add(name+call+" values", tensor.Must(values, err))
				add(name+call+" indices", indices)
			}
		}
		addPair("ascending")(ops.Sort(nil, nil, x, axis, false))
		addPair("descending")(ops.Sort(nil, nil, x, axis, true))
		addPair("top")(ops.TopK(nil, nil, x, axis, 1+rng.IntN(1+n/16)))
	}
	path := filepath.Join(t.TempDir(), "sorted.safetensors")
	if err := formats.Write(t.Context(), path, contents); err != nil {
		t.Fatal(err)
	}
	if output, err := exec.CommandContext(t.Context(), python, "testdata/check_sorted.py", path, fmt.Sprint(cases)).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
}
