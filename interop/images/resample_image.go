package images

import (
	"encoding/binary"
	"fmt"
	"image"
	"image/color"
	"math"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/planner"
	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// A pixelWriter takes the part r of a result, which has at most tilePixels opaque pixels.
type pixelWriter func(s *scratch, r image.Rectangle, p pixels) error

// An imageResampler is one call of resampleImage.
type imageResampler struct {
	resampler
	src     flattener
	rows    axis
	corner  image.Point // of the wanted part
	writeTo pixelWriter
}

// resampleImage lays src over a background, resizes it to a size, and hands the wanted part of that to write.
func resampleImage(src *source, background color.Color, f Filter, size image.Point, wanted image.Rectangle, threads bool, write pixelWriter) error {
	from := src.bounds.Size()
	if max(from.X, from.Y) > math.MaxInt32 {
		return fmt.Errorf("%w: %v is too large to resize", ErrImage, src.bounds)
	}
	if from == size {
		f = Nearest
	}
	z := imageResampler{src: newFlattener(src, background), corner: wanted.Min, writeTo: write}
	z.across = axis{from.X, size.X, wanted.Min.X, wanted.Max.X}.forPixels(f)
	z.rows = axis{from.Y, size.Y, wanted.Min.Y, wanted.Max.Y}
	z.down = z.rows.forPixels(f)
	// Each pass rounds, so their order matters. This is the rule of Pillow 13.
	z.downFirst = from.Y > size.Y && int64(from.Y-size.Y) > 2*int64(from.X-size.X)
	// Filters that skip rows of the source work a row at a time, so they take wide pieces.
	piece, do := image.Pt(tilePixels/4, lanes), z.pickRows
	switch f {
	case Nearest:
	case OpenCVLinear:
		do = z.blendRows
	default:
		piece, do = image.Pt(stripWidth, stripHeight), z.averageStrip
	}
	cost := z.cost()
	if !threads || !src.standard {
		cost = 0
	}
	return eachStrip(1, wanted.Size(), piece, cost, do)
}

// write hands on the part r of the result, whose rows start stride pixels apart.
func (z *imageResampler) write(s *scratch, r image.Rectangle, result []int32, stride int) error {
	rows := tilePixels / r.Dx()
	for y := 0; y < r.Dy(); y += rows {
		part := image.Rect(0, y, r.Dx(), min(y+rows, r.Dy()))
		p := pixels{pix: bytesOf(result[y*stride:]), stride: 4 * stride, width: part.Dx(), height: part.Dy()}
		if err := z.writeTo(s, part.Add(r.Min).Add(z.corner), p); err != nil {
			return err
		}
	}
	return nil
}

func bytesOf(pixels []int32) []byte { return simd.Slice[byte](view.Pointer(pixels), 4*len(pixels)) }

func (z *imageResampler) averageStrip(s *scratch, _ int, r image.Rectangle) error {
	return z.write(s, r, z.strip(&s.resampling, r, func(dst []int32, rowStride, columnStride int, part image.Rectangle) {
		for y := 0; y < part.Dy(); y += lanes {
			for x := 0; x < part.Dx(); x += loadWidth {
				tile := image.Rect(x, y, x+loadWidth, y+lanes).Add(part.Min).Intersect(part)
				p := z.src.read(s, tile)
				to := matrix(dst[y*rowStride+x*columnStride:], dtype.I32, tile.Size(), rowStride, columnStride)
				from := matrix(p.pix, dtype.I32, tile.Size(), p.stride/4, 1)
				planner.CopyPart(&to, &from, false)
			}
		}
	}), stripWidth)
}

// sourceRow returns as much of row y as the columns of r need, and one more pixel, which has no weight.
func (z *imageResampler) sourceRow(s *scratch, r image.Rectangle, y int) []int32 {
	left, right := z.across.span(r.Min.X, r.Max.X)
	row := resized(&s.resampling.band, right-left+1)
	for x := left; x < right; x += tilePixels {
		p := z.src.read(s, image.Rect(x, y, min(x+tilePixels, right), y+1))
		copy(bytesOf(row[x-left:]), p.row(0))
	}
	return row
}

func (z *imageResampler) pickRows(s *scratch, _ int, r image.Rectangle) error {
	result, across := resized(&s.resampling.result, r.Dx()*r.Dy()), z.across.part(&s.resampling.across, r.Min.X, r.Max.X)
	for y := range r.Dy() {
		to, from := result[y*r.Dx():][:r.Dx()], z.sourceRow(s, r, z.down.first(r.Min.Y+y))
		for x := range to {
			to[x] = from[across.rows[2*x]] | opaque
		}
	}
	return z.write(s, r, result, r.Dx())
}

// blendRows is OpenCV's filter. It cannot use strip, since it keeps more than 8 bits between its passes.
func (z *imageResampler) blendRows(s *scratch, _ int, r image.Rectangle) error {
	n, across := r.Dx(), z.across.part(&s.resampling.across, r.Min.X, r.Max.X)
	result, pairs := resized(&s.resampling.result, n*r.Dy()), resized(&s.resampling.between, 6*n)
	weights, upper, lower := pairs[:2*n], pairs[2*n:4*n], pairs[4*n:]
	clear(weights)
	for x := range n {
		copy(weights[2*x:], across.weights(x))
	}
	gather := func(to []int32, y int) {
		from, out := bytesOf(z.sourceRow(s, r, y)), bytesOf(to)
		for x := range n {
			at := 4 * across.first(x)
			binary.LittleEndian.PutUint64(out[8*x:8*x+8], binary.LittleEndian.Uint64(from[at:at+8]))
		}
	}
	upperRow, lowerRow := -1, -1
	for y := range r.Dy() {
		row, upperWeight, lowerWeight := z.openCVRows(r.Min.Y + y)
		if row[0] == lowerRow && row[0] != upperRow {
			upper, lower, upperRow, lowerRow = lower, upper, lowerRow, upperRow
		}
		if row[0] != upperRow {
			gather(upper, row[0])
			upperRow = row[0]
		}
		if row[1] != lowerRow && lowerWeight != 0 {
			gather(lower, row[1])
			lowerRow = row[1]
		}
		params := simd.BlendParams{Upper: simd.Splat(32, uint64(upperWeight)), Lower: simd.Splat(32, uint64(lowerWeight))}
		simd.BlendPairs.Stage(&params, blendPairs).Run(view.Pointer(result[y*n:]), view.Pointer(weights), view.Pointer(upper), view.Pointer(lower), n)
	}
	return z.write(s, r, result, n)
}

// openCVRows returns the two rows of the source that row y blends. Past an end,
// OpenCV takes the same row twice and rounds each share, so the weights stay apart.
func (z *imageResampler) openCVRows(y int) (rows [2]int, upper, lower int32) {
	first, u, l := z.rows.openCV(z.rows.first + y)
	last := z.rows.from - 1
	return [2]int{min(max(first, 0), last), min(first+1, last)}, openCVWeight(u), openCVWeight(l)
}

func blendPairs(dst, weights, upper, lower, params unsafe.Pointer, n int) {
	p, w := (*simd.BlendParams)(params), simd.Slice[int32](weights, 2*n)
	above, below, out := simd.Slice[int32](upper, 2*n), simd.Slice[int32](lower, 2*n), simd.Slice[int32](dst, n)
	for x := range out {
		out[x] = opaque
		for shift := 0; shift < 24; shift += 8 {
			share := func(row []int32, weight *simd.Vector) int32 {
				sum := row[2*x]>>shift&0xff*w[2*x] + row[2*x+1]>>shift&0xff*w[2*x+1]
				return sum >> 4 * simd.Lanes[int32](weight)[0] >> 16
			}
			out[x] |= (share(above, &p.Upper) + share(below, &p.Lower) + 2) >> 2 << shift
		}
	}
}
