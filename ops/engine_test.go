package ops_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/buffer"
	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/testenv"
	"github.com/tensorbuf/tensorbuf/ops"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func Example() {
	logits := tensor.Must(tensor.Must(tensor.FromSlice([]float32{1, 2, 3, 6, 5, 4}, 2, 3)).Cast(dtype.F16))
	bias := tensor.Must(tensor.Must(tensor.FromSlice([]float32{0, 1.5, 0}, 3)).Cast(dtype.F16))
	tensor.Must(ops.Add(logits, logits, bias)) // in place, to each row
	fmt.Println(tensor.ToSlice[float32](logits))
	fmt.Println(tensor.ToSlice[int64](tensor.Must(ops.ArgMax(nil, logits, -1))))
	// Output:
	// [1 3.5 3 6 6.5 4] <nil>
	// [1 1] <nil>
}

func engineValues(t *tensor.Tensor) []float64 {
	values, err := tensor.ToSlice[float64](t)
	if err != nil {
		panic(err)
	}
	return values
}

func engineZeros(dt dtype.DType, shape ...int) *tensor.Tensor {
	return tensor.Must(tensor.Zeros(dt, shape...))
}

// engineOperand has small whole values, in memory that may be misaligned, flipped and transposed.
func engineOperand(rng *rand.Rand, dt dtype.DType, shape []int) *tensor.Tensor {
	values := make([]int8, engineZeros(dtype.U8, shape...).Len())
	for i := range values {
		values[i] = int8(rng.IntN(7) - 3)
	}
	size, _ := dt.ByteSize(len(values))
	x := tensor.Must(tensor.FromBlob(dt, make([]byte, size+1)[rng.IntN(2):][:size], shape...))
	if len(shape) > 0 && rng.IntN(3) == 0 {
		swapped := slices.Clone(shape)
		swapped[0], swapped[len(shape)-1] = shape[len(shape)-1], shape[0]
		x = tensor.Must(tensor.Must(x.Reshape(swapped...)).Transpose(0, -1))
	}
	if len(shape) > 0 && rng.IntN(3) == 0 {
		x = tensor.Must(x.Flip(rng.IntN(len(shape))))
	}
	if err := tensor.Copy(x, tensor.Must(tensor.FromSlice(values, shape...))); err != nil {
		panic(err)
	}
	return x
}

func TestEngineLayoutsAndOverlap(t *testing.T) {
	rng := rand.New(rand.NewPCG(8, 4))
	shapes := [][]int{{}, {0, 3}, {3, 0}, {5, 7}, {2, 3, 1, 2, 2, 3, 2, 5}, {3, 70, 41}, append(slices.Repeat([]int{1}, 62), 3, 2)}
	if !testing.Short() {
		shapes = append(shapes, []int{3, 35001}, []int{3, 901, 41})
	}
	for _, shape := range shapes {
		for _, dt := range []dtype.DType{dtype.F16, dtype.BF16, dtype.F32, dtype.F64, dtype.F8E5M2, dtype.F6E2M3, dtype.F4E2M1} {
			for round := range 3 {
				narrow := slices.Clone(shape)
				for i := range narrow {
					if rng.IntN(2) == 0 {
						narrow[i] = 1
					}
				}
				x, y := engineOperand(rng, dt, shape), engineOperand(rng, dt, narrow)
				dst := engineOperand(rng, dt, shape)
				if round > 0 {
					dst = x
				}
				if round == 2 && x.Rank() > 0 && x.Len() > 0 {
					y = tensor.Must(x.Narrow(rng.IntN(x.Rank()), 0, 1))
				}
				whole := tensor.Must(y.BroadcastTo(shape...))
				if x.Rank() > 0 {
					engineCheckDot(t, x, whole, rng.IntN(x.Rank()))
				}
				want := engineValues(x)
				for i, b := range engineValues(whole) {
					want[i] -= b
				}
				want = engineValues(tensor.Must(tensor.Must(tensor.FromSlice(want, len(want))).Cast(dt)))
				if !slices.Equal(engineValues(tensor.Must(ops.Sub(dst, x, y))), want) {
					t.Errorf("Sub of %v %v and %v is wrong in round %d", dt, shape, y.Shape(), round)
				}
			}
		}
	}
}

