package loop

import (
	"sync"

	"github.com/tensorbuf/tensorbuf/internal/view"
)

// A Role is one of the tensors of a quantizing or dequantizing call.
type Role int

// The first two have an entry for each value, and the next two one for each block.
const (
	Values Role = iota
	Elements
	Scales
	ZeroPoints
	Roles // their count
)

// A Region is a part of a tensor in which all blocks have one shape. Its views
// have the axes that count blocks first, and then those within a block, along
// which scales repeat. In row-major order it is thus one block after another,
// whatever the scheme.
type Region struct {
	Views [Roles]view.View
	// BlockRank counts the axes within a block, and BlockLen its elements.
	BlockRank, BlockLen int

	zeroPointsMu sync.Mutex
}

// Has reports whether the region has a view for k.
func (r *Region) Has(k Role) bool { return !r.Views[k].IsNil() }

// A span is count blocks of one length along an axis, from index start of the elements.
type span struct{ start, count, length int }

// spans cuts n indices from first into a partial block, whole ones, and a partial one.
func spans(first, n, side int) (list [3]span, count int) {
	head := min((side-first%side)%side, n)
	whole, tail := (n-head)/side, (n-head)%side
	for _, s := range [...]span{{first, 1, head}, {first + head, whole, side}, {first + n - tail, 1, tail}} {
		if s.count > 0 && s.length > 0 {
			list[count] = s
			count++
		}
	}
	return list, count
}

var regions = sync.Pool{New: func() any { return new(Region) }}

// EachRegion cuts the tensors into regions, and calls do for each. The values must not
// be empty, and stand for the rows of the other tensors from firstRow. Along each
// axis, sides has the length of a block, and grid has the count of blocks.
func EachRegion(tensors [Roles]*view.View, sides, grid []int, firstRow int, do func(*Region) error) error {
	chosen, r := make([]span, len(sides)), regions.Get().(*Region)
	defer regions.Put(r)
	// The number i has a digit for each axis, which picks one of its spans.
	for i := 0; ; i++ {
		digits, first := i, firstRow
		*r = Region{BlockLen: 1}
		for axis, n := range tensors[Values].Layout().Shape() {
			list, count := spans(first, n, sides[axis])
			chosen[axis], digits, first = list[digits%count], digits/count, 0
			if length := chosen[axis].length; length > 1 {
				r.BlockRank, r.BlockLen = r.BlockRank+1, r.BlockLen*length
			}
		}
		if digits > 0 { // every combination is done
			return nil
		}
		for k, v := range tensors {
			if v != nil {
				r.cut(Role(k), v, chosen, sides, grid, firstRow)
			}
		}
		err := do(r)
		*r = Region{} // so that the pool keeps no tensor alive
		if err != nil {
			return err
		}
	}
}

// cut sets one view of r, by splitting each axis of v into one between blocks and one within them.
func (r *Region) cut(k Role, v *view.View, chosen []span, sides, grid []int, firstRow int) {
	l := v.Layout()
	offset, own := l.Offset(), 0
	shape, strides, innerShape, innerStrides := make([]int, 0, 8), make([]int, 0, 8), make([]int, 0, 4), make([]int, 0, 4)
	for axis, s := range chosen {
		var between, within int
		switch {
		case k < Scales:
			within = l.Strides()[axis]
			between, offset = s.length*within, offset+s.start*within
			if k == Values && axis == 0 {
				offset -= firstRow * within
			}
		case grid[axis] > 1: // scales may have more or fewer axes of size 1 than the grid
			for l.Shape()[own] == 1 {
				own++
			}
			between, own = l.Strides()[own], own+1
			offset += s.start / sides[axis] * between
		}
		if s.count > 1 {
			shape, strides = append(shape, s.count), append(strides, between)
		}
		if s.length > 1 {
			innerShape, innerStrides = append(innerShape, s.length), append(innerStrides, within)
		}
	}
	r.Views[k].Share(v)
	r.Views[k].Layout().Set(offset, append(shape, innerShape...), append(strides, innerStrides...))
}

// bandLen returns the elements in a band, or 0 if r has none. A band is some
// two-dimensional blocks that lie side by side. Its rows are long in memory, so
// stages take them where they lie, which is faster than gathering each block.
func (r *Region) bandLen() int {
	// A band is wide enough to read quickly, and no wider than leaves each thread a few.
	const leastWidth, usualWidth, mostWidth, mostRows, enoughBands = 64, 1024, 8192, 256, 16
	l := r.Views[Values].Layout()
	last := l.Rank() - 1
	if r.BlockRank != 2 || last < 2 || !r.Has(Elements) {
		return 0
	}
	across, rows, columns := l.Shape()[last-2], l.Shape()[last-1], l.Shape()[last]
	for _, k := range [...]Role{Values, Elements} {
		if v := &r.Views[k]; !hasDenseRows(v) || v.Layout().Strides()[last-2] != columns {
			return 0
		}
	}
	if columns%GroupLen != 0 || columns > usualWidth || across*columns < leastWidth || rows > mostRows {
		return 0
	}
	// Cut each row of blocks into bands of about equal width.
	most := min(max(l.Len()/rows/enoughBands, usualWidth), mostWidth) / columns
	bands := max(across/most, (across*columns+mostWidth-1)/mostWidth)
	return min((across+bands-1)/bands, mostWidth/columns) * r.BlockLen
}

// hasDenseRows reports whether the last axis of v is dense, aligned elements of whole bytes.
func hasDenseRows(v *view.View) bool {
	l := v.Layout()
	return v.DType().BitSize() >= 8 && l.Strides()[l.Rank()-1] == 1 && addressOf(v, 0) != nil
}

// Outer returns v without its last innerRank axes, as suits an operand that repeats along them.
func Outer(v *view.View, innerRank int) (outer view.View) {
	l := v.Layout()
	rank := max(l.Rank()-innerRank, 0)
	outer.Share(v)
	outer.Layout().Set(l.Offset(), l.Shape()[:rank], l.Strides()[:rank])
	return outer
}
