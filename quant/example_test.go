package quant_test

import (
	"fmt"
	"log"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/quant"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func Example() {
	weights := tensor.Must(tensor.FromSlice([]float32{0.1, -0.5, 1.4, 3, 10, 20, -30, 48}, 2, 4))
	q, err := quant.Quantize(weights, quant.MXFP4)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensor.ToSlice[float32](q.Scales))
	fmt.Println(tensor.ToSlice[float32](q.Elements))
	fmt.Println(tensor.ToSlice[float32](tensor.Must(q.Dequantize(dtype.BF16))))
	// Output:
	// [0.5 8] <nil>
	// [0 -1 3 6 1 2 -4 6] <nil>
	// [0 -0.5 1.5 3 8 16 -32 48] <nil>
}

// Elements and scales that exist already are read where they lie.
func ExampleQuantized_DequantizeRows() {
	q := quant.Quantized{
		Scheme:   quant.MXFP4,
		Elements: tensor.Must(tensor.FromBlob(dtype.F4E2M1, []byte{0x21, 0xf4}, 2, 2)),
		Scales:   tensor.Must(tensor.FromBlob(dtype.F8E8M0, []byte{127, 129}, 2, 1)),
	}
	fmt.Println(tensor.ToSlice[float32](tensor.Must(q.DequantizeRows(dtype.F32, 1, 1))))
	// Output: [8 -24] <nil>
}
