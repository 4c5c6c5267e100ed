package onnx_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/formats/onnx"
	"github.com/tensorbuf/tensorbuf/internal/onnx/onnxtype"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, what string, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("%s: got %v, want %v", what, err, want)
	}
}

func open(t *testing.T, path string) archive.File {
	t.Helper()
	f, err := onnx.Open(path)
	check(t, err)
	t.Cleanup(func() { _ = f.Close() })
	return f
}

func floats(t *tensor.Tensor) []float64 { return must(tensor.ToSlice[float64](t)) }

func identical(t *testing.T, what string, got, want *tensor.Tensor) {
	t.Helper()
	if !must(tensor.Identical(got, want)) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func filesUnder(t *testing.T, folders ...string) (paths []string) {
	for _, folder := range folders {
		check(t, filepath.WalkDir(folder, func(path string, _ fs.DirEntry, err error) error {
			if ext := filepath.Ext(path); ext == ".pb" || ext == ".onnx" {
				paths = append(paths, path)
			}
			return err
		}))
	}
	return paths
}

// everyDType returns reversed views of random bits, in each dtype that ONNX has.
func everyDType() (archive.Contents, map[string]*tensor.Tensor) {
	random := rand.New(rand.NewPCG(1, 2))
	c, tensors := archive.Contents{Metadata: map[string]string{"für": "a\nb"}}, map[string]*tensor.Tensor{}
	for _, dt := range dtype.All() {
		if _, ok := onnxtype.Of(dt); !ok {
			continue
		}
		for _, shape := range [][]int{{3, 5}, {}, {2, 0}} {
			t := must(tensor.Zeros(dt, shape...))
			data := must(t.Bytes())
			for i := range data {
				data[i] = byte(random.Uint32())
				if dt == dtype.Bool {
					data[i] &= 1
				}
			}
			name := fmt.Sprint(dt, shape)
			tensors[name] = must(t.Flip())
			c.Items = append(c.Items, archive.NewItem(name, tensors[name]))
		}
	}
	return c, tensors
}

func TestTensorsShareTheFile(t *testing.T) {
	for _, file := range []message{vector("w", 1).Nested(9, message{0, 0, 0, 0}), vector("w", 1).Nested(4, message{0, 0, 0, 0})} {
		f := must(onnx.Decode(file))
		w := must(f.Tensor("w"))
		file[len(file)-1] = 0x40
		if got := floats(w); got[0] != 2 {
			t.Errorf("got %v after a change to the file, want 2", got)
		}
		check(t, f.Close())
		_, err := w.Clone()
		wantError(t, "after Close", err, tensor.ErrClosed)
	}
}

func TestScopesAndEntriesWithNoDType(t *testing.T) {
	branch := func(v byte) message { return message{}.Nested(6, message{}.Nested(5, byteTensor("w", v))) }
	constant := message{}.Text(2, "w").Text(4, "Constant").Nested(5, message{}.Text(1, "value").Nested(5, byteTensor("", 5)))
	graph := message{}.Nested(1, message{}.Text(4, "If").Nested(5, branch(3)).Nested(5, branch(4))).
		Nested(5, byteTensor("w", 1)).Nested(5, byteTensor("w#2", 2)).
		Nested(5, vector("text", 8).Text(6, "abc")).Nested(5, vector("future", 99)).
		Nested(15, message{}.Nested(1, vector("sparse", 1)).Number(3, 9, 9))
	f := must(onnx.Decode(modelOf(graph).Nested(25, message{}.Nested(7, constant))))
	var got []string
	for _, e := range f.Entries() {
		if x, err := f.Tensor(e.Name); e.DType.IsValid() {
			got = append(got, fmt.Sprintf("%s=%v", e.Name, floats(must(x, err))))
		} else {
			wantError(t, e.Name, err, archive.ErrUnsupported)
			got = append(got, fmt.Sprint(e.Type, e.Shape))
		}
	}
	want := []string{"w=[1]", "w#2=[2]", "STRING[1]", "type 99[1]", "sparse FLOAT[9 9]", "w#3=[5]", "w#4=[3]", "w#5=[4]"}
	if !slices.Equal(got, want) || onnx.Operators(f) != 2 {
		t.Errorf("got %q and %d operators, want %q and 2", got, onnx.Operators(f), want)
	}
}

func TestWriterRefusals(t *testing.T) {
	small := archive.NewItem("small", must(tensor.Ones(dtype.F32)))
	huge := archive.NewItem("huge", must(must(tensor.Ones(dtype.U8)).BroadcastTo(1<<31-1)))
	for name, encode := range map[string]func(io.Writer, archive.Contents) error{"model": onnx.Encode, "tensor": onnx.EncodeTensor} {
		for _, items := range [][]archive.Item{{huge}, {small, huge}, {archive.NewItem("six", must(tensor.Ones(dtype.F6E2M3)))}} {
			var out bytes.Buffer
			wantError(t, name, encode(&out, archive.Contents{Items: items}), archive.ErrUnsupported)
			if out.Len() > 0 {
				t.Errorf("%s: wrote %d bytes before refusing", name, out.Len())
			}
		}
	}
}

func TestWriteKeepsWhatItWouldDestroy(t *testing.T) {
	contents, _ := everyDType()
	path := filepath.Join(t.TempDir(), "m.onnx")
	check(t, os.WriteFile(path+".data", []byte("another's"), 0o600))
	wantError(t, "foreign data", onnx.WriteWithLimit(t.Context(), path, contents, 0), fs.ErrExist)
	check(t, os.WriteFile(path, modelOf(message{}.Nested(1, message{}.Text(4, "Relu"))), 0o600))
	wantError(t, "runnable model", onnx.Write(t.Context(), path, contents), archive.ErrUnsupported)
	if onnx.Operators(open(t, path)) != 1 || string(must(os.ReadFile(path+".data"))) != "another's" {
		t.Error("a refused write changed a file")
	}
}

func TestExternalDataIsReplacedWholeOrNotAtAll(t *testing.T) {
	folder := t.TempDir()
	path := filepath.Join(folder, "m.onnx")
	save := func(ctx context.Context, w *tensor.Tensor, dt dtype.DType) error {
		return onnx.WriteWithLimit(ctx, path, archive.Contents{Items: []archive.Item{archive.CastItem("w", w, dt)}}, 0)
	}
	check(t, save(t.Context(), must(tensor.Full(dtype.F32, 1.5, 3)), dtype.F32))
	w := must(open(t, path).Tensor("w"))
	check(t, save(t.Context(), w, dtype.F16))
	canceled, cancel := context.WithCancel(t.Context())
	cancel()
	wantError(t, "canceled", save(canceled, w, dtype.F64), context.Canceled)
	identical(t, "w", must(open(t, path).Tensor("w")), must(tensor.Full(dtype.F16, 1.5, 3)))
	if files := must(os.ReadDir(folder)); len(files) != 2 {
		t.Errorf("got %v, want a model and its data", files)
	}
}
