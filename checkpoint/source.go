package checkpoint

import (
	"fmt"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// A source gives the exact values of a weight, piece by piece. It is safe for concurrent use.
type source struct {
	// One of plain and decoder is set.
	plain   *tensor.Tensor
	decoder *decoder
	// transposed is set if the source's matrices are those of the decoder, transposed.
	transposed bool
}

// source opens a weight, with its last two axes swapped if transposed is set. It
// gives a weight in an unknown layout as it is stored.
func (m *Model) source(w *Weight, transposed bool) (*source, error) {
	if w.storage != nil {
		d, err := newDecoder(m.file, w.storage)
		return &source{decoder: d, transposed: transposed != w.storage.transposed}, err
	}
	t, err := m.file.Tensor(w.Name)
	if err == nil && transposed {
		t, err = t.Transpose(-2, -1)
	}
	return &source{plain: t}, err
}

// piece returns piece i as a view of the file, or else in the arena.
func (s *source) piece(p *pieces, i int, a *arena) (*tensor.Tensor, error) {
	if s.plain != nil {
		return p.of(s.plain, i), nil
	}
	dst, err := a.tensor(s.decoder.exact, p.ShapeOf(i)...)
	if err != nil {
		return nil, err
	}
	return dst, s.decodePiece(dst, p, i, a)
}

// decodePiece writes piece i of a quantized weight, rounded once to dst's float dtype.
func (s *source) decodePiece(dst *tensor.Tensor, p *pieces, i int, a *arena) error {
	for inWhole, inPiece := range p.boxes(i) {
		part, err := inPiece.of(dst)
		if err == nil {
			err = s.decodeBox(part, inWhole, a)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *source) decodeBox(dst *tensor.Tensor, b box, a *arena) error {
	if !s.transposed {
		return s.decoder.decode(dst, b, a)
	}
	var f firstError
	stored := f.get(a.tensor(dst.DType(), b.columns, b.rows))
	f.check(s.decoder.decode(stored, b.transposed(), a))
	f.check(tensor.Copy(dst, f.get(stored.Transpose(0, 1))))
	return f.err
}

// largest returns the largest magnitude in a box. It refuses a NaN or an Inf, which would wipe its block.
func (s *source) largest(b box, a *arena) (amax float64, _ error) {
	var f firstError
	measure := func(t *tensor.Tensor) {
		stats, err := tensor.Stats(t)
		if f.check(err); stats.NaNs+stats.Infs > 0 {
			f.check(errNotFinite)
		}
		amax = max(amax, -stats.Min, stats.Max)
	}
	if s.plain != nil {
		measure(f.get(b.of(s.plain)))
		return amax, f.err
	}
	p := cut([]int{b.rows, b.columns}, usualRowStep)
	for i := 0; i < p.Count() && f.err == nil; i++ {
		for part := range p.boxes(i) {
			a.reset()
			part.matrix, part.row, part.column = b.matrix, b.row+part.row, b.column+part.column
			values := f.get(a.tensor(s.decoder.exact, part.rows, part.columns))
			f.check(s.decodeBox(values, part, a))
			measure(values)
		}
	}
	return amax, f.err
}

var errNotFinite = fmt.Errorf("%w: it has a NaN or an Inf, which would turn its whole block into NaN", ErrUnquantizable)

// realParts views a complex tensor as a real one with a last axis of 2, and returns any other as it is.
func realParts(t *tensor.Tensor) (*tensor.Tensor, error) {
	if !t.DType().IsComplex() {
		return t, nil
	}
	var f firstError
	t = f.get(f.get(t.Unsqueeze(-1)).Bitcast(t.DType().Real()))
	return t, f.err
}

// complexParts is realParts, and gives a real tensor imaginary parts of zero.
func complexParts(t *tensor.Tensor, a *arena) (_ *tensor.Tensor, err error) {
	if !t.DType().IsComplex() {
		if t, err = a.cast(t, dtype.C128); err != nil {
			return nil, err
		}
	}
	return realParts(t)
}
