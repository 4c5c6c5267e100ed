package tensor_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/testenv"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// wantRefusal checks the cause and the words of an error, and that dst is as it was.
func wantRefusal(t *testing.T, dst *tensor.Tensor, cause error, words string, call func() error) {
	t.Helper()
	before := must(dst.Clone())
	if err := call(); !errors.Is(err, cause) || !strings.Contains(err.Error(), words) {
		t.Errorf("got the error %v, want %v with %q", err, cause, words)
	}
	if !must(tensor.Identical(dst, before)) {
		t.Errorf("%q: the destination changed", words)
	}
}

func failureOf[T any](_ T, err error) error { return err }

func TestIndexingRefusesBadInput(t *testing.T) {
	x, dst := must(tensor.Ones(dtype.F32, 2, 3)), must(tensor.Full(dtype.F32, 7, 2, 3))
	good, bad := must(tensor.Zeros(dtype.I32, 2, 3)), must(tensor.FromSlice([]int8{0, 1, 2, -3, -4, 3}, 2, 3))
	huge := must(tensor.FromSlice([]uint64{0, 0, 0, 0, 0, math.MaxUint64}, 2, 3))
	mask, bytes, wave := must(tensor.Ones(dtype.Bool, 4)), must(tensor.Ones(dtype.U8, 2, 1)), tensor.Scalar(1i)
	const outside = "the index at [1 1] is -4, out of range for axis 1 of F32 [2 3], whose size is 3"
	for _, c := range []struct {
		cause error
		words string
		call  func() error
	}{
		{tensor.ErrIndex, outside, func() error { return failureOf(tensor.TakeAlong(x, -1, bad)) }},
		{tensor.ErrIndex, outside, func() error { return tensor.TakeAlongInto(dst, x, 1, bad) }},
		{tensor.ErrIndex, outside, func() error { return tensor.PutAlong(dst, 1, bad, x) }},
		{tensor.ErrIndex, "is 18446744073709551615", func() error { return failureOf(tensor.TakeAlong(x, 1, huge)) }},
		{tensor.ErrIndex, "is 18446744073709551615", func() error { return tensor.PutAlong(dst, 1, huge, x) }},
		{tensor.ErrIndex, "size is 0", func() error { return failureOf(tensor.TakeAlong(must(x.Narrow(1, 0, 0)), 1, good)) }},
		{tensor.ErrIndex, "not integers", func() error { return tensor.PutAlong(dst, 1, x, x) }},
		{tensor.ErrShape, "need the rank", func() error { return tensor.PutAlong(dst, 1, tensor.Scalar(0), x) }},
		{tensor.ErrShape, "on axis 0", func() error { return tensor.PutAlong(dst, 1, must(good.Transpose(0, 1)), x) }},
		{tensor.ErrShape, "values: ", func() error { return tensor.PutAlong(dst, 1, good, mask) }},
		{tensor.ErrShape, "the destination", func() error { return tensor.TakeAlongInto(dst, x, 1, bytes) }},
		{tensor.ErrAxis, "2", func() error { return tensor.PutAlong(dst, 2, good, x) }},
		{tensor.ErrOverlap, "Clone", func() error { return tensor.PutAlong(must(bytes.BroadcastTo(2, 3)), 1, good, x) }},
		{dtype.ErrUnsupportedCast, "C128", func() error { return tensor.PutAlong(dst, 1, good, wave) }},

		{tensor.ErrIndex, "true at [3], out of range for axis 1", func() error { return failureOf(tensor.CompressInto(dst, x, 1, mask)) }},
		{tensor.ErrShape, "not a vector", func() error { return failureOf(tensor.Compress(x, 1, good)) }},
		{tensor.ErrShape, "the destination", func() error { return failureOf(tensor.CompressInto(dst, mask, 0, mask)) }},
		{tensor.ErrShape, "the destination", func() error { return failureOf(tensor.NonZeroInto(good, x)) }},
		{dtype.ErrElementType, "cannot hold", func() error { return failureOf(tensor.NonZeroInto(must(dst.Narrow(1, 0, 2)), x)) }},
		{dtype.ErrElementType, "cannot hold", func() error { return failureOf(tensor.NonZeroInto(bytes, must(tensor.Zeros(dtype.F32, 257)))) }},

		{tensor.ErrIndex, "step of 0", func() error { return failureOf(tensor.Arange(dtype.I32, 0, 4, 0)) }},
		{dtype.ErrRange, "value 256, which U8", func() error { return failureOf(tensor.Arange(dtype.U8, 0, 257, 1)) }},
		{dtype.ErrRange, "value -1, which U64", func() error { return failureOf(tensor.Arange(dtype.U64, 1, -2, -1)) }},
		{dtype.ErrInvalid, "no dtype", func() error { return failureOf(tensor.Arange(0, 0, 4, 1)) }},
		{tensor.ErrTooLarge, "values", func() error { return failureOf(tensor.Arange(dtype.F32, math.MinInt, math.MaxInt, 1)) }},
		{tensor.ErrShape, "shape [6]", func() error { return tensor.ArangeInto(dst, 0, 6, 1) }},

		{dtype.ErrElementType, "threshold", func() error { return failureOf(tensor.PackBits(x, 1)) }},
		{dtype.ErrElementType, "U8 or I8", func() error { return tensor.PackBitsInto(must(dst.Narrow(1, 0, 1)), good, 1) }},
		{dtype.ErrElementType, "U8 or I8", func() error { return tensor.UnpackBitsInto(dst, x, 1) }},
		{dtype.ErrInvalid, "bit order", func() error { return tensor.UnpackBitsInto(dst, bytes, 1, 2) }},
		{tensor.ErrShape, "only 8 bits", func() error { return failureOf(tensor.UnpackBits(bytes, 1, -9)) }},
		{tensor.ErrShape, "the destination", func() error { return tensor.UnpackBitsInto(dst, bytes, 0) }},
	} {
		wantRefusal(t, dst, c.cause, c.words, c.call)
	}
}

