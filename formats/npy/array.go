package npy

import (
	"fmt"
	"io"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/formats/internal/container"
	"github.com/tensorbuf/tensorbuf/formats/internal/decoded"
	"github.com/tensorbuf/tensorbuf/internal/cast"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// array is one entry, with a function that reads its elements.
type array struct {
	archive.Entry
	element
	fortran bool
	start   int                    // the length of the header
	fetch   func() ([]byte, error) // returns the Size bytes after the header
	private bool                   // fetch returns a new copy each time
}

// readArray reads a header, and checks that the elements fit the size bytes
// that r has in all. Elements of an unknown width take all the rest.
func readArray(r io.Reader, size int64, void dtype.DType) (array, error) {
	h, err := readHeader(r)
	if err != nil {
		return array{}, err
	}
	count, err := layout.Count(h.shape)
	if err != nil {
		return array{}, corrupt("%w", err)
	}
	a := array{element: parseDescr(h.descr, void), fortran: h.fortran, start: h.start}
	a.Entry = archive.Entry{DType: a.dtype, Type: h.descr, Shape: h.shape, Size: size - int64(h.start)}
	if a.width > 0 {
		if int64(count) > a.Size/int64(a.width) {
			return array{}, corrupt("a %q array of shape %v has %d elements of %d bytes, but only %d bytes follow its header",
				a.Type, a.Shape, count, a.width, a.Size)
		}
		a.Size = int64(count) * int64(a.width)
	}
	return a, nil
}

func (a *array) tensor(source *container.Source) (*tensor.Tensor, error) {
	switch {
	case a.DType.IsValid():
	case a.void:
		return nil, fmt.Errorf("%w: NumPy saved the array as %q, which loses its dtype: name one whose width is %d bytes",
			archive.ErrAmbiguous, a.Type, a.width)
	default:
		return nil, fmt.Errorf("%w: the type %q has no dtype here", archive.ErrUnsupported, a.Type)
	}
	data, err := a.fetch()
	if err != nil {
		return nil, err
	}
	switch bits := a.DType.Real().BitSize(); {
	case bits < 8:
		size, _ := a.DType.ByteSize(len(data)) // at most len(data)
		codes := data
		if data, err = a.roomFor(codes, size); err == nil {
			err = pack(a.DType, data, codes)
		}
	case bits > 8 && a.bigEndian:
		swapped := data
		if data, err = a.roomFor(swapped, len(swapped)); err == nil {
			copy(data, swapped)
			cast.SwapBytes(data, bits/8)
		}
	}
	if err != nil {
		return nil, err
	}
	return source.Tensor(a.DType, data, a.Shape, a.strides())
}

func (a *array) strides() []int {
	if !a.fortran {
		return nil
	}
	strides, step := make([]int, len(a.Shape)), 1
	for axis, size := range a.Shape {
		strides[axis] = step
		step *= max(size, 1)
	}
	return strides
}

// roomFor returns size bytes to decode fetched bytes into. A private copy is
// decoded in place, so that a member is never in memory twice.
func (a *array) roomFor(fetched []byte, size int) ([]byte, error) {
	if a.private {
		return fetched[:size], nil
	}
	return decoded.Zeroed(size)
}

// pack joins elements that ml_dtypes keeps in the low bits of one byte each. The two slices may start together.
func pack(dt dtype.DType, packed, codes []byte) error {
	bits, isFloat := dt.BitSize(), dt.IsFloat()
	var pending, held, next int
	for i, code := range codes {
		// ml_dtypes ignores an integer's spare bits, but takes a float's for its sign.
		if isFloat && code>>bits != 0 {
			return corrupt("element %d is the byte %#02x, which is no %v", i, code, dt)
		}
		pending |= int(code) & (1<<bits - 1) << held
		if held += bits; held >= 8 {
			packed[next] = byte(pending)
			pending, held, next = pending>>8, held-8, next+1
		}
	}
	if held > 0 {
		packed[next] = byte(pending)
	}
	return nil
}
