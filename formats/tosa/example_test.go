package tosa_test

import (
	"fmt"
	"log"

	"github.com/tensorbuf/tensorbuf/formats/tosa"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func ExampleEncodeConstant() {
	weights := tensor.Must(tensor.FromSlice([]float32{1, -2, 0.5}, 3))
	data, err := tosa.EncodeConstant(tosa.BF16, weights)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("% x\n", data)
	fmt.Println(tensor.ToSlice[float32](tensor.Must(tosa.DecodeConstant(tosa.BF16, data, 3))))
	// Output:
	// 80 3f 00 c0 00 3f 00 00
	// [1 -2 0.5] <nil>
}
