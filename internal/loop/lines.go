package loop

import (
	"cmp"
	"slices"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/cast"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/planner"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// Work along an axis sees a tensor as lines. A tile is a batch of them, and a long
// line is taken a segment at a time. The cuts depend on the shape and strides
// alone, never on threads or the CPU, and so neither do the results.

// Lanes is the count of columns that kernels take at once, on every tier.
const Lanes = 32

const (
	// MaxLines is the most lines in a batch.
	MaxLines = 1024
	// tileLines is the most in a batch of long lines that is read through a tile.
	tileLines = 256
	// columnRun is the segment of columns that are read in place. A last batch of under Lanes still fits a tile.
	columnRun = 256
)

type lines struct {
	isAlongAxis bool
	// Length is that of a line, and SegmentLen that of a full segment.
	Length, SegmentLen int
	// SideBySide is set if a block holds its lines as columns, so that each lane of a vector serves one line.
	SideBySide bool
}

// Block is one segment of a batch: Count lines of N elements, in rows that are Pitch elements apart.
type Block struct {
	Data            unsafe.Pointer
	Count, N, Pitch int
}

// At returns the address of element i of a block of dt.
func (b *Block) At(dt dtype.DType, i int) unsafe.Pointer {
	return unsafe.Add(b.Data, i*(dt.BitSize()/8))
}

// MoveLast moves an axis of v to the end, which is where [Iter.PlanLines] wants it.
func MoveLast(v *view.View, axis int) {
	l := v.Layout()
	move := func(room, values []int) []int {
		return append(append(append(room, values[:axis]...), values[axis+1:]...), values[axis])
	}
	if axis != l.Rank()-1 {
		l.Set(l.Offset(), move(make([]int, 0, 8), l.Shape()), move(make([]int, 0, 8), l.Strides()))
	}
}

// MoveFirst moves the last axis of v to the front.
func MoveFirst(v *view.View) {
	l := v.Layout()
	move := func(room, values []int) []int {
		return append(append(room, values[len(values)-1]), values[:len(values)-1]...)
	}
	l.Set(l.Offset(), move(make([]int, 0, 8), l.Shape()), move(make([]int, 0, 8), l.Strides()))
}

// Arrangement says how an operation can take its lines.
type Arrangement uint8

const (
	// Rows gives whole lines one after another, or one segment of a long line.
	Rows Arrangement = iota
	// RowsOrColumns gives columns where the lines are short, or are neighbors in memory.
	RowsOrColumns
	// Columns gives whole lines side by side. They must be shorter than Lanes.
	Columns
	// GatheredRows is Rows, with batches large enough to read whole cache lines
	// where the lines are neighbors. The operation loads those into [Iter.LargeScratch].
	GatheredRows
)

// LineTiling says how [Iter.PlanLines] cuts the work.
type LineTiling struct {
	// DType is the one in which a segment must fit a tile.
	DType       dtype.DType
	Arrangement Arrangement
	// Short, if set, is the length below which RowsOrColumns gives columns. It is at most Lanes, and by default half that.
	Short int
	// InPlace promises that the operation only reads, and that its inputs are contiguous elements of DType.
	// A batch of whole rows then need not fit a tile.
	InPlace bool
	// Cost is as in [Tiling].
	Cost int
	// Inputs has the layouts that decide the cuts, which are usually those of the inputs. The second may be nil.
	Inputs [2]*view.View
}

// PlanLines cuts the operands into batches of lines. All have their axis last, and agree in the other axes.
func (it *Iter) PlanLines(t LineTiling) {
	x := t.Inputs[0]
	shape := x.Layout().Shape()
	outer, length, neighbors := shape[:len(shape)-1], shape[len(shape)-1], neighborsOf(x)
	room := TileLen(t.DType)
	fit := room / max(length, 1) // whole lines in a tile
	count := min(max(fit, 1), tileLines)
	it.lines = lines{isAlongAxis: true, Length: length}
	switch {
	case t.Arrangement == Columns:
		it.SideBySide, it.SegmentLen, count = true, length, min(fit&^(Lanes-1), MaxLines)
	case t.Arrangement == GatheredRows && fit > 0 && neighbors > fit:
		it.SegmentLen, count = length, min(max(fit, Lanes), MaxLines)
	case t.Arrangement != RowsOrColumns:
		it.SegmentLen = room / count
	case neighbors >= Lanes && x.DType() == t.DType && (t.Inputs[1] == nil || neighbors == neighborsOf(t.Inputs[1])):
		it.SideBySide, it.SegmentLen, count = true, columnRun, min(neighbors, MaxLines)
	default:
		if neighbors >= 4 { // so as to read whole cache lines
			count = max(count, min(neighbors, tileLines))
		}
		it.SegmentLen = room / count
		isShort := length < cmp.Or(t.Short, Lanes/2)
		if it.SideBySide = isShort || neighbors >= Lanes/2; isShort {
			count = min(fit&^(Lanes-1), MaxLines)
		}
		if it.SideBySide {
			it.SegmentLen = room / roundUp(count)
		}
	}
	if t.InPlace && cast.LoadsAnywhere && !it.SideBySide && length <= it.SegmentLen && x.Layout().Len() >= 16*room {
		count = min(4*count, tileLines) // Such a batch is so quick that its set-up counts.
	}
	it.chunks, it.total = layout.NewChunks(outer, count), 1
	for _, n := range outer {
		it.total *= n
	}
	it.weigh(0)
	it.work, it.Stream = it.work+int64(x.Layout().Len())*int64(t.Cost), false
}

func roundUp(columns int) int { return (columns + Lanes - 1) &^ (Lanes - 1) }

// neighborsOf returns how many lines lie side by side in memory, if they are not dense themselves.
func neighborsOf(v *view.View) int {
	shape, strides := v.Layout().Shape(), v.Layout().Strides()
	last := len(shape) - 1
	for axis, n := range slices.Backward(shape[:last]) {
		if n == 1 {
			continue
		}
		if strides[axis] == 1 && strides[last] != 1 {
			return n
		}
		break
	}
	return 0
}

// HasNeighbors reports whether enough lines of v lie side by side in memory for RowsOrColumns to give columns of any length.
func HasNeighbors(v *view.View) bool { return neighborsOf(v) >= Lanes/2 }

// Segments returns how many segments a line has.
func (it *Iter) Segments() int { return it.Length/it.SegmentLen + min(it.Length%it.SegmentLen, 1) }

// Part returns n entries from first of the current batch's lines in operand k.
func (it *Iter) Part(k, first, n int) view.View { return it.partOf(it.Operand(k), first, n) }

func (it *Iter) partOf(v *view.View, first, n int) (part view.View) {
	shape, strides := v.Layout().Shape(), v.Layout().Strides()
	last := len(shape) - 1
	var outer, box layout.Layout
	outer.Set(v.Layout().Offset(), shape[:last], strides[:last])
	it.chunks.Narrow(&box, &outer, it.Index)
	part.Share(v)
	part.Layout().Set(box.Offset()+first*strides[last],
		append(append(make([]int, 0, 8), box.Shape()...), n), append(append(make([]int, 0, 8), box.Strides()...), strides[last]))
	return part
}

// Segment is the [Iter.Part] for one segment.
func (it *Iter) Segment(k, segment int) view.View {
	first := segment * it.SegmentLen
	return it.Part(k, first, min(it.SegmentLen, it.Length-first))
}

// Read returns a segment of operand k as dt, which the caller must not change.
// It is the operand's own memory where it can be.
func (it *Iter) Read(k, segment int, dt dtype.DType) Block {
	part := it.Segment(k, segment)
	if b := it.OwnBlock(k, &part, dt); b.Data != nil {
		return b
	}
	return it.LoadBlock(it.tile(k), dt, &part)
}

// OwnBlock returns a segment of operand k as a block in its own memory. That has no Data if it is not such a block of dt.
func (it *Iter) OwnBlock(k int, part *view.View, dt dtype.DType) Block {
	l := part.Layout()
	b := Block{Count: it.Len, N: l.Shape()[l.Rank()-1]}
	if !it.SideBySide {
		b.Data, b.Pitch = InPlace(part, dt), b.N
	} else if part.DType() == dt && b.Count >= Lanes && b.Count <= neighborsOf(it.Operand(k)) {
		p, _ := part.Address(l.Offset())
		b.Data, b.Pitch = ifAligned(p, dt), l.Strides()[l.Rank()-1]
	}
	return b
}

// BlockAt returns the block at data that [Iter.StoreBlock] would store to a part.
func (it *Iter) BlockAt(data unsafe.Pointer, part *view.View) Block {
	b, _ := it.blockAt(data, part.DType(), part)
	return b
}

// LoadBlock casts a part of the current batch to a block at data. Columns are padded to a multiple of Lanes with stale values.
func (it *Iter) LoadBlock(data unsafe.Pointer, dt dtype.DType, part *view.View) Block {
	b, dense := it.blockAt(data, dt, part)
	planner.CopyPart(&dense, part, false)
	return b
}

// Computed returns the block that compute makes of a segment, as if it were a
// temporary that is laid out as like. compute fills dense elements of dt in a large
// scratch. If turn is set, they have the lines' axis first, to follow the memory of like.
func (it *Iter) Computed(room int, like *view.View, segment int, dt dtype.DType, compute func(dense view.View, turn bool)) Block {
	shape := it.partOf(like, segment*it.SegmentLen, min(it.SegmentLen, it.Length-segment*it.SegmentLen))
	turn := it.SideBySide && neighborsOf(like) > 0
	n := shape.Layout().Shape()[shape.Layout().Rank()-1]
	b := Block{it.LargeScratch(room), it.Len, n, n}
	if turn {
		MoveFirst(&shape)
		b.Pitch = b.Count
	}
	var dense view.View
	dense.SetMemory(b.Data, dt)
	dense.Layout().Set(0, shape.Layout().Shape(), nil)
	if compute(dense, turn); it.SideBySide && !turn {
		return it.LoadBlock(unsafe.Add(b.Data, TileBytes), dt, &dense)
	}
	return b
}

// StoreBlock is the reverse of LoadBlock.
func (it *Iter) StoreBlock(part *view.View, data unsafe.Pointer, dt dtype.DType) {
	_, dense := it.blockAt(data, dt, part)
	planner.CopyPart(part, &dense, false)
}

func (it *Iter) blockAt(data unsafe.Pointer, dt dtype.DType, part *view.View) (b Block, dense view.View) {
	shape := part.Layout().Shape()
	last := len(shape) - 1
	b = Block{data, it.Len, shape[last], shape[last]}
	dense.SetMemory(data, dt)
	if !it.SideBySide {
		dense.Layout().Set(0, shape, nil)
		return b, dense
	}
	b.Pitch = roundUp(b.Count)
	dense.Layout().Set(0, shape[:last], nil)
	dense.Layout().Set(0, shape, append(append(make([]int, 0, 8), dense.Layout().Strides()...), b.Pitch))
	return b, dense
}

// A window is some consecutive segments of one batch, for threads to share.
// Their results fit a tile, however long the lines are.
type window struct {
	first, width int
	results      []float64
}

// EachSegment has f put width results in out for each segment of the current
// batch, and passes those to merge in order. If the batches are too few to keep
// threads busy, f runs on copies of w as it is now. It uses the last scratch tile.
func (w *Worker[S]) EachSegment(width int, f, merge func(w *Worker[S], segment int, results []float64)) {
	t, room := &w.team, unsafe.Slice((*float64)(w.Scratch(MaxScratch-1)), TileBytes/8)
	if !w.sharesSegments {
		for segment := range w.Segments() {
			f(w, segment, room[:width])
			merge(w, segment, room[:width])
		}
		return
	}
	t.segment = f
	defer func() { t.segment = nil }()
	for first, most := 0, len(room)/width; first < w.Segments(); first += most {
		n := min(most, w.Segments()-first)
		t.window = window{first, width, room}
		w.share(n, min(max(n/16, 1), 16), nil)
		for i := range n {
			merge(w, first+i, room[i*width:][:width])
		}
	}
}
