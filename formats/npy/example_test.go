package npy_test

import (
	"bytes"
	"fmt"
	"log"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/formats/npy"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func Example() {
	weights := tensor.Must(tensor.FromSlice([]float32{1, 2, 3, 4, 5, 6}, 2, 3))
	var npz bytes.Buffer
	err := npy.EncodeNPZ(&npz, archive.Contents{Items: []archive.Item{
		archive.CastItem("weights", tensor.Must(weights.Transpose(0, 1)), dtype.F16),
	}})
	if err != nil {
		log.Fatal(err)
	}

	file, err := npy.Decode(npz.Bytes())
	if err != nil {
		log.Fatal(err)
	}
	defer file.Close()
	t := tensor.Must(file.Tensor("weights"))
	fmt.Println(t.DType(), t.Shape())
	fmt.Println(tensor.ToSlice[float32](t))
	// Output:
	// F16 [3 2]
	// [1 4 2 5 3 6] <nil>
}