// engineCheckDot also checks Any and All of x.
func engineCheckDot(t *testing.T, x, y *tensor.Tensor, axis int) {
	got := tensor.Must(ops.Dot(engineZeros(dtype.F64, slices.Delete(slices.Clone(x.Shape()), axis, axis+1)...), x, y, axis))
	want, some, every := make([]float64, got.Len()), make([]float64, got.Len()), slices.Repeat([]float64{1}, got.Len())
	inner, b := engineZeros(dtype.U8, x.Shape()[axis+1:]...).Len(), engineValues(y)
	for i, a := range engineValues(x) {
		at, set := i/inner/x.Dim(axis)*inner+i%inner, min(math.Abs(a), 1)
		want[at], some[at], every[at] = want[at]+a*b[i], max(some[at], set), min(every[at], set)
	}
	truths := tensor.Must(x.Cast(dtype.Bool))
	if !slices.Equal(engineValues(got), want) || !slices.Equal(engineValues(tensor.Must(ops.Any(nil, truths, axis))), some) ||
		!slices.Equal(engineValues(tensor.Must(ops.All(nil, truths, axis))), every) {
		t.Errorf("Dot, Any or All of %v %v along %d is wrong", x.DType(), x.Shape(), axis)
	}
}

func TestEngineRefusesBadInput(t *testing.T) {
	x := engineZeros(dtype.F16, 2, 3)
	one := engineZeros(dtype.F16)
	const huge = math.MaxInt/2 + 1
	errorOf := func(_ *tensor.Tensor, err error) error { return err }
	topK := func(x *tensor.Tensor, k int) error { _, _, err := ops.TopK(nil, nil, x, 0, k); return err }
	for i, c := range [][2]error{
		{errorOf(ops.Add(nil, x, engineZeros(dtype.F16, 2))), tensor.ErrShape},
		{errorOf(ops.Add(one, x, x)), tensor.ErrShape},
		{errorOf(ops.Add(nil, x, engineZeros(dtype.BF16, 3))), dtype.ErrElementType},
		{errorOf(ops.Add(nil, x, nil)), tensor.ErrNil},
		{errorOf(ops.Add(new(tensor.Tensor), x, x)), tensor.ErrNil},
		{errorOf(ops.Exp(tensor.Must(one.BroadcastTo(2, 3)), x)), tensor.ErrOverlap},
		{errorOf(ops.Add(nil, tensor.Must(one.BroadcastTo(huge, 1)), tensor.Must(one.BroadcastTo(huge)))), tensor.ErrShape},
		{errorOf(ops.Exp(nil, tensor.Must(one.BroadcastTo(huge)))), tensor.ErrTooLarge},
		{errorOf(ops.Max(nil, engineZeros(dtype.F16, 2, 0), 1)), tensor.ErrAxis},
		{errorOf(ops.ArgMin(nil, engineZeros(dtype.F16, 0), 0)), tensor.ErrAxis},
		{errorOf(ops.Sum(nil, one, 0)), tensor.ErrAxis},
		{errorOf(ops.Sum(x, x, 0)), tensor.ErrShape},
		{errorOf(ops.Sum(nil, nil, 0)), tensor.ErrNil},
		{errorOf(ops.Any(nil, x, 0)), dtype.ErrElementType},
		{errorOf(ops.Softmax(nil, nil, 0)), tensor.ErrNil},
		{topK(nil, 1), tensor.ErrNil},
		{topK(x, 3), tensor.ErrIndex},
		{topK(x, -1), tensor.ErrIndex},
	} {
		if !errors.Is(c[0], c[1]) {
			t.Errorf("case %d: got %v, want %v", i, c[0], c[1])
		}
	}
}

func TestEngineCopiesAnOverlappingOperandOnce(t *testing.T) {
	x := tensor.Must(tensor.Ones(dtype.F32, 1024))
	rows := tensor.Must(x.BroadcastTo(1024, 1024))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	tensor.Must(ops.Sum(x, rows, 1))
	runtime.ReadMemStats(&after)
	if bytes := after.TotalAlloc - before.TotalAlloc; bytes >= 4<<20 || !slices.Equal(engineValues(x), slices.Repeat([]float64{1024}, 1024)) {
		t.Errorf("allocated %d bytes for %v", bytes, x)
	}
}

