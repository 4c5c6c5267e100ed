package compute

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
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

const numbers = floats | integers | bools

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
	work, arrangement, batch := workType(dt), loop.RowsOrColumns, reduceBatch
	if !dt.IsFloat() {
		work, batch = r.integerWorkType(dt), reduceIntegerBatch
	} else if c.isMixed && dt != dtype.F64 { // The scalar counts as a float32.
		work = dtype.F32
	}
	if r.result == dtype.I64 || r.fold == bitsFold {
		arrangement = loop.Rows
	}
	w.State = reducing{Reduction: r, work: work, arity: c.arity, bits: dt.BitSize()}
	w.State.inputs = c.plan(&w.Iter, work, arrangement, 2*kernelCost)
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

// rowScratch is the first of two tiles for such rows.
const rowScratch = tallyScratch + 1

// A tally is the result so far for each line of a batch.
type tally struct {
	values [loop.MaxLines]float64
	// For an index, segments has the one that holds the value.
	segments [loop.MaxLines]int64
}

func tallyOf(it *loop.Iter) *tally { return (*tally)(it.Scratch(tallyScratch)) }

func reduceBatch(w *reducer) bool {
	r, all := &w.State, tallyOf(&w.Iter)
	values, identity := all.values[:w.Len], r.fold.identity()
	for i := range values {
		values[i], all.segments[i] = identity, 0
	}
	w.EachSegment(w.Len, foldSegment, mergeSegment)

	dst := w.Part(0, 0, 1)
	if r.result == dtype.I64 {
		indices := all.segments[:w.Len]
		for i, segment := range indices {
			b := r.last
			if w.Segments() > 1 {
				b = r.inputs[0].read(&w.Iter, int(segment))
			}
			indices[i] = segment*int64(w.SegmentLen) + int64(indexOf(r.work, b.At(r.work, i*b.Pitch), b.N, values[i]))
		}
		loop.Store(&dst, unsafe.Pointer(&all.segments), dtype.I64, false)
		return true
	}
	for i, value := range values {
		if r.isMean {
			value /= float64(w.Length)
		}
		values[i] = canonical(value)
	}
	loop.Store(&dst, unsafe.Pointer(&all.values), dtype.F64, false)
	return true
}

func foldSegment(w *reducer, segment int, out []float64) {
	r := &w.State
	x, y := r.readSegment(&w.Iter, segment)
	r.fold.over(out, r.work, &x, &y, w.SideBySide)
}

func mergeSegment(w *reducer, segment int, next []float64) {
	r, all := &w.State, tallyOf(&w.Iter)
	if r.fold < maxFold {
		for i, value := range next {
			all.values[i] += value
		}
		return
	}
	for i, value := range next {
		before := all.values[i]
		if all.values[i] = r.fold.join(before, value); r.result == dtype.I64 && all.values[i] != before && !math.IsNaN(before) {
			all.segments[i] = int64(segment)
		}
	}
}

// indexOf finds the first of n elements that equals a value that is among them, or is NaN as that is.
func indexOf(dt dtype.DType, data unsafe.Pointer, n int, value float64) int {
	if value == 0 || math.IsNaN(value) || dt == dtype.F64 { // more than one code would do
		for i := range n {
			if x := valueAt(dt, unsafe.Add(data, i*(dt.BitSize()/8))); x == value || math.IsNaN(x) {
				return i
			}
		}
		return 0
	}
	switch dt {
	case dtype.F32:
		return firstMatch(&simd.Matches32, simd.Slice[uint32](data, n), math.Float32bits(float32(value)))
	case dtype.F16:
		return firstMatch(&simd.Matches16, simd.Slice[uint16](data, n), dtype.NewFloat16(float32(value)).Bits())
	}
	return firstMatch(&simd.Matches16, simd.Slice[uint16](data, n), dtype.NewBFloat16(float32(value)).Bits())
}

// firstMatch finds a code that is in the line.
func firstMatch[T code](k *simd.With[simd.ValueParams], line []T, wanted T) int {
	const strip, shortest = 256, 64
	first := 0
	if simd.Enabled() && len(line) >= shortest {
		var marks [strip]byte
		stage := k.Stage(&simd.ValueParams{Value: simd.Splat(8*int(unsafe.Sizeof(wanted)), uint64(wanted))}, nil)
		for len(line)-first >= shortest {
			n := min(strip, len(line)-first)
			stage.Run(unsafe.Pointer(&marks), unsafe.Pointer(&line[first]), nil, nil, n)
			if i := bytes.IndexByte(marks[:n], 0xff); i >= 0 {
				return first + i
			}
			first += n
		}
	}
	return first + slices.Index(line[first:], wanted)
}
