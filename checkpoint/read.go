package checkpoint

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"sync"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/internal/memory"
	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func (m *Model) find(name string) (*Weight, error) {
	if w := m.byName[name]; w != nil {
		return w, nil
	}
	return nil, fmt.Errorf("%w: %q", archive.ErrNotFound, name)
}

// readable finds a weight whose values are known.
func (m *Model) readable(name string) (*Weight, error) {
	w, err := m.find(name)
	if err != nil {
		return nil, err
	}
	return w, inTensor(name, w.Err)
}

// Read returns a weight's values in a new tensor. A quantized weight is
// dequantized, and each value is rounded once. A value that dt cannot hold gives
// dtype.ErrRange, and a cast of floats to integers, or to floats of 8 bits or
// fewer, that would lose most of them gives [ErrLossy].
func (m *Model) Read(name string, dt dtype.DType) (*tensor.Tensor, error) {
	w, err := m.readable(name)
	if err != nil {
		return nil, err
	}
	dst := new(view.View)
	dst.Layout().Set(0, w.Shape, nil)
	if err = dst.Allocate(dt, memory.Unzeroed); err == nil {
		err = m.read((*tensor.Tensor)(dst), w)
	}
	if err != nil {
		return nil, inTensor(name, err)
	}
	return (*tensor.Tensor)(dst), nil
}

// ReadInto is [Model.Read] into any view of the weight's shape. If the values
// are refused, its contents are unspecified.
func (m *Model) ReadInto(dst *tensor.Tensor, name string) error {
	w, err := m.readable(name)
	if err != nil {
		return err
	}
	if err = (*view.View)(dst).Check(); err == nil && !slices.Equal(dst.Shape(), w.Shape) {
		err = fmt.Errorf("%w: it has shape %v, not %v", tensor.ErrShape, w.Shape, dst.Shape())
	}
	if err == nil {
		err = (*view.View)(dst).CheckWritable()
	}
	if err == nil {
		err = m.read(dst, w)
	}
	return inTensor(name, err)
}

var (
	arenas  = sync.Pool{New: func() any { return new(arena) }}
	readers loop.Pool[struct{}]
)

func (m *Model) read(dst *tensor.Tensor, w *Weight) error {
	s, err := m.source(w, false)
	if err != nil {
		return err
	}
	c := caster{to: dst.DType()}
	isGuarded := (w.storage != nil || w.DType.IsFloat()) && c.needsScale()
	if s.plain != nil && !isGuarded {
		return tensor.Copy(dst, s.plain, dtype.Strict)
	}
	p := cut(w.Shape, usualRowStep)
	tallies, errs := make([]tally, p.Count()), make([]error, p.Count())
	reader := readers.Get()
	defer readers.Put(reader)
	reader.AddOutput((*view.View)(dst))
	const cost = 8 // a value is decoded, and then read again to check it
	// The same limit gives the same cuts, so tile i is piece i. One operand needs no broadcast.
	_ = reader.Plan(loop.Tiling{Len: p.limit, Cost: cost, InOrder: true})
	_, err = reader.Map(func(reader *loop.Worker[struct{}]) bool {
		i := reader.Index
		a := arenas.Get().(*arena)
		defer arenas.Put(a)
		a.reset()
		part := p.of(dst, i)
		if isWideFloat(c.to) {
			// Dequantizing straight into dst is quickest, and is right unless something overflowed.
			if errs[i] = s.decodePiece(part, p, i, a); errs[i] != nil || !hasInfinity(part) {
				return errs[i] == nil
			}
		}
		var values *tensor.Tensor
		if values, errs[i] = s.piece(p, i, a); errs[i] == nil {
			tallies[i], errs[i] = c.cast(part, values, p.First(i))
		}
		return errs[i] == nil
	})
	if err != nil {
		return err
	}
	var all tally
	for i, t := range tallies {
		if errs[i] != nil {
			return errs[i]
		}
		all.merge(t)
	}
	return c.checkLoss(all)
}

func hasInfinity(t *tensor.Tensor) bool {
	stats, _ := tensor.Stats(t)
	return stats.Infs > 0
}

// Pieces yields a weight's exact values in row-major order, in bounded memory.
// A quantized weight comes as F32 or F64, in pieces that each last until the next.
// Any other comes as one view of the file, even if its Err says that the values
// need a scale. A piece lacks the leading axes along which it has one index.
func (m *Model) Pieces(name string) iter.Seq2[*tensor.Tensor, error] {
	return func(yield func(*tensor.Tensor, error) bool) {
		var s *source
		w, err := m.find(name)
		if err == nil {
			s, err = m.source(w, false)
		}
		if err != nil {
			yield(nil, err)
			return
		}
		if s.plain != nil {
			yield(s.plain, nil)
			return
		}
		var a arena
		p := cut(w.Shape, usualRowStep)
		for i := range p.Count() {
			a.reset()
			piece, err := s.piece(p, i, &a)
			if !yield(piece, inTensor(name, err)) || err != nil {
				return
			}
		}
	}
}

// Stats describes the values that [Model.Pieces] gives. Of complex numbers, it covers both parts.
func (m *Model) Stats(name string) (tensor.Statistics, error) {
	all := tensor.Statistics{Min: math.NaN(), Max: math.NaN(), Mean: math.NaN(), FirstNonFinite: -1}
	var seen, finite int
	for piece, err := range m.Pieces(name) {
		if err != nil {
			return all, err
		}
		piece, err := realParts(piece)
		s, errStats := tensor.Stats(piece)
		if err := errors.Join(err, errStats); err != nil {
			return all, inTensor(name, err)
		}
		n := piece.Len() - s.NaNs - s.Infs
		if finite == 0 {
			all.Min, all.Max, all.Mean = s.Min, s.Max, s.Mean
		} else if n > 0 {
			all.Min, all.Max = min(all.Min, s.Min), max(all.Max, s.Max)
			all.Mean = (all.Mean*float64(finite) + s.Mean*float64(n)) / float64(finite+n)
		}
		if all.FirstNonFinite < 0 && s.FirstNonFinite >= 0 {
			all.FirstNonFinite = seen + s.FirstNonFinite
		}
		all.Zeros, all.NaNs, all.Infs = all.Zeros+s.Zeros, all.NaNs+s.NaNs, all.Infs+s.Infs
		seen, finite = seen+piece.Len(), finite+n
	}
	return all, nil
}
