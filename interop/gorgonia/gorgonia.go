// Package gorgonia converts to and from the Dense of gorgonia.org/tensor.
//
// [FromDense] shares any view. [ToDense] copies, because Gorgonia reorders the
// memory of a Dense in place. [ShareDense] never copies, and
// hands over transposed and sliced views too, for the operations that honor them.
//
// Gorgonia has no half, 8-bit float or sub-byte types. Convert their values with
// [ToDenseAs], or share their bits through [tensor.Tensor.Bitcast].
package gorgonia

import (
	"errors"
	"fmt"

	// Gorgonia asks for a version of this module that panics at start-up. Importing
	// it makes our newer one a direct requirement, which dependents inherit.
	_ "go4.org/unsafe/assume-no-moving-gc"
	gt "gorgonia.org/tensor"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// The causes of failure, for errors.Is, beside those of package tensor. An
// element type that the other side lacks gives dtype.ErrElementType.
var (
	// ErrMasked reports a Dense with masked elements, which a tensor cannot mark.
	ErrMasked = errors.New("masked elements")
	// ErrInaccessible reports a Dense whose memory Go cannot read, as on a GPU.
	ErrInaccessible = errors.New("memory is not accessible from Go")
)

// Element is a Go type that both Gorgonia and package tensor compute with.
type Element interface {
	bool | int | int8 | int16 | int32 | int64 | uint | uint8 | uint16 | uint32 | uint64 |
		float32 | float64 | complex64 | complex128
}

// elementType pairs a dtype with one of Gorgonia's.
type elementType struct {
	ours   dtype.DType
	theirs gt.Dtype
	share  func(*tensor.Tensor) (*gt.Dense, error)
}

func pair[T Element](theirs gt.Dtype) elementType {
	return elementType{dtype.Of[T](), theirs, share[T]}
}

// elementTypes lists int and uint last, so that a search by our dtype finds the sized type.
func elementTypes() [15]elementType {
	return [...]elementType{
		pair[float32](gt.Float32), pair[float64](gt.Float64), pair[bool](gt.Bool),
		pair[int8](gt.Int8), pair[int16](gt.Int16), pair[int32](gt.Int32), pair[int64](gt.Int64),
		pair[uint8](gt.Uint8), pair[uint16](gt.Uint16), pair[uint32](gt.Uint32), pair[uint64](gt.Uint64),
		pair[complex64](gt.Complex64), pair[complex128](gt.Complex128),
		pair[int](gt.Int), pair[uint](gt.Uint),
	}
}

func typeOfTensor(t *tensor.Tensor) (elementType, error) {
	if err := (*view.View)(t).Check(); err != nil {
		return elementType{}, err
	}
	for _, e := range elementTypes() {
		if e.ours == t.DType() {
			return e, nil
		}
	}
	return elementType{}, fmt.Errorf("%w: Gorgonia has no %v: convert the values with ToDenseAs[float32], "+
		"or share the bits with Bitcast to an unsigned dtype", dtype.ErrElementType, t.DType())
}

func typeOfDense(d *gt.Dense) (elementType, error) {
	if d == nil || d.Dtype().Type == nil {
		return elementType{}, fmt.Errorf("%w: Dense", tensor.ErrNil)
	}
	for _, e := range elementTypes() {
		if e.theirs == d.Dtype() {
			return e, nil
		}
	}
	return elementType{}, fmt.Errorf("%w: a tensor cannot hold Gorgonia's %v", dtype.ErrElementType, d.Dtype().Type)
}

// largestByte returns the largest byte among the elements of a Bool tensor, or 0 if it is empty.
func largestByte(t *tensor.Tensor) (int, error) {
	bytes, err := t.Bitcast(dtype.U8)
	if err != nil || t.Len() == 0 {
		return 0, err
	}
	stats, err := tensor.Stats(bytes)
	return int(stats.Max), err
}
