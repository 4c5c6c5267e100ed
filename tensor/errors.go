package tensor

import (
	"errors"

	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/memory"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// The causes of failure, for errors.Is. Package dtype has those that concern
// dtypes, element types, options and values.
var (
	// ErrNil reports a nil argument, or a Tensor or Buffer that no constructor made.
	ErrNil = view.ErrNil
	// ErrShape reports a shape that is invalid, or does not suit the data or the other operand.
	ErrShape = layout.ErrShape
	// ErrAxis reports an axis that is out of range, repeated, missing, or of the wrong size.
	ErrAxis = layout.ErrAxis
	// ErrIndex reports an index or range outside an axis, or a step of 0.
	ErrIndex = layout.ErrIndex
	// ErrNoView reports that no strides describe the result of View or Bitcast.
	ErrNoView = layout.ErrNoView
	// ErrNotContiguous reports a request for a slice of a view that has gaps or another order.
	ErrNotContiguous = view.ErrNotContiguous
	// ErrMisaligned reports a request for a typed slice of memory that is not aligned for it.
	ErrMisaligned = view.ErrMisaligned
	// ErrReadOnly reports a write to a read-only buffer.
	ErrReadOnly = view.ErrReadOnly
	// ErrOverlap reports a write to a view in which two indices share an element.
	ErrOverlap = view.ErrOverlap
	// ErrTooLarge reports an allocation past buffer.AllocationLimit.
	ErrTooLarge = memory.ErrTooLarge
	// ErrClosed reports a use of a tensor whose buffer or [Scope] is closed.
	ErrClosed = memory.ErrClosed
	// ErrFault reports wrapped memory that could not be reached, such as a mapped file that was cut short.
	ErrFault = memory.ErrFault
	// ErrEncoding reports JSON or bytes that are not the encoding of a tensor.
	ErrEncoding = errors.New("bad tensor encoding")
	// ErrInitialized reports unmarshaling into a Tensor that is not the zero value.
	ErrInitialized = errors.New("tensor is already initialized")
)
