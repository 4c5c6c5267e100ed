package tensor

import (
	"fmt"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/cast"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/internal/memory"
	"github.com/tensorbuf/tensorbuf/internal/pick"
	"github.com/tensorbuf/tensorbuf/internal/planner"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// NonZero returns the indices of t's elements that are not zero, in row-major order,
// as I64 [n rank]. It is torch.nonzero and numpy.argwhere. NaN is not zero, and -0 is.
func NonZero(t *Tensor) (*Tensor, error) {
	m, err := mark(t)
	if err != nil {
		return nil, err
	}
	defer m.release()
	out, err := resultOf(dtype.I64, []int{m.count(), t.Rank()}, t)
	if err != nil {
		return nil, err
	}
	return out.unless(m.list(out.view()))
}

// NonZeroInto writes the result of [NonZero] to the first n rows of dst, and leaves the rest
// as they are. dst is [capacity rank], of an integer dtype that holds every index of t.
// If n is more than the capacity, it writes nothing, and returns n with [ErrShape].
func NonZeroInto(dst, t *Tensor) (n int, err error) {
	if err := t.view().Check(); err != nil {
		return 0, err
	}
	if err := checkDestination(dst, []int{max(dst.Dim(0), 0), t.Rank()}); err != nil {
		return 0, err
	}
	for _, size := range t.layout().Shape() {
		if dt := dst.DType(); !dt.IsInteger() || !holdsInteger(dt, int64(max(size-1, 0))) {
			return 0, fmt.Errorf("%w: the destination is %v, which cannot hold the indices of %s", dtype.ErrElementType, dt, t.view().Describe())
		}
	}
	m, err := mark(t)
	if err != nil {
		return 0, err
	}
	defer m.release()
	if n = m.count(); n > dst.Dim(0) {
		return n, noRoom(dst, 0, n)
	}
	rows := respaced(dst.view(), 0, 0, n, 1)
	if loop.InPlace(&rows, dtype.I64) != nil {
		return n, m.list(&rows)
	}
	var wide Tensor
	block, err := borrowRoom(wide.view(), dtype.I64, n, t.Rank())
	if err != nil {
		return n, err
	}
	defer block.Release()
	if err := m.list(wide.view()); err != nil {
		return n, err
	}
	return n, Copy((*Tensor)(&rows), &wide)
}

// Compress returns the entries of one axis of t at which mask is not zero, as numpy.compress does.
// The mask is a vector of any dtype. If it is shorter than the axis, the later entries are dropped.
func Compress(t *Tensor, axis int, mask *Tensor) (*Tensor, error) {
	m, axis, err := markAlong(t, axis, mask)
	if err != nil {
		return nil, err
	}
	defer m.release()
	out, err := resultOf(t.DType(), shapeWith(make([]int, 0, usualRank), t, axis, m.count()), t, mask)
	if err != nil {
		return nil, err
	}
	return out.unless(m.compress(out, t, axis, nil))
}

// CompressInto writes the result of [Compress] to the first n entries of the axis of dst, and
// leaves the rest as they are. The other axes are those of t. If n is more than the axis has,
// it writes nothing, and returns n with [ErrShape]. Casts, overlap and failure are as for [TakeInto].
func CompressInto(dst, t *Tensor, axis int, mask *Tensor, opts ...dtype.Option) (n int, err error) {
	m, axis, err := markAlong(t, axis, mask)
	if err != nil {
		return 0, err
	}
	defer m.release()
	if err := checkDestination(dst, shapeWith(make([]int, 0, usualRank), t, axis, max(dst.Dim(axis), 0))); err != nil {
		return 0, err
	}
	if n = m.count(); n > dst.Dim(axis) {
		return n, noRoom(dst, axis, n)
	}
	kept := respaced(dst.view(), axis, 0, n, 1)
	return n, m.compress((*Tensor)(&kept), t, axis, opts)
}

func noRoom(dst *Tensor, axis, n int) error {
	return fmt.Errorf("%w: the destination is %s, the result has %d entries on axis %d", ErrShape, dst.view().Describe(), n, axis)
}

// A marking is a mask as bits. The mask is read only once, so a result's size always
// agrees with its contents, and the destination may overlap the mask.
type marking struct {
	block *memory.Block // nil if a scratch tile has room for the bits
	// Each tile's bits start a word. before counts the set bits ahead of each tile, and ends with their total.
	words, before []uint64

	// The second pass writes to out, and when it copies elements, reads them from source.
	out    unsafe.Pointer
	source view.View
}

// A marker is the worker that made a marking, whose tiles the second pass takes again.
type marker struct{ *loop.Worker[marking] }

var markers loop.Pool[marking]

func mark(mask *Tensor) (marker, error) {
	if err := mask.view().Check(); err != nil {
		return marker{}, err
	}
	m := marker{markers.Get()}
	m.Add(new(asBools(mask.view())))
	m.plan(0)
	words := mask.Len()/64 + m.Tiles()
	room := scratch[uint64](&m.Iter, 1, loop.TileLen(dtype.U64))
	if need := words + m.Tiles() + 1; need > len(room) {
		block, err := memory.TakeBlock(8 * need)
		if err != nil {
			m.release()
			return marker{}, fmt.Errorf("the bits of %s: %w", mask.view().Describe(), err)
		}
		m.State.block, room = block, view.Reinterpret[uint64](block.Bytes)
	}
	m.State.words, m.State.before = room[:words], room[words:][:m.Tiles()+1]
	if _, err := m.Map(markTile); err != nil {
		m.release()
		return marker{}, err
	}
	before := m.State.before
	before[0] = 0
	for i := 1; i < len(before); i++ {
		before[i] += before[i-1]
	}
	return m, nil
}

// plan always cuts the same tiles. The bytes that a pass writes count toward starting threads.
func (m marker) plan(written int) {
	mask := m.Operand(0)
	tiling := loop.Tiling{Len: pick.MaxMask, Cost: written / max(mask.Layout().Len(), 1), InOrder: true}
	if mask.DType().IsComplex() {
		tiling.Len = loop.TileLen(dtype.C128)
	}
	_ = m.Plan(tiling) // one operand needs no broadcast
}

func (m marker) count() int { return int(m.State.before[m.Tiles()]) }

func (m marker) release() {
	if m.State.block != nil {
		m.State.block.Release()
	}
	markers.Put(m.Worker)
}

func (m marker) tileWords() []uint64 { return m.State.words[m.First/64+m.Index:][:(m.Len+63)/64] }

func markTile(w *loop.Worker[marking]) bool {
	var bools []byte
	if w.Operand(0).DType().IsComplex() { // these have no cast to Bool
		bools = scratch[byte](&w.Iter, 0, w.Len)
		clear(bools)
		for i, z := range loop.Input[complex128](&w.Iter, 0, dtype.C128) {
			if z != 0 {
				bools[i] = 1
			}
		}
	} else {
		bools = loop.Input[byte](&w.Iter, 0, dtype.Bool)
	}
	w.State.before[w.Index+1] = uint64(pick.Mark(marker{w}.tileWords(), bools))
	return true
}

// tile returns the current tile's bits, and counts the set bits ahead of it.
func (m marker) tile() (_ pick.Mask, before int) {
	before = int(m.State.before[m.Index])
	return pick.Mask{Words: m.tileWords(), Len: m.Len, Count: int(m.State.before[m.Index+1]) - before, Room: (*pick.Room)(m.Scratch(0))}, before
}

// write runs the second pass, which fills the dense memory of out.
func (m marker) write(out *view.View, tile func(w *loop.Worker[marking]) bool) error {
	if out.Layout().Len() == 0 {
		return nil
	}
	room := out.Dense()
	m.State.out = view.Pointer(room)
	return view.Holding([]*view.View{out, &m.State.source}, func() error {
		if m.Tiles() == 1 { // that tile is still the current one
			tile(m.Worker)
			return nil
		}
		m.plan(len(room))
		m.Stream = cast.Streams(int64(len(room)))
		_, err := m.Map(tile)
		return err
	})
}

// list writes the indices of the set bits to dense I64.
func (m marker) list(out *view.View) error {
	return m.write(out, func(w *loop.Worker[marking]) bool {
		mask, before := marker{w}.tile()
		shape := w.Operand(0).Layout().Shape()
		rows := unsafe.Slice((*int64)(w.State.out), (before+mask.Count)*len(shape))
		mask.Coordinates(rows[before*len(shape):], w.First, shape, w.Stream)
		return true
	})
}

// markAlong marks a mask for an axis of t.
func markAlong(t *Tensor, axis int, mask *Tensor) (marker, int, error) {
	axis, err := checkedAxis(t, axis)
	if err != nil {
		return marker{}, 0, err
	}
	if err := mask.view().Check(); err != nil {
		return marker{}, 0, fmt.Errorf("mask: %w", err)
	}
	if mask.Rank() != 1 {
		return marker{}, 0, fmt.Errorf("%w: the mask is %s, not a vector; Flatten both to select single elements", ErrShape, mask.view().Describe())
	}
	if size := t.Dim(axis); mask.Len() > size {
		within, beyond := respaced(mask.view(), 0, 0, size, 1), respaced(mask.view(), 0, size, mask.Len()-size, 1)
		found, err := NonZero((*Tensor)(&beyond))
		if err != nil {
			return marker{}, 0, err
		}
		if first, err := At[int](found, 0, 0); err == nil { // it fails if none was found
			return marker{}, 0, fmt.Errorf("%w: the mask is true at %s, out of range for axis %d of %s, whose size is %d",
				ErrIndex, layout.Format([]int{size + first}), axis, t.view().Describe(), size)
		}
		mask = (*Tensor)(&within)
	}
	m, err := mark(mask)
	return m, axis, err
}

// compress writes the marked entries of t to dst, which has their shape.
func (m marker) compress(dst, t *Tensor, axis int, opts []dtype.Option) error {
	// When an entry is one element, a list of int64s would be more work than the copy.
	if dt := t.DType(); t.Len() == t.Dim(axis) && dst.DType() == dt && dt.BitSize() >= 8 &&
		len(opts) == 0 && dst.IsContiguous() && !overlaps(dst, t) {
		m.State.source.Share(t.view())
		m.State.source.Layout().Set(t.layout().Offset(), []int{t.Len()}, t.layout().Strides()[axis:][:1])
		return m.write(dst.view(), selectTile)
	}
	var indices view.View
	block, err := borrowRoom(&indices, dtype.I64, m.count())
	if err != nil {
		return err
	}
	defer block.Release()
	if err := m.list(&indices); err != nil {
		return err
	}
	return holding([]*Tensor{dst, t}, func() error {
		return planner.Take(dst.view(), t.view(), axis, view.Reinterpret[int64](indices.Dense()), opts...)
	})
}

func selectTile(w *loop.Worker[marking]) bool {
	if mask, before := (marker{w}).tile(); mask.Count > 0 {
		source := &w.State.source
		size, stride := source.DType().BitSize()/8, source.Layout().Strides()[0]
		first, _ := source.Address(source.Layout().Offset() + w.First*stride)
		mask.Select(unsafe.Add(w.State.out, before*size), first, stride*size, size)
	}
	return true
}
