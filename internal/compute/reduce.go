package compute

import (
	"cmp"
	"fmt"
	"math"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// A Reduction is a function of each line along an axis. Each exported one becomes a function of ops.
type Reduction struct {
	name string
	// args names the operands for the generator.
	args string
	// takes is what the operands may be. If it is unset, they are floats.
	takes  kinds
	fold   fold
	isMean bool
	result dtype.DType // I64 for an index, Bool, or else unset
	// run, if set, does the whole call. Its result keeps the axis, and its operand is fused only if fuses is set.
	run   func(c axisCall, dst *tensor.Tensor) (*tensor.Tensor, error)
	fuses bool
}

// Sum adds along an axis. Floats are added in short runs in float32 or wider, and
// those in float64. The sum of integers or Bool is I64, and wraps.
var Sum = Reduction{name: "Sum", args: "x", takes: numbers}

// Mean is [Sum] over the length of the axis. That of an empty axis is NaN. The mean
// of integers or Bool is F64, and is rounded once from a sum that never wraps.
var Mean = Reduction{name: "Mean", args: "x", takes: numbers, isMean: true}

// Dot is the [Sum] of x × y, which broadcast, with no temporary. Integers are multiplied as I64.
var Dot = Reduction{name: "Dot", args: "x, y", takes: numbers, fold: dotFold}

// Hamming counts the bits that differ between x and y along an axis, as I64.
// They broadcast, and are of integers, or of Bool, which counts as one bit.
var Hamming = Reduction{name: "Hamming", args: "x, y", takes: integers | bools, fold: bitsFold}

// Max is the largest value along an axis, or NaN if there is one. An empty axis is an error.
var Max = Reduction{name: "Max", args: "x", takes: numbers, fold: maxFold}

// Min is as [Max], for the least value.
var Min = Reduction{name: "Min", args: "x", takes: numbers, fold: minFold}

// ArgMax is the first index of the [Max], as I64.
var ArgMax = Reduction{name: "ArgMax", args: "x", takes: numbers, fold: maxFold, result: dtype.I64}

// ArgMin is the first index of the [Min], as I64.
var ArgMin = Reduction{name: "ArgMin", args: "x", takes: numbers, fold: minFold, result: dtype.I64}

// Any tells whether any Bool along an axis is true.
var Any = Reduction{name: "Any", args: "x", fold: maxFold, takes: bools, result: dtype.Bool}

// All tells whether every Bool along an axis is true.
var All = Reduction{name: "All", args: "x", fold: minFold, takes: bools, result: dtype.Bool}

// These are Sum and Mean of the F32 products of two operands, as an expression has them.
var (
	productSum  = Reduction{name: "Sum", fold: productFold}
	productMean = Reduction{name: "Mean", fold: productFold, isMean: true}
)

// Apply runs the reduction, and returns dst, or a new tensor if that is nil.
func (r *Reduction) Apply(dst *tensor.Tensor, axis int, operands ...*tensor.Tensor) (*tensor.Tensor, error) {
	dst, err := r.runCall(new(axisCall), dst, axis, viewsOf(make([]*view.View, 0, 2), operands))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.name, err)
	}
	return dst, nil
}

// check sets c to the operands, if they are good.
func (r *Reduction) check(c *axisCall, axis int, operands []*view.View) error {
	err := c.set(axis, cmp.Or(r.takes, floats), operands...)
	if err == nil && c.length == 0 && r.fold >= maxFold && r.result != dtype.Bool {
		err = fmt.Errorf("%w: axis %d of shape %s is empty", tensor.ErrAxis, c.axis, layout.Format(operands[0].Layout().Shape()))
	}
	return err
}

// resultOf returns the dtype of the result for operands of dt.
func (r *Reduction) resultOf(dt dtype.DType) dtype.DType {
	switch {
	case r.result != 0 || dt.IsFloat() || r.fold >= maxFold:
		return cmp.Or(r.result, dt)
	case r.isMean:
		return dtype.F64
	}
	return dtype.I64
}

func (r *Reduction) runCall(c *axisCall, dst *tensor.Tensor, axis int, operands []*view.View) (*tensor.Tensor, error) {
	if err := r.check(c, axis, operands); err != nil {
		return nil, err
	}
	if err := checkScalars(c.dt, operands); err != nil {
		return nil, err
	}
	if r.run != nil {
		return r.run(*c, dst)
	}
	return r.reduce(c, dst)
}

// reducing is the state of a call that gives a value for each line. Operand 0 is dst.
type reducing struct {
	*Reduction
	work   dtype.DType
	arity  int
	bits   int // of an operand's element
	inputs [2]source
	// last is the block of x that was read last.
	last loop.Block
	// expectsInf is that of the last segment's folder.
	expectsInf bool
}

type reducer = loop.Worker[reducing]

var reducers loop.Pool[reducing]

