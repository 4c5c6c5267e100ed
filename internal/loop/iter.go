// Package loop is the iterator under every call that is more than a copy. It owns
// holds, overlap, the order of axes, tiles, sub-byte safety, streaming and
// threads, so that an operation is only its inner loop over dense elements.
//
// An operation takes a [Worker] from its [Pool], adds its operands, and plans.
// [Worker.Map] or [Reduce] then calls it for each tile, in which it asks for its
// operands with [Iter.In] and [Iter.Out]. Work along an axis plans with
// [Iter.PlanLines] instead, and its tiles are batches of lines.
package loop

import (
	"slices"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/cast"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/memory"
	"github.com/tensorbuf/tensorbuf/internal/planner"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

const (
	// TileBytes is the room for one operand of a tile.
	TileBytes = planner.TileBytes
	// LargeBytes holds any block of lines, in any dtype of up to 64 bits.
	LargeBytes = Lanes * TileBytes
	// MaxOperands is the most operands that one call may have.
	MaxOperands = 16
	// MaxScratch is the count of scratch tiles that each thread has.
	MaxScratch = 10
)

// TileLen returns how many elements of dt fill a tile.
func TileLen(dt dtype.DType) int { return TileBytes * 8 / dt.BitSize() }

// Iter is the operands of one call, and one thread's place in them.
type Iter struct {
	schedule
	operands [MaxOperands]operand
	tiles    [MaxOperands + MaxScratch]*planner.Tile // taken when first needed
	large    [2]*[LargeBytes]byte
	copies   []*memory.Block // of detached inputs, kept until the call ends

	// Index numbers the current tile. It has Len elements, or along an axis, lines.
	// The first of them has the row-major index First.
	Index, First, Len int
}

// A schedule is what all the threads of a call agree on.
type schedule struct {
	count  int // of operands
	chunks layout.Chunks
	total  int // elements or lines
	// work is the bytes that the call reads and writes, with its computing counted as more of them.
	work int64
	// Stream is set if the results would not stay in the cache anyway. A stage that
	// writes them may then store past it, and the iterator sees to the fence.
	Stream bool
	lines
}

type operand struct {
	view      view.View
	isWritten bool
	// isDense is set if a tile's place in the operand follows from its First alone.
	isDense bool
	// held says what the operand's own tile holds, so that a broadcast one is not read again.
	held struct {
		dt          dtype.DType
		offset, len int
	}
	// pending is the dtype of results that wait in the operand's tile.
	pending dtype.DType
}

// Add adds an operand that is read, and returns its number.
func (it *Iter) Add(v *view.View) int {
	it.operands[it.count] = operand{view: *v}
	it.count++
	return it.count - 1
}

// AddOutput adds an operand that is written, and returns its number. The caller
// has checked that it is writable, and apart from any other output.
func (it *Iter) AddOutput(v *view.View) int {
	k := it.Add(v)
	it.operands[k].isWritten = true
	return k
}

// Operand returns the whole of operand k, as the plan has arranged it.
func (it *Iter) Operand(k int) *view.View { return &it.operands[k].view }

// Tiling says how [Iter.Plan] cuts the work.
type Tiling struct {
	// Len is the most elements in a tile. For [Iter.In] and [Iter.Out], they must fit TileBytes.
	Len int
	// Cost is the time that computing an element takes, as a count of bytes that could be moved instead.
	Cost int
	// InOrder keeps the tiles in row-major order. Otherwise they follow the memory of operand 0.
	InOrder bool
	// FollowsInputs takes the order of two other operands that agree on one, so that one operand is transposed and not two.
	FollowsInputs bool
}

// Plan broadcasts the other operands to the shape of the first, and cuts that into tiles.
func (it *Iter) Plan(t Tiling) error {
	lead := it.Operand(0).Layout()
	for k := 1; k < it.count; k++ {
		if l := it.Operand(k).Layout(); !l.SameShape(lead) {
			own := *l
			if err := l.BroadcastTo(&own, lead.Shape()); err != nil {
				return err
			}
		}
	}
	if !t.InOrder {
		it.followMemory(t.FollowsInputs)
	}
	it.chunks, it.total = layout.NewChunks(lead.Shape(), t.Len), lead.Len()
	it.weigh(t.Cost)
	return nil
}

func (it *Iter) followMemory(ofInputs bool) {
	lead := 0
	for k := 1; k < it.count-1 && lead == 0 && ofInputs; k++ {
		l := it.Operand(k).Layout()
		for other := k + 1; other < it.count && !l.IsContiguous() && !slices.Contains(l.Strides(), 0); other++ {
			if slices.Equal(l.Strides(), it.Operand(other).Layout().Strides()) {
				lead = k
			}
		}
	}
	if it.Operand(lead).Layout().IsContiguous() {
		return
	}
	var views [MaxOperands]*view.View
	for k := range it.count {
		views[k] = it.Operand(k)
	}
	views[0], views[lead] = views[lead], views[0]
	planner.FollowMemory(views[:it.count]...)
}

func (it *Iter) weigh(cost int) {
	var bits, distinctBits int64
	for k := range it.count {
		v := it.Operand(k)
		size := int64(v.Layout().Len()) * int64(v.DType().BitSize())
		if bits += size; !slices.Contains(v.Layout().Strides(), 0) {
			distinctBits += size // a broadcast operand takes little room in the cache
		}
	}
	it.work, it.Stream = bits/8+int64(it.Operand(0).Layout().Len())*int64(cost), cast.Streams(distinctBits/8)
}

// Tiles returns how many tiles the plan has.
func (it *Iter) Tiles() int { return it.chunks.Count() }

// holding calls work while no operand can be closed, after it has copied each
// input that writing an output would spoil before it is read.
func (it *Iter) holding(work func()) error {
	var views [MaxOperands]*view.View
	for k := range it.count {
		views[k] = it.Operand(k)
	}
	return view.Holding(views[:it.count], func() error {
		for k := range it.count {
			o := &it.operands[k]
			if !o.isWritten && it.isOverwritten(&o.view) {
				if err := it.detach(&o.view); err != nil {
					return err
				}
			}
			o.isDense = o.view.IsContiguous() && o.view.DType().BitSize() >= 8
		}
		work()
		return nil
	})
}

func (it *Iter) isOverwritten(input *view.View) bool {
	for k := range it.count {
		out := it.Operand(k)
		if it.operands[k].isWritten && input.Layout().Len() > 0 && out.Layout().Len() > 0 && planner.Overlap(out, input) &&
			(!out.Layout().SameShape(input.Layout()) || !planner.SameElements(out, input)) {
			return true
		}
	}
	return false
}

// detach points v at a copy of its elements. Axes that are broadcast stay so, and cost no memory.
func (it *Iter) detach(v *view.View) error {
	whole := *v.Layout()
	distinct := slices.Clone(whole.Shape())
	for axis, stride := range whole.Strides() {
		if stride == 0 {
			distinct[axis] = 1
		}
	}
	var clone view.View
	clone.Layout().Set(0, distinct, nil)
	block, err := clone.AllocateTemporary(v.DType())
	if err != nil {
		return err
	}
	it.copies = append(it.copies, block)
	source := *v
	source.Layout().Set(whole.Offset(), distinct, whole.Strides())
	if err := planner.Copy(&clone, &source); err != nil {
		return err
	}
	v.Share(&clone)
	return v.Layout().BroadcastTo(clone.Layout(), whole.Shape())
}

// seek makes tile i the current one.
func (it *Iter) seek(i int) {
	stop := it.total
	if i+1 < it.chunks.Count() {
		stop = it.chunks.First(i + 1)
	}
	it.Index, it.First = i, it.chunks.First(i)
	it.Len = stop - it.First
}

// Box returns the current tile of operand k, as a view.
func (it *Iter) Box(k int) view.View { return planner.Chunk(it.Operand(k), &it.chunks, it.Index) }

func (it *Iter) tile(i int) unsafe.Pointer {
	if it.tiles[i] == nil {
		it.tiles[i] = new(planner.Tile)
	}
	return unsafe.Pointer(it.tiles[i])
}

// Scratch returns one of this thread's tiles, with stale contents.
func (it *Iter) Scratch(i int) unsafe.Pointer { return it.tile(MaxOperands + i) }

// LargeScratch returns one of this thread's two rooms of LargeBytes, with stale contents.
func (it *Iter) LargeScratch(i int) unsafe.Pointer {
	if it.large[i] == nil {
		it.large[i] = new([LargeBytes]byte)
	}
	return unsafe.Pointer(it.large[i])
}

// InPlace returns the memory of a view if that is dense, aligned elements of dt, and else nil.
func InPlace(v *view.View, dt dtype.DType) unsafe.Pointer {
	if v.DType() != dt || !v.IsContiguous() {
		return nil
	}
	return ifAligned(view.Pointer(v.Dense()), dt)
}

func ifAligned(p unsafe.Pointer, dt dtype.DType) unsafe.Pointer {
	if cast.LoadsAnywhere || uintptr(p)&uintptr(max(dt.Real().BitSize()/8, 1)-1) == 0 {
		return p
	}
	return nil
}

// densePlace is InPlace for the current tile, without the cost of a view. It serves only a dense operand.
func (it *Iter) densePlace(o *operand, dt dtype.DType) unsafe.Pointer {
	if !o.isDense || o.view.DType() != dt {
		return nil
	}
	p, _ := o.view.Address(o.view.Layout().Offset() + it.First)
	return ifAligned(p, dt)
}

// In returns the current tile of operand k as dense elements of dt, which the
// caller must not change. They are the operand's own memory where they can be.
func (it *Iter) In(k int, dt dtype.DType) unsafe.Pointer {
	o := &it.operands[k]
	if p := it.densePlace(o, dt); p != nil {
		return p
	}
	box := it.Box(k)
	if p := InPlace(&box, dt); p != nil {
		return p
	}
	if held := &o.held; held.dt != dt || held.offset != box.Layout().Offset() || held.len < it.Len {
		Load(it.tile(k), dt, &box)
		held.dt, held.offset, held.len = dt, box.Layout().Offset(), it.Len
	}
	return it.tile(k)
}

// Repeated is [Iter.In] for an operand that has one value throughout. It returns n copies of that.
func (it *Iter) Repeated(k int, dt dtype.DType, n int) unsafe.Pointer {
	o, tile := &it.operands[k], it.tile(k)
	if o.held.dt == dt && o.held.len >= n {
		return tile
	}
	o.held.dt, o.held.len = dt, n
	from, size := o.view.DType(), dt.BitSize()/8
	if size == 0 || from.BitSize() < 8 {
		copies := o.view
		copies.Layout().Set(o.view.Layout().Offset(), []int{n}, []int{0})
		return Load(tile, dt, &copies)
	}
	// Planning would take longer than this whole fill.
	value, _ := o.view.Address(o.view.Layout().Offset())
	cast.Default(dt, from).Convert(tile, value, 1, false)
	for copies := unsafe.Slice((*byte)(tile), n*size); size < len(copies); size *= 2 {
		copy(copies[size:], copies[:size])
	}
	return tile
}

// Out returns room for the current tile of output k, as dense elements of dt,
// which the caller must fill. If isFinal, that is the output's own memory.
// Otherwise they are cast to the output once the tile is done.
func (it *Iter) Out(k int, dt dtype.DType) (room unsafe.Pointer, isFinal bool) {
	o := &it.operands[k]
	if p := it.densePlace(o, dt); p != nil {
		return p, true
	}
	// The last byte of packed elements may hold a neighbor's too.
	if box := it.Box(k); it.Len*dt.BitSize()%8 == 0 {
		if p := InPlace(&box, dt); p != nil {
			return p, true
		}
	}
	o.pending = dt
	return it.tile(k), false
}

// flush writes the results that wait in tiles.
func (it *Iter) flush() {
	for k := range it.count {
		if o := &it.operands[k]; o.pending != 0 {
			box := it.Box(k)
			Store(&box, it.tile(k), o.pending, it.Stream)
			o.pending = 0
		}
	}
}

// Input is [Iter.In] as a slice. T may be a part of dt, as float32 is of C64, or bytes.
func Input[T dtype.Element](it *Iter, k int, dt dtype.DType) []T {
	size, _ := dt.ByteSize(it.Len)
	return unsafe.Slice((*T)(it.In(k, dt)), size/view.SizeOf[T]())
}

// Output is [Iter.Out] as a slice of T.
func Output[T dtype.Element](it *Iter, k int) []T {
	room, _ := it.Out(k, dtype.Of[T]())
	return unsafe.Slice((*T)(room), it.Len)
}

// Load casts a part of an operand to dense elements of dt, and returns their address.
func Load(data unsafe.Pointer, dt dtype.DType, part *view.View) unsafe.Pointer {
	var dense view.View
	dense.SetMemory(data, dt)
	dense.Layout().Set(0, part.Layout().Shape(), nil)
	planner.CopyPart(&dense, part, false)
	return data
}

// Store casts dense elements of dt to a part of an output.
func Store(part *view.View, data unsafe.Pointer, dt dtype.DType, stream bool) {
	var dense view.View
	dense.SetMemory(data, dt)
	dense.Layout().Set(0, part.Layout().Shape(), nil)
	planner.CopyPart(part, &dense, stream)
}

// tilesShareBytes reports whether two tiles might write parts of one byte, which threads must not do.
func (it *Iter) tilesShareBytes() bool {
	for k := range it.count {
		v := it.Operand(k)
		l, bits := v.Layout(), v.DType().BitSize()
		if !it.operands[k].isWritten || bits >= 8 {
			continue
		}
		if it.isAlongAxis {
			return true
		}
		// Each tile starts at a sum of multiples of these, and the next element along a row is the next in memory.
		starts, run, axis := l.Offset(), 1, l.Rank()-1
		for ; axis >= 0 && (l.Strides()[axis] == run || l.Shape()[axis] == 1); axis-- {
			run *= l.Shape()[axis]
		}
		for _, stride := range l.Strides()[:axis+1] {
			starts |= stride
		}
		for i := 1; i < it.chunks.Count(); i++ {
			starts |= it.chunks.First(i) % run
		}
		if starts&7*bits%8 != 0 || slices.ContainsFunc(l.Strides(), func(stride int) bool { return stride < 0 }) {
			return true
		}
	}
	return false
}
