package quant

import (
	"fmt"
	"math"
	"slices"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// A direction is what a call reads and writes.
type direction uint8

const (
	quantizing direction = iota // values to scales and elements
	encoding                    // values and scales to elements
	decoding                    // elements and scales to values
)

// A job is one call, with the stages that were picked for it.
type job struct {
	storage
	direction   direction
	rule        *rule
	tensorScale float32
	// The scaling stage reads the dtype work, and writes the dtype result. Each is F32 or F64.
	work, result dtype.DType
	scaling      scaling
	// Either of these kernels, if not nil, does the work of the scaling and of both casts.
	lookup, fused *simd.Kernel
	// fusedExact, if not nil, stands in for fused where the scales have few bits.
	fusedExact *simd.Kernel
}

func newJob(s Scheme, d direction, valueType dtype.DType, tensorScale float32) *job {
	j := &job{storage: s.storage(), direction: d, rule: s.Rule.row(), tensorScale: tensorScale, work: dtype.F32, result: dtype.F32}
	if valueType == dtype.F64 {
		j.result = dtype.F64
	}
	j.lookup = j.pickLookup(valueType)
	j.pickFused(valueType)
	if d == decoding {
		j.scaling = j.pickMultiplication(valueType)
	} else {
		j.work = j.result
		j.scaling = j.pickDivision()
	}
	return j
}

func (q *Quantized) views(x *tensor.Tensor) [loop.Roles]*view.View {
	return [loop.Roles]*view.View{(*view.View)(x), (*view.View)(q.Elements), (*view.View)(q.Scales), (*view.View)(q.ZeroPoints)}
}

// run does a call that was checked. The values x stand for the rows of q from firstRow.
func (q *Quantized) run(d direction, x *tensor.Tensor, firstRow int) (err error) {
	sides, grid, _ := q.Scheme.Block.sides(shapeOf(q.Elements))
	if x.Len() == 0 {
		if d == quantizing && q.Scales.Len() > 0 {
			return q.scaleZeros(grid)
		}
		return nil
	}
	tensorScale := float32(1)
	if q.TensorScale != nil {
		if tensorScale, err = tensor.At[float32](q.TensorScale, make([]int, q.TensorScale.Rank())...); err != nil {
			return err
		}
	}
	if d != decoding && (tensorScale <= 0 || !isFinite(float64(tensorScale))) {
		return fmt.Errorf("%w: the tensor's scale must be positive and finite, not %v", ErrScheme, tensorScale)
	}
	j := newJob(q.Scheme, d, x.DType(), tensorScale)
	if d == quantizing {
		return q.quantize(j, x, sides, grid)
	}
	return loop.EachRegion(q.views(x), sides, grid, firstRow, func(r *loop.Region) error { return j.run(r, chains[d]) })
}

// scaleZeros gives the scales of an empty tensor the values for blocks of one zero.
func (q *Quantized) scaleZeros(grid []int) (err error) {
	standIn := Quantized{Scheme: q.Scheme, Scales: q.Scales, ZeroPoints: q.ZeroPoints}
	if standIn.Elements, err = tensor.Zeros(q.Scheme.Element, grid...); err != nil {
		return err
	}
	zeros, err := tensor.Zeros(dtype.F32, grid...)
	if err != nil {
		return err
	}
	return standIn.run(quantizing, zeros, 0)
}

// quantize chooses the scales and encodes. A block that is longer than a tile takes a pass for each.
func (q *Quantized) quantize(j *job, x *tensor.Tensor, sides, grid []int) error {
	err := loop.EachRegion(q.views(x), sides, grid, 0, func(r *loop.Region) error {
		if !r.IsLong(j.result) {
			return j.run(r, chains[quantizing])
		}
		if err := j.chooseOnly(r); err != nil {
			return err
		}
		return j.run(r, chains[encoding])
	})
	if err != nil || q.Scheme.Block.hasSize() {
		return err
	}
	// A NaN scale that serves a whole tensor or channel would lose all of it.
	stats, err := tensor.Stats(q.Scales)
	if err == nil && stats.NaNs > 0 {
		err = fmt.Errorf("%w: the values under scale %d of %v have a NaN or an Inf, which would turn them all into NaN",
			dtype.ErrRange, stats.FirstNonFinite, q.Scheme)
	}
	return err
}

// chooseOnly sets the scales of r. For long blocks, it first finds the extremes of each
// tile. Those form a region of shorter blocks, which get the same scales.
func (j *job) chooseOnly(r *loop.Region) error {
	if !r.IsLong(j.result) {
		return j.run(r, choosing)
	}
	ends, err := j.tileExtremes(r)
	if err != nil {
		return err
	}
	short := loop.Region{BlockRank: 1, BlockLen: len(ends) / (r.Views[loop.Values].Layout().Len() / r.BlockLen)}
	for k := loop.Scales; k < loop.Roles && r.Has(k); k++ {
		short.Views[k] = loop.Outer(&r.Views[k], r.BlockRank)
		l := short.Views[k].Layout()
		l.Set(l.Offset(), append(slices.Clone(l.Shape()), short.BlockLen), append(slices.Clone(l.Strides()), 0))
	}
	short.Views[loop.Values].SetMemory(view.Pointer(ends), dtype.F64)
	short.Views[loop.Values].Layout().Set(0, short.Views[loop.Scales].Layout().Shape(), nil)
	return j.chooseOnly(&short)
}

// tileExtremes returns a high and a low value for each tile of r. No tile may have more than
// one block. For a rule without zero points, they are the largest magnitude and zero.
func (j *job) tileExtremes(r *loop.Region) ([]float64, error) {
	var ends []float64
	record := func(t *tile) bool {
		ends[2*t.Iter.Index] = t.widen(&t.spare, &t.above)[0]
		if t.rule.hasZeroPoints {
			ends[2*t.Iter.Index+1] = -t.widen(&t.spare, &t.below)[0]
		}
		return true
	}
	err := j.run(r, chain{steps: steps{(*tile).findExtremes, record}, start: func(tiles int) { ends = make([]float64, 2*tiles) }})
	return ends, err
}

// chooseTensorScale sets the TensorScale from the largest finite magnitude of x.
func (q *Quantized) chooseTensorScale(x *tensor.Tensor) error {
	j, amax := newJob(q.Scheme, quantizing, x.DType(), 1), 0.0
	if x.Len() > 0 {
		ends, err := j.tileExtremes(&loop.Region{Views: [loop.Roles]view.View{*(*view.View)(x)}, BlockRank: x.Rank(), BlockLen: x.Len()})
		if err != nil {
			return err
		}
		amax = slices.Max(ends)
	}
	if !isFinite(amax) {
		stats, err := tensor.Stats(x)
		if err != nil {
			return err
		}
		if amax = math.Max(stats.Max, -stats.Min); !isFinite(amax) { // no value is finite
			amax = 0
		}
	}
	return tensor.Fill(q.TensorScale, tensorScaleFor(amax, j.largest))
}
