package onnx_test

import (
	"bytes"
	"fmt"
	"log"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/formats/onnx"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func Example() {
	bias := tensor.Must(tensor.FromSlice([]float32{0.5, -2}, 2))
	var file bytes.Buffer
	err := onnx.Encode(&file, archive.Contents{Items: []archive.Item{archive.CastItem("bias", bias, dtype.BF16)}})
	if err != nil {
		log.Fatal(err)
	}

	f, err := onnx.Decode(file.Bytes())
	if err != nil {
		log.Fatal(err)
	}
	defer f.Close()
	for _, e := range f.Entries() {
		fmt.Println(e.Name, e.Type, e.Shape)
	}
	fmt.Println(onnx.Operators(f), "operators")
	// Output:
	// bias BFLOAT16 [2]
	// 0 operators
}
