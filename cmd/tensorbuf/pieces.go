package main

import (
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/planner"
	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// pieceElements lets a piece of halves and its cast stay in the cache
// together, and still makes each write to a file a large one.
const pieceElements = 256 << 10

// pieces cuts any view into views that follow each other in row-major order.
type pieces struct {
	layout.Chunks
	whole *tensor.Tensor
}

func cut(t *tensor.Tensor) *pieces { return &pieces{layout.NewChunks(t.Shape(), pieceElements), t} }

func (p *pieces) at(i int) *tensor.Tensor {
	piece := planner.Chunk((*view.View)(p.whole), &p.Chunks, i)
	return (*tensor.Tensor)(&piece)
}

// parts views a complex tensor as a real one with a last axis of 2, and returns any other as it is.
func parts(t *tensor.Tensor) (*tensor.Tensor, error) {
	if !t.DType().IsComplex() {
		return t, nil
	}
	pairs, err := t.Unsqueeze(-1)
	if err != nil {
		return nil, err
	}
	return pairs.Bitcast(t.DType().Real())
}
