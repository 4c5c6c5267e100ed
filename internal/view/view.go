// Package view joins memory, a dtype and a layout. A tensor.Tensor is a View
// and a buffer.Buffer is a Block under another name, so the module's packages
// reach inside with a pointer conversion while users see no fields.
package view

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/memory"
)

// The causes of failure, which packages buffer and tensor export and describe.
var (
	ErrNil           = errors.New("nil or uninitialized value")
	ErrReadOnly      = errors.New("memory is read-only")
	ErrOverlap       = errors.New("indices share an element")
	ErrNotContiguous = errors.New("not contiguous")
	ErrMisaligned    = errors.New("memory is misaligned")
)

// View is a strided array. A plain copy of one is safe.
type View struct {
	// The element at offset i starts i*dtype.BitSize() bits after base, which
	// may have any alignment, and may be nil when there are no elements.
	base     unsafe.Pointer
	life     *memory.Lifetime
	layout   layout.Layout
	dtype    dtype.DType
	readOnly bool
}

// New returns a writable view of raw memory that needs no hold. It trusts its arguments.
func New(base unsafe.Pointer, dt dtype.DType, l layout.Layout) View {
	return View{base: base, dtype: dt, layout: l}
}

// SetMemory is New in place, and leaves the layout as it is.
func (v *View) SetMemory(base unsafe.Pointer, dt dtype.DType) {
	v.base, v.life, v.dtype, v.readOnly = base, nil, dt, false
}

// Share gives v everything of src but its layout, which the caller derives.
func (v *View) Share(src *View) {
	v.base, v.life, v.dtype, v.readOnly = src.base, src.life, src.dtype, src.readOnly
}

// As returns v read as another dtype of the same width.
func (v *View) As(dt dtype.DType) View {
	other := *v
	other.dtype = dt
	return other
}

// Bitcast sets v to the bits of src, read as another dtype.
func (v *View) Bitcast(src *View, dt dtype.DType) error {
	if err := CheckDType(dt); err != nil {
		return err
	}
	skip, err := v.layout.Rescale(&src.layout, src.dtype.BitSize(), dt.BitSize())
	if err != nil {
		return err
	}
	v.Share(src)
	v.base, v.dtype = unsafe.Add(src.base, skip), dt
	return nil
}

// Base returns the address of the element at offset 0, not at Layout().Offset().
func (v *View) Base() unsafe.Pointer { return v.base }

// DType returns the type of the elements.
func (v *View) DType() dtype.DType { return v.dtype }

// Layout returns the view's own layout. Only the maker of v may change it.
func (v *View) Layout() *layout.Layout { return &v.layout }

// ReadOnly reports whether writes are refused.
func (v *View) ReadOnly() bool { return v.readOnly }

// Lifetime returns the guard that keeps the memory from being closed during a call. It is nil when
// the garbage collector owns the memory, and holding a nil Lifetime does nothing.
func (v *View) Lifetime() *memory.Lifetime { return v.life }

// IsNil reports whether v is nil or the zero value.
func (v *View) IsNil() bool { return v == nil || v.dtype == 0 }

// Check refuses a view that is nil, the zero value, or closed.
func (v *View) Check() error {
	if v.IsNil() {
		return ErrNil
	}
	return v.life.Check()
}

// Hold is memory.Lifetime.Hold for a view that may be nil or the zero value.
func (v *View) Hold() (memory.Hold, error) {
	if v.IsNil() {
		return memory.Hold{}, ErrNil
	}
	return v.life.Hold()
}

// CheckWritable refuses a read-only view, and one in which two indices share an element.
func (v *View) CheckWritable() error {
	if !v.readOnly && v.layout.IsContiguous() {
		return nil
	}
	return v.checkWritable()
}

func (v *View) checkWritable() error {
	if v.readOnly {
		return fmt.Errorf("%w: cannot write to %s; call Clone for a writable copy", ErrReadOnly, v.Describe())
	}
	if v.layout.SelfOverlaps() {
		return fmt.Errorf("%w: cannot write to %s with strides %s; call Clone for a writable copy",
			ErrOverlap, v.Describe(), layout.Format(v.layout.Strides()))
	}
	return nil
}

// Describe names the dtype and shape for a message.
func (v *View) Describe() string { return v.dtype.String() + " " + layout.Format(v.layout.Shape()) }

// CheckDType refuses a value that names no dtype.
func CheckDType(dt dtype.DType) error {
	if !dt.IsValid() {
		return fmt.Errorf("%w: %d names no dtype", dtype.ErrInvalid, uint8(dt))
	}
	return nil
}

// Block is a whole piece of memory, as one contiguous axis. It is a type apart
// from View so that users cannot convert a Tensor into a Buffer.
type Block struct{ flat View }

// NewBlock returns n elements at base. It trusts its arguments.
func NewBlock(base unsafe.Pointer, dt dtype.DType, n int, life *memory.Lifetime, readOnly bool) *Block {
	b := &Block{View{base: base, life: life, dtype: dt, readOnly: readOnly}}
	b.flat.layout.Set(0, []int{n}, nil)
	return b
}

// View returns the block's elements, or nil for a nil block.
func (b *Block) View() *View {
	if b == nil {
		return nil
	}
	return &b.flat
}
