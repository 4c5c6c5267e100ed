package images

import (
	"encoding/binary"
	"image"

	"golang.org/x/image/draw"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

const (
	// weightBits lets a level with 8 more bits of fraction be weighted within 32 bits.
	weightBits = 16
	// maxShrink keeps the weights large enough that their rounding costs a fraction of a level.
	maxShrink = 64
)

// resize fills the part r of canvas with src, as draw.BiLinear does to within
// a level. For the usual images it works in integers, a row at a time.
func resize(canvas draw.Image, r image.Rectangle, src *source) {
	from := src.bounds.Size()
	dst, isRGBA := canvas.(*image.RGBA)
	if !isRGBA || !src.standard || from.X/r.Dx() >= maxShrink || from.Y/r.Dy() >= maxShrink {
		draw.BiLinear.Scale(canvas, r, src.img, src.bounds, draw.Src, nil)
		return
	}
	w := resizers.Get()
	defer resizers.Put(w)
	w.State = resizer{dst: dst, corner: r.Min, src: *src, columns: tentFilters(r.Dx(), from.X), rows: tentFilters(r.Dy(), from.Y)}
	if _, opaque := src.img.(*image.YCbCr); opaque {
		w.State.alpha = 0xff << 24 // readYCbCr does not set that byte
	}
	// Each tile is one row of the result, which the iterator knows by its first byte.
	rows := view.New(view.Pointer(dst.Pix), dtype.U8, layout.New(dst.PixOffset(r.Min.X, r.Min.Y), []int{r.Dy()}, []int{dst.Stride}))
	w.AddOutput(&rows)
	_ = w.Plan(loop.Tiling{Len: 1, Cost: 4 * (from.X*max(from.Y/r.Dy(), 1) + r.Dx()), InOrder: true}) // one operand needs no broadcast
	_, _ = w.Map(resizeRow)                                                                           // an image cannot be closed
}

// A resizer is one call of resize. Each thread makes its own sums and line.
type resizer struct {
	dst           *image.RGBA
	corner        image.Point
	src           source
	columns, rows []filter
	alpha         uint32 // is set in every pixel
	sums          []pixelSum
	line          *image.RGBA
}

var resizers loop.Pool[resizer]

func resizeRow(w *loop.Worker[resizer]) bool {
	r, s := &w.State, scratchPool.Get().(*scratch)
	defer scratchPool.Put(s)
	if width := r.src.bounds.Dx(); r.sums == nil {
		r.sums, r.line = make([]pixelSum, width), image.NewRGBA(image.Rect(0, 0, width, 1))
	}
	clear(r.sums)
	row := r.rows[w.First]
	for i, weight := range row.weights {
		addRow(r.sums, s.readRow(r.line, &r.src, row.first+i), uint64(weight))
	}
	blendColumns(r.dst.Pix[r.dst.PixOffset(r.corner.X, r.corner.Y+w.First):], r.sums, r.columns, r.alpha)
	return true
}

// A filter weights the source pixels from first on. Its weights add up to 1<<weightBits.
type filter struct {
	first   int
	weights []uint32
}

// tentFilters returns the filter of each pixel along an axis. Distances are in units of
// 1/(2*to) of a source pixel, so that the distance between any two centers is a whole number.
func tentFilters(to, from int) []filter {
	filters, weights := make([]filter, to), make([]uint32, 0, 2*max(to, from)+to)
	pitch, radius := 2*int64(to), 2*int64(max(to, from))
	for i := range filters {
		center := (2*int64(i)+1)*int64(from) - int64(to) // from that of source pixel 0
		first, stop := max(0, center-radius+pitch)/pitch, min(int64(from), (center+radius+pitch-1)/pitch)
		height := func(j int64) int64 { return radius - max(j*pitch-center, center-j*pitch) }
		var total, sum, given int64
		for j := first; j < stop; j++ {
			total += height(j)
		}
		start := len(weights)
		for j := first; j < stop; j++ { // rounding the running sum keeps the total exact
			sum += height(j)
			due := (sum<<weightBits + total/2) / total
			weights, given = append(weights, uint32(due-given)), due
		}
		filters[i] = filter{int(first), weights[start:]}
	}
	return filters
}

// readRow returns the premultiplied pixels of the source's row y. It converts them into line, unless the source is RGBA.
func (s *scratch) readRow(line *image.RGBA, src *source, y int) []byte {
	left := src.bounds.Min.Add(image.Pt(0, y))
	switch m := src.img.(type) {
	case *image.RGBA:
		return m.Pix[m.PixOffset(left.X, left.Y):]
	case *image.YCbCr:
		for x, width := 0, line.Rect.Dx(); x < width; x += tilePixels {
			s.readYCbCr(line.Pix[4*x:4*min(x+tilePixels, width)], m, left.X+x, left.Y)
		}
	default:
		draw.Draw(line, line.Rect, m, left, draw.Src)
	}
	return line.Pix
}

// A pixelSum has a 32-bit lane for each channel, so that one product weights two.
type pixelSum struct{ redBlue, greenAlpha uint64 }

// bothLanes repeats a 32-bit constant that it multiplies.
const bothLanes = 1<<32 | 1

func addRow(sums []pixelSum, row []byte, weight uint64) {
	for x := range sums {
		p := uint64(binary.LittleEndian.Uint32(row[4*x : 4*x+4]))
		p = p&0xffff | p>>16<<32
		sums[x].redBlue += p & (0xff * bothLanes) * weight
		sums[x].greenAlpha += p >> 8 & (0xff * bothLanes) * weight
	}
}

func blendColumns(dst []byte, sums []pixelSum, columns []filter, alpha uint32) {
	const half, fixed, level = 1 << (weightBits + 7) * bothLanes, 0xffff * bothLanes, 0xff * bothLanes
	for x, f := range columns {
		redBlue, greenAlpha := uint64(half), uint64(half)
		for i, sum := range sums[f.first:][:len(f.weights)] {
			redBlue += sum.redBlue >> (weightBits - 8) & fixed * uint64(f.weights[i])
			greenAlpha += sum.greenAlpha >> (weightBits - 8) & fixed * uint64(f.weights[i])
		}
		p := redBlue>>(weightBits+8)&level | greenAlpha>>(weightBits+8)&level<<8
		binary.LittleEndian.PutUint32(dst[4*x:], uint32(p)|uint32(p>>16)|alpha)
	}
}
