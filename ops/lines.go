package ops

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/parallel"
	"github.com/tensorbuf/tensorbuf/internal/planner"
	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// Work along an axis sees a tensor as lines. It takes them a batch at a time,
// and a long line a segment at a time. The cuts depend on the shape and strides
// alone, never on threads or the CPU, and so neither do the results.

// blockLen is the count of float64s in a tile.
const blockLen = planner.TileBytes / 8

// threadLen is the least count of elements that repays a thread.
const threadLen = 100_000

// lines are the operands of one call, with the axis moved last.
type lines struct {
	operands [2]view.View
	arity    int
	length   int

	batches layout.Chunks // of the other axes
	segment int           // the length of a full one
	// across is set when a block holds its lines side by side, as columns.
	across bool
}

// A block is one segment of a batch: count lines of n elements, in rows that are pitch apart.
type block struct {
	data            unsafe.Pointer
	count, n, pitch int
}

// moveLast sets dst to src with an axis moved to the end.
func moveLast(dst, src *view.View, axis int) {
	l := src.Layout()
	move := func(room, values []int) []int {
		return append(append(append(room, values[:axis]...), values[axis+1:]...), values[axis])
	}
	dst.Share(src)
	dst.Layout().Set(l.Offset(), move(make([]int, 0, 8), l.Shape()), move(make([]int, 0, 8), l.Strides()))
}

// set checks the operands, which broadcast, and returns the axis counted from the front.
func (l *lines) set(axis int, r role, operands ...*tensor.Tensor) (int, error) {
	var c call
	c.roles = [3]role{r, r}
	var shape layout.Layout
	if err := c.checkOperands(&shape, operands); err != nil {
		return 0, err
	}
	axis, err := shape.Axis(axis)
	if err != nil {
		return 0, err
	}
	for i, t := range operands {
		var whole view.View
		whole.Share((*view.View)(t))
		_ = whole.Layout().BroadcastTo((*view.View)(t).Layout(), shape.Shape()) // as checked
		moveLast(&l.operands[i], &whole, axis)
	}
	l.arity, l.length = len(operands), shape.Shape()[axis]
	return axis, nil
}

func (l *lines) dtype() dtype.DType { return l.operands[0].DType() }

// outer is the shape without the axis.
func (l *lines) outer() []int {
	shape := l.operands[0].Layout().Shape()
	return shape[:len(shape)-1]
}

// output checks or allocates a destination with n entries along the axis, and
// sets moved to it with that axis last. With n < 0 the axis is dropped, or kept with size 1.
func (l *lines) output(moved *view.View, dst *tensor.Tensor, result dtype.DType, axis, n int) (*tensor.Tensor, error) {
	shape := append(make([]int, 0, 8), l.outer()...)
	dropped := n < 0 && dst.Rank() != len(shape)+1
	if !dropped {
		shape = slices.Insert(shape, axis, max(n, -n))
	}
	var want layout.Layout
	want.Set(0, shape, nil)
	out, err := destination((*view.View)(dst), result, l.dtype(), &want)
	if err != nil {
		return nil, err
	}
	if !out.Layout().SameShape(&want) {
		return nil, fmt.Errorf("%w: dst must have shape %s, not %s", tensor.ErrShape, layout.Format(shape), out.Describe())
	}
	if dropped {
		moved.Share(out)
		_ = moved.Layout().Unsqueeze(out.Layout(), len(shape))
	} else {
		moveLast(moved, out, axis)
	}
	for i := range l.arity {
		x := &l.operands[i]
		if out.Layout().Len() == 0 || x.Layout().Len() == 0 || !planner.Overlap(moved, x) || n == l.length && planner.SameElements(moved, x) {
			continue
		}
		if err := detach(x); err != nil {
			return nil, err
		}
	}
	return (*tensor.Tensor)(out), nil
}

// cut plans batches whose segments fit a tile as dt, or need none. If mayCross is set, lines that are
// short, or are neighbours in memory, go side by side.
func (l *lines) cut(dt dtype.DType, mayCross bool) {
	room := planner.TileBytes * 8 / dt.BitSize()
	outer, neighbours := l.outer(), l.neighbours(0)
	count := min(max(room/max(l.length, 1), 1), tileLines)
	if mayCross && neighbours >= lanes && l.dtype() == dt && neighbours == l.neighbours(l.arity-1) {
		l.across, l.batches, l.segment = true, layout.NewChunks(outer, min(neighbours, maxLines)), columnRun
		return
	}
	if neighbours >= 4 { // read whole cache lines
		count = max(count, min(neighbours, tileLines))
	}
	l.across = mayCross && (l.length < lanes/2 || neighbours >= lanes/2)
	if !mayCross && l.length <= room {
		count = min(count, room/max(l.length, 1))
	} else if !mayCross {
		count = 1
	}
	l.batches, l.segment = layout.NewChunks(outer, count), room/count
	if l.across {
		l.segment = room / ((count + lanes - 1) &^ (lanes - 1))
	}
}

