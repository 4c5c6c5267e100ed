package compute

import (
	"math"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/cast"
	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/internal/simd"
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
		c.plan(&w.Iter, dtype.F64, loop.Columns, estimateCost)
		_, err = w.Map(normalizeColumns)
		return dst, err
	}
	c.plan(&w.Iter, dtype.F64, loop.GatheredRows, tableCost) // with room to spare, to stay in L1
	if w.Segments() == 1 {
		_, err = w.Map(normalizeRows)
	} else {
		_, err = w.Map(normalizeLongLine)
	}
	return dst, err
}

func normalizeRows(w *normalizer) bool {
	n, room := &w.State, w.Scratch(blockScratch)
	if w.Len*w.Length > loop.TileLen(n.work) {
		room = w.LargeScratch(0)
	}
	x, dst := w.Segment(1, 0), w.Segment(0, 0)
	b := w.LoadBlock(room, n.work, &x)
	for i := range b.Count {
		line := loop.Block{Data: b.At(n.work, i*b.Pitch), Count: 1, N: b.N, Pitch: b.N}
		peak, terms := n.findPeak(&line), line
		if n.isLog {
			terms.Data = w.Scratch(tallyScratch)
		}
		n.makeTerms(&terms, line.Data, peak)
		n.scale(&line, peak, n.measure(&terms))
	}
	w.StoreBlock(&dst, room, n.work)
	return true
}

// normalizeColumns takes short lines side by side, and gives the bits that normalizeRows would.
func normalizeColumns(w *normalizer) bool {
	n, x, dst := &w.State, w.Segment(1, 0), w.Segment(0, 0)
	b := w.LoadBlock(w.Scratch(blockScratch), dtype.F32, &x)
	t := (*struct {
		totals, terms          [loop.MaxLines]float64
		peaks, factors, powers [loop.MaxLines]float32
	})(w.Scratch(tallyScratch))
	totals, terms, peaks, factors := unsafe.Pointer(&t.totals), unsafe.Pointer(&t.terms), unsafe.Pointer(&t.peaks), unsafe.Pointer(&t.factors)
	row := func(i int) unsafe.Pointer { return b.At(dtype.F32, i*b.Pitch) }
	clear(t.totals[:b.Count])
	clear(t.factors[:b.Count])
	if n.isSoftmax {
		FMax.runDense(&w.Iter, dtype.F32, peaks, row(0), row(b.N-1), b.Pitch)
		for i := 1; i < b.N-1; i++ {
			FMax.runDense(&w.Iter, dtype.F32, peaks, peaks, row(i), b.Pitch)
		}
	}
	for i := range b.N {
		singles := row(i)
		if n.isLog {
			singles = unsafe.Pointer(&t.powers)
		}
		if n.isSoftmax {
			Sub.runDense(&w.Iter, dtype.F32, row(i), row(i), peaks, b.Pitch)
			// Until they are set, the factors sum these differences. That gives NaN just for the lines that must.
			Add.runDense(&w.Iter, dtype.F32, factors, factors, row(i), b.Pitch)
			n.makeTerms(&loop.Block{Data: singles, N: b.Pitch}, row(i), 0)
		}
		cast.Default(dtype.F64, dtype.F32).Convert(terms, singles, b.Pitch, false)
		if !n.isSoftmax {
			Mul.runDense(&w.Iter, dtype.F64, terms, terms, terms, b.Pitch)
		}
		Add.runDense(&w.Iter, dtype.F64, totals, totals, terms, b.Pitch)
	}
	for line, divisor := range t.totals[:b.Count] {
		if !n.isSoftmax {
			divisor = math.Sqrt(divisor)
		}
		switch factor := &t.factors[line]; {
		case *factor != *factor:
		case n.isLog:
			*factor = logOfTotal(divisor)
		case hasSafeReciprocal(divisor):
			*factor = float32(1 / divisor)
		default:
			*factor = 1
			for i := 0; i < b.N && divisor != 0; i++ {
				term := (*float32)(b.At(dtype.F32, i*b.Pitch+line))
				*term = single(float64(*term) / divisor)
			}
		}
	}
	last := &Mul
	if n.isLog {
		last = &Sub
	}
	for i := range b.N {
		last.runDense(&w.Iter, dtype.F32, row(i), row(i), factors, b.Pitch)
	}
	w.StoreBlock(&dst, b.Data, dtype.F32)
	return true
}

// normalizeLongLine goes over a line three times, a segment at a time.
func normalizeLongLine(w *normalizer) bool {
	n := &w.State
	n.peak, n.total, n.kept = math.Inf(-1), 0, nil
	if n.isSoftmax && !n.isLog && n.work == dtype.F32 && w.Length <= len(n.kept) {
		n.kept = (*keptTerms)(w.LargeScratch(0))
	}
	w.EachSegment(1, peakOfSegment, func(w *normalizer, _ int, peak []float64) { w.State.peak = max(w.State.peak, peak[0]) })
	w.EachSegment(1, measureSegment, func(w *normalizer, _ int, total []float64) { w.State.total += total[0] })
	w.EachSegment(1, scaleSegment, func(*normalizer, int, []float64) {})
	return true
}

func loadSegment(w *normalizer, segment int) loop.Block {
	x := w.Segment(1, segment)
	return w.LoadBlock(w.Scratch(blockScratch), w.State.work, &x)
}

