//go:build ((linux && !android) || darwin || windows) && (amd64 || arm64)

package dlpack_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/tensorbuf/tensorbuf/interop/dlpack"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// Go plays both parts here. Usually the pointer goes to another library, or comes from one.
func Example() {
	values := []float32{1, 2, 3, 4, 5, 6}
	columns := tensor.Must(tensor.Must(tensor.FromSlice(values, 2, 3)).Transpose(0, 1))
	managed, err := dlpack.Export(columns) // a DLManagedTensorVersioned*
	if err != nil {
		log.Fatal(err)
	}

	shared, owner, err := dlpack.Import(managed)
	if err != nil {
		log.Fatal(err)
	}
	if err := tensor.Set(shared, float32(60), 2, 1); err != nil {
		log.Fatal(err)
	}
	fmt.Println(shared.Shape(), shared.Strides(), values)

	owner.Close() // calls the deleter
	_, err = shared.Clone()
	fmt.Println(errors.Is(err, tensor.ErrClosed))
	// Output:
	// [3 2] [1 3] [1 2 3 4 5 60]
	// true
}
