// Gorgonia multiplies by half-precision weights in Gorgonia, and brings the result back.
package main

import (
	"fmt"
	"log"

	gt "gorgonia.org/tensor"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/interop/gorgonia"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	// The float16 bits of 1, 2, 3 and 4. Gorgonia has no half type, so they are cast.
	half := tensor.Must(tensor.FromBlob(dtype.F16, []uint16{0x3C00, 0x4000, 0x4200, 0x4400}, 2, 2))
	weights, err := gorgonia.ToDenseAs[float32](half)
	if err != nil {
		return err
	}
	input, err := gorgonia.ToDense(tensor.Must(tensor.FromSlice([]float32{1, 0, 0, 1, 1, 1}, 3, 2)))
	if err != nil {
		return err
	}
	product, err := input.MatMul(weights)
	if err != nil {
		return err
	}
	fmt.Printf("The product, in Gorgonia:\n%v\n", product)

	column, err := product.Slice(nil, gt.S(1))
	if err != nil {
		return err
	}
	shared, err := gorgonia.FromDense(column.(*gt.Dense)) // no copy
	if err != nil {
		return err
	}
	result, err := shared.Cast(dtype.BF16)
	if err != nil {
		return err
	}
	fmt.Printf("Its second column, as bfloat16:\n%v\n", result)
	return nil
}
