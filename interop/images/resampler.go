package images

import (
	"image"
	"math"
	"slices"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/internal/planner"
	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

const (
	// lanes is the length of the rows that a weighted kernel sums.
	lanes = 16
	// stripWidth and stripHeight bound a thread's piece of the result. Pieces that lie one above
	// the other repeat some of the first pass, and those side by side repeat only some reading.
	stripWidth, stripHeight = 64, 256
	// loadWidth makes a tile of a band. Rows of that width lie downStride apart, so that they spread over the cache's sets.
	loadWidth  = tilePixels / lanes
	downStride = loadWidth + lanes
)

// A resampler resizes a plane of 4-byte elements, which are pixels or float32s, in a pass across and a pass down.
// Both are weighted sums of rows, since the pass across works on bands that are transposed.
type resampler struct {
	across, down      filterBank
	floats, downFirst bool
}

// resamplingScratch grows to what a strip needs.
type resamplingScratch struct {
	across, down, band, between, result []int32
	sums                                [downStride * lanes]int32
}

func resized[T any](room *[]T, n int) []T {
	*room = slices.Grow((*room)[:0], n)[:n]
	return *room
}

// matrix views memory as rows and columns of 4-byte elements.
func matrix[T byte | int32](data []T, dt dtype.DType, size image.Point, rowStride, columnStride int) view.View {
	return view.New(view.Pointer(data), dt, layout.New(0, []int{size.Y, size.X}, []int{rowStride, columnStride}))
}

// A loader writes a part of the source to memory with the given strides.
type loader func(to []int32, rowStride, columnStride int, part image.Rectangle)

func transpose(to, from []int32, size image.Point, toStride, fromStride int) {
	dst, src := matrix(to, dtype.I32, size, toStride, 1), matrix(from, dtype.I32, size, 1, fromStride)
	planner.CopyPart(&dst, &src, false)
}

// strip returns the part r of the result, in rows of stripWidth elements.
func (z *resampler) strip(s *resamplingScratch, r image.Rectangle, load loader) []int32 {
	result := resized(&s.result, r.Dy()*stripWidth)
	if z.downFirst {
		z.passAcross(s, result, r, func(band []int32, _, _ int, part image.Rectangle) { z.loadResizedDown(s, band, part, load) })
		return result
	}
	top, bottom := z.down.span(r.Min.Y, r.Max.Y)
	between := resized(&s.between, (bottom-top)*stripWidth)
	z.passAcross(s, between, image.Rect(r.Min.X, top, r.Max.X, bottom), load)
	z.passDown(result, between, r.Dx(), stripWidth, z.down.part(&s.down, r.Min.Y, r.Max.Y))
	return result
}

// passAcross writes the part r of what load gives, resized across, in rows of stripWidth elements.
func (z *resampler) passAcross(s *resamplingScratch, dst []int32, r image.Rectangle, load loader) {
	left, right := z.across.span(r.Min.X, r.Max.X)
	band, across := resized(&s.band, (right-left)*lanes), z.across.part(&s.across, r.Min.X, r.Max.X)
	for y := r.Min.Y; y < r.Max.Y; y += lanes {
		height := min(lanes, r.Max.Y-y)
		load(band, 1, lanes, image.Rect(left, y, right, y+height))
		z.weigh(s.sums[:], band, lanes, &across)
		transpose(dst[(y-r.Min.Y)*stripWidth:], s.sums[:], image.Pt(r.Dx(), height), stripWidth, lanes)
	}
}

func (z *resampler) passDown(dst, src []int32, width, stride int, down filterBank) {
	for x := 0; x < width; x += lanes {
		z.weigh(dst[x:], src[x:], stride, &down)
	}
}

// loadResizedDown fills a band of passAcross with a part of the source that is resized down first.
func (z *resampler) loadResizedDown(s *resamplingScratch, band []int32, part image.Rectangle, load loader) {
	top, bottom := z.down.span(part.Min.Y, part.Max.Y)
	rows, down := resized(&s.between, (bottom-top)*downStride), z.down.part(&s.down, part.Min.Y, part.Max.Y)
	for x := part.Min.X; x < part.Max.X; x += loadWidth {
		width := min(loadWidth, part.Max.X-x)
		load(rows, downStride, 1, image.Rect(x, top, x+width, bottom))
		z.passDown(s.sums[:], rows, width, downStride, down)
		transpose(band[(x-part.Min.X)*lanes:], s.sums[:], image.Pt(part.Dy(), width), lanes, downStride)
	}
}

// weigh makes a row of dst for each filter. The rows of both sides are lanes long, and start stride elements apart.
func (z *resampler) weigh(dst, src []int32, stride int, b *filterBank) {
	kernel, portable := &simd.WeighPixels, weighPixels
	if z.floats {
		kernel, portable = &simd.WeighFloats, weighFloats
	}
	if simd.Enabled() {
		rows := func(data []int32) simd.Rows { return simd.Rows{Data: view.Pointer(data), Stride: 4 * stride} }
		kernel.RunWeighted(rows(dst), rows(src), simd.Rows{Data: view.Pointer(b.rows), Stride: 4 * (b.taps + 1)}, b.taps, b.len())
		return
	}
	for i := range b.len() {
		for x := range lanes {
			dst[i*stride+x] = portable(src[b.first(i)*stride+x:], stride, b.weights(i))
		}
	}
}

func weighPixels(column []int32, stride int, weights []int32) int32 {
	const half = 1 << (pillowBits - 1)
	red, green, blue := int32(half), int32(half), int32(half)
	for i, w := range weights {
		p := column[i*stride]
		red, green, blue = red+p&0xff*w, green+p>>8&0xff*w, blue+p>>16&0xff*w
	}
	level := func(sum int32) int32 { return min(max(sum>>pillowBits, 0), 0xff) }
	return level(red) | level(green)<<8 | level(blue)<<16 | opaque
}

// opaque is the alpha of a pixel that is held in an int32.
const opaque = -1 << 24

func weighFloats(column []int32, stride int, weights []int32) int32 {
	var sum float32
	for i, w := range weights {
		sum += float32(math.Float32frombits(uint32(column[i*stride])) * math.Float32frombits(uint32(w)))
	}
	return int32(math.Float32bits(sum))
}

// A stripJob is one call of eachStrip.
type stripJob struct {
	size, piece, grid image.Point
	do                func(s *scratch, plane int, r image.Rectangle) error
	err               error
}

var stripJobs loop.Pool[stripJob]

// eachStrip cuts so many planes of a size into pieces, and calls do for each. The cost
// is the work of a plane, as a count of bytes. With a cost of 0, it starts no threads.
func eachStrip(planes int, size, piece image.Point, cost int64, do func(s *scratch, plane int, r image.Rectangle) error) error {
	w := stripJobs.Get()
	defer stripJobs.Put(w)
	grid := image.Pt((size.X-1)/piece.X+1, (size.Y-1)/piece.Y+1)
	w.State = stripJob{size: size, piece: piece, grid: grid, do: do}
	// The iterator only counts the pieces, so its operand is one byte, repeated.
	pieces := view.New(view.Pointer(oneByte[:]), dtype.U8, layout.New(0, []int{planes * grid.X * grid.Y}, []int{0}))
	w.Add(&pieces)
	_ = w.Plan(loop.Tiling{Len: 1, Cost: int(min(cost/int64(grid.X*grid.Y), 1<<24)), InOrder: true}) // one operand needs no broadcast
	if cost > 0 {
		if ok, _ := w.Map(nextStrip); ok {
			return nil
		}
	}
	// This also follows a failure on threads, whose error is lost with their state.
	_, _ = w.MapInOrder(nextStrip)
	return w.State.err
}

var oneByte [1]byte

func nextStrip(w *loop.Worker[stripJob]) bool {
	j, s := &w.State, scratchPool.Get().(*scratch)
	defer scratchPool.Put(s)
	row := w.First / j.grid.X
	corner := image.Pt(w.First%j.grid.X*j.piece.X, row%j.grid.Y*j.piece.Y)
	j.err = j.do(s, row/j.grid.Y, image.Rectangle{corner, corner.Add(j.piece)}.Intersect(image.Rectangle{Max: j.size}))
	return j.err == nil
}

// cost estimates the work of a plane for eachStrip.
func (z *resampler) cost() int64 {
	top, bottom := z.down.span(0, z.down.len())
	return 2 * int64(z.across.len()) * (int64(bottom-top)*int64(z.across.taps) + int64(z.down.len())*int64(z.down.taps+4))
}
