package quant

import (
	"slices"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// extremes has a magnitude for each group or block, in the tile's working dtype.
type extremes [maxGroups]float64

// The kernels compare magnitudes as integers. Their bits rise with their values,
// and those of NaNs come last, so a NaN in a block becomes its maximum.
var (
	magnitudes, positives, negatives = groupMaxima(0, 1<<31-1), groupMaxima(0, 1<<32-1), groupMaxima(1<<31, 1<<32-1)
	// These need no cast before them.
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
			if above[b], below[b] = high, low; !t.rule.hasZeroPoints {
				above[b] = max(high, low)
			}
		}
	}
}

// findMaxima folds the maxima of groups down the rows, and then across each block.
func (t *tile) findMaxima(out *extremes, ofGroups simd.Stage, read func(k loop.Role, row int) unsafe.Pointer) {
	all, next, n, each := unsafe.Pointer(out), unsafe.Pointer(&t.exact), t.Width/groupLen, t.Pitch/groupLen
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
	for b, bits := 0, simd.Slice[int32](all, n); each > 1 && b < t.Count; b++ {
		bits[b] = slices.Max(bits[b*each:][:each])
	}
}

// widen copies the blocks' extremes to room, as float64s.
func (t *tile) widen(room, from *extremes) []float64 {
	convert(unsafe.Pointer(room), dtype.F64, unsafe.Pointer(from), t.Work, t.Count)
	return room[:t.Count]
}
