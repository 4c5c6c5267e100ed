package tensor

import (
	"fmt"
	"math"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/internal/pick"
	"github.com/tensorbuf/tensorbuf/internal/planner"
	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// BitOrder says which bit of a byte holds the first of its eight elements. If a call gets several, the last counts.
type BitOrder uint8

const (
	// BigBitOrder starts with the highest bit. It is the default, as in NumPy.
	BigBitOrder BitOrder = iota
	// LittleBitOrder starts with the lowest bit.
	LittleBitOrder
)

// AllBits is the count that makes [UnpackBits] give eight elements for each byte.
const AllBits = math.MinInt

// PackBits packs each eight elements along an axis into one U8, as numpy.packbits does. t is Bool or
// integers, and a bit is set for any element but 0. The spare bits of a line's last byte are zero.
func PackBits(t *Tensor, axis int, order ...BitOrder) (*Tensor, error) {
	shape, axis, err := packedShape(make([]int, 0, usualRank), t, axis)
	if err != nil {
		return nil, err
	}
	out, err := resultOf(dtype.U8, shape, t)
	if err != nil {
		return nil, err
	}
	return out.unless(moveBits(out, t, axis, order, false))
}

// PackBitsInto is [PackBits] into dst, which must have the result's shape. It is U8, or I8 for the same bits.
func PackBitsInto(dst, t *Tensor, axis int, order ...BitOrder) error {
	shape, axis, err := packedShape(make([]int, 0, usualRank), t, axis)
	if err != nil {
		return err
	}
	if err := checkDestination(dst, shape); err != nil {
		return err
	}
	if err := checkPacked(dst); err != nil {
		return fmt.Errorf("destination: %w", err)
	}
	if t, err = apartFrom(dst, t); err != nil {
		return err
	}
	return moveBits(dst, t, axis, order, false)
}

// UnpackBits returns count Bools along an axis from the bits of t, which is U8 or I8, as numpy.unpackbits
// does. [AllBits] takes them all, a negative count leaves so many off the end, and a larger one pads with false.
func UnpackBits(t *Tensor, axis, count int, order ...BitOrder) (*Tensor, error) {
	axis, err := checkedAxis(t, axis)
	if err != nil {
		return nil, err
	}
	if err := checkPacked(t); err != nil {
		return nil, err
	}
	switch size := t.Dim(axis); {
	case count >= 0:
	case size > math.MaxInt/8:
		return nil, fmt.Errorf("%w: the count of bits on axis %d of %s overflows int", ErrTooLarge, axis, t.view().Describe())
	case count == AllBits:
		count = 8 * size
	case count >= -8*size:
		count += 8 * size
	default:
		return nil, fmt.Errorf("%w: the count is %d, and axis %d of %s has only %d bits", ErrShape, count, axis, t.view().Describe(), 8*size)
	}
	out, err := resultOf(dtype.Bool, shapeWith(make([]int, 0, usualRank), t, axis, count), t)
	if err != nil {
		return nil, err
	}
	return out.unless(moveBits(t, out, axis, order, true))
}

// UnpackBitsInto is [UnpackBits] into dst, which may have any dtype and gets 0 or 1.
// The size of its axis is the count, and its other axes are those of t.
func UnpackBitsInto(dst, t *Tensor, axis int, order ...BitOrder) error {
	axis, err := checkedAxis(t, axis)
	if err != nil {
		return err
	}
	if err := checkPacked(t); err != nil {
		return err
	}
	if err := checkDestination(dst, shapeWith(make([]int, 0, usualRank), t, axis, max(dst.Dim(axis), 0))); err != nil {
		return err
	}
	if t, err = apartFrom(dst, t); err != nil {
		return err
	}
	return moveBits(t, dst, axis, order, true)
}

func packedShape(room []int, t *Tensor, axis int) ([]int, int, error) {
	axis, err := checkedAxis(t, axis)
	if err != nil {
		return nil, 0, err
	}
	if dt := t.DType(); dt != dtype.Bool && !dt.IsInteger() {
		return nil, 0, fmt.Errorf("%w: only Bool and integers are packed, not %s; compare it with a threshold first",
			dtype.ErrElementType, t.view().Describe())
	}
	return shapeWith(room, t, axis, t.Dim(axis)/8+min(t.Dim(axis)%8, 1)), axis, nil
}

func checkPacked(t *Tensor) error {
	if dt := t.DType(); dt != dtype.U8 && dt != dtype.I8 {
		return fmt.Errorf("%w: packed bits are U8 or I8, not %s", dtype.ErrElementType, t.view().Describe())
	}
	return nil
}

// A bitMove is one pass between packed bytes and their elements. The iterator
// sees the bytes as operand 1, and the first element of each as operand 0.
type bitMove struct {
	order *pick.Order
	// Each byte has so many elements, which are stride apart.
	count, stride int
	// inPlanes is set if the elements of a byte are not neighbors in memory.
	// A tile then holds the first of each byte, then the second of each, and so on.
	inPlanes, unpacks bool
}

var bitMovers loop.Pool[bitMove]

// moveBits packs or unpacks. Its tensors are checked, and do not overlap.
func moveBits(packed, elements *Tensor, axis int, orders []BitOrder, unpacks bool) error {
	m := bitMove{order: pick.HighFirst, stride: elements.layout().Strides()[axis], unpacks: unpacks}
	for _, order := range orders {
		if order > LittleBitOrder {
			return fmt.Errorf("%w: %d names no bit order", dtype.ErrInvalid, order)
		}
		m.order = [...]*pick.Order{pick.HighFirst, pick.LowFirst}[order]
	}
	if elements.Len() == 0 {
		return nil
	}
	for i, stride := range elements.layout().Strides() {
		m.inPlanes = m.inPlanes || elements.Dim(i) > 1 && stride != 0 && max(stride, -stride) < max(m.stride, -m.stride)
	}
	bytes, bools, n := packed.view().As(dtype.U8), asBools(elements.view()), elements.Dim(axis)
	if size := packed.Dim(axis); n/8 >= size && n > 8*size {
		padding := respaced(&bools, axis, 8*size, n-8*size, 1)
		if err := Fill((*Tensor)(&padding), false); err != nil {
			return err
		}
		n = 8 * size
	}
	if err := m.run(&bytes, &bools, axis, 0, n/8, 8); err != nil {
		return err
	}
	return m.run(&bytes, &bools, axis, n/8, min(n%8, 1), n%8)
}

// run does size bytes of each line, from byte first on, which have count elements each.
func (m bitMove) run(bytes, bools *view.View, axis, first, size, count int) error {
	if size == 0 {
		return nil
	}
	w := bitMovers.Get()
	defer bitMovers.Put(w)
	m.count = count
	w.State = m
	w.Add(new(respaced(bools, axis, 8*first, size, 8)))
	part := respaced(bytes, axis, first, size, 1)
	if m.unpacks {
		w.Add(&part)
	} else {
		w.AddOutput(&part)
	}
	_ = w.Plan(loop.Tiling{Len: loop.TileBytes / 8, Cost: count * bools.DType().BitSize() / 8}) // the shapes are equal
	var err error
	if m.unpacks && bools.DType().BitSize() < 8 { // tiles may share a byte
		_, err = w.MapInOrder(moveBitTile)
	} else {
		_, err = w.Map(moveBitTile)
	}
	return err
}

func moveBitTile(w *loop.Worker[bitMove]) bool {
	m := &w.State
	elements, staged := m.elementsOf(w.Box(0))
	isDirect := !m.inPlanes && m.count == 8 && loop.InPlace(&elements, dtype.Bool) != nil
	var bools []byte
	switch {
	case isDirect:
		bools = elements.Dense()
	case m.inPlanes:
		bools = simd.Slice[byte](w.Scratch(0), m.count*w.Len)
	default:
		bools = simd.Slice[byte](w.Scratch(0), 8*w.Len)
	}
	staged.SetMemory(view.Pointer(bools), dtype.Bool)

	if m.unpacks {
		if packed := loop.Input[byte](&w.Iter, 1, dtype.U8); m.inPlanes {
			m.order.UnpackPlanes(bools, packed)
		} else {
			m.order.Unpack(bools, packed)
		}
		if !isDirect {
			planner.CopyPart(&elements, &staged, false)
		}
		return true
	}
	if len(bools) > elements.Layout().Len() {
		clear(bools)
	}
	if !isDirect {
		planner.CopyPart(&staged, &elements, false)
	}
	if packed := loop.Output[byte](&w.Iter, 1); m.inPlanes {
		m.order.PackPlanes(packed, bools)
	} else {
		m.order.Pack(packed, bools)
	}
	return true
}

// elementsOf extends a tile of first elements to all those of their bytes. It also returns their layout in a scratch tile.
func (m *bitMove) elementsOf(firsts view.View) (elements, staged view.View) {
	l := firsts.Layout()
	shape, strides, dense := make([]int, 0, usualRank), make([]int, 0, usualRank), make([]int, 0, usualRank)
	rest, within := 8*l.Len(), 1
	if m.inPlanes {
		rest, within = l.Len(), l.Len()
	}
	for i, size := range l.Shape() {
		if size > 1 { // without the others, there is room for one more axis
			rest /= size
			shape, strides, dense = append(shape, size), append(strides, l.Strides()[i]), append(dense, rest)
		}
	}
	shape = append(shape, m.count)
	elements.Share(&firsts)
	elements.Layout().Set(l.Offset(), shape, append(strides, m.stride))
	staged.Layout().Set(0, shape, append(dense, within))
	return elements, staged
}
