package tensor

import (
	"encoding/binary"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/planner"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// At returns one element, cast to T. It takes one index for each axis. To read
// many elements, use [Values], [ToSlice] or [Data], which are far faster.
func At[T dtype.Element](t *Tensor, index ...int) (value T, err error) {
	hold, err := t.view().Hold()
	if err != nil {
		return value, err
	}
	defer hold.Release(&err)

	offset, err := t.layout().Locate(index)
	if err != nil {
		return value, err
	}
	dt := dtype.Of[T]()
	source := valuesFor(dt, t.view())
	e, err := elementAt(&source, offset).cast(dt)
	if err != nil {
		return value, err
	}
	e.store(unsafe.Pointer(&value), 0)
	return value, nil
}

// Set casts value to t's dtype, with the default options, and writes it to one element.
func Set[T dtype.Element](t *Tensor, value T, index ...int) (err error) {
	hold, err := t.view().Hold()
	if err != nil {
		return err
	}
	defer hold.Release(&err)

	if err := t.view().CheckWritable(); err != nil {
		return err
	}
	offset, err := t.layout().Locate(index)
	if err != nil {
		return err
	}
	e, err := elementOf(value).cast(t.DType())
	if err != nil {
		return err
	}
	e.store(t.view().Address(offset))
	return nil
}

// Fill casts value to t's dtype and writes it to every element.
func Fill[T dtype.Element](t *Tensor, value T, opts ...dtype.Option) (err error) {
	hold, err := t.view().Hold()
	if err != nil {
		return err
	}
	defer hold.Release(&err)

	if err := t.view().CheckWritable(); err != nil {
		return err
	}
	e, err := elementOf(value).cast(t.DType(), opts...)
	if err != nil {
		return err
	}
	planner.Fill(t.view(), e.bits())
	return nil
}

// element is one value of any dtype, as raw codes. A real one has no imaginary code.
type element struct {
	dtype  dtype.DType
	re, im uint64
}

func elementOf[T dtype.Element](value T) element {
	return loadElement(dtype.Of[T](), unsafe.Pointer(&value), 0)
}

func elementAt(v *view.View, offset int) element {
	p, bit := v.Address(offset)
	return loadElement(v.DType(), p, bit)
}

func loadElement(dt dtype.DType, p unsafe.Pointer, bit uint) element {
	width := uint(dt.Real().BitSize())
	e := element{dtype: dt, re: loadBits(p, bit, width)}
	if dt.IsComplex() {
		e.im = loadBits(unsafe.Add(p, width/8), 0, width)
	}
	return e
}

func (e element) store(p unsafe.Pointer, bit uint) {
	width := uint(e.dtype.Real().BitSize())
	storeBits(p, bit, width, e.re)
	if e.dtype.IsComplex() {
		storeBits(unsafe.Add(p, width/8), 0, width, e.im)
	}
}

func (e element) cast(to dtype.DType, opts ...dtype.Option) (element, error) {
	mode, err := dtype.Resolve(to, e.dtype, opts...)
	if err != nil {
		return element{}, err
	}
	codes := [...]uint64{e.re, e.im}
	for i, code := range codes {
		var fits bool
		if codes[i], fits = dtype.ConvertBits(to.Real(), e.dtype.Real(), code, mode); !fits && mode.Strict {
			return element{}, &dtype.RangeError{From: e.dtype, To: to, Bits: code}
		}
		if !e.dtype.IsComplex() {
			break
		}
	}
	return element{to, codes[0], codes[1]}, nil
}

func (e element) bits() (bits planner.Element) {
	e.store(unsafe.Pointer(&bits), 0)
	return bits
}

// loadBits reads a code that starts at a bit of *p, and touches only its own bytes.
func loadBits(p unsafe.Pointer, bit, width uint) uint64 {
	var word uint64
	switch raw := unsafe.Slice((*byte)(p), (bit+width+7)/8); len(raw) {
	case 1:
		word = uint64(raw[0])
	case 2:
		word = uint64(binary.LittleEndian.Uint16(raw))
	case 4:
		word = uint64(binary.LittleEndian.Uint32(raw))
	default:
		word = binary.LittleEndian.Uint64(raw)
	}
	return word >> bit & (1<<width - 1)
}

// storeBits is the reverse of loadBits, and keeps the neighbors' bits.
func storeBits(p unsafe.Pointer, bit, width uint, code uint64) {
	size := (bit + width + 7) / 8
	if width < 8 {
		code = loadBits(p, 0, size*8)&^((1<<width-1)<<bit) | code<<bit
	}
	switch raw := unsafe.Slice((*byte)(p), size); size {
	case 1:
		raw[0] = byte(code)
	case 2:
		binary.LittleEndian.PutUint16(raw, uint16(code))
	case 4:
		binary.LittleEndian.PutUint32(raw, uint32(code))
	default:
		binary.LittleEndian.PutUint64(raw, code)
	}
}
