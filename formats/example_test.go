package formats_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func Example() {
	folder, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)
	path := filepath.Join(folder, "weights.npz")

	bias := tensor.Must(tensor.FromSlice([]float32{0.5, -1, 65504}, 3))
	contents := archive.Contents{Items: []archive.Item{archive.CastItem("bias", bias, dtype.F16)}}
	if err := formats.Write(context.Background(), path, contents); err != nil {
		log.Fatal(err)
	}

	file, err := formats.Open(path)
	if err != nil {
		log.Fatal(err)
	}
	defer file.Close()
	half := tensor.Must(file.Tensor("bias"))
	fmt.Println(half.DType())
	fmt.Println(tensor.ToSlice[float32](half))
	// Output:
	// F16
	// [0.5 -1 65504] <nil>
}
