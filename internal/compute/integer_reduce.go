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
		for i, low := range values {
			values[i] = int64(math.Float64bits(meanOf(extras[i], uint64(low), w.Length, dst.DType() != dtype.F64)))
		}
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
	x, y := r.readSegment(&w.Iter, segment)
	switch {
	case r.fold == bitsFold:
		countDifferingBits(out, r.work, r.bits, &x, &y)
	case r.fold >= maxFold:
		findRanks(out[:x.Count], out[x.Count:], r.work, r.fold, &x, w.SideBySide)
	case r.fold == dotFold:
		dotsOf(r.work).over(out, r.work, &x, &y, w.SideBySide)
	default:
		if sumsOf(r.work).over(out[:x.Count], r.work, &x, &y, w.SideBySide); len(out) > x.Count {
			highSumsOf(r.work).over(out[x.Count:], r.work, &x, &y, w.SideBySide)
		}
	}
}

func mergeIntegerSegment(w *reducer, segment int, results []float64) {
	r, all, next := &w.State, integerTallyOf(&w.Iter), asIntegers(results)
	values, extras := all.values[:w.Len], all.extras[:w.Len]
	if segment == 0 {
		if !r.isMean {
			copy(extras, next[copy(values, next):])
			return
		}
		clear(values)
		clear(extras)
	}
	for i := range values {
		switch {
		case r.isMean:
			top := next[i] >> 63
			if len(next) > len(values) {
				// The high halves have an exact sum. The low ones add less than 2^64 to it, and so carry at most 1.
				highs := next[len(values)+i]
				top = highs>>32 + int64(bit(uint64(next[i]) < uint64(highs<<32)))
			}
			sum, carry := bits.Add64(uint64(values[i]), uint64(next[i]), 0)
			values[i], extras[i] = int64(sum), extras[i]+top+int64(carry)
		case r.fold < maxFold:
			values[i] += next[i]
		case r.result != dtype.I64:
			values[i] = max(values[i], next[i])
		case next[i] > values[i]:
			values[i], extras[i] = next[i], int64(segment*w.SegmentLen)+next[len(values)+i]
		}
	}
}

// meanOf divides a sum of 128 bits by n, and rounds once: to nearest, or to odd for a narrower float.
func meanOf(high int64, low uint64, n int, roundsToOdd bool) float64 {
	var mean, residual float64
	if sum := int64(low); high == sum>>63 && -1<<53 <= sum && sum <= 1<<53 {
		if mean = float64(sum) / float64(n); roundsToOdd {
			residual = math.FMA(-mean, float64(n), float64(sum))
		}
		return toOdd(canonical(mean), residual)
	}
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
