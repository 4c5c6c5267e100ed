package tensor_test

import (
	"fmt"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func Example() {
	bits := []uint16{0x3C00, 0x4000, 0x4200, 0x3800, 0xC400, 0x7C00}
	half := tensor.Must(tensor.FromBlob(dtype.F16, bits, 2, 3))
	columns := tensor.Must(half.Transpose(0, 1))
	fmt.Println(tensor.Must(columns.Cast(dtype.F8E4M3FN)))
	// Output:
	// tensor([[  1. ,   0.5],
	//         [  2. ,  -4. ],
	//         [  3. , 448. ]], shape=(3, 2), dtype=F8E4M3FN)
}

func ExampleCopy() {
	batch := tensor.Must(tensor.Zeros(dtype.F16, 2, 3))
	request := tensor.Must(tensor.FromSlice([]float32{0.5, 1, 2}, 3))
	if err := tensor.Copy(tensor.Must(batch.Select(0, 1)), request); err != nil {
		panic(err)
	}
	fmt.Println(batch)
	// Output:
	// tensor([[0. , 0. , 0. ],
	//         [0.5, 1. , 2. ]], shape=(2, 3), dtype=F16)
}

func ExampleValues() {
	var sum float32
	for value, err := range tensor.Values[float32](tensor.Must(tensor.Full(dtype.BF16, 1.5, 2, 2))) {
		if err != nil {
			panic(err)
		}
		sum += value
	}
	fmt.Println(sum)
	// Output: 6
}
