package quant

import (
	"iter"

	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/planner"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// A region is a part of a tensor in which all blocks have one shape. Its views
// have the axes that count blocks first, and then those within a block, along
// which scales repeat. In row-major order it is thus one block after another,
// whatever the scheme, and the planner does all the gathering.
type region struct {
	values, elements, scales, zeroPoints view.View
	blockRank                            int
	blockLen                             int
}

// A span is count blocks of one length along an axis, from index start of the elements.
type span struct{ start, count, length int }

// spans cuts n indices from first into a partial block, whole ones, and a partial one.
func spans(first, n, side int) (list []span) {
	head := min((side-first%side)%side, n)
	whole, tail := (n-head)/side, (n-head)%side
	for _, s := range [...]span{{first, 1, head}, {first + head, whole, side}, {first + n - tail, 1, tail}} {
		if s.count > 0 && s.length > 0 {
			list = append(list, s)
		}
	}
	return list
}

// gridStrides gives the scales a stride for each axis of the elements.
func gridStrides(scales *view.View, grid []int) []int {
	strides, own := make([]int, len(grid)), 0
	for k, n := range grid {
		if n > 1 {
			for scales.Layout().Shape()[own] == 1 {
				own++
			}
			strides[k] = scales.Layout().Strides()[own]
			own++
		}
	}
	return strides
}

// regions covers values, which stand for the rows of q from first.
func (q *Quantized) regions(values *view.View, first int) iter.Seq[*region] {
	return func(yield func(*region) bool) {
		sides, grid, _ := q.Scheme.Block.sides(q.Elements.Shape())
		choices, total := make([][]span, len(sides)), 1
		for k, n := range values.Layout().Shape() {
			choices[k] = spans(first*(1-min(k, 1)), n, sides[k])
			total *= len(choices[k])
		}
		for i := range total {
			chosen := make([]span, len(sides))
			for k, list := range choices {
				chosen[k], i = list[i%len(list)], i/len(list)
			}
			r := &region{blockLen: 1}
			for _, s := range chosen {
				r.blockRank, r.blockLen = r.blockRank+min(s.length-1, 1), r.blockLen*s.length
			}
			r.values, r.elements = elementView(values, chosen, first), elementView((*view.View)(q.Elements), chosen, 0)
			r.scales = scaleView((*view.View)(q.Scales), chosen, sides, grid)
			if q.ZeroPoints != nil {
				r.zeroPoints = scaleView((*view.View)(q.ZeroPoints), chosen, sides, grid)
			}
			if !yield(r) {
				return
			}
		}
	}
}

func elementView(v *view.View, chosen []span, firstRow int) view.View {
	return blocksOf(v, chosen, func(k int, s span) (offset, between, within int) {
		stride := v.Layout().Strides()[k]
		return (s.start - firstRow*(1-min(k, 1))) * stride, s.length * stride, stride
	})
}

func scaleView(v *view.View, chosen []span, sides, grid []int) view.View {
	strides := gridStrides(v, grid)
	return blocksOf(v, chosen, func(k int, s span) (offset, between, within int) {
		return s.start / sides[k] * strides[k], strides[k], 0
	})
}

// blocksOf splits each axis in two, given its offset and its strides between and within blocks.
func blocksOf(v *view.View, chosen []span, steps func(k int, s span) (offset, between, within int)) (out view.View) {
	offset := v.Layout().Offset()
	var shape, strides, innerShape, innerStrides []int
	for k, s := range chosen {
		start, between, within := steps(k, s)
		offset += start
		if s.count > 1 {
			shape, strides = append(shape, s.count), append(strides, between)
		}
		if s.length > 1 {
			innerShape, innerStrides = append(innerShape, s.length), append(innerStrides, within)
		}
	}
	out.Share(v)
	out.Layout().Set(offset, append(shape, innerShape...), append(strides, innerStrides...))
	return out
}

// perBlock returns the scales or zero points of chunk i, one for each block.
func (r *region) perBlock(v *view.View, chunks *layout.Chunks, i int) (out view.View) {
	chunk := planner.Chunk(v, chunks, i)
	l := chunk.Layout()
	rank := max(l.Rank()-r.blockRank, 0)
	out.Share(v)
	out.Layout().Set(l.Offset(), l.Shape()[:rank], l.Strides()[:rank])
	return out
}

// chunksShareBytes reports whether two chunks might write parts of one byte of v.
func (p *pass[F]) chunksShareBytes(v *view.View) bool {
	l, bits := v.Layout(), v.DType().BitSize()
	if bits >= 8 || p.chunks.Count() < 2 {
		return false
	}
	starts := l.Offset()
	for _, stride := range l.Strides()[:l.Rank()-1] {
		starts |= stride
	}
	// A long row is cut into chunks of the first one's length.
	first := planner.Chunk(v, &p.chunks, 0)
	if n := first.Layout().Len(); n < l.Shape()[l.Rank()-1] {
		starts |= n
	}
	return l.Strides()[l.Rank()-1] != 1 || starts&7*bits%8 != 0
}
