package compute

import (
	"cmp"
	"math"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// Softmax is e**x over its sum along an axis. A line with a NaN or +Inf, or with nothing but -Inf, gives NaNs.
var Softmax = Reduction{name: "Softmax", args: "x", run: func(c axisCall, dst *tensor.Tensor) (*tensor.Tensor, error) {
	return normalizing{isSoftmax: true}.run(&c, dst)
}}

// LogSoftmax is the logarithm of [Softmax], and stays finite where that underflows to zero.
var LogSoftmax = Reduction{name: "LogSoftmax", args: "x", run: func(c axisCall, dst *tensor.Tensor) (*tensor.Tensor, error) {
	return normalizing{isSoftmax: true, isLog: true}.run(&c, dst)
}}

// Normalize divides each line along an axis by its Euclidean length. A line of zeros stays as it is.
var Normalize = Reduction{name: "Normalize", args: "x", run: func(c axisCall, dst *tensor.Tensor) (*tensor.Tensor, error) {
	return normalizing{}.run(&c, dst)
}}

// normalizing is the state of a call that scales each line. Its operands are dst and
// x. It finds a line's peak, measures its terms, which are relative to that, and scales them.
type normalizing struct {
	// With isLog, the last step shifts the line itself instead of scaling its terms.
	isSoftmax, isLog bool
	// work is F64 for an F64 operand or result, and else F32.
	work dtype.DType
	// These hold what is known of a long line, between the passes over it.
	peak, total float64
	kept        *keptTerms
}

type normalizer = loop.Worker[normalizing]

var normalizers loop.Pool[normalizing]

// keptTerms holds those of a Softmax as long as a large vocabulary. The terms of a longer one are worked out twice.
type keptTerms [loop.LargeBytes / 4]float32

func (n normalizing) run(c *axisCall, dst *tensor.Tensor) (*tensor.Tensor, error) {
	w := normalizers.Get()
	defer normalizers.Put(w)
	dst, err := c.addOutput(&w.Iter, dst, c.dtype(), c.length)
	if err != nil || dst.Len() == 0 {
		return dst, err
	}
	if n.work = dtype.F32; c.dtype() == dtype.F64 || dst.DType() == dtype.F64 {
		n.work = dtype.F64
	}
	w.State = n
	if c.length < lanes && n.work == dtype.F32 && dst.Len() >= lanes/4*c.length {
		c.plan(&w.Iter, loop.LineTiling{DType: dtype.F64, Arrangement: loop.Columns, Cost: estimateCost})
		_, err = w.Map(normalizeColumns)
		return dst, err
	}
	c.plan(&w.Iter, loop.LineTiling{DType: dtype.F64, Arrangement: loop.GatheredRows, Cost: tableCost}) // with room to spare, to stay in L1
	if w.Segments() == 1 {
		_, err = w.Map(normalizeRows)
	} else {
		_, err = w.Map(normalizeLongLine)
	}
	return dst, err
}

// normalizeRows takes whole lines, as many at a time as stay in L1.
func normalizeRows(w *normalizer) bool {
	n, x, dst := &w.State, w.Segment(1, 0), w.Segment(0, 0)
	room := w.Scratch(blockScratch)
	if w.Len*w.Length > loop.TileLen(n.work) {
		room = w.LargeScratch(0)
	}
	in, out := w.OwnBlock(1, &x, n.work), w.OwnBlock(0, &dst, n.work)
	if in.Data == nil {
		in = w.LoadBlock(room, n.work, &x)
	}
	isFinal := out.Data != nil
	if !isFinal {
		out = w.BlockAt(room, &dst)
	}
	const elements = 2048
	t := (*struct{ peaks, totals [loop.MaxLines]float64 })(w.Scratch(tallyScratch))
	for first, most := 0, min(max(elements/in.N, 1), loop.MaxLines); first < w.Len; first += most {
		count := min(most, w.Len-first)
		lines := loop.Block{Data: in.At(n.work, first*in.N), Count: count, N: in.N, Pitch: in.N}
		n.findPeaks(&w.Iter, t.peaks[:count], &lines)
		terms := n.makeTerms(&w.Iter, w.Scratch(termScratch), lines, t.peaks[:count])
		if n.measure(&w.Iter, t.totals[:count], &terms); n.isLog {
			terms = lines
		}
		n.scale(&w.Iter, out.At(n.work, first*in.N), &terms, t.peaks[:count], t.totals[:count])
	}
	if !isFinal {
		w.StoreBlock(&dst, room, n.work)
	}
	return true
}

// normalizeLongLine goes over a line three times, a segment at a time.
func normalizeLongLine(w *normalizer) bool {
	n := &w.State
	n.peak, n.total, n.kept = math.Inf(-1), 0, nil
	if n.isSoftmax && !n.isLog && n.work == dtype.F32 && w.Length <= len(n.kept) {
		n.kept = (*keptTerms)(w.LargeScratch(0))
	}
	if n.isSoftmax || n.work == dtype.F64 {
		w.EachSegment(1, peakOfSegment, func(w *normalizer, _ int, peak []float64) { w.State.peak = max(w.State.peak, peak[0]) })
	}
	w.EachSegment(1, measureSegment, func(w *normalizer, _ int, total []float64) { w.State.total += total[0] })
	w.EachSegment(1, scaleSegment, func(*normalizer, int, []float64) {})
	return true
}

func peakOfSegment(w *normalizer, segment int, out []float64) {
	if dt := workType(w.Operand(1).DType()); w.State.isSoftmax {
		foldRows(&w.Iter, maxFold, dt, out, new(w.Read(1, segment, dt)))
	} else {
		w.State.findPeaks(&w.Iter, out, new(w.Read(1, segment, dtype.F64)))
	}
}

// termsOfSegment makes them in their place among those that are kept, if any are.
func termsOfSegment(w *normalizer, segment int) loop.Block {
	n, room := &w.State, w.Scratch(termScratch)
	if n.kept != nil {
		room = unsafe.Pointer(&n.kept[segment*w.SegmentLen])
	}
	return n.makeTerms(&w.Iter, room, w.Read(1, segment, n.work), []float64{n.peak})
}

func measureSegment(w *normalizer, segment int, out []float64) {
	w.State.measure(&w.Iter, out, new(termsOfSegment(w, segment)))
}

func scaleSegment(w *normalizer, segment int, _ []float64) {
	n, first, dst := &w.State, segment*w.SegmentLen, w.Segment(0, segment)
	terms := loop.Block{Count: 1, N: min(w.SegmentLen, w.Length-first)}
	switch {
	case n.kept != nil:
		terms.Data = unsafe.Pointer(&n.kept[first])
	case n.isLog:
		terms = w.Read(1, segment, n.work)
	default:
		terms = termsOfSegment(w, segment)
	}
	own := w.OwnBlock(0, &dst, n.work).Data
	out := cmp.Or(own, w.Scratch(blockScratch))
	if n.scale(&w.Iter, out, &terms, []float64{n.peak}, []float64{n.total}); own == nil {
		w.StoreBlock(&dst, out, n.work)
	}
}