func peakOfSegment(w *normalizer, segment int, out []float64) {
	switch n, dt := &w.State, workType(w.Operand(1).DType()); {
	case n.isSoftmax:
		line := w.Read(1, segment, dt)
		maxFold.over(out, dt, &line, &line, false)
	case n.work == dtype.F64:
		out[0] = n.findPeak(new(loadSegment(w, segment)))
	default:
		out[0] = 1
	}
}

func measureSegment(w *normalizer, segment int, out []float64) {
	n, line := &w.State, loadSegment(w, segment)
	if n.makeTerms(&line, line.Data, n.peak); n.kept != nil {
		copy(n.kept[segment*w.SegmentLen:], simd.Slice[float32](line.Data, line.N))
	}
	out[0] = n.measure(&line)
}

func scaleSegment(w *normalizer, segment int, _ []float64) {
	n, first, dst := &w.State, segment*w.SegmentLen, w.Segment(0, segment)
	line := loop.Block{Count: 1, N: min(w.SegmentLen, w.Length-first)}
	if n.kept != nil {
		line.Data = unsafe.Pointer(&n.kept[first])
	} else if line = loadSegment(w, segment); !n.isLog {
		n.makeTerms(&line, line.Data, n.peak)
	}
	n.scale(&line, n.peak, n.total)
	w.StoreBlock(&dst, line.Data, n.work)
}

// foldLine folds a line that is in the work dtype.
func (n *normalizing) foldLine(f fold, line *loop.Block) float64 {
	var out [1]float64
	f.over(out[:], n.work, line, line, false)
	return out[0]
}

// findPeak returns the largest value for Softmax. Squares of float64s need the largest magnitude, and others nothing.
func (n *normalizing) findPeak(line *loop.Block) float64 {
	switch {
	case n.isSoftmax:
		return n.foldLine(maxFold, line)
	case n.work == dtype.F64:
		return max(n.foldLine(maxFold, line), -n.foldLine(minFold, line))
	}
	return 1
}

func isFinite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// makeTerms fills line from as many values at x, which is the line itself unless isLog is set.
func (n *normalizing) makeTerms(line *loop.Block, x unsafe.Pointer, peak float64) {
	switch {
	case !isFinite(peak):
	case n.work == dtype.F32 && n.isSoftmax:
		simd.ShiftedExp.Stage(&simd.ValueParams{Value: simd.SplatFloat32(float32(peak))}, func(out, in, _, _, params unsafe.Pointer, n int) {
			for i, x := range simd.Slice[float32](in, n) {
				simd.Slice[float32](out, n)[i] = scaledExp(max(x-*(*float32)(params), -128), 0)
			}
		}).Padded().Run(line.Data, x, nil, nil, line.N)
	case n.work == dtype.F64:
		_, exponent := math.Frexp(peak)
		terms := simd.Slice[float64](line.Data, line.N)
		for i, x := range simd.Slice[float64](x, line.N) {
			if n.isSoftmax {
				terms[i] = math.Exp(x - peak)
			} else {
				terms[i] = math.Ldexp(x, -exponent)
			}
		}
	}
}

func (n *normalizing) measure(line *loop.Block) float64 {
	if n.isSoftmax {
		return n.foldLine(sumFold, line)
	}
	return n.foldLine(dotFold, line)
}

// hasSafeReciprocal reports whether a float32 holds 1/x at full precision.
func hasSafeReciprocal(x float64) bool { return x > 0x1p-120 && x < 0x1p120 }

func (n *normalizing) scale(line *loop.Block, peak, divisor float64) {
	switch {
	case n.isSoftmax && !isFinite(peak):
		divisor = math.NaN()
	case n.isLog:
		n.shift(line, peak, divisor)
		return
	case !n.isSoftmax && divisor == 0:
		return
	case !n.isSoftmax:
		divisor = math.Sqrt(divisor)
	}
	switch {
	case n.work == dtype.F64:
		terms := simd.Slice[float64](line.Data, line.N)
		for i, x := range terms {
			terms[i] = canonical(x / divisor)
		}
	case hasSafeReciprocal(divisor):
		simd.ScaleSingles.Stage(&simd.ValueParams{Value: simd.SplatFloat32(float32(1 / divisor))}, func(out, _, _, _, params unsafe.Pointer, n int) {
			for i := range n {
				simd.Slice[float32](out, n)[i] *= *(*float32)(params)
			}
		}).Padded().Run(line.Data, line.Data, nil, nil, line.N)
	default:
		terms := simd.Slice[float32](line.Data, line.N)
		for i, x := range terms {
			terms[i] = single(float64(x) / divisor)
		}
	}
}

// logOfTotal takes a sum of float32 terms, which are 2^64 times too large.
func logOfTotal(total float64) float32 { return float32(math.Log(total * 0x1p-64)) }

// shift subtracts the peak first, which is exact for the values that are near it.
func (n *normalizing) shift(line *loop.Block, peak, total float64) {
	if n.work == dtype.F64 {
		values, log := simd.Slice[float64](line.Data, line.N), math.Log(total)
		for i, x := range values {
			values[i] = x - peak - log
		}
		return
	}
	params := simd.RangeParams{High: simd.SplatFloat32(float32(peak)), Low: simd.SplatFloat32(logOfTotal(total))}
	simd.ShiftSingles.Stage(&params, func(out, _, _, _, params unsafe.Pointer, n int) {
		p, values := (*simd.RangeParams)(params), simd.Slice[float32](out, n)
		for i, x := range values {
			values[i] = x - math.Float32frombits(uint32(p.High[0])) - math.Float32frombits(uint32(p.Low[0]))
		}
	}).Padded().Run(line.Data, line.Data, nil, nil, line.N)
}
