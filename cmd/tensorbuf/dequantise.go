package main

import (
	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/quant"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// bands cuts a stack of matrices into runs of whole rows, in row-major order.
type bands struct{ matrices, rows, columns, height int }

// newBands takes a shape with elements, and makes the height a multiple of step.
func newBands(shape []int, step int) bands {
	b := bands{matrices: 1, rows: shape[len(shape)-2], columns: shape[len(shape)-1]}
	for _, n := range shape[:len(shape)-2] {
		b.matrices *= n
	}
	b.height = max(pieceElements/b.columns/step, 1) * step
	return b
}

func (b bands) perMatrix() int { return (b.rows-1)/b.height + 1 }

func (b bands) count() int { return b.matrices * b.perMatrix() }

func (b bands) locate(i int) (matrix, first, rows int) {
	first = i % b.perMatrix() * b.height
	return i / b.perMatrix(), first, min(b.height, b.rows-first)
}

// of views band i of a tensor.
func (b bands) of(t *tensor.Tensor, i int) (*tensor.Tensor, error) {
	matrix, first, rows := b.locate(i)
	t, err := matrixOf(t, matrix)
	if err != nil {
		return nil, err
	}
	return t.Narrow(0, first, rows)
}

// matrixOf views one matrix of a stack, counting in row-major order.
func matrixOf(t *tensor.Tensor, i int) (_ *tensor.Tensor, err error) {
	for err == nil && t.Rank() > 2 {
		n := t.Dim(-3)
		t, err = t.Select(-3, i%n)
		i /= n
	}
	return t, err
}

// A sequence gives the values of a weight piece by piece. Its functions are safe for concurrent use.
type sequence struct {
	count int
	at    func(i int) (*tensor.Tensor, error)
	first func(i int) int // the index in the whole of a piece's first element
}

// values reads a weight in pieces.
func (w *weight) values(file archive.File) (sequence, error) {
	if w.packing != nil {
		return w.banded(file)
	}
	t, err := file.Tensor(w.Name)
	if err != nil {
		return sequence{}, err
	}
	all := cut(t)
	return sequence{all.Count(), func(i int) (*tensor.Tensor, error) { return all.at(i), nil }, all.First}, nil
}

// whole is values for work that needs no room, and so takes a plain entry as one piece.
func (w *weight) whole(file archive.File) (sequence, error) {
	if w.packing != nil {
		return w.banded(file)
	}
	t, err := file.Tensor(w.Name)
	return sequence{1, func(int) (*tensor.Tensor, error) { return t, nil }, func(int) int { return 0 }}, err
}

// each visits the pieces in order, with complex numbers as their parts.
func (s sequence) each(visit func(*tensor.Tensor) error) error {
	for i := range s.count {
		piece, err := s.at(i)
		if err == nil {
			piece, err = parts(piece)
		}
		if err == nil {
			err = visit(piece)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// banded reads matrices in pieces that depend on the shape alone. Dequantised values are exact.
func (w *weight) banded(file archive.File) (sequence, error) {
	const longestRun = 32 // the bands of a transposed packing must not split a block
	b := newBands(w.Shape, longestRun)
	s := sequence{count: b.count(), first: func(i int) int {
		matrix, first, _ := b.locate(i)
		return (matrix*b.rows + first) * b.columns
	}}
	if w.packing == nil {
		t, err := file.Tensor(w.Name)
		s.at = func(i int) (*tensor.Tensor, error) { return b.of(t, i) }
		return s, err
	}
	whole, err := w.quantized(file)
	if err != nil {
		return s, err
	}
	exact := dtype.F64
	if whole.Scheme == quant.MXFP4 {
		// F32 is quicker, and holds every product unless 6 times a scale overflows.
		if stats, err := tensor.Stats(whole.Scales); err == nil && stats.Max <= 0x1p125 {
			exact = dtype.F32
		}
	}
	s.at = func(i int) (_ *tensor.Tensor, err error) {
		matrix, first, rows := b.locate(i)
		q := whole
		if q.Elements, err = matrixOf(q.Elements, matrix); err != nil {
			return nil, err
		}
		if q.Scales, err = matrixOf(q.Scales, matrix); err != nil {
			return nil, err
		}
		if w.packing.transposes(w.Entry) {
			return dequantizeColumns(q, exact, first, rows, w.packing.run)
		}
		return q.DequantizeRows(exact, first, rows)
	}
	return s, nil
}

// dequantizeColumns returns some columns of a matrix, which must be whole runs, as rows.
func dequantizeColumns(q quant.Quantized, dt dtype.DType, first, count, run int) (_ *tensor.Tensor, err error) {
	if q.Elements, err = q.Elements.Narrow(1, first, count); err != nil {
		return nil, err
	}
	if q.Scales, err = q.Scales.Narrow(1, first/run, count/run); err != nil {
		return nil, err
	}
	t, err := q.Dequantize(dt)
	if err == nil {
		t, err = t.Transpose(0, 1)
	}
	if err != nil {
		return nil, err
	}
	return t.Contiguous()
}

// quantized wraps the parts of a packed weight where they lie.
func (w *weight) quantized(file archive.File) (q quant.Quantized, err error) {
	q.Scheme = w.packing.scheme
	fields := []**tensor.Tensor{&q.Elements, &q.Scales, &q.TensorScale}
	for i, part := range w.parts {
		if *fields[i], err = file.Tensor(part.Name); err != nil {
			return q, err
		}
	}
	if q.Scheme == quant.MXFP4 {
		if q.Scales, err = q.Scales.Bitcast(q.Scheme.Scale); err != nil {
			return q, err
		}
		shape := q.Scales.Shape()
		shape[len(shape)-1] = -1
		if q.Elements, err = q.Elements.Reshape(shape...); err != nil {
			return q, err
		}
	}
	q.Scheme.Scale = q.Scales.DType()
	if q.Elements, err = q.Elements.Contiguous(); err == nil {
		q.Elements, err = q.Elements.Bitcast(q.Scheme.Element)
	}
	return q, err
}
