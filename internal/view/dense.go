package view

import (
	"fmt"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/memory"
)

// ByteSize returns the size of the elements of l once packed, or memory.ErrTooLarge.
func ByteSize(dt dtype.DType, l *layout.Layout) (int, error) {
	if err := CheckDType(dt); err != nil {
		return 0, err
	}
	size, ok := dt.ByteSize(l.Len())
	if !ok {
		return 0, fmt.Errorf("%w: the size in bytes of %v %s overflows int", memory.ErrTooLarge, dt, layout.Format(l.Shape()))
	}
	return size, nil
}

// Allocate gives v, whose layout is row-major from offset 0, new memory from
// memory.Zeroed or memory.Unzeroed.
func (v *View) Allocate(dt dtype.DType, allocate func(size int) ([]byte, error)) error {
	size, err := ByteSize(dt, &v.layout)
	if err != nil {
		return err
	}
	data, err := allocate(size)
	if err != nil {
		return fmt.Errorf("%v %s: %w", dt, layout.Format(v.layout.Shape()), err)
	}
	v.SetMemory(Pointer(data), dt)
	return nil
}

// Address returns the byte in which the element at an offset starts, and the bit within it.
func (v *View) Address(offset int) (p unsafe.Pointer, bit uint) {
	position := uint64(offset) * uint64(v.dtype.BitSize())
	return unsafe.Add(v.base, position/8), uint(position % 8)
}

// IsContiguous reports whether the elements are in row-major order from the start of a byte.
func (v *View) IsContiguous() bool {
	return v.layout.IsContiguous() && v.layout.Offset()*v.dtype.BitSize()%8 == 0
}

// Dense returns the bytes of a view that is contiguous. The spare bits of the
// last byte may belong to a neighbor.
func (v *View) Dense() []byte {
	size, _ := v.dtype.ByteSize(v.layout.Len())
	p, _ := v.Address(v.layout.Offset())
	return unsafe.Slice((*byte)(p), size)
}

// Bytes is Dense with every check.
func (v *View) Bytes() ([]byte, error) {
	if err := v.Check(); err != nil {
		return nil, err
	}
	if !v.IsContiguous() {
		return nil, fmt.Errorf("%w: %s has offset %d and strides %s; call Contiguous first",
			ErrNotContiguous, v.Describe(), v.layout.Offset(), layout.Format(v.layout.Strides()))
	}
	return v.Dense(), nil
}

// Pointer returns the address of a slice's first element.
func Pointer[T dtype.Element](data []T) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(data)) }

// SizeOf returns the size of T in bytes.
func SizeOf[T dtype.Element]() int {
	var zero T
	return int(unsafe.Sizeof(zero))
}

// IsAligned reports whether data can be read as a []T.
func IsAligned[T dtype.Element](data []byte) bool {
	var zero T
	return uintptr(Pointer(data))%unsafe.Alignof(zero) == 0
}

// Reinterpret reads the memory of a slice as another type, for which it must be aligned.
func Reinterpret[To, From dtype.Element](data []From) []To {
	return unsafe.Slice((*To)(Pointer(data)), len(data)*SizeOf[From]()/SizeOf[To]())
}
