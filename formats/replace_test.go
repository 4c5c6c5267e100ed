package formats_test

import (
	"errors"
	"io/fs"
	"os"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func TestKeepExistingSparesAFileThatAppearsMeanwhile(t *testing.T) {
	values := tensor.Must(tensor.FromSlice([]float32{1}, 1))
	for _, path := range []string{"a.safetensors", "a.index.json", "a.npy", "a.npz", "a.onnx", "a.pb", "a.tosa", "a.executorch", "a.raw"} {
		t.Chdir(t.TempDir())
		item := archive.NewItem("w", values)
		item.Produce = func(write func(*tensor.Tensor, ...dtype.Option) error) error {
			return errors.Join(os.WriteFile(path, []byte("theirs"), 0o600), write(values))
		}
		if err := formats.Write(t.Context(), path, archive.Contents{Items: []archive.Item{item}, KeepExisting: true}); !errors.Is(err, fs.ErrExist) {
			t.Errorf("%s: %v", path, err)
		}
		data, _ := os.ReadFile(path)
		if files, _ := os.ReadDir("."); string(data) != "theirs" || len(files) != 1 {
			t.Errorf("%s holds %q, among %v", path, data, files)
		}
	}
}
