package tosa

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func halves() archive.Contents {
	t := must(tensor.FromSlice([]float32{1, -2, 0.5}, 3))
	return archive.Contents{Items: []archive.Item{archive.CastItem("h", t, dtype.F16), archive.CastItem("b", t, dtype.BF16)}}
}

func encoded(c archive.Contents, inlineLimit int64) []byte {
	var out bytes.Buffer
	if err := encode(&out, c, inlineLimit); err != nil {
		panic(err)
	}
	return out.Bytes()
}

// Each tensor has a file to itself, so that no other can settle its schema.
func TestRoundTrip(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, dt := range []dtype.DType{
		dtype.Bool, dtype.I4, dtype.I8, dtype.I16, dtype.I32, dtype.I64,
		dtype.F4E2M1, dtype.F8E4M3FN, dtype.F8E5M2, dtype.F8E8M0, dtype.F16, dtype.BF16, dtype.F32,
	} {
		for _, shape := range [][]int{{}, {2, 0}, {1}, {3, 5}, {2, 4, 8}} {
			values := make([]int8, must(tensor.Zeros(dt, shape...)).Len())
			for i := range values {
				values[i] = int8(random.IntN(8))
			}
			want := must(must(tensor.FromSlice(values, shape...)).Cast(dt))
			if len(shape) > 1 {
				want = must(want.Transpose(0, 1))
			}
			typ, _ := TypeOf(dt)
			data := must(EncodeConstant(typ, want))
			for _, limit := range []int64{0, maxFlatbuffer} {
				file := encoded(archive.Contents{Items: []archive.Item{archive.NewItem("é", want)}}, limit)
				f := must(Decode(file))
				if got := must(f.Tensor("é")); !must(tensor.Identical(got, want)) {
					t.Errorf("%v %v, limit %d: got %v, want %v", dt, shape, limit, got, want)
				}
				if len(file)%8 != 0 || !bytes.HasSuffix(file, data) {
					t.Errorf("%v %v, limit %d: the file does not end in the aligned constant", dt, shape, limit)
				}
				f.Close()
			}
		}
	}
}

func TestWrite(t *testing.T) {
	path := filepath.Join(t.TempDir(), "w.tosa")
	if err := Write(t.Context(), path, halves()); err != nil {
		t.Fatal(err)
	}
	f := must(Open(path))
	b := must(f.Tensor("b"))
	if got := must(b.Bytes()); !bytes.Equal(got, unhex("803f00c0003f")) {
		t.Errorf("got %x", got)
	}
	f.Close()
	if _, err := b.Clone(); !errors.Is(err, tensor.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}

func TestEncodeRefusesBeforeWriting(t *testing.T) {
	items := []archive.Item{archive.NewItem("x", must(tensor.Zeros(dtype.U8, 1))), archive.NewItem("x", must(tensor.Zeros(dtype.F64, 1)))}
	if long := int64(1) << 31; int64(int(long)) == long {
		items = append(items, archive.NewItem("x", must(must(tensor.Zeros(dtype.I8, 1)).BroadcastTo(int(long)))))
	}
	for _, item := range items {
		var out bytes.Buffer
		if err := Encode(&out, archive.Contents{Items: []archive.Item{item}}); !errors.Is(err, archive.ErrUnsupported) || out.Len() > 0 {
			t.Errorf("%v %v: %v after %d bytes", item.DType, item.Shape, err, out.Len())
		}
	}
}
