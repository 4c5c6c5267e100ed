package tensor

import (
	"fmt"

	"github.com/tensorbuf/tensorbuf/buffer"
	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/memory"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// FromBlob reads data as row-major elements of dt, and shares its memory.
//
// T is dt's own Go type, the unsigned integer of dt's width, int16 for F16 and
// BF16, or byte for any dtype. The length must match the shape exactly: for
// bytes, that is ceil(elements × bits / 8). One axis may be -1, if only one size
// fits it. No shape means a scalar.
func FromBlob[T dtype.Element](dt dtype.DType, data []T, shape ...int) (*Tensor, error) {
	fewest, most, err := view.BlobLen(dt, data)
	if err != nil {
		return nil, err
	}
	t := new(Tensor)
	if err := t.layout().Fit(shape, fewest, most); err != nil {
		if len(shape) == 0 {
			err = fmt.Errorf("%w; no shape means a scalar, and -1 a vector", err)
		}
		return nil, fmt.Errorf("reading %T of length %d as %v: %w", []T(nil), len(data), dt, err)
	}
	t.view().SetMemory(view.Pointer(data), dt)
	return t, nil
}

// FromSlice is [FromBlob] with the dtype whose Go type is T. It shares data.
func FromSlice[T dtype.Element](data []T, shape ...int) (*Tensor, error) {
	return FromBlob(dtype.Of[T](), data, shape...)
}

// FromBuffer returns a view of b whose first element is at offset. The offset
// and strides count elements. Strides may be negative or 0, and nil means
// row-major. Every element must lie inside b.
func FromBuffer(b *buffer.Buffer, offset int, shape, strides []int) (*Tensor, error) {
	whole := (*view.Block)(b).View()
	if err := whole.Check(); err != nil {
		return nil, err
	}
	t := new(Tensor)
	t.view().Share(whole)
	return t.unless(t.layout().SetChecked(offset, shape, strides, b.Len()))
}

// Zeros allocates a row-major tensor of zero bits, aligned to buffer.Alignment.
// That is the value 0 in every dtype but F8E8M0, which has none: there it is 2^-127.
func Zeros(dt dtype.DType, shape ...int) (*Tensor, error) {
	t := new(Tensor)
	if err := t.layout().SetRowMajor(shape); err != nil {
		return nil, err
	}
	return t.unless(t.view().Allocate(dt, memory.Zeroed))
}

// Ones is [Full] with the value 1.
func Ones(dt dtype.DType, shape ...int) (*Tensor, error) { return Full(dt, 1, shape...) }

// Full allocates a row-major tensor that holds value, cast to dt, in every
// element. [Fill] does the same to an existing tensor, and takes options.
func Full[T dtype.Element](dt dtype.DType, value T, shape ...int) (*Tensor, error) {
	return (*Scope)(nil).Full(dt, value, shape...)
}

// unless returns t, unless there is an error: no caller may see a half-made tensor.
func (t *Tensor) unless(err error) (*Tensor, error) {
	if err != nil {
		return nil, err
	}
	return t, nil
}
