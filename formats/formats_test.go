package formats_test

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var sample = tensor.Must(tensor.Must(tensor.FromSlice([]float32{1, -2, 0.5, 4, 5, 6}, 2, 3)).Transpose(0, 1))

func only(item archive.Item) archive.Contents { return archive.Contents{Items: []archive.Item{item}} }

// sampleIn checks that a file holds the sample alone, and returns it.
func sampleIn(t *testing.T, dt dtype.DType) func(archive.File, error) *tensor.Tensor {
	return func(f archive.File, err error) *tensor.Tensor {
		t.Helper()
		must(t, err)
		t.Cleanup(func() { must(t, f.Close()) })
		got := tensor.Must(f.Tensor(f.Entries()[0].Name))
		if same, err := tensor.Identical(got, tensor.Must(sample.Cast(dt))); !same || len(f.Entries()) != 1 {
			t.Errorf("got %v of %v: %v", got, f.Entries(), err)
		}
		return got
	}
}

func TestEveryFormatByNameAndByContent(t *testing.T) {
	for _, name := range []string{"a.SafeTensors", "a.NPY", "a.npz", "a.Onnx", "a.pb", "a.TOSA", "a.executorch"} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			must(t, formats.Write(t.Context(), name, only(archive.NewItem("w", sample))))
			read := sampleIn(t, dtype.F32)(formats.Open(name, formats.WithRaw(dtype.U8, nil)))
			must(t, formats.Write(t.Context(), name, only(archive.CastItem("w", read, dtype.F16))))

			check := sampleIn(t, dtype.F16)
			data, err := os.ReadFile(name)
			must(t, errors.Join(err, os.WriteFile("blob", data, 0o600)))
			check(formats.Open("blob"))
			check(formats.Decode(data))
		})
	}
}

func TestSignatureOverrulesAWrongExtension(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, errors.Join(formats.Write(t.Context(), "a.npy", only(archive.NewItem("w", sample))), os.Rename("a.npy", "a.safetensors")))
	sampleIn(t, dtype.F32)(formats.Open("a.safetensors"))
}

func TestFolderAndIndex(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, path := range []string{"m/", "A.Safetensors.Index.JSON"} {
		c := only(archive.NewItem("w", sample))
		must(t, formats.Write(t.Context(), path, c))
		sampleIn(t, dtype.F32)(formats.Open(path))
		outputs, err := formats.Outputs(path, c)
		must(t, err)
		sampleIn(t, dtype.F32)(formats.Open(outputs[0]))
	}
}

func TestRaw(t *testing.T) {
	t.Chdir(t.TempDir())
	item := archive.CastItem("w", sample, dtype.BF16)
	err := formats.Write(t.Context(), "a.BIN", only(item))
	if !errors.Is(err, archive.ErrUnsupported) || !strings.Contains(err.Error(), ".raw") || !strings.Contains(err.Error(), ".safetensors") {
		t.Errorf("writing .bin: %v", err)
	}
	must(t, errors.Join(formats.Write(t.Context(), "a.RAW", only(item)), os.Rename("a.RAW", "a.BIN")))
	data, err := os.ReadFile("a.BIN")
	if want := []byte{0x80, 0x3F, 0x80, 0x40, 0, 0xC0, 0xA0, 0x40, 0, 0x3F, 0xC0, 0x40}; !slices.Equal(data, want) {
		t.Errorf("got %x: %v", data, err)
	}
	check := sampleIn(t, dtype.BF16)
	check(formats.Open("a.BIN", formats.WithRaw(dtype.BF16, []int{-1, 2})))
	check(formats.Decode(data, formats.WithRaw(dtype.BF16, []int{3, 2})))
	if _, err := formats.Open("a.BIN"); !errors.Is(err, archive.ErrAmbiguous) {
		t.Errorf("no dtype: %v", err)
	}
	if _, err := formats.Open("a.BIN", formats.WithRaw(dtype.BF16, []int{5})); !errors.Is(err, tensor.ErrShape) {
		t.Errorf("wrong shape: %v", err)
	}
	if err := formats.Write(t.Context(), "b.raw", archive.Contents{}); !errors.Is(err, archive.ErrUnsupported) {
		t.Errorf("no tensor: %v", err)
	}
	if err := formats.Write(t.Context(), "b.txt", only(item)); !errors.Is(err, archive.ErrUnsupported) {
		t.Errorf("unknown extension: %v", err)
	}
}

func TestPointersAndEmptyFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"a.safetensors", "a.npz", "a.onnx", "a.tosa", "a.executorch", "a"} {
		must(t, os.WriteFile(name, nil, 0o600))
		if _, err := formats.Open(name); err == nil || !strings.HasPrefix(err.Error(), name+": ") {
			t.Errorf("empty %s: %v", name, err)
		}
		must(t, os.WriteFile(name, []byte("version https://git-lfs.github.com/spec/v1\r\noid sha256:00\r\nsize 9\r\n"), 0o600))
		if _, err := formats.Open(name, formats.WithRaw(dtype.U8, nil)); err == nil || !strings.Contains(err.Error(), "Git LFS") {
			t.Errorf("pointer %s: %v", name, err)
		}
	}
}

func TestCastItemLosesNoValueUnlessTold(t *testing.T) {
	t.Chdir(t.TempDir())
	large := tensor.Must(tensor.FromSlice([]float32{1, 1e6}, 2))
	if err := formats.Write(t.Context(), "a.raw", only(archive.CastItem("w", large, dtype.F16))); !errors.Is(err, dtype.ErrRange) {
		t.Errorf("by default: %v", err)
	}
	for option, want := range map[dtype.Option]string{dtype.Saturate: "\x00\x3c\xff\x7b", dtype.NoSaturate: "\x00\x3c\x00\x7c"} {
		must(t, formats.Write(t.Context(), "a.raw", only(archive.CastItem("w", large, dtype.F16, option))))
		if got, err := os.ReadFile("a.raw"); string(got) != want {
			t.Errorf("%v: got %x, want %x: %v", option, got, want, err)
		}
	}
}
