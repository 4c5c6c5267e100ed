package ops

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/parallel"
	"github.com/tensorbuf/tensorbuf/internal/planner"
	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// TopK gives the k largest values along an axis, the largest first, and their
// I64 indices. NaN counts as the largest, and of equal values the earlier comes
// first. Either destination may be nil.
func TopK(values, indices, x *tensor.Tensor, axis, k int) (_, _ *tensor.Tensor, _ error) {
	s := selection{k: k}
	axis, err := s.set(axis, floatOperand, x)
	if err == nil && (k < 0 || k > s.length) {
		err = fmt.Errorf("%w: axis %d of shape %v has no %d values", tensor.ErrIndex, axis, x.Shape(), k)
	}
	if err == nil {
		values, err = s.output(&s.values, values, 0, axis, k)
	}
	if err == nil {
		indices, err = s.output(&s.indices, indices, dtype.I64, axis, k)
	}
	if err == nil && values.Len() > 0 {
		if planner.Overlap(&s.values, &s.indices) {
			err = fmt.Errorf("%w: the two results", tensor.ErrOverlap)
		} else {
			err = view.Holding([]*view.View{&s.values, &s.indices, &s.operands[0]}, s.run)
		}
	}
	if err != nil {
		return nil, nil, fmt.Errorf("TopK: %w", err)
	}
	return values, indices, nil
}

// A selection is one call of TopK.
type selection struct {
	lines
	k               int
	values, indices view.View
}

var selections parallel.Pool[selection]

type candidate struct {
	value float64
	index int64
}

// A shortlist collects the candidates of one line, and is cut back to the best
// k whenever it holds twice that. It also gathers the results of a batch.
type shortlist struct {
	candidates []candidate
	values     []float64
	indices    []int64
}

var shortlists = sync.Pool{New: func() any { return new(shortlist) }}

// reserve makes room for the best k of a line. Growing a long list with append
// would copy it in one piece, which holds up the garbage collector.
func (l *shortlist) reserve(k, length int) {
	if most := k + min(k+2, length-k); cap(l.candidates) < most {
		l.candidates = make([]candidate, 0, most)
	}
	if min(cap(l.values), cap(l.indices)) < k {
		l.values, l.indices = make([]float64, 0, k), make([]int64, 0, k)
	}
}

// keepBest returns the value that a later one must exceed.
func (l *shortlist) keepBest(k int) float64 {
	slices.SortFunc(l.candidates, func(a, b candidate) int {
		if order := cmp.Compare(-a.value, -b.value); order != 0 { // NaN comes first
			return order
		}
		return cmp.Compare(a.index, b.index)
	})
	l.candidates = l.candidates[:k]
	return l.candidates[k-1].value
}

func (s *selection) run() error {
	s.cut(dtype.F64, false)
	if s.wantsThreads(&s.values) {
		share(&selections, s, s.batches.Count(), (*selection).runBatches)
	} else {
		s.runBatches(0, s.batches.Count())
	}
	return nil
}

func (s *selection) runBatches(first, stop int) bool {
	var t tiles
	defer t.release()
	l := shortlists.Get().(*shortlist)
	defer shortlists.Put(l)
	l.reserve(s.k, s.length)
	for batch := first; batch < stop; batch++ {
		l.values, l.indices, l.candidates = l.values[:0], l.indices[:0], l.candidates[:0]
		bar := math.NaN()
		for segment := range s.segments() {
			b := s.read(&t, 0, batch, segment, dtype.F64)
			for i := range b.count { // more than one only if each is whole
				bar = l.consider(slice[float64](b.at(dtype.F64, i*b.pitch), b.n), segment*s.segment, s.k, bar)
				if segment < s.segments()-1 {
					continue
				}
				l.keepBest(s.k)
				for _, c := range l.candidates {
					l.values, l.indices = append(l.values, canonical(c.value)), append(l.indices, c.index)
				}
				l.candidates, bar = l.candidates[:0], math.NaN()
			}
		}
		write(s.part(&s.values, batch, 0, s.k), view.Pointer(l.values), dtype.F64)
		write(s.part(&s.indices, batch, 0, s.k), view.Pointer(l.indices), dtype.I64)
	}
	return true
}

// Up to fewCandidates, keeping the list in order is cheaper than sorting it now and then.
const fewCandidates = 100

// insert returns the new bar.
func (l *shortlist) insert(c candidate, k int) float64 {
	list := append(l.candidates, c)
	i := len(list) - 1
	for ; i > 0 && !(c.value <= list[i-1].value) && !math.IsNaN(list[i-1].value); i-- {
		list[i] = list[i-1]
	}
	list[i] = c
	if l.candidates = list[:min(len(list), k)]; len(list) < k {
		return math.NaN()
	}
	return list[k-1].value
}

// consider takes in the values that are not at or below the bar, and returns the new bar.
func (l *shortlist) consider(values []float64, first, k int, bar float64) float64 {
	// No later value beats k NaNs. A bar of NaN otherwise means that there is none yet.
	if math.IsNaN(bar) && len(l.candidates) == k && !slices.ContainsFunc(l.candidates, func(c candidate) bool { return !math.IsNaN(c.value) }) {
		return bar
	}
	for i, value := range values {
		if value <= bar {
			continue
		}
		if k <= fewCandidates {
			bar = l.insert(candidate{value, int64(first + i)}, k)
			continue
		}
		if l.candidates = append(l.candidates, candidate{value, int64(first + i)}); len(l.candidates) >= 2*k+2 {
			if bar = l.keepBest(k); math.IsNaN(bar) {
				break
			}
		}
	}
	return bar
}
