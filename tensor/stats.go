package tensor

import (
	"fmt"
	"math"
	"slices"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/planner"
	"github.com/tensorbuf/tensorbuf/internal/summary"
	"github.com/tensorbuf/tensorbuf/internal/view"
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
func Stats(t *Tensor) (_ Statistics, err error) {
	hold, err := t.view().Hold()
	if err != nil {
		return Statistics{}, err
	}
	defer hold.Release(&err)
	if err := checkReal(t); err != nil {
		return Statistics{}, err
	}
	describe := statsAs[float64]
	if fitsFloat32(t.DType()) {
		describe = statsAs[float32]
	}
	v := *t.view()
	reordered := planner.FollowMemory(&v)
	s := describe(v)
	if reordered && s.FirstNonFinite >= 0 {
		s.FirstNonFinite = describe(*t.view()).FirstNonFinite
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

// partialStats describes a range of chunks.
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

// addValues takes in the values that start at a row-major index.
func addValues[F float32 | float64](p *partialStats, values []F, index int) {
	next := partialStats{Summary: summary.Of(values), firstNonFinite: -1}
	if p.firstNonFinite < 0 && next.Finite < len(values) {
		next.firstNonFinite = index + slices.IndexFunc(values, notFinite)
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

func statsAs[F float32 | float64](v view.View) Statistics {
	dt, empty := dtype.Of[F](), partialStats{Summary: summary.Empty(), firstNonFinite: -1}
	chunks, all := planner.ChunksFor(v.Layout(), dt), empty
	for _, part := range planner.Fold(chunks.Count(), func(first, stop int) partialStats {
		tile, part := planner.NewTile(), empty
		defer tile.Release()
		for i := first; i < stop; i++ {
			chunk := planner.Chunk(&v, &chunks, i)
			addValues(&part, planner.Read[F](tile, &chunk, dt), chunks.First(i))
		}
		return part
	}) {
		all.merge(part)
	}
	s := Statistics{all.Min, all.Max, all.Sum / float64(all.Finite), all.NaN, all.Inf, all.Zero, all.firstNonFinite}
	if all.Finite == 0 {
		s.Min, s.Max = math.NaN(), math.NaN()
	} else if notFinite(s.Mean) {
		s.Mean = all.scaledSum / float64(all.Finite) / sumScale
	}
	s.Mean = min(max(s.Mean, s.Min), s.Max) // rounding in the sum can carry it outside
	return s
}
