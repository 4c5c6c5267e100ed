package ops

import (
	"fmt"
	"math"
	"slices"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/parallel"
	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// Sum adds along an axis: short runs in float32 or wider, and those in float64.
// Like every reduction, it drops the axis from the shape, unless dst keeps it with size 1.
func Sum(dst, x *tensor.Tensor, axis int) (*tensor.Tensor, error) {
	return reduction{name: "Sum"}.apply(dst, axis, x)
}

// Mean is [Sum] over the length of the axis. That of an empty axis is NaN.
func Mean(dst, x *tensor.Tensor, axis int) (*tensor.Tensor, error) {
	return reduction{name: "Mean", mean: true}.apply(dst, axis, x)
}

// Dot is the [Sum] of x × y, which broadcast, with no temporary.
func Dot(dst, x, y *tensor.Tensor, axis int) (*tensor.Tensor, error) {
	return reduction{name: "Dot", fold: dotFold}.apply(dst, axis, x, y)
}

// Max is the largest value along an axis, or NaN if there is one. An empty axis is an error.
func Max(dst, x *tensor.Tensor, axis int) (*tensor.Tensor, error) {
	return reduction{name: "Max", fold: maxFold}.apply(dst, axis, x)
}

// Min is as [Max], for the least value.
func Min(dst, x *tensor.Tensor, axis int) (*tensor.Tensor, error) {
	return reduction{name: "Min", fold: minFold}.apply(dst, axis, x)
}

// ArgMax is the first index of the [Max], as I64.
func ArgMax(dst, x *tensor.Tensor, axis int) (*tensor.Tensor, error) {
	return reduction{name: "ArgMax", fold: maxFold, result: dtype.I64}.apply(dst, axis, x)
}

// ArgMin is the first index of the [Min], as I64.
func ArgMin(dst, x *tensor.Tensor, axis int) (*tensor.Tensor, error) {
	return reduction{name: "ArgMin", fold: minFold, result: dtype.I64}.apply(dst, axis, x)
}

// Any tells whether any Bool along an axis is true.
func Any(dst, x *tensor.Tensor, axis int) (*tensor.Tensor, error) {
	return reduction{name: "Any", fold: maxFold, result: dtype.Bool}.apply(dst, axis, x)
}

// All tells whether every Bool along an axis is true.
func All(dst, x *tensor.Tensor, axis int) (*tensor.Tensor, error) {
	return reduction{name: "All", fold: minFold, result: dtype.Bool}.apply(dst, axis, x)
}

// A reduction is one call that gives a value for each line.
type reduction struct {
	name   string
	fold   fold
	mean   bool
	result dtype.DType // I64 for an index, Bool, or else unset

	lines
	dst    view.View
	window window
}

var reductions parallel.Pool[reduction]

func (r reduction) apply(dst *tensor.Tensor, axis int, operands ...*tensor.Tensor) (*tensor.Tensor, error) {
	kind := floatOperand
	if r.result == dtype.Bool {
		kind = boolOperand
	}
	axis, err := r.set(axis, kind, operands...)
	if err == nil && r.length == 0 && r.fold >= maxFold && r.result != dtype.Bool {
		err = fmt.Errorf("%w: axis %d of shape %v is empty", tensor.ErrAxis, axis, operands[0].Shape())
	}
	if err == nil {
		dst, err = r.output(&r.dst, dst, r.result, axis, -1)
	}
	if err == nil && dst.Len() > 0 {
		err = view.Holding([]*view.View{&r.dst, &r.operands[0], &r.operands[1]}, r.run)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.name, err)
	}
	return dst, nil
}

// A tally is the result so far for each line of a batch.
type tally struct {
	values [maxLines]float64
	// For an index, the segment that holds the value.
	segments [maxLines]int64
}

