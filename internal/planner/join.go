package planner

import (
	"sort"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/cast"
	"github.com/tensorbuf/tensorbuf/internal/parallel"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// Join casts the pieces into consecutive parts of one axis of dst. A piece that
// lacks that axis fills one entry. The caller has checked the shapes and that the
// casts exist, and holds the memories. A strict error counts the elements of dst.
func Join(dst *view.View, along int, pieces []*view.View, opts ...dtype.Option) error {
	if dst.Layout().Len() == 0 {
		return nil
	}
	var traffic int64
	for _, piece := range pieces {
		if piece.Layout().Len() > 0 && Overlap(dst, piece) {
			return throughTemporary(dst, func(between *view.View) error { return Join(between, along, pieces, opts...) })
		}
		traffic += int64(piece.Layout().Len()) * int64(dst.DType().BitSize()+piece.DType().BitSize())
	}
	traffic /= 8

	to, regular := rowsOf(dst, along)
	var bands []band
	if regular && parallel.IsLarge(traffic) && (dst.DType().BitSize() >= 8 || (to.first|to.stride)%8 == 0) {
		bands = make([]band, 0, len(pieces))
	}
	var p *cast.Plan
	entry, inner, ok := 0, product(dst.Layout().Shape()[along+1:]), true
	for _, piece := range pieces {
		if p == nil || p.From != piece.DType() {
			p, _ = cast.Lookup(dst.DType(), piece.DType(), opts...)
		}
		n := entriesOf(piece, dst, along)
		switch from, dense := rowsOf(piece, along); {
		case n == 0:
		case !regular || !dense:
			ok = joinStrided(p, dst, along, entry, piece)
		case bands != nil:
			bands = append(bands, band{p, from, entry * inner})
		default:
			ok = copyRows(p, to.cut(0, to.count, entry*inner, from.width), from, false)
		}
		if !ok {
			break
		}
		entry += n
	}
	if !ok || len(bands) > 0 && !joinBands(to, bands, traffic) {
		return joinRangeError(dst, along, pieces, opts)
	}
	return nil
}

// entriesOf returns how much of the axis of dst a piece fills.
func entriesOf(piece, dst *view.View, along int) int {
	if piece.Layout().Rank() < dst.Layout().Rank() {
		return 1
	}
	return piece.Layout().Shape()[along]
}

func joinStrided(p *cast.Plan, dst *view.View, along, entry int, piece *view.View) bool {
	var part view.View
	part.Share(dst)
	if piece.Layout().Rank() < dst.Layout().Rank() {
		_ = part.Layout().Select(dst.Layout(), along, entry) // the shapes are checked
	} else {
		_ = part.Layout().Narrow(dst.Layout(), along, entry, piece.Layout().Shape()[along])
	}
	return strided(p, &part, piece)
}

// A band is a piece that fills the same columns of every row of the result.
type band struct {
	plan   *cast.Plan
	src    rowSet
	column int
}

// joinBands gives each task a rectangle of dst rather than a piece. The work is then
// even whatever the pieces' sizes, and narrow pieces fill a cache line while it is in cache.
func joinBands(dst rowSet, bands []band, traffic int64) bool {
	turn := min(max(traffic/64, taskBytes), 4*taskBytes)
	size := max(int(int64(dst.count*dst.width)/(traffic/turn))&^511, 512)
	// A rectangle has several rows even if they are long, or each narrow band would cost a call for one element.
	height := min(max(size/dst.width, min(len(bands), 64)), dst.count)
	width := dst.width
	if width > 2*size/height {
		width = max(size/height&^63, 64)
	}
	across, stream := (dst.width+width-1)/width, cast.Streams(traffic)
	return parallel.For((dst.count+height-1)/height*across, func(i int) bool {
		top, left := i/across*height, i%across*width
		count, right := min(height, dst.count-top), min(left+width, dst.width)
		first := sort.Search(len(bands), func(k int) bool { return bands[k].column+bands[k].src.width > left })
		ok := true
		for k := first; ok && k < len(bands) && bands[k].column < right; k++ {
			b := &bands[k]
			column := max(left, b.column)
			n := min(right, b.column+b.src.width) - column
			ok = copyRows(b.plan, dst.cut(top, count, column, n), b.src.cut(top, count, column-b.column, n), stream)
		}
		endStream(stream)
		return ok
	})
}

// joinRangeError names the first element of dst that failed a strict cast.
func joinRangeError(dst *view.View, along int, pieces []*view.View, opts []dtype.Option) error {
	shape := dst.Layout().Shape()
	inner, column := product(shape[along+1:]), 0
	var first *dtype.RangeError
	for _, piece := range pieces {
		width := entriesOf(piece, dst, along) * inner
		p, _ := cast.Lookup(dst.DType(), piece.DType(), opts...)
		if e := firstRangeError(p, piece); e != nil {
			e.Index = e.Index/width*shape[along]*inner + column + e.Index%width
			if first == nil || e.Index < first.Index {
				first = e
			}
		}
		column += width
	}
	return orErrRange(first)
}
