package gorgonia_test

import (
	"errors"
	"runtime"
	"slices"
	"testing"
	"unsafe"

	gt "gorgonia.org/tensor"

	"github.com/tensorbuf/tensorbuf/buffer"
	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/interop/gorgonia"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func roundTrip[T gorgonia.Element](t *testing.T, data ...T) {
	t.Helper()
	d := gt.New(gt.WithShape(len(data)), gt.WithBacking(data))
	x := must(gorgonia.FromDense(d))
	back := must(gorgonia.ToDenseAs[T](x))
	if x.DType() != dtype.Of[T]() || &back.Data().([]T)[0] == &data[0] || !back.Eq(d) {
		t.Errorf("%T became %v, then %v", data, x, back)
	}
	if d.Dtype() != gt.Int && d.Dtype() != gt.Uint && !must(gorgonia.ToDense(x)).Eq(d) {
		t.Errorf("ToDense changed %T", data)
	}
}

func TestElementTypes(t *testing.T) {
	roundTrip(t, true, false)
	roundTrip(t, -1, 2)
	roundTrip[int8](t, -1, 2)
	roundTrip[int16](t, -1, 2)
	roundTrip[int32](t, -1, 2)
	roundTrip[int64](t, -1, 2)
	roundTrip[uint](t, 1, 2)
	roundTrip[uint8](t, 1, 2)
	roundTrip[uint16](t, 1, 2)
	roundTrip[uint32](t, 1, 2)
	roundTrip[uint64](t, 1, 2)
	roundTrip[float32](t, 1.5, 2)
	roundTrip(t, 1.5, 2)
	roundTrip[complex64](t, 1i, 2)
	roundTrip(t, 1i, 2)
}

func TestHalves(t *testing.T) {
	half := must(tensor.FromBlob(dtype.F16, []uint16{0x3C00, 0xC100}, 2))
	if got := must(gorgonia.ToDenseAs[float32](half)).Float32s(); !slices.Equal(got, []float32{1, -2.5}) {
		t.Errorf("values %v", got)
	}
	bits := must(gorgonia.ShareDense(must(half.Bitcast(dtype.U16))))
	if !shares(half, bits) || !slices.Equal(bits.Uint16s(), []uint16{0x3C00, 0xC100}) {
		t.Errorf("bits %v, shared %v", bits, shares(half, bits))
	}
}

func TestReorderingADenseLeavesTheTensor(t *testing.T) {
	data := []float64{0, 1, 2, 3, 4, 5}
	x := must(tensor.FromSlice(data, 2, 3))
	for _, d := range []*gt.Dense{must(gorgonia.ToDense(x)), must(gorgonia.ToDenseAs[float64](x))} {
		if err := errors.Join(d.T(), d.Reshape(6)); err != nil || !slices.Equal(d.Float64s(), []float64{0, 3, 1, 4, 2, 5}) {
			t.Errorf("the Dense became %v: %v", d, err)
		}
		if !slices.Equal(data, []float64{0, 1, 2, 3, 4, 5}) {
			t.Fatalf("the source became %v", data)
		}
	}
}

func TestEmpty(t *testing.T) {
	for _, shape := range [][]int{{0}, {0, 3}, {1, 0}, {2, 0, 3}} {
		for _, dt := range []dtype.DType{dtype.F32, dtype.Bool} {
			x := must(gorgonia.FromDense(must(gorgonia.ToDense(must(tensor.Zeros(dt, shape...))))))
			if x.DType() != dt || !slices.Equal(x.Shape(), shape) {
				t.Errorf("%v %v became %v", dt, shape, x)
			}
		}
	}
}