func (r *reduction) run() error {
	r.cut(workType(r.dtype()), r.result != dtype.I64)
	switch batches := r.batches.Count(); {
	case !r.wantsThreads(&r.dst):
		r.runBatches(0, batches)
	case batches >= 4 || r.segments() == 1:
		share(&reductions, r, batches, (*reduction).runBatches)
	default:
		r.runSegmentsOnThreads()
	}
	return nil
}

func (r *reduction) runBatches(first, stop int) bool {
	var t tiles
	defer t.release()
	var all tally
	var next [maxLines]float64
	for batch := first; batch < stop; batch++ {
		dst := r.part(&r.dst, batch, 0, 1)
		r.start(&all, dst.Layout().Len())
		var last block
		for segment := range r.segments() {
			last = r.foldSegment(&t, next[:], batch, segment)
			r.merge(&all, next[:last.count], segment)
		}
		r.finish(&t, &all, &dst, batch, &last)
	}
	return true
}

// runSegmentsOnThreads merges in the same order as runBatches.
func (r *reduction) runSegmentsOnThreads() {
	var t tiles
	defer t.release()
	var all tally
	for batch := range r.batches.Count() {
		dst := r.part(&r.dst, batch, 0, 1)
		count := dst.Layout().Len()
		r.start(&all, count)
		for first, most := 0, blockLen/count; first < r.segments(); first += most {
			n := min(most, r.segments()-first)
			r.window = window{batch, first, slice[float64](t.get(2), n*count)}
			share(&reductions, r, n, (*reduction).foldWindow)
			for i := range n {
				r.merge(&all, r.window.results[i*count:][:count], first+i)
			}
		}
		r.finish(&t, &all, &dst, batch, nil)
	}
}

func (r *reduction) foldWindow(first, stop int) bool {
	var t tiles
	defer t.release()
	w := &r.window
	dst := r.part(&r.dst, w.batch, 0, 1)
	for i := first; i < stop; i++ {
		r.foldSegment(&t, w.results[i*dst.Layout().Len():], w.batch, w.first+i)
	}
	return true
}

func (r *reduction) start(all *tally, count int) {
	identity := r.fold.identity()
	if r.result == dtype.Bool {
		identity = truth(r.fold == minFold)
	}
	for i := range count {
		all.values[i], all.segments[i] = identity, 0
	}
}

func (r *reduction) foldSegment(t *tiles, out []float64, batch, segment int) block {
	dt := workType(r.dtype())
	x := r.read(t, 0, batch, segment, dt)
	y := x
	if r.arity == 2 {
		y = r.read(t, 1, batch, segment, dt)
	}
	r.fold.over(out, dt, &x, &y, r.across)
	return x
}

func (r *reduction) merge(all *tally, next []float64, segment int) {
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

// finish writes a batch's results. last, if not nil, is its last segment.
func (r *reduction) finish(t *tiles, all *tally, dst *view.View, batch int, last *block) {
	count := dst.Layout().Len()
	if r.result == dtype.I64 {
		indices, dt := slice[int64](t.get(3), count), workType(r.dtype())
		for i := range indices {
			segment, b := int(all.segments[i]), last
			if last == nil || r.segments() > 1 {
				again := r.read(t, 0, batch, segment, dt)
				b = &again
			}
			indices[i] = int64(segment*r.segment + indexOf(dt, b.at(dt, i*b.pitch), b.n, all.values[i]))
		}
		write(*dst, t.get(3), dtype.I64)
		return
	}
	values := slice[float64](t.get(3), count)
	for i, value := range all.values[:count] {
		if r.mean {
			value /= float64(r.length)
		}
		values[i] = canonical(value)
	}
	write(*dst, t.get(3), dtype.F64)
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
		return slices.Index(slice[float32](data, n), float32(value))
	case dtype.F16:
		return slices.Index(slice[uint16](data, n), dtype.NewFloat16(float32(value)).Bits())
	}
	return slices.Index(slice[uint16](data, n), dtype.NewBFloat16(float32(value)).Bits())
}
