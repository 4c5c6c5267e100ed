package tensor

import (
	"fmt"
	"math"
	"slices"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/internal/summary"
)

// Statistics describes the values of a tensor.
type Statistics struct {
	// Min, Max and Mean cover the finite values, and are NaN if there are none.
	// A 64-bit integer is rounded to the nearest float64.
	Min, Max, Mean float64
	// NaNs, Infs and Zeros count such elements, of either sign.
	NaNs, Infs, Zeros int
	// FirstNonFinite is the row-major index of the first NaN or Inf, or -1.
	FirstNonFinite int
}

// Stats describes any view of a real dtype, with no full-size temporary.
func Stats(t *Tensor) (Statistics, error) {
	if err := t.view().Check(); err != nil {
		return Statistics{}, err
	}
	if err := checkReal(t); err != nil {
		return Statistics{}, err
	}
	s, reordered, err := describe(t, false)
	if err == nil && reordered && s.FirstNonFinite >= 0 {
		var inOrder Statistics
		inOrder, _, err = describe(t, true)
		s.FirstNonFinite = inOrder.FirstNonFinite
	}
	if err != nil {
		return Statistics{}, err
	}
	return s, nil
}

func checkReal(t *Tensor) error {
	if t.DType().IsComplex() {
		return fmt.Errorf("%w: %s is complex; Bitcast it to %v to get its parts",
			dtype.ErrUnsupportedCast, t.view().Describe(), t.DType().Real())
	}
	return nil
}

// partialStats describes a run of tiles.
type partialStats struct {
	summary.Summary
	firstNonFinite int
	// scaledSum is the sum times sumScale, which float64 values cannot overflow.
	scaledSum float64
}

const sumScale = 0x1p-64

func (p *partialStats) merge(next partialStats) {
	if p.firstNonFinite < 0 {
		p.firstNonFinite = next.firstNonFinite
	}
	p.Merge(next.Summary)
	p.scaledSum += next.scaledSum
}

func notFinite[F float32 | float64](x F) bool { return !(math.Abs(float64(x)) <= math.MaxFloat64) }

// addTile takes in the current tile, read as F.
func addTile[F float32 | float64](w *loop.Worker[struct{}], p *partialStats) {
	values := loop.Input[F](&w.Iter, 0, dtype.Of[F]())
	next := partialStats{Summary: summary.Of(values), firstNonFinite: -1}
	if p.firstNonFinite < 0 && next.Finite < len(values) {
		next.firstNonFinite = w.First + slices.IndexFunc(values, notFinite)
	}
	if next.scaledSum = next.Sum * sumScale; notFinite(next.Sum) {
		next.scaledSum = 0
		for _, x := range values {
			if !notFinite(x) {
				next.scaledSum += float64(x) * sumScale
			}
		}
	}
	p.merge(next)
}

// describe reads t in the order of its memory, unless inOrder is set. If that is
// not row-major order it reports so, because FirstNonFinite then counts in it too.
func describe(t *Tensor, inOrder bool) (s Statistics, reordered bool, err error) {
	dt, add := dtype.F64, addTile[float64]
	if fitsFloat32(t.DType()) {
		dt, add = dtype.F32, addTile[float32]
	}
	w := workers.Get()
	defer workers.Put(w)
	w.Add(t.view())
	_ = w.Plan(loop.Tiling{Len: loop.TileLen(dt), Cost: wideningCost(t.DType(), dt), InOrder: inOrder}) // one operand needs no broadcast
	reordered = !slices.Equal(w.Operand(0).Layout().Strides(), t.layout().Strides())
	all, err := loop.Reduce(w, partialStats{Summary: summary.Empty(), firstNonFinite: -1}, add, (*partialStats).merge)
	s = Statistics{all.Min, all.Max, all.Sum / float64(all.Finite), all.NaN, all.Inf, all.Zero, all.firstNonFinite}
	if all.Finite == 0 {
		s.Min, s.Max = math.NaN(), math.NaN()
	} else if notFinite(s.Mean) {
		s.Mean = all.scaledSum / float64(all.Finite) / sumScale
	}
	s.Mean = min(max(s.Mean, s.Min), s.Max) // rounding in the sum can carry it outside
	return s, reordered, err
}
