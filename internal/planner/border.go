package planner

import (
	"unsafe"

	"github.com/tensorbuf/tensorbuf/internal/cast"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// A Pattern is one element of whole bytes, repeated. It fills the slabs of a
// border, whose rows are often too short to repay any planning.
type Pattern struct {
	tile *Tile
	size int // of the element
}

// patternBytes stays in L1, and is long enough for a kernel.
const patternBytes = 4096

// NewPattern repeats the first size bytes of a tile, for a border of at most n elements.
func NewPattern(tile *Tile, size, n int) Pattern {
	room := tile[:min(n, patternBytes/size)*size]
	for done := size; done < len(room); done *= 2 {
		copy(room[done:], room[:done])
	}
	return Pattern{tile, size}
}

// Fill writes the element to all of dst, which has its dtype, and which the caller holds.
func (p Pattern) Fill(dst *view.View) {
	if dst.Layout().Len() == 0 {
		return
	}
	shape, strides := dst.Layout().Shape(), dst.Layout().Strides()
	width, step, left := lastRun(shape, strides)
	if step != 1 {
		width, left = 1, len(shape)
	}
	count, stride, left := lastRun(shape[:left], strides[:left])
	sets, setStride, left := lastRun(shape[:left], strides[:left])
	if count < 16 && sets > count { // the longer loop goes inside
		count, stride, sets, setStride = sets, setStride, count, stride
	}
	plan, most := cast.Default(dst.DType(), dst.DType()), patternBytes/p.size
	for block := range product(shape[:left]) {
		rows := rowSet{dst.Base(), dst.Layout().Offset() + offsetOf(block, shape[:left], strides[:left]), count, width, stride}
		for range sets {
			for column := 0; column < width; column += most {
				n := min(most, width-column)
				copyRows(plan, rows.cut(0, count, column, n), rowSet{unsafe.Pointer(p.tile), 0, count, n, 0}, false)
			}
			rows.first += setStride
		}
	}
}
