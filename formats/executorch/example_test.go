package executorch_test

import (
	"fmt"
	"log"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/executorch"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func Example() {
	halves := tensor.Must(tensor.FromBlob(dtype.F16, []uint16{0x3C00, 0xC000}, 2))
	data, err := executorch.ToByteArray(halves)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("% x\n", data)
	fmt.Println(tensor.ToSlice[float32](tensor.Must(executorch.FromByteArray(data))))
	// Output:
	// 05 01 00 00 00 02 3c 00 c0 00
	// [1 -2] <nil>
}
