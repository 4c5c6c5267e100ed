package ops

import (
	"fmt"
	"math"
	"sync"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/parallel"
	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// Softmax is e**x over its sum along an axis. A line with a NaN or +Inf, or with nothing but -Inf, gives NaNs.
func Softmax(dst, x *tensor.Tensor, axis int) (*tensor.Tensor, error) {
	return normalization{name: "Softmax", softmax: true}.apply(dst, x, axis)
}

// Normalize divides each line along an axis by its Euclidean length. A line of zeros stays as it is.
func Normalize(dst, x *tensor.Tensor, axis int) (*tensor.Tensor, error) {
	return normalization{name: "Normalize"}.apply(dst, x, axis)
}

// A normalization is one call that scales each line. It has three stages: find
// the peak; measure the terms, which are relative to the peak; and scale them.
type normalization struct {
	name    string
	softmax bool
	lines
	dst view.View
	// work is F64 for an F64 operand or result, and else F32.
	work dtype.DType
	// gathers is set when a batch is columns enough to fill cache lines, which outgrow a tile.
	gathers bool

	// Where threads share a line: their part of it, and how far it has come.
	window window
	stage  int
	kept   *keptTerms
	found  summary
}

var normalizations parallel.Pool[normalization]

func (n normalization) apply(dst, x *tensor.Tensor, axis int) (*tensor.Tensor, error) {
	axis, err := n.set(axis, floatOperand, x)
	if err == nil {
		dst, err = n.output(&n.dst, dst, 0, axis, n.length)
	}
	if err == nil && dst.Len() > 0 {
		err = view.Holding([]*view.View{&n.dst, &n.operands[0]}, n.run)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", n.name, err)
	}
	return dst, nil
}

func (n *normalization) run() error {
	if n.work = dtype.F32; n.dtype() == dtype.F64 || n.dst.DType() == dtype.F64 {
		n.work = dtype.F64
	}
	n.cut(dtype.F64, false) // with room to spare, to stay in L1
	if n.gathers = n.segments() == 1 && n.neighbours(0) > blockLen/n.length; n.gathers {
		n.batches = layout.NewChunks(n.outer(), max(blockLen/n.length, gatheredLines*32/n.work.BitSize()))
	}
	switch batches := n.batches.Count(); {
	case !n.wantsThreads(&n.dst):
		n.runBatches(0, batches)
	case batches >= 4 || n.segments() == 1:
		share(&normalizations, n, batches, (*normalization).runBatches)
	default:
		n.runSegmentsOnThreads()
	}
	return nil
}

func (n *normalization) runBatches(first, stop int) bool {
	var t tiles
	defer t.release()
	kept := n.keep()
	defer kept.release()
	for batch := first; batch < stop; batch++ {
		if n.segments() == 1 {
			room, part := unsafe.Pointer(kept), n.segmentOf(&n.operands[0], batch, 0)
			if kept == nil {
				room = t.get(0)
			}
			b := blockOf(load(room, n.work, &part), &part)
			for i := range b.count {
				line := block{b.at(n.work, i*b.pitch), 1, b.n, b.n}
				peak := n.peak(&line)
				n.makeTerms(&line, peak)
				n.scale(&line, peak, n.measure(&line))
			}
			write(n.segmentOf(&n.dst, batch, 0), b.data, n.work)
			continue
		}
		s := summary{peak: math.Inf(-1)}
		for stage := range stages {
			for segment := range n.segments() {
				s.add(stage, n.runStage(&t, kept, stage, s, batch, segment))
			}
		}
	}
	return true
}

const stages = 3

// A summary is what the stages have found of a long line.
type summary struct{ peak, total float64 }

func (s *summary) add(stage int, result float64) {
	switch stage {
	case 0:
		s.peak = max(s.peak, result)
	case 1:
		s.total += result
	}
}

// Softmax keeps the terms of a line as long as a large vocabulary, and works out longer ones twice.
type keptTerms [1 << 18]float32

var keptPool = sync.Pool{New: func() any { return new(keptTerms) }}

// gatheredLines is how many lines of one segment, as float32s, fit the same room.
const gatheredLines = len(keptTerms{}) / blockLen

// keep returns room for the terms of one long line, or of gathered lines, or else nil.
func (n *normalization) keep() *keptTerms {
	if n.gathers || n.softmax && n.work == dtype.F32 && n.segments() > 1 && n.length <= len(keptTerms{}) {
		return keptPool.Get().(*keptTerms)
	}
	return nil
}

func (k *keptTerms) release() {
	if k != nil {
		keptPool.Put(k)
	}
}

// runStage runs one stage on one segment of a long line.
func (n *normalization) runStage(t *tiles, kept *keptTerms, stage int, s summary, batch, segment int) float64 {
	if stage == 0 && n.softmax {
		var peak [1]float64
		dt := workType(n.dtype())
		line := n.read(t, 0, batch, segment, dt)
		maxFold.over(peak[:], dt, &line, &line, false)
		return peak[0]
	}
	first := segment * n.segment
	line := block{count: 1, n: min(n.segment, n.length-first)}
	if stage == 2 && kept != nil {
		line.data = unsafe.Pointer(&kept[first])
	} else {
		part := n.segmentOf(&n.operands[0], batch, segment)
		if line.data = load(t.get(0), n.work, &part); stage > 0 {
			n.makeTerms(&line, s.peak)
		}
	}
	switch stage {
	case 0:
		return n.peak(&line)
	case 1:
		if kept != nil {
			copy(kept[first:], slice[float32](line.data, line.n))
		}
		return n.measure(&line)
	}
	n.scale(&line, s.peak, s.total)
	write(n.segmentOf(&n.dst, batch, segment), line.data, n.work)
	return 0
}

func (n *normalization) runSegmentsOnThreads() {
	var t tiles
	defer t.release()
	n.kept = n.keep()
	defer n.kept.release()
	for batch := range n.batches.Count() {
		n.found = summary{peak: math.Inf(-1)}
		for n.stage = range stages {
			for first := 0; first < n.segments(); first += blockLen {
				n.window = window{batch, first, slice[float64](t.get(0), min(blockLen, n.segments()-first))}
				share(&normalizations, n, len(n.window.results), (*normalization).runWindow)
				for _, result := range n.window.results {
					n.found.add(n.stage, result)
				}
			}
		}
	}
}

func (n *normalization) runWindow(first, stop int) bool {
	var t tiles
	defer t.release()
	for i := first; i < stop; i++ {
		n.window.results[i] = n.runStage(&t, n.kept, n.stage, n.found, n.window.batch, n.window.first+i)
	}
	return true
}

// foldLine folds a line that is in the work dtype.
func (n *normalization) foldLine(f fold, line *block) float64 {
	var out [1]float64
	f.over(out[:], n.work, line, line, false)
	return out[0]
}

// peak is the largest value for Softmax. Squares of float64s need the largest magnitude, and others nothing.
func (n *normalization) peak(line *block) float64 {
	switch {
	case n.softmax:
		return n.foldLine(maxFold, line)
	case n.work == dtype.F64:
		return max(n.foldLine(maxFold, line), -n.foldLine(minFold, line))
	}
	return 1
}

func isFinite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

func (n *normalization) makeTerms(line *block, peak float64) {
	switch {
	case !isFinite(peak):
	case n.work == dtype.F32 && n.softmax:
		mapSingles(line, simd.ShiftedExp, shiftedExp, float32(peak))
	case n.work == dtype.F64:
		_, exponent := math.Frexp(peak)
		for i, x := range slice[float64](line.data, line.n) {
			if n.softmax {
				x = math.Exp(x - peak)
			} else {
				x = math.Ldexp(x, -exponent)
			}
			slice[float64](line.data, line.n)[i] = x
		}
	}
}

func (n *normalization) measure(line *block) float64 {
	if n.softmax {
		return n.foldLine(sumFold, line)
	}
	return n.foldLine(dotFold, line)
}

func (n *normalization) scale(line *block, peak, divisor float64) {
	switch {
	case n.softmax && !isFinite(peak):
		divisor = math.NaN()
	case !n.softmax && divisor == 0:
		return
	case !n.softmax:
		divisor = math.Sqrt(divisor)
	}
	switch {
	case n.work == dtype.F64:
		for i, x := range slice[float64](line.data, line.n) {
			slice[float64](line.data, line.n)[i] = canonical(x / divisor)
		}
	case divisor > 0x1p-120 && divisor < 0x1p120:
		mapSingles(line, simd.ScaleSingles, func(x, factor float32) float32 { return x * factor }, float32(1/divisor))
	default:
		for i, x := range slice[float32](line.data, line.n) {
			slice[float32](line.data, line.n)[i] = float32(canonical(float64(x) / divisor))
		}
	}
}

// mapSingles applies a kernel of one parameter in place, or else its twin in Go.
func mapSingles(line *block, k simd.Kernel, twin func(x, param float32) float32, param float32) {
	values := slice[float32](line.data, line.n)
	if !simd.Enabled() || len(values) < 4 {
		for i, x := range values {
			values[i] = twin(x, param)
		}
		return
	}
	splat := simd.Splat(32, uint64(math.Float32bits(param)))
	run := func(p *float32, n int) {
		k.Run(&simd.Args{Dst: unsafe.Pointer(p), Src: unsafe.Pointer(p), Params: unsafe.Pointer(&splat), N: n, Rows: 1})
	}
	whole := len(values) &^ (k.Step() - 1)
	if whole > 0 {
		run(&values[0], whole)
	}
	if rest := values[whole:]; len(rest) > 0 {
		var padded [64]float32
		copy(padded[:], rest)
		run(&padded[0], k.Step())
		copy(rest, padded[:])
	}
}

// shiftedExp is simd.ShiftedExp.
func shiftedExp(x, peak float32) float32 {
	const lift, ln2High = 0x1.8p23, 0x1.63p-1
	x = max(x-peak, -128)
	lifted := mulAdd(x, math.Log2E, lift)
	n := lifted - lift
	rest := mulAdd(-n, math.Ln2-ln2High, mulAdd(-n, ln2High, x))
	sum := float32(0x1p64 / 720)
	for _, term := range [...]float32{0x1p64 / 120, 0x1p64 / 24, 0x1p64 / 6, 0x1p64 / 2, 0x1p64, 0x1p64} {
		sum = mulAdd(rest, sum, term)
	}
	return math.Float32frombits(math.Float32bits(sum) + math.Float32bits(lifted)<<23)
}

// mulAdd is x*y + z, rounded once.
func mulAdd(x, y, z float32) float32 {
	product := float64(x) * float64(y)
	sum := product + float64(z)
	if math.Float64bits(sum)<<36 == 0 { // only then might it be a tie
		sum = toOdd(sum, sumRest(product, float64(z), 0, sum))
	}
	return float32(sum)
}
