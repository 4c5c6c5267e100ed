package compute

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/internal/planner"
	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// TopK is ops.TopK.
func TopK(values, indices, x *tensor.Tensor, axis, k int) (_, _ *tensor.Tensor, _ error) {
	var c axisCall
	w := selectors.Get()
	defer selectors.Put(w)
	err := c.set(axis, floats, (*view.View)(x))
	if err == nil && (k < 0 || k > c.length) {
		err = fmt.Errorf("%w: axis %d of shape %v has no %d values", tensor.ErrIndex, c.axis, x.Shape(), k)
	}
	if err == nil {
		values, err = c.addOutput(&w.Iter, values, c.dtype(), k)
	}
	if err == nil {
		indices, err = c.addOutput(&w.Iter, indices, dtype.I64, k)
	}
	if err == nil && values.Len() > 0 {
		if planner.Overlap(w.Operand(0), w.Operand(1)) {
			err = fmt.Errorf("%w: the two results", tensor.ErrOverlap)
		} else {
			w.State = k
			c.plan(&w.Iter, dtype.F64, loop.Rows, tableCost)
			_, err = w.Map(selectBatch)
		}
	}
	if err != nil {
		return nil, nil, fmt.Errorf("TopK: %w", err)
	}
	return values, indices, nil
}

// selectors have k as their state. Their operands are the values, the indices and x.
var selectors loop.Pool[int]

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

func selectBatch(w *loop.Worker[int]) bool {
	k, l := w.State, shortlists.Get().(*shortlist)
	defer shortlists.Put(l)
	l.reserve(k, w.Length)
	l.values, l.indices, l.candidates = l.values[:0], l.indices[:0], l.candidates[:0]
	threshold := math.NaN()
	for segment := range w.Segments() {
		b := w.Read(2, segment, dtype.F64)
		for i := range b.Count { // more than one only if each is whole
			threshold = l.consider(simd.Slice[float64](b.At(dtype.F64, i*b.Pitch), b.N), segment*w.SegmentLen, k, threshold)
			if segment < w.Segments()-1 {
				continue
			}
			l.keepBest(k)
			for _, c := range l.candidates {
				l.values, l.indices = append(l.values, canonical(c.value)), append(l.indices, c.index)
			}
			l.candidates, threshold = l.candidates[:0], math.NaN()
		}
	}
	values, indices := w.Part(0, 0, k), w.Part(1, 0, k)
	loop.Store(&values, view.Pointer(l.values), dtype.F64, false)
	loop.Store(&indices, view.Pointer(l.indices), dtype.I64, false)
	return true
}

// Up to fewCandidates, keeping the list in order is cheaper than sorting it now and then.
const fewCandidates = 100

// insert returns the new threshold.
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

// consider takes in the values that are not at or below the threshold, and returns the new threshold.
func (l *shortlist) consider(values []float64, first, k int, threshold float64) float64 {
	// No later value beats k NaNs. A threshold of NaN otherwise means that there is none yet.
	if math.IsNaN(threshold) && len(l.candidates) == k && !slices.ContainsFunc(l.candidates, func(c candidate) bool { return !math.IsNaN(c.value) }) {
		return threshold
	}
	for i, value := range values {
		if value <= threshold {
			continue
		}
		if k <= fewCandidates {
			threshold = l.insert(candidate{value, int64(first + i)}, k)
			continue
		}
		if l.candidates = append(l.candidates, candidate{value, int64(first + i)}); len(l.candidates) >= 2*k+2 {
			if threshold = l.keepBest(k); math.IsNaN(threshold) {
				break
			}
		}
	}
	return threshold
}
