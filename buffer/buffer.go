// Package buffer says where a tensor's bytes live: in aligned memory that the
// garbage collector owns, in a slice of yours, or in memory that something else
// owns, such as a C library.
//
// Only wrapped and pooled memory has an explicit end. Everything else stays valid
// for as long as a buffer, tensor or slice refers to it.
package buffer

import (
	"fmt"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/memory"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// The causes of failure, for errors.Is. Package tensor exports the same values.
var (
	// ErrNil reports a nil pointer, or a Buffer that no constructor made.
	ErrNil = view.ErrNil
	// ErrShape reports a length that is negative, or does not suit the dtype.
	ErrShape = layout.ErrShape
	// ErrTooLarge reports a size past [AllocationLimit], or past the address space.
	ErrTooLarge = memory.ErrTooLarge
	// ErrClosed reports a use of wrapped or pooled memory after [Buffer.Close].
	ErrClosed = memory.ErrClosed
)

// Buffer is a run of elements of one dtype. tensor.FromBuffer gives it a shape.
// Its methods are safe for concurrent use.
type Buffer view.Block

func (b *Buffer) view() *view.View { return (*view.Block)(b).View() }

// New allocates n elements of zero bits, aligned to [Alignment].
func New(dt dtype.DType, n int) (*Buffer, error) {
	var v view.View
	if err := v.Layout().SetRowMajor([]int{n}); err != nil {
		return nil, err
	}
	if err := v.Allocate(dt, memory.Zeroed); err != nil {
		return nil, err
	}
	return (*Buffer)(view.NewBlock(v.Base(), dt, n, nil, false)), nil
}

// FromBlob reads data as elements of dt, and shares its memory. T is a type
// that [dtype.CheckElement] accepts, or byte. The buffer holds as many sub-byte
// elements as fit.
func FromBlob[T dtype.Element](dt dtype.DType, data []T) (*Buffer, error) {
	_, n, err := view.BlobLen(dt, data)
	if err != nil {
		return nil, err
	}
	return (*Buffer)(view.NewBlock(view.Pointer(data), dt, n, nil, false)), nil
}

// Wrap borrows n elements at p, which may have any alignment. The memory must
// stay valid until [Buffer.Close], which calls release if it is not nil. No
// finalizer does so. If Wrap fails, the memory is still the caller's to release.
func Wrap(dt dtype.DType, p unsafe.Pointer, n int, release func()) (*Buffer, error) {
	return wrap(dt, p, n, release, false)
}

// WrapReadOnly is [Wrap] for memory that tensors must not write to.
func WrapReadOnly(dt dtype.DType, p unsafe.Pointer, n int, release func()) (*Buffer, error) {
	return wrap(dt, p, n, release, true)
}

func wrap(dt dtype.DType, p unsafe.Pointer, n int, release func(), readOnly bool) (*Buffer, error) {
	var l layout.Layout
	if err := l.SetRowMajor([]int{n}); err != nil {
		return nil, err
	}
	size, err := view.ByteSize(dt, &l)
	switch {
	case err != nil:
		return nil, err
	case p == nil && n > 0:
		return nil, fmt.Errorf("%w: cannot wrap %d %v elements at a nil pointer", ErrNil, n, dt)
	case uintptr(size) > ^uintptr(p):
		return nil, fmt.Errorf("%w: %d %v elements at %p pass the end of the address space", ErrTooLarge, n, dt, p)
	}
	return (*Buffer)(view.NewBlock(p, dt, n, memory.NewLifetime(release), readOnly)), nil
}

// DType returns the type of the elements, or the invalid zero value for a nil buffer.
func (b *Buffer) DType() dtype.DType {
	if b == nil {
		return 0
	}
	return b.view().DType()
}

// Len returns the number of elements.
func (b *Buffer) Len() int {
	if b == nil {
		return 0
	}
	return b.view().Layout().Len()
}

// ReadOnly reports whether tensors over b refuse writes.
func (b *Buffer) ReadOnly() bool { return b != nil && b.view().ReadOnly() }

// Bytes returns the buffer's own memory. Do not write to it if the buffer is
// read-only. For a wrapped or pooled buffer, the slice is valid only until [Buffer.Close].
func (b *Buffer) Bytes() ([]byte, error) { return b.view().Bytes() }

// Close ends a wrapped or pooled buffer. It waits for tensor calls in flight, and then
// calls the release function, once, on the caller's goroutine. Later calls on
// the buffer and on its tensors return [ErrClosed], and slices of its memory
// must no longer be used. On any other buffer, and a second time, Close does nothing.
//
// While a DLPack consumer has one of the tensors, the release is left to its deleter.
func (b *Buffer) Close() error {
	if b != nil {
		b.view().Lifetime().Close()
	}
	return nil
}
