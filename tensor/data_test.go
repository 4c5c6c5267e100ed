package tensor_test

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"testing"

	"github.com/x448/float16"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func TestHalfBitsAreShared(t *testing.T) {
	shorts := []int16{0x3C00, -0x4000}
	x := must(tensor.FromBlob(dtype.F16, shorts, 2))
	must(tensor.Data[float16.Float16](x))[0] = float16.Fromfloat32(0.5)
	wantValues(t, x, []float32{0.5, -2}, 2)
	if shorts[0] != 0x3800 || must(tensor.Data[dtype.Float16](x))[1].Float32() != -2 {
		t.Errorf("got %x", shorts)
	}
	x.Shape()[0], x.Strides()[0] = 7, 7
	if x.Dim(-1) != 2 || x.Strides()[0] != 1 || x.Dim(1) != -1 {
		t.Errorf("got shape %v, strides %v", x.Shape(), x.Strides())
	}
}

func TestSetAndAtOnEveryDType(t *testing.T) {
	for _, dt := range dtype.All() {
		for i := range 5 {
			x := must(tensor.Zeros(dt, 5))
			want := must(tensor.ToSlice[complex128](x))
			want[i] = 1
			if err := tensor.Set(x, true, i-5); err != nil {
				t.Fatal(err)
			}
			wantValues(t, x, want, 5)
			for j := range want {
				if got := must(tensor.At[complex128](x, j)); got != want[j] {
					t.Errorf("%v: element %d is %v, want %v", dt, j, got, want[j])
				}
			}
		}
	}
	if got := must(tensor.At[complex128](must(tensor.Full(dtype.C64, 1.5-2i)))); got != 1.5-2i {
		t.Errorf("got %v", got)
	}
}

func TestAnyNonZeroByteIsTrue(t *testing.T) {
	x := must(tensor.FromBlob(dtype.Bool, []byte{0, 2, 255}, 3))
	want := []bool{false, true, true}
	wantValues(t, x, want, 3)
	if !slices.Equal(collect[bool](x), want) || must(tensor.At[bool](x, 1)) != want[1] ||
		!must(tensor.Equal(x, must(tensor.FromSlice(want, 3)))) {
		t.Error("a byte above 1 was not read as true")
	}
}

func TestAppendBytesBigEndian(t *testing.T) {
	for want, x := range map[string]*tensor.Tensor{
		"\x3c\x00":                         must(tensor.Ones(dtype.F16)),
		"\x3f\x80\x00\x00\xc0\x00\x00\x00": must(tensor.Full(dtype.C64, 1-2i)),
		"\x11\x01":                         must(tensor.Ones(dtype.U4, 3)),
	} {
		if got := must(x.AppendBytes([]byte("ab"), binary.BigEndian)); string(got) != "ab"+want {
			t.Errorf("%v: got %x", x, got)
		}
	}
}

func TestCopyBroadcastsAndOverlaps(t *testing.T) {
	x := must(tensor.Zeros(dtype.F16, 2, 2))
	if err := tensor.Copy(x, must(tensor.FromSlice([]int{1, 2}, 1, 1, 2))); err != nil {
		t.Fatal(err)
	}
	wantValues(t, x, []int{1, 2, 1, 2}, 2, 2)
	if err := tensor.Copy(x, must(x.Transpose(0, 1))); err != nil {
		t.Fatal(err)
	}
	wantValues(t, x, []int{1, 1, 2, 2}, 2, 2)
}

func collect[T dtype.Element](x *tensor.Tensor) (all []T) {
	for value, err := range tensor.Values[T](x) {
		all = append(all, must(value, err))
	}
	return all
}

func TestStreamsCrossBoxes(t *testing.T) {
	const rows, columns = 3, 9001
	data, transposed := make([]float64, rows*columns), make([]float64, rows*columns)
	for i := range data {
		data[i], transposed[i%columns*rows+i/columns] = float64(i), float64(i)
	}
	dense := must(tensor.FromSlice(data, rows, columns))
	strided := must(must(tensor.FromSlice(transposed, columns, rows)).Transpose(0, 1))
	if !slices.Equal(collect[float64](strided), data) {
		t.Error("Values is out of order")
	}
	for _, want := range []bool{true, false} {
		if must(tensor.Equal(dense, strided)) != want || must(tensor.Identical(dense, strided)) != want ||
			must(tensor.AllClose(dense, strided, 0, 0.5)) != want {
			t.Errorf("want %v from every comparison", want)
		}
		data[len(data)-1]++
	}
}

func TestComparisons(t *testing.T) {
	nan, inf := math.NaN(), math.Inf(1)
	for _, c := range []struct {
		a, b                    float64
		equal, identical, close bool
	}{
		{0, math.Copysign(0, -1), true, false, true},
		{nan, nan, false, true, false},
		{inf, inf, true, true, true},
		{1, inf, false, false, false},
		{-inf, inf, false, false, false},
		{1, 2, false, false, true}, // The tolerance scales with b.
		{2, 1, false, false, false},
	} {
		for _, dt := range []dtype.DType{dtype.BF16, dtype.F32, dtype.F64, dtype.C64, dtype.C128} {
			a, b := must(tensor.Full(dt, c.a, 2)), must(tensor.Full(dt, c.b, 2))
			scalar := must(tensor.Full(dtype.F16, c.b))
			if must(tensor.Equal(a, b)) != c.equal || must(tensor.Identical(a, b)) != c.identical ||
				must(tensor.AllClose(a, scalar, 0.5, 0.25)) != c.close {
				t.Errorf("%v: want %+v", dt, c)
			}
		}
	}
	spare := must(tensor.FromBlob(dtype.U4, []byte{0x11, 0xF1}, 3))
	if !must(tensor.Equal(spare, must(tensor.Ones(dtype.U4, 3)))) || must(tensor.Equal(spare, must(tensor.Ones(dtype.U4, 1, 3)))) {
		t.Error("Equal must ignore spare bits, and mind the shape")
	}
	if got := must(must(spare.Clone()).Bytes()); !bytes.Equal(got, []byte{0x11, 0x01}) {
		t.Errorf("a clone has the bytes %x", got)
	}
}

func TestLargeBigEndianBytes(t *testing.T) {
	values := make([]uint32, 200_003)
	var want []byte
	for i := range values {
		values[i] = uint32(i) * 2654435761
		want = binary.BigEndian.AppendUint32(want, values[i])
	}
	if got := must(must(tensor.FromSlice(values, -1)).AppendBytes(nil, binary.BigEndian)); !slices.Equal(got, want) {
		t.Error("the bytes differ from those of encoding/binary")
	}
}
