package quant

import (
	"slices"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// extremes has a magnitude for each group or block. They are dense elements of the
// tile's working dtype, so float32s fill only the first half.
type extremes [maxGroups]float64

// The kernels compare magnitudes as integers. Their bits rise with their values,
// and those of NaNs come last, so a NaN in a block becomes its maximum.
var (
	magnitudes, positives, negatives = groupMaxima(0, 1<<31-1), groupMaxima(0, 1<<32-1), groupMaxima(1<<31, 1<<32-1)
	// These read BF16 and F16 values directly, and give float32s.
	bfloatMagnitudes, halfMagnitudes = simd.BFloatGroupMaxima.Stage(nil), simd.HalfGroupMaxima.Stage(nil)
)

func groupMaxima(flip, mask uint64) simd.Stage {
	return simd.GroupMaxima.Stage(&simd.MaximaParams{Flip: simd.Splat(32, flip), Mask: simd.Splat(32, mask)}, nil)
}

// findExtremes sets above to each block's largest magnitude. For a rule with zero
// points, that is among the positive values, and below has it for the negative ones.
func (t *tile) findExtremes() bool {
	switch dt := t.Views[loop.Values].DType(); {
	case t.Work == dtype.F64:
		scanExtremes[float64](t)
	case !magnitudes.CanRun():
		scanExtremes[float32](t)
	case t.rule.hasZeroPoints:
		t.findMaxima(&t.above, positives, t.Load)
		t.findMaxima(&t.below, negatives, t.Load)
	case dt == dtype.BF16 && t.InPlace(loop.Values):
		t.findMaxima(&t.above, bfloatMagnitudes, t.Row)
	case dt == dtype.F16 && t.InPlace(loop.Values):
		t.findMaxima(&t.above, halfMagnitudes, t.Row)
	default:
		t.findMaxima(&t.above, magnitudes, t.Load)
	}
	return true
}

// scanExtremes is findExtremes in portable Go.
func scanExtremes[F float](t *tile) {
	above, below := view.Reinterpret[F](t.above[:])[:t.Count], view.Reinterpret[F](t.below[:])[:t.Count]
	clear(above)
	clear(below)
	for row := range t.Rows {
		all := simd.Slice[F](t.Load(loop.Values, row), t.Width)
		for b := range above {
			high, low := above[b], below[b]
			for _, x := range all[b*t.Pitch:][:t.Pitch] {
				high, low = max(high, x), max(low, -x)
			}
			if !t.rule.hasZeroPoints {
				high = max(high, low)
			}
			above[b], below[b] = high, low
		}
	}
}

// findMaxima folds the maxima of groups down the rows, and then across each block.
func (t *tile) findMaxima(out *extremes, ofGroups simd.Stage, read func(k loop.Role, row int) unsafe.Pointer) {
	all, next, n, each := unsafe.Pointer(out), unsafe.Pointer(&t.spare), t.Width/groupLen, t.Pitch/groupLen
	ofGroups.Run(all, read(loop.Values, 0), nil, nil, t.Width)
	// The arrays have room to go on to a multiple of any kernel's step, which costs less than a padded step.
	roomFor := func(n int) int { return (n + 15) &^ 15 }
	for row := 1; row < t.Rows; row++ {
		ofGroups.Run(next, read(loop.Values, row), nil, nil, t.Width)
		simd.RowMaxima.Stage(nil).Run(all, all, next, nil, roomFor(n))
	}
	for ; each%2 == 0; each /= 2 {
		n /= 2
		simd.PairMaxima.Stage(nil).Run(all, all, nil, nil, roomFor(n))
	}
	if each > 1 { // an odd count of groups is left in each block
		bits := simd.Slice[int32](all, n)
		for b := range t.Count {
			bits[b] = slices.Max(bits[b*each:][:each])
		}
	}
}

// widen copies the blocks' extremes to room, as float64s.
func (t *tile) widen(room, from *extremes) []float64 {
	convert(unsafe.Pointer(room), dtype.F64, unsafe.Pointer(from), t.Work, t.Count)
	return room[:t.Count]
}
