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

// Normalize divides each line along an axis by its Euclidean length. A line of zeros stays as it is.
var Normalize = Reduction{name: "Normalize", args: "x", run: func(c axisCall, dst *tensor.Tensor) (*tensor.Tensor, error) {
	return normalizing{}.run(&c, dst)
}}

// normalizing is the state of a call that scales each line. Its operands are dst and
// x. It finds a line's peak, measures its terms, which are relative to that, and scales them.
type normalizing struct {
	isSoftmax bool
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
		peak := n.findPeak(&line)
		n.makeTerms(&line, peak)
		n.scale(&line, peak, n.measure(&line))
	}
	w.StoreBlock(&dst, room, n.work)
	return true
}

// normalizeColumns takes short lines side by side, and gives the bits that normalizeRows would.
func normalizeColumns(w *normalizer) bool {
	n, x, dst := &w.State, w.Segment(1, 0), w.Segment(0, 0)
	b := w.LoadBlock(w.Scratch(blockScratch), dtype.F32, &x)
	t := (*struct {
		totals, terms  [loop.MaxLines]float64
		peaks, factors [loop.MaxLines]float32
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
		if n.isSoftmax {
			Sub.runDense(&w.Iter, dtype.F32, row(i), row(i), peaks, b.Pitch)
			// Until they are set, the factors sum these differences. That gives NaN just for the lines that must.
			Add.runDense(&w.Iter, dtype.F32, factors, factors, row(i), b.Pitch)
			n.makeTerms(&loop.Block{Data: row(i), N: b.Pitch}, 0)
		}
		cast.Default(dtype.F64, dtype.F32).Convert(terms, row(i), b.Pitch, false)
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
	for i := range b.N {
		Mul.runDense(&w.Iter, dtype.F32, row(i), row(i), factors, b.Pitch)
	}
	w.StoreBlock(&dst, b.Data, dtype.F32)
	return true
}

// normalizeLongLine goes over a line three times, a segment at a time.
func normalizeLongLine(w *normalizer) bool {
	n := &w.State
	n.peak, n.total, n.kept = math.Inf(-1), 0, nil
	if n.isSoftmax && n.work == dtype.F32 && w.Length <= len(n.kept) {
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
	if n.makeTerms(&line, n.peak); n.kept != nil {
		copy(n.kept[segment*w.SegmentLen:], simd.Slice[float32](line.Data, line.N))
	}
	out[0] = n.measure(&line)
}

func scaleSegment(w *normalizer, segment int, _ []float64) {
	n, first, dst := &w.State, segment*w.SegmentLen, w.Segment(0, segment)
	line := loop.Block{Count: 1, N: min(w.SegmentLen, w.Length-first)}
	if n.kept != nil {
		line.Data = unsafe.Pointer(&n.kept[first])
	} else {
		line = loadSegment(w, segment)
		n.makeTerms(&line, n.peak)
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

func (n *normalizing) makeTerms(line *loop.Block, peak float64) {
	switch {
	case !isFinite(peak):
	case n.work == dtype.F32 && n.isSoftmax:
		mapSingles(line, &simd.ShiftedExp, float32(peak), func(out, _, _, _, params unsafe.Pointer, n int) {
			for i, x := range simd.Slice[float32](out, n) {
				simd.Slice[float32](out, n)[i] = shiftedExp(x, *(*float32)(params))
			}
		})
	case n.work == dtype.F64:
		_, exponent := math.Frexp(peak)
		terms := simd.Slice[float64](line.Data, line.N)
		for i, x := range terms {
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
		mapSingles(line, &simd.ScaleSingles, float32(1/divisor), func(out, _, _, _, params unsafe.Pointer, n int) {
			for i := range n {
				simd.Slice[float32](out, n)[i] *= *(*float32)(params)
			}
		})
	default:
		terms := simd.Slice[float32](line.Data, line.N)
		for i, x := range terms {
			terms[i] = single(float64(x) / divisor)
		}
	}
}

// mapSingles runs a stage of one parameter on a line, in place.
func mapSingles(line *loop.Block, k *simd.With[simd.ValueParams], param float32, portable simd.Loop) {
	k.Stage(&simd.ValueParams{Value: simd.SplatFloat32(param)}, portable).Padded().Run(line.Data, line.Data, nil, nil, line.N)
}

// shiftedExp is simd.ShiftedExp.
func shiftedExp(x, peak float32) float32 {
	const magicBias, ln2High = 0x1.8p23, 0x1.63p-1
	x = max(x-peak, -128)
	biased := mulAdd(x, math.Log2E, magicBias)
	n := biased - magicBias
	rest := mulAdd(-n, math.Ln2-ln2High, mulAdd(-n, ln2High, x))
	sum := float32(0x1p64 / 720)
	for _, term := range [...]float32{0x1p64 / 120, 0x1p64 / 24, 0x1p64 / 6, 0x1p64 / 2, 0x1p64, 0x1p64} {
		sum = mulAdd(rest, sum, term)
	}
	return math.Float32frombits(math.Float32bits(sum) + math.Float32bits(biased)<<23)
}

// mulAdd is x*y + z, rounded once.
func mulAdd(x, y, z float32) float32 {
	product := float64(x) * float64(y)
	sum := product + float64(z)
	if math.Float64bits(sum)<<36 == 0 { // only then might it be a tie
		sum = toOdd(sum, sumResidual(product, float64(z), 0, sum))
	}
	return float32(sum)
}
