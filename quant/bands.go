package quant

import (
	"math"

	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// The fused job takes tiles a band at a time: a few side by side, so that its
// rows are long in memory, and it stays in some cache. A group's code is the
// number of its tile within the band.
const (
	bandWidth = 1024 // at least; a large tensor has wider ones, up to runLen
	leastBand = 256  // the longest step of a kernel
)

func (f *fused) runBands(d direction) bool {
	width, height := f.q.Elements.Dim(-1), f.q.Elements.Dim(-2)
	tileRows, tileColumns := min(f.Block.rows, height), f.Block.columns
	scales := (*view.View)(f.q.Scales)
	if !scales.IsContiguous() || !view.IsAligned[float32](scales.Dense()) {
		return false
	}
	const enoughBands = 16
	bandColumns := min(max(f.n/tileRows/enoughBands, bandWidth), runLen, len(table{}.rows)/2*tileColumns) / tileColumns * tileColumns
	across, down, tilesAcross := max(width/bandColumns, 1), (height+tileRows-1)/tileRows, (width+tileColumns-1)/tileColumns
	// Rows count through all the matrices of a batch, and so do the rows of tiles.
	firstRow, stopRow := f.first/width, (f.first+f.n)/width
	tileRowOf := func(row int) int { return row/height*down + row%height/tileRows }
	firstTileRow := tileRowOf(firstRow)
	return eachPart((tileRowOf(stopRow-1)+1-firstTileRow)*across, func(s *scratch, i int) bool {
		tileRow := firstTileRow + i/across
		matrix := tileRow / down * height
		top := matrix + tileRow%down*tileRows
		bottom := min(top+tileRows, matrix+height, stopRow)
		top = max(top, firstRow)
		left, n := part(i%across, bandColumns, width)
		own := view.Reinterpret[float32](scales.Dense())[tileRow*tilesAcross+left/tileColumns:][:(n+tileColumns-1)/tileColumns]
		return f.runBand(d, s, own, (top-firstRow)*width+left, n, bottom-top, width)
	})
}

func (f *fused) runBand(d direction, s *scratch, scales []float32, at, n, rows, width int) bool {
	groups := f.Block.columns / groupLen
	if d == quantizing {
		var largest [2 * runLen / groupLen]int32
		for row := range rows {
			for g, code := range view.Reinterpret[int32](f.findMaxima(s, at+row*width, n)) {
				largest[g] = max(largest[g], code)
			}
		}
		for i := range scales {
			amax := largestCode(view.Reinterpret[float32](largest[i*groups : min((i+1)*groups, n/groupLen)]))
			scales[i] = positiveScale(float64(math.Float32frombits(uint32(amax)))/f.rule.largest, f.Scale)
		}
	}
	for i, scale := range scales {
		if !isTame(float64(scale)) {
			return false
		}
		s.setFactor(i, scale)
	}
	for g := range n / groupLen {
		s.codes[g] = uint16(g / groups)
	}
	k, each := f.float8Kernel(&s.table, d, &simd.DivideToFloat8.Kernel), simd.MaxCallBytes/(2*n)
	for row := 0; row < rows; row += each {
		f.convert(k, d, &s.table, s.codes[:], at+row*width, n, min(each, rows-row), width)
	}
	return true
}
