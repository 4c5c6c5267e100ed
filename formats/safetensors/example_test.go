package safetensors_test

import (
	"bytes"
	"fmt"
	"log"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/formats/safetensors"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func Example() {
	weight := tensor.Must(tensor.FromSlice([]float32{1, 2, 3, 4, 5, 6}, 2, 3))
	var out bytes.Buffer
	err := safetensors.Encode(&out, archive.Contents{
		Items:    []archive.Item{archive.CastItem("weight", weight, dtype.BF16)},
		Metadata: map[string]string{"format": "pt"},
	})
	if err != nil {
		log.Fatal(err)
	}

	file, err := safetensors.Decode(out.Bytes())
	if err != nil {
		log.Fatal(err)
	}
	defer file.Close()
	for _, e := range file.Entries() {
		fmt.Println(e.Name, e.DType, e.Shape, e.Size, file.Metadata())
	}
	// Output: weight BF16 [2 3] 12 map[format:pt]
}
