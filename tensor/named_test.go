package tensor_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/x448/float16"

	"github.com/tensorbuf/tensorbuf/buffer"
	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/kernels"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// checkNamed holds a named type N to the dtype of its underlying type U, in each generic call.
func checkNamed[N, U dtype.Element](t *testing.T, value N, plain U) {
	t.Helper()
	var zero N
	dt, want := dtype.Of[U](), must(tensor.FromSlice([]U{plain, plain}, 2))
	set, filled := must(tensor.Zeros(dt, 2)), must(tensor.Zeros(dt, 2))
	must(0, errors.Join(tensor.Set(set, value, 0), tensor.Set(set, value, 1), tensor.Fill(filled, value)))
	padded, _, err := tensor.PadBatch([][]N{{value, zero}, {value}}, value, tensor.PadLeft)
	must(0, err)
	for i, got := range []*tensor.Tensor{
		must(tensor.FromSlice([]N{value, value}, 2)), must(tensor.FromBlob(dt, []N{value, value}, 2)),
		must(tensor.Full(dt, value, 2)), must(tensor.Scalar(value).BroadcastTo(2)), set, filled, must(padded.Select(0, 1)),
		must(tensor.Pad(must(want.Narrow(0, 0, 1)), []int{1}, nil, value)),
		must(tensor.FromBuffer(must(buffer.FromBlob(dt, []N{value, value})), 0, []int{2}, nil)),
	} {
		if !must(tensor.Identical(got, want)) {
			t.Errorf("%T, call %d: got %v, want %v", value, i, got, want)
		}
	}
	converted := buffer.Allocate[N](2)
	must(0, kernels.Convert(dt, converted, dt, []U{plain, plain}))
	for i, got := range [][]N{must(tensor.ToSlice[N](want)), must(tensor.Data[N](want)), {must(tensor.At[N](want, 0)), value}, converted} {
		if !slices.Equal(got, []N{value, value}) {
			t.Errorf("%T, reading %d: got %v", value, i, got)
		}
	}
	if n := testing.AllocsPerRun(10, func() { dt = dtype.Of[N]() }); n != 0 {
		t.Errorf("Of[%T] allocates %v times", value, n)
	}
}

func TestNamedTypesCountAsTheirUnderlyingTypes(t *testing.T) {
	type (
		keep    bool
		count   int
		level   int8
		sample  int16
		tokenID int32
		offset  int64
		size    uint
		pixel   uint8
		code    uint16
		color   uint32
		hash    uint64
		logit   float32
		loss    float64
		bin     complex64
		wave    complex128
	)
	checkNamed(t, keep(true), true)
	checkNamed(t, count(-3), -3)
	checkNamed(t, level(-3), int8(-3))
	checkNamed(t, sample(-3), int16(-3))
	checkNamed(t, tokenID(-3), int32(-3))
	checkNamed(t, offset(-3), int64(-3))
	checkNamed(t, size(3), uint(3))
	checkNamed(t, pixel(3), uint8(3))
	checkNamed(t, code(3), uint16(3))
	checkNamed(t, color(3), uint32(3))
	checkNamed(t, hash(3), uint64(3))
	checkNamed(t, logit(1.5), float32(1.5))
	checkNamed(t, loss(1.5), 1.5)
	checkNamed(t, bin(1+2i), complex64(1+2i))
	checkNamed(t, wave(1+2i), 1+2i)

	halves := make([]code, 1)
	if kernels.F32ToF16(halves, []float32{1}); halves[0] != 0x3C00 {
		t.Errorf("F32ToF16 gave %#x", halves[0])
	}
	if _, err := tensor.FromBlob(dtype.BF16, []logit{1}, 1); !errors.Is(err, dtype.ErrElementType) {
		t.Errorf("float32s passed for BF16: %v", err)
	}
}

func TestX448HalvesStayF16(t *testing.T) {
	one := float16.Fromfloat32(1)
	if x := tensor.Scalar(one); x.DType() != dtype.F16 || x.Rank() != 0 || must(tensor.At[float32](x)) != 1 {
		t.Errorf("got %v", x)
	}
	if _, err := tensor.FromBlob(dtype.BF16, []float16.Float16{one}, 1); !errors.Is(err, dtype.ErrElementType) {
		t.Errorf("they passed for BF16: %v", err)
	}
}
