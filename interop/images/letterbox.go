package images

import (
	"cmp"
	"fmt"
	"image"
	"image/color"
	"math"

	"golang.org/x/image/draw"
)

// Letterbox scales src to the largest size that fits canvas and keeps its
// proportions, centers it, and lays it over fill. The short side is
// rounded to the nearest pixel, and is at least 1. An odd pixel of border goes
// right or below. Images of the types of package image may share memory.
//
// A nil fill is black. A nil scaler is [Bilinear] for an [*image.RGBA] with an
// opaque fill, and otherwise [draw.BiLinear], which is much slower.
func Letterbox(canvas draw.Image, src image.Image, fill color.Color, scaler draw.Scaler) (Transform, error) {
	to, err := inspectWithPixels(canvas)
	if err != nil {
		return Transform{}, fmt.Errorf("canvas: %w", err)
	}
	from, err := inspectWithPixels(src)
	if err != nil {
		return Transform{}, fmt.Errorf("source: %w", err)
	}
	outer, source := to.bounds, from.bounds
	if from.sharesMemory(&to) { // a scaler would read pixels that it has overwritten
		apart := image.NewRGBA64(source)
		drawInBands(apart, source, src, source.Min, draw.Src)
		src, from.img = apart, apart
	}
	if fill == nil {
		fill = color.Black
	}
	size := fit(source.Size(), outer.Size())
	corner := outer.Size().Sub(size).Div(2)
	placed := image.Rectangle{corner, corner.Add(size)}
	inner := placed.Add(outer.Min)
	paint := image.NewUniform(fill)
	for _, border := range around(inner, outer) {
		drawInBands(canvas, border, paint, image.Point{}, draw.Src)
	}
	transform := Transform{Source: source, Placed: placed}
	_, _, _, alpha := fill.RGBA()
	if rgba, ok := canvas.(*image.RGBA); ok && alpha == 0xffff && (scaler == nil || size == source.Size()) {
		return transform, resize(rgba, inner, &from, fill)
	}
	op := draw.Src
	if alpha != 0 {
		op = draw.Over
		drawInBands(canvas, inner, paint, image.Point{}, draw.Src)
	}
	if size == source.Size() {
		drawInBands(canvas, inner, src, source.Min, op)
	} else {
		cmp.Or[draw.Scaler](scaler, draw.BiLinear).Scale(canvas, inner, src, source, op, nil)
	}
	return transform, nil
}

// resize fills the part r of canvas with src, laid over an opaque background.
func resize(canvas *image.RGBA, r image.Rectangle, src *source, background color.Color) error {
	whole := image.Rectangle{Max: r.Size()}
	return resampleImage(src, background, Bilinear, r.Size(), whole, true, func(_ *scratch, part image.Rectangle, p pixels) error {
		for y := range p.height {
			copy(canvas.Pix[canvas.PixOffset(r.Min.X+part.Min.X, r.Min.Y+part.Min.Y+y):], p.row(y))
		}
		return nil
	})
}

// around returns the parts of outer that are above, left of, right of and below inner.
func around(inner, outer image.Rectangle) [4]image.Rectangle {
	return [...]image.Rectangle{
		{outer.Min, image.Pt(outer.Max.X, inner.Min.Y)},
		{image.Pt(outer.Min.X, inner.Min.Y), image.Pt(inner.Min.X, inner.Max.Y)},
		{image.Pt(inner.Max.X, inner.Min.Y), image.Pt(outer.Max.X, inner.Max.Y)},
		{image.Pt(outer.Min.X, inner.Max.Y), outer.Max},
	}
}

// drawInBands is draw.Draw, a few rows at a time. One call would
// copy row after row with no point at which the garbage collector can stop it.
func drawInBands(dst draw.Image, r image.Rectangle, src image.Image, from image.Point, op draw.Op) {
	const bandPixels = 64 << 10 // 256 KiB of RGBA, as much as one call of a kernel
	rows := max(bandPixels/max(r.Dx(), 1), 1)
	for y := 0; y < r.Dy(); y += rows {
		band := image.Rect(0, y, r.Dx(), min(y+rows, r.Dy()))
		draw.Draw(dst, band.Add(r.Min), src, from.Add(band.Min), op)
	}
}

func inspectWithPixels(img image.Image) (source, error) {
	s, err := inspect(img)
	if err == nil && s.bounds.Empty() {
		err = fmt.Errorf("%w: %v holds no pixels", ErrImage, s.bounds)
	}
	return s, err
}

// fit returns the largest size within room that has the proportions of size.
func fit(size, room image.Point) image.Point {
	scale := func(n, by, over int) int { return max(1, int(math.Round(float64(n)*float64(by)/float64(over)))) }
	if float64(size.X)*float64(room.Y) >= float64(size.Y)*float64(room.X) {
		return image.Pt(room.X, scale(size.Y, room.X, size.X))
	}
	return image.Pt(scale(size.X, room.Y, size.Y), room.Y)
}

// Transform records where [Letterbox] or a [Pipeline] put an image.
type Transform struct {
	// Source is the bounds of the original.
	Source image.Rectangle
	// Placed is where it lies in the model's input, whose corner is (0, 0).
	// A picture that was cropped reaches past the input's edges.
	Placed image.Rectangle
}

// Box is a rectangle by two corners. Pixel (x, y) is the box {x, y, x+1, y+1}.
type Box struct{ X0, Y0, X1, Y1 float64 }

// ToSource maps a box in the model's input to the original, and clips it to that.
func (t Transform) ToSource(b Box) Box { return b.move(t.Placed, t.Source) }

// ToInput maps a box in the original to the model's input, and clips it to Placed.
func (t Transform) ToInput(b Box) Box { return b.move(t.Source, t.Placed) }

func (b Box) move(from, to image.Rectangle) Box {
	along := func(v float64, fromMin, fromSize, toMin, toSize int) float64 {
		offset := (v - float64(fromMin)) * float64(toSize) / float64(fromSize)
		return float64(toMin) + min(max(offset, 0), float64(toSize))
	}
	x := func(v float64) float64 { return along(v, from.Min.X, from.Dx(), to.Min.X, to.Dx()) }
	y := func(v float64) float64 { return along(v, from.Min.Y, from.Dy(), to.Min.Y, to.Dy()) }
	return Box{x(b.X0), y(b.Y0), x(b.X1), y(b.Y1)}
}
