package gorgonia_test

import (
	"fmt"
	"log"

	"github.com/tensorbuf/tensorbuf/interop/gorgonia"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func Example() {
	x := tensor.Must(tensor.FromSlice([]float32{1, 2, 3, 4}, 2, 2))
	d, err := gorgonia.ToDense(x)
	if err != nil {
		log.Fatal(err)
	}
	square, err := d.MatMul(d)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensor.ToSlice[float32](tensor.Must(gorgonia.FromDense(square))))
	// Output: [7 10 15 22] <nil>
}