func TestEngineTopKAmongNaNs(t *testing.T) {
	values := make([]float32, 20_000)
	var nans []int64
	for i := range values {
		if values[i] = float32(i); i%3 == 1 {
			values[i], nans = float32(math.NaN()), append(nans, int64(i))
		}
	}
	for _, k := range []int{1, 50, len(nans), len(nans) + 1} {
		_, indices, err := ops.TopK(nil, nil, tensor.Must(tensor.FromSlice(values, len(values))), 0, k)
		if got, _ := tensor.ToSlice[int64](indices); err != nil || !slices.Equal(got, append(nans, 19_998)[:k]) {
			t.Errorf("k = %d: got %v, %v", k, indices, err)
		}
	}
}

func TestEngineThreadsAllocateNothing(t *testing.T) {
	for _, shape := range [][]int{{1, 300_000}, {100, 3000}} {
		x, y, wide := engineZeros(dtype.F16, shape...), engineZeros(dtype.F16, shape...), engineZeros(dtype.F32, shape...)
		turned := tensor.Must(engineZeros(dtype.F16, shape[1], shape[0]).Transpose(0, 1))
		values, indices := engineZeros(dtype.F16, shape[0], 1), engineZeros(dtype.I64, shape[0], 1)
		for name, call := range map[string]func() error{
			"Add":          func() error { _, err := ops.Add(y, x, x); return err },
			"Sum":          func() error { _, err := ops.Sum(values, x, 1); return err },
			"Softmax":      func() error { _, err := ops.Softmax(y, x, 1); return err },
			"TopK":         func() error { _, _, err := ops.TopK(values, indices, x, 1, 1); return err },
			"Copy":         func() error { return tensor.Copy(wide, x) },
			"strided Copy": func() error { return tensor.Copy(wide, turned) },
		} {
			var err error
			if n := testenv.AllocsOnThreads(t, func() { err = call() }); n != 0 || err != nil {
				t.Errorf("%s of %v: %d allocations, error %v", name, shape, n, err)
			}
		}
	}
}

func TestEngineWrappedMemory(t *testing.T) {
	data := []float32{1, 2, 3, 4}
	b, err := buffer.Wrap(dtype.F32, unsafe.Pointer(&data[0]), len(data), nil)
	if err != nil {
		t.Fatal(err)
	}
	x, y := tensor.Must(tensor.FromBuffer(b, 0, []int{4}, nil)), engineZeros(dtype.F32, 4)
	if tensor.Must(ops.Add(x, x, tensor.Must(x.Flip(0)))); !slices.Equal(data, []float32{5, 5, 5, 5}) {
		t.Errorf("adding the reverse in place gave %v", data)
	}
	if err := b.Close(); err != nil {
		t.Fatal(err)
	}
	var errs [5]error
	_, errs[0] = ops.Add(x, y, y)
	_, errs[1] = ops.Add(y, y, x)
	_, errs[2] = ops.Dot(nil, y, x, 0)
	_, errs[3] = ops.Softmax(x, y, 0)
	_, _, errs[4] = ops.TopK(nil, nil, x, 0, 1)
	for i, err := range errs {
		if !errors.Is(err, buffer.ErrClosed) {
			t.Errorf("call %d on closed memory: %v", i, err)
		}
	}
}

// These columns have more segments than one window holds.
func TestEngineLongLinesOnThreads(t *testing.T) {
	const rows, columns = 1100, 256
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	values, want := make([]float32, rows*columns), make([]float64, columns)
	for i := range values {
		values[i] = float32(i % 1009)
		want[i%columns] += float64(values[i])
	}
	if got := tensor.Must(ops.Sum(nil, tensor.Must(tensor.FromSlice(values, rows, columns)), 0)); !slices.Equal(engineValues(got), want) {
		t.Errorf("got %v", got)
	}
}

func TestImportingDoesNoWork(t *testing.T) {
	if testing.Short() {
		t.Skip("an emulated test cannot start itself")
	}
	self := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^$")
	self.Env = append(os.Environ(), "GODEBUG=inittrace=1")
	trace, err := self.CombinedOutput()
	if err != nil || !strings.Contains(string(trace), "init os @") {
		t.Fatalf("no trace: %v\n%s", err, trace)
	}
	if strings.Contains(string(trace), "tensorbuf/internal/compute @") && testing.CoverMode() == "" {
		t.Errorf("ops works at start-up:\n%s", trace)
	}
}