const (
	// A batch has at most maxLines, or tileLines if it is read through a tile.
	maxLines, tileLines = 1024, 256
	// columnRun is the segment of columns that are read in place. A last batch of under 32 still fits a tile.
	columnRun = 256
)

// neighbours returns how many lines of an operand lie side by side in memory, if they are not dense themselves.
func (l *lines) neighbours(operand int) int {
	outer, strides := l.outer(), l.operands[operand].Layout().Strides()
	for axis, n := range slices.Backward(outer) {
		if n == 1 {
			continue
		}
		if strides[axis] == 1 && strides[len(outer)] != 1 {
			return n
		}
		break
	}
	return 0
}

func (l *lines) segments() int { return l.length/l.segment + min(l.length%l.segment, 1) }

// part returns n entries from first of the lines of v in a batch.
func (l *lines) part(v *view.View, batch, first, n int) (part view.View) {
	shape, strides := v.Layout().Shape(), v.Layout().Strides()
	last := len(shape) - 1
	var outer, box layout.Layout
	outer.Set(v.Layout().Offset(), shape[:last], strides[:last])
	l.batches.Narrow(&box, &outer, batch)
	part.Share(v)
	part.Layout().Set(box.Offset()+first*strides[last],
		append(append(make([]int, 0, 8), box.Shape()...), n), append(append(make([]int, 0, 8), box.Strides()...), strides[last]))
	return part
}

func (l *lines) segmentOf(v *view.View, batch, segment int) view.View {
	first := segment * l.segment
	return l.part(v, batch, first, min(l.segment, l.length-first))
}

// read returns a segment as dt: in place where it can be, and else in the operand's tile.
func (l *lines) read(t *tiles, operand, batch, segment int, dt dtype.DType) block {
	part := l.segmentOf(&l.operands[operand], batch, segment)
	b, strides := blockOf(nil, &part), part.Layout().Strides()
	if !l.across {
		if b.data = inPlace(&part, dt, false); b.data == nil {
			b.data = load(t.get(operand), dt, &part)
		}
		return b
	}
	shape, last := part.Layout().Shape(), len(strides)-1
	if part.DType() == dt && b.count >= lanes && b.count <= l.neighbours(operand) {
		b.data, _ = part.Address(part.Layout().Offset())
		b.pitch = strides[last]
		return b
	}
	b.data, b.pitch = t.get(operand), (b.count+lanes-1)&^(lanes-1)
	var dense view.View
	dense.SetMemory(b.data, dt)
	dense.Layout().Set(0, shape[:last], nil)
	dense.Layout().Set(0, shape, append(append(make([]int, 0, 8), dense.Layout().Strides()...), b.pitch))
	planner.CopyPart(&dense, &part, false)
	return b
}

// blockOf describes dense lines of a part's shape.
func blockOf(data unsafe.Pointer, part *view.View) block {
	n := part.Layout().Shape()[part.Layout().Rank()-1]
	return block{data: data, count: part.Layout().Len() / n, n: n, pitch: n}
}

// load casts a part to dense values at data, which it returns.
func load(data unsafe.Pointer, dt dtype.DType, part *view.View) unsafe.Pointer {
	var dense view.View
	dense.SetMemory(data, dt)
	dense.Layout().Set(0, part.Layout().Shape(), nil)
	planner.CopyPart(&dense, part, false)
	return data
}

// write casts dense values to a part of a destination.
func write(part view.View, data unsafe.Pointer, dt dtype.DType) {
	var dense view.View
	dense.SetMemory(data, dt)
	dense.Layout().Set(0, part.Layout().Shape(), nil)
	planner.CopyPart(&part, &dense, false)
}

// wantsThreads reports whether there is work enough, and no two batches write one byte.
func (l *lines) wantsThreads(dst *view.View) bool {
	return l.operands[0].Layout().Len() >= threadLen && dst.DType().BitSize() >= 8 && parallel.Threads() > 1
}

// share calls do for ranges that cover n tasks, on threads, with a copy of *state.
// Nothing here can fail, so do always returns true.
func share[T any](pool *parallel.Pool[T], state *T, n int, do func(state *T, first, stop int) bool) {
	pool.For(state, n, min(max(n/16, 1), 16), do)
}

// A window is some consecutive segments of one batch, for threads to share.
// Their results fit a tile, however long the lines are.
type window struct {
	batch, first int
	results      []float64
}
