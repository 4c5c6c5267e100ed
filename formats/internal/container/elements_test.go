package container

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func randomTensor(r *rand.Rand, dt dtype.DType, n int) *tensor.Tensor {
	size, _ := dt.ByteSize(n)
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(r.Uint32())}).Read(data)
	return tensor.Must(tensor.FromBlob(dt, data, n))
}

func inPieces(dt dtype.DType, n int, pieces ...*tensor.Tensor) archive.Item {
	return archive.Item{Name: "x", DType: dt, Shape: []int{n}, Produce: func(write func(*tensor.Tensor, ...dtype.Option) error) error {
		for _, piece := range pieces {
			_ = write(piece) // a dropped error must still come out
		}
		return nil
	}}
}

// checkElements writes to a plain writer and to a file, after one byte that upsets any alignment.
func checkElements(t *testing.T, item archive.Item, whole *tensor.Tensor, order binary.ByteOrder) {
	t.Helper()
	want, err := tensor.Must(whole.Cast(item.DType)).AppendBytes([]byte{7}, order)
	write := func(w io.Writer) error {
		_, err := w.Write([]byte{7})
		return errors.Join(err, WriteElements(w, item, order))
	}
	var plain, spooled bytes.Buffer
	s := newSpool(t.Context(), &spooled)
	defer s.release()
	if err := errors.Join(err, write(&plain), write(s), s.flush()); err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(plain.Bytes(), want) || !bytes.Equal(spooled.Bytes(), want) {
		t.Errorf("%v to %v %v, %v: wrong bytes", whole.DType(), item.DType, item.Shape, order)
	}
}

func TestPiecesGiveTheBytesOfTheWhole(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, to := range dtype.All() {
		for _, from := range []dtype.DType{to, dtype.F16, dtype.I4} {
			for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
				sizes := []int{r.IntN(4), r.IntN(20), 0, 1, r.IntN(100), r.IntN(9)}
				n := 0
				for _, size := range sizes {
					n += size
				}
				whole := randomTensor(r, from, n)
				if r.IntN(2) == 0 {
					whole = tensor.Must(whole.Flip())
				}
				pieces, err := whole.Split(0, sizes...)
				if err != nil {
					t.Fatal(err)
				}
				checkElements(t, inPieces(to, n, pieces...), whole, order)
			}
		}
	}
}

func TestTensorsOfManyBlocks(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	flat := randomTensor(r, dtype.BF16, 1201*1301)
	for _, to := range []dtype.DType{dtype.BF16, dtype.F16, dtype.F6E2M3} {
		for _, v := range []*tensor.Tensor{flat, tensor.Must(tensor.Must(flat.Reshape(1201, -1)).Transpose(0, 1))} {
			checkElements(t, archive.CastItem("x", v, to, dtype.NoSaturate), v, binary.LittleEndian)
		}
	}
}

func TestWrongCountIsRefused(t *testing.T) {
	three := tensor.Must(tensor.Ones(dtype.F32, 3))
	for _, n := range []int{2, 3, 7} {
		if err := WriteElements(io.Discard, inPieces(dtype.F16, n, three, three), binary.LittleEndian); !errors.Is(err, tensor.ErrShape) {
			t.Errorf("6 elements for %d: %v", n, err)
		}
	}
}

func TestStrictErrorCountsInTheWhole(t *testing.T) {
	values := make([]float32, blockBytes+5)
	values[blockBytes+2] = 1e9
	item := archive.CastItem("x", tensor.Must(tensor.FromSlice(values, -1)), dtype.F16, dtype.Strict)
	err := WriteElements(io.Discard, item, binary.LittleEndian)
	if misfit, ok := errors.AsType[*dtype.RangeError](err); !ok || misfit.Index != blockBytes+2 {
		t.Errorf("got %v", err)
	}
}

func TestCheckRefuses(t *testing.T) {
	good := inPieces(dtype.F32, 1)
	with := func(change func(*archive.Item)) []archive.Item {
		items := []archive.Item{good}
		change(&items[0])
		return items
	}
	for _, c := range []struct {
		items []archive.Item
		want  error
	}{
		{[]archive.Item{good}, nil},
		{[]archive.Item{good, good}, archive.ErrUnsupported},
		{with(func(i *archive.Item) { i.Name = "\xff" }), archive.ErrUnsupported},
		{with(func(i *archive.Item) { i.DType = dtype.C64 }), archive.ErrUnsupported},
		{with(func(i *archive.Item) { i.DType = 0 }), dtype.ErrInvalid},
		{with(func(i *archive.Item) { i.Shape = []int{-1} }), tensor.ErrShape},
		{with(func(i *archive.Item) { i.Shape = []int{math.MaxInt, 2} }), tensor.ErrShape},
		{with(func(i *archive.Item) { i.Produce = nil }), tensor.ErrNil},
	} {
		if err := Check(archive.Contents{Items: c.items}, dtype.DType.IsFloat); !errors.Is(err, c.want) {
			t.Errorf("got %v, want %v", err, c.want)
		}
	}
}

func TestSiblings(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"a", "b"} {
		if err := os.WriteFile(filepath.Join(dir, name), slices.Repeat([]byte(name), 5000), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	a, err := Map(filepath.Join(dir, "a"))
	if err != nil {
		t.Fatal(err)
	}
	b, err := a.Sibling("b")
	if again, _ := a.Sibling("./b"); err != nil || again != b || b.Bytes()[4999] != 'b' {
		t.Fatalf("b is not mapped once: %v", err)
	}
	for _, name := range []string{"", "../b", "x/../../b", filepath.Join(dir, "b"), "b\x1b"} {
		if _, err := a.Sibling(name); !errors.Is(err, archive.ErrCorrupt) {
			t.Errorf("%q: %v", name, err)
		}
	}
	x := tensor.Must(b.Tensor(dtype.U8, b.Bytes(), []int{5000}, nil))
	if err := tensor.Fill(x, 1); !errors.Is(err, tensor.ErrReadOnly) {
		t.Errorf("write: %v", err)
	}
	if err := errors.Join(a.Close(), a.Close()); err != nil {
		t.Fatal(err)
	}
	if _, err := x.Clone(); !errors.Is(err, tensor.ErrClosed) {
		t.Errorf("read after Close: %v", err)
	}
}