func TestIndexErrorsNameTheFirstAmongMany(t *testing.T) {
	indices, dst := must(tensor.Zeros(dtype.I64, 500, 1000)), must(tensor.Zeros(dtype.U8, 500, 2))
	must(0, errors.Join(tensor.Set(indices, 2, 200, 17), tensor.Set(indices, 3, 499, 999)))
	wantRefusal(t, dst, tensor.ErrIndex, "at [200 17] is 2", func() error { return tensor.PutAlong(dst, 1, indices, tensor.Scalar(1)) })
}

func TestTooLittleRoomGivesTheCount(t *testing.T) {
	x, dst := must(tensor.Ones(dtype.I64, 3, 1)), must(tensor.Full(dtype.I64, 7, 2, 1))
	vector := must(x.Flatten())
	for _, call := range []func() (int, error){
		func() (int, error) { return tensor.NonZeroInto(dst, vector) },
		func() (int, error) { return tensor.CompressInto(dst, x, 0, vector) },
	} {
		wantRefusal(t, dst, tensor.ErrShape, "has 3 entries", func() error {
			n, err := call()
			if n != 3 {
				t.Errorf("counted %d", n)
			}
			return err
		})
	}
}

func TestArangeAtTheEndsOfInt(t *testing.T) {
	for _, c := range []struct {
		start, stop, step int
		want              []int
	}{
		{math.MinInt, math.MaxInt, math.MaxInt, []int{math.MinInt, -1, math.MaxInt - 1}},
		{math.MaxInt, math.MinInt, math.MinInt, []int{math.MaxInt, -1}},
		{3, 3, 1, nil}, {3, 0, 1, nil}, {0, 3, -1, nil},
	} {
		if got := must(tensor.ToSlice[int](must(tensor.Arange(dtype.I64, c.start, c.stop, c.step)))); !slices.Equal(got, c.want) {
			t.Errorf("%v: got %v", c, got)
		}
	}
}

// allocatingCalls returns each call that makes a result from one operand, which is a U8 vector of zeros and ones.
func allocatingCalls(other *tensor.Tensor) []func(x *tensor.Tensor) (*tensor.Tensor, error) {
	return []func(x *tensor.Tensor) (*tensor.Tensor, error){
		tensor.NonZero,
		func(x *tensor.Tensor) (*tensor.Tensor, error) { return tensor.TakeAlong(x, 0, other) },
		func(x *tensor.Tensor) (*tensor.Tensor, error) { return tensor.TakeAlong(other, 0, x) },
		func(x *tensor.Tensor) (*tensor.Tensor, error) { return tensor.Compress(x, 0, other) },
		func(x *tensor.Tensor) (*tensor.Tensor, error) { return tensor.Compress(other, 0, x) },
		func(x *tensor.Tensor) (*tensor.Tensor, error) { return tensor.PackBits(x, 0) },
		func(x *tensor.Tensor) (*tensor.Tensor, error) { return tensor.UnpackBits(x, 0, 30) },
	}
}

