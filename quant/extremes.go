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
type maxima struct {
	// down folds rows. group and run fold each 16 and each 32 values of a row, and run may be nil.
	down, group, run *simd.Kernel
}

// These have the kernels for F32, BF16 and F16.
var (
	magnitudes = [...]maxima{
		{&simd.ColumnMagnitudes32, &simd.GroupMagnitudes, nil},
		{&simd.ColumnMagnitudes16, &simd.BFloatGroupMagnitudes, &simd.BFloatRunMagnitudes},
		{&simd.ColumnMagnitudes16, &simd.HalfGroupMagnitudes, &simd.HalfRunMagnitudes},
	}
	signed = [...]maxima{
		{&simd.ColumnMaxima32.Kernel, &simd.GroupMaxima.Kernel, nil},
		{&simd.ColumnMaxima16.Kernel, &simd.BFloatGroupMaxima.Kernel, &simd.BFloatRunMaxima.Kernel},
		{&simd.ColumnMaxima16.Kernel, &simd.HalfGroupMaxima.Kernel, &simd.HalfRunMaxima.Kernel},
	}
	// The signed kernels flip these bits first.
	noBits, signBits = [3]simd.Vector{}, [3]simd.Vector{simd.Splat(32, 1<<31), simd.Splat(16, 1<<15), simd.Splat(16, 1<<15)}
)

// roomFor rounds a count of blocks or groups up to a multiple of any kernel's
// step. The arrays have room for that, and it costs less than a padded step.
func roomFor(n int) int { return (n + 15) &^ 15 }

// findExtremes sets above to each block's largest magnitude. For a rule with zero
// points, that is among the positive values, and below has it for the negative ones.
func (t *tile) findExtremes() bool {
	switch {
	case t.Work == dtype.F64:
		scanExtremes[float64](t)
	case !simd.Enabled():
		scanExtremes[float32](t)
	case t.rule.hasZeroPoints:
		t.findMaxima(&t.above, &signed, &noBits)
		t.findMaxima(&t.below, &signed, &signBits)
	default:
		t.findMaxima(&t.above, &magnitudes, &noBits)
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
func (t *tile) findMaxima(out *extremes, kernels *[3]maxima, flips *[3]simd.Vector) {
	kind := 0 // any other values are cast to F32
	if t.InPlace(loop.Values) {
		kind = slices.Index([]dtype.DType{dtype.BF16, dtype.F16}, t.Views[loop.Values].DType()) + 1
	}
	k, flip := &kernels[kind], unsafe.Pointer(&flips[kind])
	var row unsafe.Pointer
	switch {
	case t.Rows > 1:
		row, k = t.FoldRows(k.down.StageWith(flip, nil), kind > 0), &magnitudes[kind]
	case kind > 0:
		row = t.Row(loop.Values, 0)
	default:
		row = t.Load(loop.Values, 0)
	}
	across, size := k.group, groupLen
	if k.run != nil && t.Pitch%(2*groupLen) == 0 {
		across, size = k.run, 2*groupLen
	}
	all, n, each := unsafe.Pointer(out), t.Width/size, t.Pitch/size
	across.StageWith(flip, nil).Run(all, row, nil, nil, t.Width)
	const fewest = 32 // for fewer maxima, a call of a kernel costs more than a loop
	for ; each%2 == 0 && n > fewest; each /= 2 {
		n /= 2
		simd.PairMaxima.Stage(nil).Run(all, all, nil, nil, roomFor(n))
	}
	if each > 1 {
		bits := simd.Slice[int32](all, n)
		for b := range t.Count {
			bits[b] = slices.Max(bits[b*each:][:each])
		}
	}
}

// widen copies the blocks' extremes to room, as float64s.
func (t *tile) widen(room, from *extremes) []float64 {
	if t.Count == 1 && t.Work == dtype.F32 { // a kernel would have to pad it
		room[0] = float64(view.Reinterpret[float32](from[:1])[0])
		return room[:1]
	}
	convert(unsafe.Pointer(room), dtype.F64, unsafe.Pointer(from), t.Work, t.Count)
	return room[:t.Count]
}
