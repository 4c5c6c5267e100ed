package loop

import (
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/planner"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// Pieces cuts a shape as a plan does, for work that calls the user's code or does
// I/O between pieces, and so must hold no memory and choose its own pace.
type Pieces struct {
	layout.Chunks
	whole layout.Layout
}

// Cut returns row-major pieces of at most limit elements.
func Cut(shape []int, limit int) Pieces {
	return Pieces{layout.NewChunks(shape, limit), layout.New(0, shape, nil)}
}

// Of returns piece i of a view of the shape. It lacks the leading axes along which it has one index.
func (p *Pieces) Of(v *view.View, i int) view.View { return planner.Chunk(v, &p.Chunks, i) }

// Shape returns the shape that was cut.
func (p *Pieces) Shape() []int { return p.whole.Shape() }

// ShapeOf returns the shape of piece i.
func (p *Pieces) ShapeOf(i int) []int {
	var piece layout.Layout
	p.Narrow(&piece, &p.whole, i)
	return piece.Shape()
}
