package checkpoint

import (
	"iter"

	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

const (
	// pieceElements lets a piece of halves and its cast stay in the cache together,
	// and still makes each write to a file a large one. Every group size divides it.
	pieceElements = 256 << 10
	// largestPiece bounds a piece that has grown to hold whole quantization blocks, and with it the memory in use.
	largestPiece = 4 * pieceElements
	// usualRowStep is the most rows that a transposed layout packs together. A piece is quicker to read if it has all of them.
	usualRowStep = 32
)

// pieces cuts a shape into boxes that follow each other in row-major order.
type pieces struct {
	loop.Pieces
	limit int // the most elements in a piece
}

// cut makes pieces of a multiple of rowStep rows, if so many fit in one. A row
// longer than a piece is cut too, so no shape needs more memory than another.
func cut(shape []int, rowStep int) *pieces {
	limit := pieceElements
	if rank := len(shape); rank > 1 && shape[rank-1] > 0 && shape[rank-1] <= largestPiece/rowStep {
		band := rowStep * shape[rank-1]
		limit = max(limit/band, 1) * band
	}
	return &pieces{loop.Cut(shape, limit), limit}
}

// of views piece i of a tensor.
func (p *pieces) of(t *tensor.Tensor, i int) *tensor.Tensor {
	return (*tensor.Tensor)(new(p.Of((*view.View)(t), i)))
}

// A box is a rectangle of one matrix in a stack.
type box struct{ matrix, row, rows, column, columns int }

// boxes yields the part of each matrix that piece i covers, where the last two axes
// are the matrix. It gives each part's place both in the whole tensor and in the piece.
func (p *pieces) boxes(i int) iter.Seq2[box, box] {
	return func(yield func(inWhole, inPiece box) bool) {
		rows, columns := matrixSides(p.Shape())
		first, n := p.First(i), int(elementCount(p.ShapeOf(i)))
		b := box{first / columns / rows, first / columns % rows, min(ceilDiv(n, columns), rows), first % columns, min(n, columns)}
		for k := range n / (b.rows * b.columns) {
			if !yield(b, box{matrix: k, rows: b.rows, columns: b.columns}) {
				return
			}
			b.matrix++
		}
	}
}

// of views b in a stack, a matrix, or a single row.
func (b box) of(t *tensor.Tensor) (*tensor.Tensor, error) {
	var f firstError
	if t.Rank() == 1 {
		t = f.get(t.Unsqueeze(0))
	}
	for i := b.matrix; t.Rank() > 2; {
		n := t.Dim(-3)
		t, i = f.get(t.Select(-3, i%n)), i/n
	}
	t = f.get(f.get(t.Narrow(0, b.row, b.rows)).Narrow(1, b.column, b.columns))
	return t, f.err
}

func (b box) transposed() box { return box{b.matrix, b.column, b.columns, b.row, b.rows} }

// inside returns the place of b in a tensor that holds just the outer box.
func (b box) inside(outer box) box {
	return box{0, b.row - outer.row, b.rows, b.column - outer.column, b.columns}
}

// scales returns the box of scales that serve b, given a block of known sides.
func (b box) scales(k block) box {
	row, column := b.row/k.rows, b.column/k.columns
	return box{b.matrix, row, (b.row+b.rows-1)/k.rows + 1 - row, column, (b.column+b.columns-1)/k.columns + 1 - column}
}

// split cuts b so that, along each axis, a part either starts where a block does
// or stays within one. Each part can then be scaled as a matrix of its own.
func (b box) split(k block) (parts []box) {
	spans := func(start, n, side int) [][2]int {
		if head := side - start%side; head < side && head < n {
			return [][2]int{{start, head}, {start + head, n - head}}
		}
		return [][2]int{{start, n}}
	}
	for _, y := range spans(b.row, b.rows, k.rows) {
		for _, x := range spans(b.column, b.columns, k.columns) {
			parts = append(parts, box{b.matrix, y[0], y[1], x[0], x[1]})
		}
	}
	return parts
}