func TestIndexingResultsBelongToTheScope(t *testing.T) {
	x := must(tensor.FromSlice([]uint8{1, 0, 1}, 3))
	for i, call := range allocatingCalls(x) {
		scope := tensor.NewScope()
		scoped := scope.Use(x)
		got := must(call(scoped))
		if !must(tensor.Identical(got, must(call(x)))) {
			t.Errorf("call %d gave %v", i, got)
		}
		scope.Close()
		if !errors.Is(failureOf(got.Clone()), tensor.ErrClosed) || !errors.Is(failureOf(call(got)), tensor.ErrClosed) {
			t.Errorf("call %d outlived its scope", i)
		}
		if err := failureOf(call(nil)); !errors.Is(err, tensor.ErrNil) {
			t.Errorf("call %d of nil: %v", i, err)
		}
	}
}

func TestIndexingIntoDoesNotAllocate(t *testing.T) {
	for _, n := range []int{8, 1024} {
		x, indices, mask := must(tensor.Ones(dtype.F32, n, n)), must(tensor.Zeros(dtype.I64, n, n)), must(tensor.Ones(dtype.Bool, n, n))
		dst, packed, found := must(x.Clone()), must(tensor.PackBits(mask, 0)), must(tensor.NonZero(mask))
		flat, row := must(dst.Flatten()), must(mask.Select(0, 0))
		for name, call := range map[string]func() error{
			"Arange":     func() error { return tensor.ArangeInto(flat, 0, n*n, 1) },
			"TakeAlong":  func() error { return tensor.TakeAlongInto(dst, x, 0, indices) },
			"PutAlong":   func() error { return tensor.PutAlong(dst, 1, indices, x) },
			"NonZero":    func() error { return failureOf(tensor.NonZeroInto(found, mask)) },
			"PackBits":   func() error { return tensor.PackBitsInto(packed, mask, 0) },
			"UnpackBits": func() error { return tensor.UnpackBitsInto(dst, packed, 0) },
			"Compress":   func() error { return failureOf(tensor.CompressInto(dst, x, 1, row)) },
		} {
			if name == "Compress" && n > 8 { // as Take does, it allocates a little to start threads
				continue
			}
			if got := testenv.AllocsOnThreads(t, func() { must(0, call()) }); got != 0 {
				t.Errorf("%s of %d by %[2]d allocates %d times", name, n, got)
			}
		}
	}
}

func ExampleTakeAlong() {
	logprobs := tensor.Must(tensor.FromSlice([]float32{-1, -2, -3, -4, -5, -6}, 2, 3))
	tokens := tensor.Must(tensor.FromSlice([]int32{2, 0}, 2, 1))
	fmt.Println(tensor.ToSlice[float32](tensor.Must(tensor.TakeAlong(logprobs, -1, tokens))))
	// Output: [-3 -4] <nil>
}

func ExampleCompressInto() {
	scores := tensor.Must(tensor.FromSlice([]float32{0.9, 0.1, 0.8, 0.2}, 4))
	keep := tensor.Must(tensor.FromSlice([]bool{true, false, true, false}, 4))
	room := tensor.Must(tensor.Zeros(dtype.F32, 100))
	n, err := tensor.CompressInto(room, scores, 0, keep)
	if err != nil {
		panic(err)
	}
	fmt.Println(tensor.ToSlice[float32](tensor.Must(room.Narrow(0, 0, n))))
	// Output: [0.9 0.8] <nil>
}

func ExamplePackBits() {
	signs := tensor.Must(tensor.FromSlice([]bool{true, false, true, true, false, false, false, false, true}, 9))
	packed := tensor.Must(tensor.PackBits(signs, -1))
	fmt.Printf("%08b\n", must(packed.Bytes()))
	fmt.Println(tensor.ToSlice[int](tensor.Must(tensor.UnpackBits(packed, -1, 9))))
	// Output:
	// [10110000 10000000]
	// [1 0 1 1 0 0 0 0 1] <nil>
}
