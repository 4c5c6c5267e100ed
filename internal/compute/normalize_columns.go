package compute

import (
	"math"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/cast"
	"github.com/tensorbuf/tensorbuf/internal/loop"
)

// columnTally has one entry for each of the short lines that lie side by side.
type columnTally struct {
	totals, doubles               [loop.MaxLines]float64
	peaks, gaps, factors, singles [loop.MaxLines]float32
}

// normalizeColumns takes short lines side by side, and gives the bits that normalizeRows would.
func normalizeColumns(w *normalizer) bool {
	n, x, dst := &w.State, w.Segment(1, 0), w.Segment(0, 0)
	terms := w.BlockAt(w.Scratch(blockScratch), &x)
	in, out := w.OwnBlock(1, &x, dtype.F32), w.OwnBlock(0, &dst, dtype.F32)
	width, isFinal := w.Len, out.Data != nil
	if in.Data == nil && !isFinal {
		width = terms.Pitch // Whole steps are faster, and the room is there.
	}
	if in.Data == nil {
		in = w.LoadBlock(terms.Data, dtype.F32, &x)
	}
	if !isFinal {
		out = terms
	}
	t := (*columnTally)(w.Scratch(tallyScratch))
	row := func(b *loop.Block, i int) unsafe.Pointer { return b.At(dtype.F32, i*b.Pitch) }
	run := func(b *Builtin, out, x, y unsafe.Pointer) { b.runDense(&w.Iter, dtype.F32, width, out, x, y) }
	if n.isSoftmax {
		peaks, gaps := unsafe.Pointer(&t.peaks), unsafe.Pointer(&t.gaps)
		run(&FMax, peaks, row(&in, 0), row(&in, in.N-1))
		for i := 1; i < in.N-1; i++ {
			run(&FMax, peaks, peaks, row(&in, i))
		}
		clear(t.gaps[:width])
		for i := range in.N {
			run(&Sub, row(&terms, i), row(&in, i), peaks)
			run(&Add, gaps, gaps, row(&terms, i))
		}
		in = terms
	}
	n.measureColumns(&w.Iter, t, &in, width)
	last, tiny := &Mul, n.findFactors(&w.Iter, t, width)
	if n.isLog {
		last = &Sub
	}
	for i := range in.N {
		run(last, row(&out, i), row(&in, i), unsafe.Pointer(&t.factors))
	}
	for line := 0; line < w.Len && tiny; line++ {
		for i, divisor := 0, t.totals[line]; i < in.N && needsDivision(divisor); i++ {
			result := (*float32)(out.At(dtype.F32, i*out.Pitch+line))
			*result = float32(float64(*result) / divisor)
		}
	}
	if !isFinal {
		w.StoreBlock(&dst, out.Data, dtype.F32)
	}
	return true
}

// measureColumns adds the terms in float64. For Softmax, it first turns the block's gaps into them.
func (n *normalizing) measureColumns(it *loop.Iter, t *columnTally, b *loop.Block, width int) {
	totals, doubles := unsafe.Pointer(&t.totals), unsafe.Pointer(&t.doubles)
	for i := range b.N {
		terms, into := loop.Block{Data: b.At(dtype.F32, i*b.Pitch), Count: 1, N: width}, doubles
		room := terms.Data
		if n.isLog {
			room = unsafe.Pointer(&t.singles)
		}
		if i == 0 {
			into = totals
		}
		cast.Default(dtype.F64, dtype.F32).Convert(into, n.makeTerms(it, room, terms, []float64{0}).Data, width, false)
		switch {
		case n.isSoftmax && i > 0:
			Add.runDense(it, dtype.F64, width, totals, totals, doubles)
		case i > 0:
			FMA.runDense(it, dtype.F64, width, totals, doubles, doubles, totals) // The square is exact.
		case !n.isSoftmax:
			Mul.runDense(it, dtype.F64, width, totals, totals, totals)
		}
	}
}

// findFactors turns the totals into divisors and factors, and reports whether any line needs a division instead.
func (n *normalizing) findFactors(it *loop.Iter, t *columnTally, width int) (tiny bool) {
	totals, doubles, factors, gaps := unsafe.Pointer(&t.totals), unsafe.Pointer(&t.doubles), unsafe.Pointer(&t.factors), unsafe.Pointer(&t.gaps)
	if !n.isSoftmax {
		Sqrt.runDense(it, dtype.F64, width, totals, totals)
	}
	if n.isLog {
		for line, total := range t.totals[:width] {
			t.factors[line] = excessOf(total)
		}
		Log1p.runDense(it, dtype.F32, width, factors, factors)
	} else {
		Reciprocal.runDense(it, dtype.F64, width, doubles, totals)
		cast.Default(dtype.F32, dtype.F64).Convert(factors, doubles, width, false)
	}
	if n.isSoftmax {
		// The gaps below the peak sum to NaN just for the lines that must give it. ReLU makes any other sum zero.
		ReLU.runDense(it, dtype.F32, width, gaps, gaps)
		Add.runDense(it, dtype.F32, width, factors, factors, gaps)
		return false
	}
	for line, divisor := range t.totals[:width] {
		if !hasSafeReciprocal(divisor) && divisor <= math.MaxFloat64 {
			t.factors[line], tiny = 1, tiny || divisor != 0
		}
	}
	return tiny
}

func needsDivision(divisor float64) bool {
	return divisor != 0 && isFinite(divisor) && !hasSafeReciprocal(divisor)
}