func (r *Reduction) reduce(c *axisCall, dst *tensor.Tensor) (*tensor.Tensor, error) {
	w := reducers.Get()
	defer reducers.Put(w)
	dst, err := c.addOutput(&w.Iter, dst, r.resultOf(c.dtype()), dropAxis)
	if err != nil {
		return nil, err
	}
	dt := c.dtype()
	t, batch := loop.LineTiling{DType: workType(dt), Arrangement: loop.RowsOrColumns, Cost: 2 * kernelCost}, reduceBatch
	switch {
	case !dt.IsFloat():
		if t.DType, batch = r.integerWorkType(dt), reduceIntegerBatch; r.fold == bitsFold || r.result == dtype.I64 && t.DType.BitSize() == 8 {
			t.Arrangement = loop.Rows
		}
	case c.isMixed && dt != dtype.F64: // The scalar counts as a float32.
		t.DType = dtype.F32
	case r.fold >= maxFold:
		t.Short = lanes
	case c.length >= lanes/2 && c.length < lanes && !loop.HasNeighbors(&c.inputs[0]):
		t.DType, t.Arrangement = dtype.F64, loop.Columns // Such rows are added in float64, which is fastest side by side.
	}
	t.InPlace = true
	for i := range c.arity {
		t.InPlace = t.InPlace && c.fused[i] == nil && c.inputs[i].IsContiguous() && c.inputs[i].DType() == t.DType
	}
	c.widens = r.fold != dotFold && r.fold != productFold
	inputs := c.plan(&w.Iter, t)
	w.State = reducing{Reduction: r, work: inputs[0].dt, arity: c.arity, bits: dt.BitSize(), inputs: inputs}
	_, err = w.Map(batch)
	return dst, err
}

// readSegment returns the blocks of x and y. Without a y, both are x.
func (r *reducing) readSegment(it *loop.Iter, segment int) (x, y loop.Block) {
	if r.arity == 1 {
		r.last = r.inputs[0].read(it, segment)
		return r.last, r.last
	}
	return r.readShared(it, 0, segment), r.readShared(it, 1, segment)
}

// readShared reads just one row of an input whose rows are all the same, as those of a query against a table are.
func (r *reducing) readShared(it *loop.Iter, i, segment int) loop.Block {
	s := &r.inputs[i]
	if s.fused != nil || it.SideBySide || it.Len == 1 {
		return s.read(it, segment)
	}
	part := it.Segment(s.first, segment)
	l := part.Layout()
	last := l.Rank() - 1
	for axis, stride := range l.Strides()[:last] {
		if stride != 0 && l.Shape()[axis] > 1 {
			return s.read(it, segment)
		}
	}
	n := l.Shape()[last]
	l.Set(l.Offset(), []int{n}, []int{l.Strides()[last]})
	return loop.Block{Data: loop.Load(it.Scratch(rowScratch+i), r.work, &part), Count: it.Len, N: n}
}

// A tally is the result so far for each line of a batch.
type tally struct {
	values [loop.MaxLines]float64
	// For an index, places has that of the value. For a row, it is at first the start of the value's segment.
	places [loop.MaxLines]int64
}

func tallyOf(it *loop.Iter) *tally { return (*tally)(it.Scratch(tallyScratch)) }

func reduceBatch(w *reducer) bool {
	r, all, dst := &w.State, tallyOf(&w.Iter), w.Part(0, 0, 1)
	values, places, width := all.values[:w.Len], all.places[:w.Len], w.Len
	if r.result == dtype.I64 && w.SideBySide {
		width *= 2
	}
	if w.Length == 0 {
		clear(values)
	}
	w.EachSegment(width, foldSegment, mergeSegment)

	if r.result == dtype.I64 {
		for i := 0; i < w.Len && !w.SideBySide; i++ {
			b := r.last
			if w.Segments() > 1 {
				b = r.inputs[0].read(&w.Iter, int(places[i])/w.SegmentLen)
			}
			places[i] += int64(indexOf(r.work, b.At(r.work, i*b.Pitch), b.N, values[i]))
		}
		loop.Store(&dst, unsafe.Pointer(&all.places), dtype.I64, false)
		return true
	}
	last, length := simd.CanonicalF64.Stage(canonicalDoubles), simd.ValueParams{Value: simd.SplatFloat64(float64(w.Length))}
	if r.isMean {
		last = simd.OverF64.Stage(&length, divideDoubles)
	}
	last.Run(unsafe.Pointer(&all.values), unsafe.Pointer(&all.values), nil, nil, w.Len)
	loop.Store(&dst, unsafe.Pointer(&all.values), dtype.F64, false)
	return true
}

func canonicalDoubles(out, _, _, _, _ unsafe.Pointer, n int) {
	values := simd.Slice[float64](out, n)
	for i, value := range values {
		values[i] = canonical(value)
	}
}

func divideDoubles(out, _, _, _, divisor unsafe.Pointer, n int) {
	values := simd.Slice[float64](out, n)
	for i, value := range values {
		values[i] = canonical(value / *(*float64)(divisor))
	}
}

func foldSegment(w *reducer, segment int, out []float64) {
	r := &w.State
	f := folder{fold: r.fold, dt: r.work, sideBySide: w.SideBySide, room: w.Scratch(foldScratch), expectsInf: r.expectsInf}
	f.x, f.y = r.readSegment(&w.Iter, segment)
	f.run(out)
	if r.expectsInf = f.expectsInf; len(out) > w.Len {
		findInColumns(asIntegers(out[w.Len:]), r.work, &f.x, f.room, w.Scratch(termScratch))
	}
}

func mergeSegment(w *reducer, segment int, results []float64) {
	r, all, next, places := &w.State, tallyOf(&w.Iter), results[:w.Len], asIntegers(results[w.Len:])
	switch {
	case segment == 0:
		copy(all.values[:], next)
		if r.result == dtype.I64 && copy(all.places[:], places) == 0 {
			clear(all.places[:w.Len])
		}
	case r.fold < maxFold:
		for i, value := range next {
			all.values[i] += value
		}
	default:
		for i, value := range next {
			before := all.values[i]
			if all.values[i] = r.fold.join(before, value); r.result == dtype.I64 && all.values[i] != before && !math.IsNaN(before) {
				if all.places[i] = int64(segment * w.SegmentLen); len(places) > 0 {
					all.places[i] += places[i]
				}
			}
		}
	}
}