func TestUnsafeMemoryIsCopied(t *testing.T) {
	data := ramp(4)
	wrapped := must(buffer.Wrap(dtype.F64, unsafe.Pointer(&data[0]), 4, func() { clear(data) }))
	readOnly := must(buffer.WrapReadOnly(dtype.F64, unsafe.Pointer(&ramp(4)[0]), 4, nil))
	misaligned := must(tensor.FromBlob(dtype.F64, buffer.Allocate[byte](33)[1:], 4))
	ending := must(tensor.FromBuffer(wrapped, 0, []int{4}, nil))
	for refusal, x := range map[error]*tensor.Tensor{
		nil:                  ending,
		tensor.ErrReadOnly:   must(tensor.FromBuffer(readOnly, 0, []int{4}, nil)),
		tensor.ErrMisaligned: misaligned,
		tensor.ErrOverlap:    must(must(tensor.FromSlice(ramp(2), 2)).BroadcastTo(3, 2)),
	} {
		for _, d := range []*gt.Dense{must(gorgonia.ToDense(x)), must(gorgonia.ToDenseAs[float64](x))} {
			checkAt(t, "copy", x, d, 1)
			if shares(x, d) {
				t.Errorf("shared despite %v", refusal)
			}
		}
		if d, err := gorgonia.ShareDense(x); !errors.Is(err, refusal) || err == nil && !shares(x, d) {
			t.Errorf("ShareDense: %v, want %v", err, refusal)
		}
	}
	kept := must(gorgonia.ToDense(ending))
	wrapped.Close()
	if !slices.Equal(kept.Float64s(), ramp(4)) {
		t.Errorf("after Close: %v", kept)
	}
	if _, err := gorgonia.ShareDense(ending); !errors.Is(err, tensor.ErrClosed) {
		t.Errorf("closed: %v", err)
	}
}

func TestManualMemoryIsCopied(t *testing.T) {
	d := gt.New(gt.WithBacking(ramp(4)))
	raw := d.Raw
	gt.FromMemory(d.Uintptr(), d.MemSize())(d)
	x := must(gorgonia.FromDense(d))
	checkAt(t, "copy", x, d, 1)
	if shares(x, d) {
		t.Error("shared")
	}
	runtime.KeepAlive(raw)
}

func TestBoolBytesAboveOne(t *testing.T) {
	x := must(tensor.FromBlob(dtype.Bool, []byte{0, 1, 7}, 3))
	if got := must(gorgonia.ToDense(x)).Raw; !slices.Equal(got, []byte{0, 1, 1}) {
		t.Errorf("bytes %v", got)
	}
	if _, err := gorgonia.ShareDense(x); !errors.Is(err, dtype.ErrElementType) {
		t.Errorf("ShareDense: %v", err)
	}
}

func TestMasks(t *testing.T) {
	d := gt.New(gt.WithShape(2, 2), gt.WithBacking(ramp(4), []bool{false, true, false, false}))
	if _, err := gorgonia.FromDense(d); !errors.Is(err, gorgonia.ErrMasked) {
		t.Errorf("masked: %v", err)
	}
	column := must(d.Slice(nil, gt.S(0))).(*gt.Dense)
	checkAt(t, "masked only in a gap", must(gorgonia.FromDense(column)), column, 1)
	if err := d.ResetMask(); err != nil {
		t.Fatal(err)
	}
	checkAt(t, "reset", must(gorgonia.FromDense(d)), d, 1)
}

type deviceEngine struct{ gt.StdEng }

func (deviceEngine) AllocAccessible() bool { return false }

func TestRefusals(t *testing.T) {
	withStrides := func(strides ...int) *gt.Dense {
		d := gt.New(gt.WithBacking(ramp(4)))
		d.AP = gt.MakeAP(gt.Shape{2, 2}, strides, 0, gt.NotTriangle)
		return d
	}
	for d, want := range map[*gt.Dense]error{
		nil:               tensor.ErrNil,
		new(gt.Dense):     tensor.ErrNil,
		withStrides():     tensor.ErrShape,
		withStrides(9, 1): tensor.ErrShape,
		gt.New(gt.WithBacking([]string{"a", "b"})):                     dtype.ErrElementType,
		gt.New(gt.WithBacking(ramp(2)), gt.WithEngine(deviceEngine{})): gorgonia.ErrInaccessible,
	} {
		if _, err := gorgonia.FromDense(d); !errors.Is(err, want) {
			t.Errorf("FromDense: %v, want %v", err, want)
		}
	}
	for x, want := range map[*tensor.Tensor]error{
		nil:                               tensor.ErrNil,
		new(tensor.Tensor):                tensor.ErrNil,
		must(tensor.Zeros(dtype.BF16, 2)): dtype.ErrElementType,
		must(tensor.Zeros(dtype.I4, 2)):   dtype.ErrElementType,
	} {
		if _, err := gorgonia.ToDense(x); !errors.Is(err, want) {
			t.Errorf("ToDense: %v, want %v", err, want)
		}
	}
	if _, err := gorgonia.ToDenseAs[float32](nil); !errors.Is(err, tensor.ErrNil) {
		t.Errorf("ToDenseAs: %v", err)
	}
}
