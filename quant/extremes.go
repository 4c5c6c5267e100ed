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
// and those of NaNs come last, so a block with a NaN has a maximum that is not finite.
type side struct{ halves, singles simd.MaximaParams }

var magnitudes, positives, negatives = newSide(0, 1<<31-1), newSide(0, 1<<32-1), newSide(1<<31, 1<<32-1)

// unchanged suits values that were flipped and masked already.
var unchanged = simd.MaximaParams{Mask: simd.Splat(32, 1<<32-1)}

// roomFor rounds a count of blocks or groups up to a multiple of any kernel's
// step. The arrays have room for that, and it costs less than a padded step.
func roomFor(n int) int { return (n + 15) &^ 15 }

func newSide(flip, mask uint64) *side {
	return &side{
		simd.MaximaParams{Flip: simd.Splat(16, flip>>16), Mask: simd.Splat(16, mask>>16)},
		simd.MaximaParams{Flip: simd.Splat(32, flip), Mask: simd.Splat(32, mask)},
	}
}

// findExtremes sets above to each block's largest magnitude. For a rule with zero
// points, that is among the positive values, and below has it for the negative ones.
func (t *tile) findExtremes() bool {
	switch {
	case t.Work == dtype.F64:
		scanExtremes[float64](t)
	case !simd.Enabled():
		scanExtremes[float32](t)
	case t.rule.hasZeroPoints:
		t.findMaxima(&t.above, positives)
		t.findMaxima(&t.below, negatives)
	default:
		t.findMaxima(&t.above, magnitudes)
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

// findMaxima takes maxima down the rows, then of each group or two, and then across each block.
func (t *tile) findMaxima(out *extremes, of *side) {
	dt, size := t.Views[loop.Values].DType(), groupLen
	isHalf := (dt == dtype.BF16 || dt == dtype.F16) && t.InPlace(loop.Values)
	params, down, across, read := &of.singles, &simd.ColumnMaxima32, &simd.GroupMaxima, t.Load
	if isHalf {
		kernels := [2]*simd.With[simd.MaximaParams]{&simd.BFloatGroupMaxima, &simd.BFloatRunMaxima}
		if dt == dtype.F16 {
			kernels = [2]*simd.With[simd.MaximaParams]{&simd.HalfGroupMaxima, &simd.HalfRunMaxima}
		}
		if params, down, across, read = &of.halves, &simd.ColumnMaxima16, kernels[0], t.Row; t.Pitch%(2*groupLen) == 0 {
			across, size = kernels[1], 2*groupLen
		}
	}
	var row unsafe.Pointer
	if t.Rows == 1 {
		row = read(loop.Values, 0)
	} else {
		row = t.FoldRows(down.Stage(params, nil), isHalf)
		params = &unchanged
	}
	all, n, each := unsafe.Pointer(out), t.Width/size, t.Pitch/size
	across.Stage(params, nil).Run(all, row, nil, nil, t.Width)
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
