package tensor

import (
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
)

// Scalar returns a new tensor of rank 0 that holds v, in the dtype whose Go type is T.
// Its memory is aligned for T, but not to buffer.Alignment.
func Scalar[T dtype.Element](v T) *Tensor {
	both := &struct { // one allocation serves the tensor and its element
		tensor Tensor
		value  T
	}{value: v}
	both.tensor.layout().Set(0, nil, nil)
	both.tensor.view().SetMemory(unsafe.Pointer(&both.value), dtype.Of[T]())
	return &both.tensor
}
