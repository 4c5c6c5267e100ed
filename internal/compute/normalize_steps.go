package compute

import (
	"math"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/internal/simd"
)

// These are the steps of Softmax and its kin, on dense rows of the work dtype.

func foldRows(it *loop.Iter, kind fold, dt dtype.DType, out []float64, rows *loop.Block) {
	f := folder{fold: kind, dt: dt, x: *rows, y: *rows, room: it.Scratch(foldScratch)}
	f.run(out)
}

// findPeaks gives the largest values for Softmax. Squares of float64s need the largest magnitudes, and others nothing.
func (n *normalizing) findPeaks(it *loop.Iter, peaks []float64, rows *loop.Block) {
	if n.isSoftmax || n.work == dtype.F64 {
		foldRows(it, maxFold, n.work, peaks, rows)
	}
	if !n.isSoftmax && n.work == dtype.F64 {
		least := simd.Slice[float64](it.Scratch(termScratch), len(peaks))
		foldRows(it, minFold, n.work, least, rows)
		for i, x := range least {
			peaks[i] = max(peaks[i], -x)
		}
	}
}

func isFinite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// A rowFactors is what a kernel knows of one row.
type rowFactors struct{ peak, factor float32 }

func factorsFor(it *loop.Iter, rows *loop.Block) []rowFactors {
	return simd.Slice[rowFactors](it.Scratch(rowScratch), rows.Count)
}

// runOnRows runs a stage that takes factors. Its results are laid out as the rows are.
func runOnRows(k *simd.Kernel, portable simd.Loop, out unsafe.Pointer, rows *loop.Block, factors []rowFactors) {
	in := rowsFrom(rows, dtype.F32, 0, 1)
	k.Stage(portable).Padded().RunRows(simd.Rows{Data: out, Stride: in.Stride}, in, simd.Rows{Data: unsafe.Pointer(&factors[0]), Stride: 8}, rows.N, rows.Count, false)
}

// makeTerms returns the terms of the rows, which it makes in room unless they are the rows themselves.
func (n *normalizing) makeTerms(it *loop.Iter, room unsafe.Pointer, rows loop.Block, peaks []float64) loop.Block {
	terms := rows
	switch terms.Data = room; {
	case n.work == dtype.F64:
		for line, peak := range peaks {
			n.makeDoubles(rowOf[float64](&terms, line), rowOf[float64](&rows, line), peak)
		}
	case n.isSoftmax:
		factors := factorsFor(it, &rows)
		for line, peak := range peaks {
			factors[line].peak = float32(peak)
		}
		runOnRows(&simd.ExpRows, expRow, room, &rows, factors)
	default:
		return rows
	}
	return terms
}

func (n *normalizing) makeDoubles(terms, line []float64, peak float64) {
	_, exponent := math.Frexp(peak)
	for i, x := range line {
		if n.isSoftmax {
			terms[i] = math.Exp(x - peak)
		} else {
			terms[i] = timesPowerOfTwo(x, float64(-exponent))
		}
	}
}

func (n *normalizing) measure(it *loop.Iter, totals []float64, terms *loop.Block) {
	if n.isSoftmax {
		foldRows(it, sumFold, n.work, totals, terms)
	} else {
		foldRows(it, dotFold, n.work, totals, terms)
	}
}

// hasSafeReciprocal reports whether a float32 holds 1/x at full precision.
func hasSafeReciprocal(x float64) bool { return x > 0x1p-120 && x < 0x1p120 }

// excessOf returns how far a sum of float32 terms, which are 2^64 times too large, exceeds 1.
func excessOf(total float64) float32 { return float32(float64(total*0x1p-64) - 1) }

// divisorOf turns a line's total into what its terms are divided by.
func (n *normalizing) divisorOf(peak, total float64) float64 {
	switch {
	case n.isSoftmax && !isFinite(peak):
		return math.NaN()
	case n.isSoftmax:
		return total
	case total == 0:
		return 1
	}
	return math.Sqrt(total)
}

// scale writes the results of some rows of terms. For a logarithm, it takes the rows
// themselves, and subtracts the peak first, which is exact for the values that are near it.
func (n *normalizing) scale(it *loop.Iter, out unsafe.Pointer, terms *loop.Block, peaks, totals []float64) {
	results, factors, tiny := *terms, factorsFor(it, terms), false
	results.Data = out
	for line, total := range totals {
		switch divisor := n.divisorOf(peaks[line], total); {
		case n.work == dtype.F64:
			n.scaleDoubles(rowOf[float64](&results, line), rowOf[float64](terms, line), peaks[line], divisor)
		case n.isLog:
			factors[line] = rowFactors{float32(peaks[line]), float32(math.Log1p(float64(excessOf(divisor))))}
		case hasSafeReciprocal(divisor) || !isFinite(divisor):
			factors[line].factor = float32(1 / divisor)
		default:
			factors[line].factor, tiny = 1, true
		}
	}
	switch {
	case n.work == dtype.F64:
	case n.isLog:
		runOnRows(&simd.ShiftRows, shiftRow, out, terms, factors)
	default:
		runOnRows(&simd.ScaleRows, scaleRow, out, terms, factors)
	}
	for line := 0; line < len(totals) && tiny; line++ {
		if divisor := n.divisorOf(peaks[line], totals[line]); needsDivision(divisor) {
			row := rowOf[float32](&results, line)
			for i, x := range row {
				row[i] = float32(float64(x) / divisor)
			}
		}
	}
}

func (n *normalizing) scaleDoubles(out, terms []float64, peak, divisor float64) {
	log := math.Log(divisor)
	for i, x := range terms {
		if n.isLog {
			out[i] = canonical(x - peak - log)
		} else {
			out[i] = canonical(x / divisor)
		}
	}
}

func eachInRow(out, in, factors unsafe.Pointer, n int, f func(x float32, own rowFactors) float32) {
	results := simd.Slice[float32](out, n)
	for i, x := range simd.Slice[float32](in, n) {
		results[i] = single(float64(f(x, *(*rowFactors)(factors))))
	}
}

func expRow(out, in, factors, _, _ unsafe.Pointer, n int) {
	eachInRow(out, in, factors, n, func(x float32, own rowFactors) float32 { return scaledExp(max(x-own.peak, -128), 0) })
}

func scaleRow(out, in, factors, _, _ unsafe.Pointer, n int) {
	eachInRow(out, in, factors, n, func(x float32, own rowFactors) float32 { return x * own.factor })
}

func shiftRow(out, in, factors, _, _ unsafe.Pointer, n int) {
	eachInRow(out, in, factors, n, func(x float32, own rowFactors) float32 { return x - own.peak - own.factor })
}
