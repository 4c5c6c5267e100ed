package tensor

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/memory"
	"github.com/tensorbuf/tensorbuf/internal/planner"
	"github.com/tensorbuf/tensorbuf/internal/summary"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// Bytes returns a contiguous tensor's own memory, which is little-endian. The
// spare bits after the last sub-byte element may belong to another view.
//
// Do not write to the slice if t is read-only. If t is in a [Scope], or its buffer
// is wrapped, pooled or mapped, the slice is valid only until that is closed.
func (t *Tensor) Bytes() ([]byte, error) { return t.view().Bytes() }

// Data returns a contiguous tensor's own memory as a []T, under the terms of
// [Tensor.Bytes]. It converts nothing: T is the dtype's own Go type, the unsigned
// integer of its width, or int16 for F16 and BF16. It fails if the memory is not
// aligned for T, or if T is bool and a byte is above 1.
func Data[T dtype.Element](t *Tensor) ([]T, error) {
	raw, err := t.Bytes()
	if err != nil {
		return nil, err
	}
	if err := dtype.CheckElement[T](t.DType()); err != nil {
		return nil, err
	}
	if len(raw) == 0 {
		return []T{}, nil
	}
	if !view.IsAligned[T](raw) {
		return nil, fmt.Errorf("%w: %s starts at %p, where no %T can; call Clone first",
			ErrMisaligned, t.view().Describe(), view.Pointer(raw), []T(nil))
	}
	if dtype.Of[T]() == dtype.Bool {
		if err := checkBools(t.view()); err != nil {
			return nil, err
		}
	}
	return view.Reinterpret[T](raw), nil
}

// checkBools refuses bytes that Go's bool operators would get wrong.
func checkBools(v *view.View) (err error) {
	hold, err := v.Hold()
	if err != nil {
		return err
	}
	defer hold.Release(&err)
	if i := summary.FirstAboveOne(v.Dense()); i >= 0 {
		return fmt.Errorf("%w: element %d is the byte %d, which is no Go bool; call ToSlice", dtype.ErrRange, i, v.Dense()[i])
	}
	return nil
}

// ToSlice returns t's values in row-major order, cast to T, in a new slice.
func ToSlice[T dtype.Element](t *Tensor, opts ...dtype.Option) ([]T, error) {
	if err := t.view().Check(); err != nil {
		return nil, err
	}
	var out Tensor
	source := valuesFor(dtype.Of[T](), t.view())
	if _, err := (*Tensor)(&source).castIn(nil, &out, dtype.Of[T](), opts); err != nil {
		return nil, err
	}
	return view.Reinterpret[T](out.view().Dense()), nil
}

// CopyToSlice is [ToSlice] into dst, whose length must be t.Len().
func CopyToSlice[T dtype.Element](dst []T, t *Tensor, opts ...dtype.Option) (err error) {
	hold, err := t.view().Hold()
	if err != nil {
		return err
	}
	defer hold.Release(&err)
	if len(dst) != t.Len() {
		return fmt.Errorf("%w: %s has %d elements, the slice has %d", ErrShape, t.view().Describe(), t.Len(), len(dst))
	}
	source := valuesFor(dtype.Of[T](), t.view())
	return planner.Pack(view.Pointer(dst), dtype.Of[T](), &source, opts...)
}

// valuesFor returns the view to cast from, to make Go values of dt. Bool to Bool
// would copy the bits, and a Go bool must be 0 or 1, so that goes by way of U8.
func valuesFor(dt dtype.DType, src *view.View) view.View {
	if dt == dtype.Bool && src.DType() == dtype.Bool {
		return src.As(dtype.U8)
	}
	return *src
}

// AppendBytes appends the bits of any view to dst, in row-major order and in the
// given byte order, which applies to each part of a complex number. Spare bits in
// the last byte are zero. It allocates only if dst lacks room. On failure it returns dst.
func (t *Tensor) AppendBytes(dst []byte, order binary.ByteOrder) ([]byte, error) {
	if order == nil {
		return dst, fmt.Errorf("%w: the byte order", ErrNil)
	}
	grown, err := appendPacked(dst, nil, t.view(), order.Uint16(littleEndianOne) != 1)
	if err != nil {
		return dst, err
	}
	return grown, nil
}

// littleEndianOne tells the byte orders apart, binary.NativeEndian included.
var littleEndianOne = []byte{1, 0}

// appendPacked appends a header and then the elements of src, and grows dst at most once.
func appendPacked(dst, header []byte, src *view.View, bigEndian bool) (_ []byte, err error) {
	hold, err := src.Hold()
	if err != nil {
		return nil, err
	}
	defer hold.Release(&err)

	size, err := view.ByteSize(src.DType(), src.Layout())
	if err != nil {
		return nil, err
	}
	if size > math.MaxInt-len(header) {
		return nil, fmt.Errorf("%w: the size in bytes of %s overflows int", ErrTooLarge, src.Describe())
	}
	grown, err := memory.Extend(dst, len(header)+size)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", src.Describe(), err)
	}
	if room := grown[len(dst)+len(header):]; bigEndian {
		err = planner.PackSwapped(room, src)
	} else {
		err = planner.Pack(view.Pointer(room), src.DType(), src)
	}
	if err != nil {
		return nil, err
	}
	copy(grown[len(dst):], header)
	if size > 0 {
		grown[len(grown)-1] &= lastByteMask(src.DType(), src.Layout().Len())
	}
	return grown, nil
}

// lastByteMask selects the bits that n packed elements use of their last byte.
func lastByteMask(dt dtype.DType, n int) byte { return 0xFF >> (-n * dt.BitSize() & 7) }
