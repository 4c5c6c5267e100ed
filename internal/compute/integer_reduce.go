package compute

import (
	"math"
	"math/bits"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/internal/simd"
)

// Reductions of integers and Bool are exact, so their results depend on no cut.
// A segment gives an int64 for each line, and for an index or a mean of 64 bits, a second.

// integerWorkType is the dtype in which a reduction reads integers or Bool.
func (r *Reduction) integerWorkType(dt dtype.DType) dtype.DType {
	switch {
	case r.resultOf(dt) == dtype.Bool: // Any byte will do for true. Elsewhere, the cast to U8 makes it 1.
	case dt.BitSize() <= 8 && dt.IsSigned():
		return dtype.I8
	case dt.BitSize() <= 8:
		return dtype.U8
	case r.fold == dotFold && dt != dtype.U64:
		return dtype.I64
	}
	return dt
}

// An integerTally is the result so far for each line of a batch.
type integerTally struct {
	// values has sums, or the ranks of extremes.
	values [loop.MaxLines]int64
	// extras has the top 64 bits of the sums for a mean. For an extreme, it has the index.
	extras [loop.MaxLines]int64
}

func integerTallyOf(it *loop.Iter) *integerTally { return (*integerTally)(it.Scratch(tallyScratch)) }

// asIntegers reads the room for a segment's results as int64s.
func asIntegers(results []float64) []int64 {
	return simd.Slice[int64](unsafe.Pointer(unsafe.SliceData(results)), len(results))
}

func reduceIntegerBatch(w *reducer) bool {
	r, all, dst := &w.State, integerTallyOf(&w.Iter), w.Part(0, 0, 1)
	values, extras, width := all.values[:w.Len], all.extras[:w.Len], w.Len
	if r.result == dtype.I64 || r.isMean && r.work.BitSize() == 64 {
		width *= 2
	}
	if w.Length == 0 {
		for i := range values {
			values[i], extras[i] = r.fold.lowestRank(r.work), 0
		}
	}
	w.EachSegment(width, foldIntegerSegment, mergeIntegerSegment)

	stored := dtype.I64
	switch {
	case r.isMean:
		takeMeans(values, extras, w.Length, dst.DType() != dtype.F64)
		stored = dtype.F64
	case r.result == dtype.I64:
		copy(values, extras)
	case r.fold >= maxFold:
		// A rank is extended with its sign, and so is the flip, which leaves an unsigned value with stray bits.
		flip, mask := orderFlip(r.work, r.fold == minFold), int64(-1)
		if !r.work.IsSigned() {
			stored, mask = dtype.U64, 1<<r.work.BitSize()-1
		}
		for i, rank := range values {
			values[i] = (rank ^ flip) & mask
		}
	}
	loop.Store(&dst, unsafe.Pointer(&all.values), stored, false)
	return true
}

// lowestRank is the result of an empty line.
func (f fold) lowestRank(dt dtype.DType) int64 {
	if f < maxFold {
		return 0
	}
	return -1 << (dt.BitSize() - 1)
}

func foldIntegerSegment(w *reducer, segment int, results []float64) {
	r, out := &w.State, asIntegers(results)
	f := integerFolder{dt: r.work, sideBySide: w.SideBySide, lanes: w.Scratch(blockScratch)}
	f.x, f.y = r.readSegment(&w.Iter, segment)
	switch out, seconds := out[:w.Len], out[w.Len:]; {
	case r.fold == bitsFold:
		f.countDifferingBits(out, r.bits)
	case r.fold >= maxFold:
		f.findRanks(out, seconds, r.fold == minFold)
	case r.fold == dotFold:
		f.sum(out, dotsOf(r.work))
	default:
		if f.sum(out, sumsOf(r.work)); len(seconds) > 0 {
			f.sum(seconds, highSumsOf(r.work))
		}
	}
}

func mergeIntegerSegment(w *reducer, segment int, results []float64) {
	r, all, next := &w.State, integerTallyOf(&w.Iter), asIntegers(results)
	values, extras := all.values[:w.Len], all.extras[:w.Len]
	firsts, seconds := next[:len(values)], next[len(values):]
	switch {
	case r.isMean:
		if segment == 0 {
			clear(values)
			clear(extras)
		}
		addLongSums(values, extras, firsts, seconds)
	case segment == 0:
		copy(values, firsts)
		copy(extras, seconds)
	case r.fold < maxFold:
		for i, sum := range firsts {
			values[i] += sum
		}
	case len(seconds) == 0:
		for i, rank := range firsts {
			values[i] = max(values[i], rank)
		}
	default:
		for i, rank := range firsts {
			if rank > values[i] {
				values[i], extras[i] = rank, int64(segment*w.SegmentLen)+seconds[i]
			}
		}
	}
}

// addLongSums adds to totals of 128 bits. The sums may have wrapped only if there are sums of the terms' high halves too.
func addLongSums(lows, highs, sums, halves []int64) {
	for i, sum := range sums {
		top := sum >> 63
		if i < len(halves) { // The low halves add less than 2^64 to those, and so carry at most 1.
			top = halves[i]>>32 + int64(bit(uint64(sum) < uint64(halves[i]<<32)))
		}
		low, carry := bits.Add64(uint64(lows[i]), uint64(sum), 0)
		lows[i], highs[i] = int64(low), highs[i]+top+int64(carry)
	}
}

// takeMeans divides sums of 128 bits by n, and leaves float64s in place of their
// low halves. It rounds once: to nearest, or to odd for a narrower float.
func takeMeans(lows, highs []int64, n int, roundsToOdd bool) {
	means := simd.Slice[float64](unsafe.Pointer(&lows[0]), len(lows))
	for i, sum := range lows {
		switch mean := float64(sum) / float64(n); {
		case highs[i] != sum>>63 || uint64(sum+1<<53) > 1<<54:
			means[i] = longMean(highs[i], uint64(sum), n, roundsToOdd)
		case roundsToOdd || n == 0:
			means[i] = toOdd(canonical(mean), math.FMA(-mean, float64(n), float64(sum)))
		default:
			means[i] = mean
		}
	}
}

// longMean is for a sum that a float64 may not hold.
func longMean(high int64, low uint64, n int, roundsToOdd bool) float64 {
	sign := 1.0
	if high < 0 {
		high, low, sign = ^high+int64(bit(low == 0)), -low, -1
	}
	whole, rest := bits.Div64(uint64(high), low, uint64(n))
	fraction, rest := bits.Div64(rest, 0, uint64(n))
	// These are the first 64 bits of the quotient. The last is set if any after them is.
	shift := bits.LeadingZeros64(whole)
	first := whole<<shift | fraction>>(64-shift) | uint64(bit(fraction<<shift|rest != 0))
	if roundsToOdd {
		const spare = 1<<11 - 1 // the bits that a float64 lacks
		first = first&^spare | (first&spare+spare)&^spare
	}
	return sign * float64(first) / float64(uint64(1)<<shift)
}
