package loop

import (
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/cast"
	"github.com/tensorbuf/tensorbuf/internal/planner"
	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// GroupLen is the count of elements for which a kernel takes one scale. A block is padded to whole groups.
const GroupLen = 16

// [Blocks] uses these scratch tiles, and leaves tiles 0 and 1 to the operation.
const (
	inputTile = iota + 2
	resultTile
	scalesTile
)

// Blocks is one thread's current tile of a region: some whole blocks, or a piece of a long one.
//
// Stages see it as Rows rows of Width elements, in which each of Count blocks
// takes Pitch elements, and all rows have the same scales. Usually there is one
// row, of one block after another. A band has more: see [Region.bandLen].
type Blocks struct {
	*Region
	Iter *Iter
	// The stage of [Blocks.Run] reads the dtype Work, and writes the dtype Result, which is no narrower.
	Work, Result dtype.DType

	Rows, Count, Pitch, Width int
	// Stored points to the blocks' scales, dense and in their own dtype: in the tensor, or else in a scratch tile.
	Stored unsafe.Pointer

	operands [Roles]int
	// places has the memory of the values and the elements, or nil for those that must be gathered.
	places [2]simd.Rows
	// dense is set for scales or zero points that follow each other in memory.
	dense [Roles]bool
	// isLoaded is set if the tile has one row and Load has cast it, so that later steps need not.
	isLoaded bool
}

// IsLong reports whether a block must be cut into pieces to fit a tile of dt.
func (r *Region) IsLong(dt dtype.DType) bool { return r.BlockLen > TileLen(dt) && r.bandLen() == 0 }

// Plan adds the region's views to it, and cuts them into tiles of about tileLen elements, or of one block if that fits.
func (b *Blocks) Plan(it *Iter, writes [Roles]bool, tileLen int) error {
	for k := range b.Views {
		switch v := &b.Views[k]; {
		case v.IsNil():
		case writes[k] && Role(k) != ZeroPoints: // as an output, packed ones would rule out threads; see StoreScales
			b.operands[k] = it.AddOutput(v)
		default:
			b.operands[k] = it.Add(v)
		}
	}
	for k := Scales; k < Roles && b.Has(k); k++ {
		outer := Outer(&b.Views[k], b.BlockRank)
		b.dense[k] = outer.IsContiguous()
	}
	b.Rows = 1
	if l, n := b.Views[Values].Layout(), b.bandLen(); n > 0 {
		tileLen, b.Rows = n, l.Shape()[l.Rank()-2]
	} else if !b.IsLong(b.Result) {
		tileLen = max(tileLen/wholeGroups(b.BlockLen), 1) * b.BlockLen
	}
	// Scaling takes about as long as moving this many more bytes for each element.
	const cost = 2
	return it.Plan(Tiling{Len: tileLen, Cost: cost, InOrder: true})
}

func wholeGroups(n int) int { return (n + GroupLen - 1) &^ (GroupLen - 1) }

// Begin points b at the current tile of a worker's iterator.
func (b *Blocks) Begin(it *Iter) {
	run := min(it.Len, b.BlockLen) / b.Rows
	b.Iter, b.Count, b.Pitch, b.isLoaded = it, max(it.Len/b.BlockLen, 1), wholeGroups(run), false
	b.Width = b.Count * b.Pitch
	for _, k := range [...]Role{Values, Elements} {
		b.places[k].Data = nil
		if b.Has(k) && run == b.Pitch {
			b.places[k] = b.locate(k)
		}
	}
	if b.Stored = b.densePerBlock(Scales); b.Stored == nil {
		b.Stored = it.Scratch(scalesTile)
	}
}

// densePerBlock returns the tile's scales or zero points, or nil unless they are dense and fill whole bytes.
func (b *Blocks) densePerBlock(k Role) unsafe.Pointer {
	if !b.dense[k] || b.Count*b.Views[k].DType().BitSize()%8 != 0 {
		return nil
	}
	return addressOf(&b.Views[k], b.Iter.First/b.BlockLen)
}

// locate returns the memory of the tile in operand k, which is nil unless its rows are dense and aligned.
func (b *Blocks) locate(k Role) (place simd.Rows) {
	v := &b.Views[k]
	if b.Rows == 1 && v.IsContiguous() {
		return simd.Rows{Data: addressOf(v, b.Iter.First)}
	}
	if b.Rows > 1 {
		place.Stride = v.Layout().Strides()[v.Layout().Rank()-2] * v.DType().BitSize() / 8
	}
	if box := b.Iter.Box(b.operands[k]); b.Rows > 1 || box.IsContiguous() {
		place.Data = addressOf(&box, 0)
	}
	return place
}

// addressOf returns nil for an element that is not aligned, or does not start a byte.
func addressOf(v *view.View, i int) unsafe.Pointer {
	p, bit := v.Address(v.Layout().Offset() + i)
	if bit != 0 {
		return nil
	}
	return ifAligned(p, v.DType())
}

// InPlace reports whether the tile's values or elements can be taken where they lie.
func (b *Blocks) InPlace(k Role) bool { return b.places[k].Data != nil }

// Row returns a row of an operand that is in place.
func (b *Blocks) Row(k Role, row int) unsafe.Pointer {
	return unsafe.Add(b.places[k].Data, row*b.places[k].Stride)
}

// Load returns a row of the one operand that is read, as the dtype Work, with zeros in the padding.
func (b *Blocks) Load(k Role, row int) unsafe.Pointer {
	room, dt := b.Iter.Scratch(inputTile), b.Views[k].DType()
	switch {
	case b.isLoaded:
	case !b.InPlace(k):
		if b.Width != b.Iter.Len {
			clear(simd.Slice[byte](room, b.Width*b.Work.BitSize()/8))
		}
		box, padded := b.padded(k, room, b.Work)
		planner.CopyPart(&padded, &box, false)
	case dt == b.Work:
		return b.Row(k, row)
	default:
		cast.Default(b.Work, dt).Convert(room, b.Row(k, row), b.Width, false)
	}
	b.isLoaded = b.Rows == 1
	return room
}

// padded returns the tile of operand k, and a view of it at data with each block padded.
func (b *Blocks) padded(k Role, data unsafe.Pointer, dt dtype.DType) (box, padded view.View) {
	box = b.Iter.Box(b.operands[k])
	shape := box.Layout().Shape()
	strides, n := append(make([]int, 0, 8), shape...), 1
	for axis := len(shape) - 1; axis >= 0; axis-- {
		if axis == len(shape)-1-b.BlockRank {
			n = b.Pitch
		}
		strides[axis], n = n, n*shape[axis]
	}
	padded.SetMemory(data, dt)
	padded.Layout().Set(0, shape, strides)
	return box, padded
}

// Run takes each row from src to dst: a cast to Work, the stage, and a cast from Result. The stage's second source is y.
func (b *Blocks) Run(stage simd.Stage, dst, src Role, y unsafe.Pointer) {
	dt, stream, room := b.Views[dst].DType(), b.Iter.Stream, b.Iter.Scratch(inputTile)
	if b.Result != b.Work { // otherwise the stage works in place, which takes less of the cache
		room = b.Iter.Scratch(resultTile)
	}
	for row := range b.Rows {
		if b.InPlace(dst) && dt == b.Result {
			stage.RunStreaming(b.Row(dst, row), b.Load(src, row), y, nil, b.Width, stream)
			continue
		}
		stage.Run(room, b.Load(src, row), y, nil, b.Width)
		if b.InPlace(dst) {
			cast.Default(dt, b.Result).Convert(b.Row(dst, row), room, b.Width, stream)
		} else {
			box, padded := b.padded(dst, room, b.Result)
			planner.CopyPart(&box, &padded, stream)
		}
	}
}

// FoldRows returns a row that starts as zero bits, and is the stage's dst for each row of a
// band's values. The stage reads the dtype Work, or if asStored, the values' own.
func (b *Blocks) FoldRows(stage simd.Stage, asStored bool) unsafe.Pointer {
	total := b.Iter.Scratch(resultTile)
	clear(simd.Slice[byte](total, b.Width*b.Work.BitSize()/8))
	if asStored || b.Views[Values].DType() == b.Work {
		b.runRows(stage, simd.Rows{Data: total}, b.places[Values], nil, false)
		return total
	}
	for row := range b.Rows {
		stage.Run(total, b.Load(Values, row), nil, nil, b.Width)
	}
	return total
}

// RunInPlace is Run with no casts, for a src and a dst that are both [Blocks.InPlace].
func (b *Blocks) RunInPlace(stage simd.Stage, dst, src Role, y unsafe.Pointer) {
	b.runRows(stage, b.places[dst], b.places[src], y, b.Iter.Stream)
}

func (b *Blocks) runRows(stage simd.Stage, dst, src simd.Rows, y unsafe.Pointer, stream bool) {
	most := simd.MaxCallBytes * 8 / (b.Width * b.Views[Values].DType().BitSize())
	from := func(r simd.Rows, row int) simd.Rows {
		return simd.Rows{Data: unsafe.Add(r.Data, row*r.Stride), Stride: r.Stride}
	}
	for row := 0; row < b.Rows; row += most {
		stage.RunRows(from(dst, row), from(src, row), simd.Rows{Data: y}, b.Width, min(most, b.Rows-row), stream)
	}
}

// LoadScales fills Stored, and zeroPoints if the region has them.
func (b *Blocks) LoadScales(zeroPoints []float32) {
	if b.Stored == b.Iter.Scratch(scalesTile) {
		part := b.perBlock(Scales)
		Load(b.Stored, part.DType(), &part)
	}
	if p := b.densePerBlock(ZeroPoints); p != nil {
		cast.Default(dtype.F32, b.Views[ZeroPoints].DType()).Convert(view.Pointer(zeroPoints), p, b.Count, false)
	} else if b.Has(ZeroPoints) {
		part := b.perBlock(ZeroPoints)
		Load(view.Pointer(zeroPoints), dtype.F32, &part)
	}
}

// StoreScales is the reverse of LoadScales. The zero points of two tiles may share a byte, so threads take turns.
func (b *Blocks) StoreScales(zeroPoints []float32) {
	if b.Stored == b.Iter.Scratch(scalesTile) {
		part := b.perBlock(Scales)
		Store(&part, b.Stored, part.DType(), false)
	}
	if p := b.densePerBlock(ZeroPoints); p != nil {
		cast.Default(b.Views[ZeroPoints].DType(), dtype.F32).Convert(p, view.Pointer(zeroPoints), b.Count, false)
	} else if b.Has(ZeroPoints) {
		part := b.perBlock(ZeroPoints)
		b.zeroPointsMu.Lock()
		defer b.zeroPointsMu.Unlock()
		Store(&part, view.Pointer(zeroPoints), dtype.F32, false)
	}
}

func (b *Blocks) perBlock(k Role) view.View {
	box := b.Iter.Box(b.operands[k])
	return Outer(&box, b.BlockRank)
}

// Kept returns scratch tile i as a T, which must fit it and hold no pointers. It
// starts as zero, and keeps its contents from one call on the same [Pool] to the next.
func Kept[T any](it *Iter, i int) *T { return (*T)(it.Scratch(i)) }
