package images

import (
	"fmt"
	"image"
	"image/color"
	"math"

	"golang.org/x/image/draw"
)

// Letterbox scales src to the largest size that fits canvas and keeps its
// proportions, centers it, and paints the rest with fill. The short side is
// rounded to the nearest pixel, and is at least 1. An odd pixel of border goes
// right or below. Images of the types of package image may share memory.
//
// A nil fill is black. A nil scaler averages over all the source's pixels when
// it shrinks. It is within one level of [draw.BiLinear], and much faster from
// the types of package image into an [*image.RGBA].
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
		drawInBands(apart, source, src, source.Min)
		src, from.img = apart, apart
	}
	if fill == nil {
		fill = color.Black
	}
	size := fit(source.Size(), outer.Size())
	corner := outer.Size().Sub(size).Div(2)
	placed := image.Rectangle{corner, corner.Add(size)}
	inner := placed.Add(outer.Min)
	switch {
	case size == source.Size():
		drawInBands(canvas, inner, src, source.Min)
	case scaler == nil:
		resize(canvas, inner, &from)
	default:
		scaler.Scale(canvas, inner, src, source, draw.Src, nil)
	}
	paint := image.NewUniform(fill)
	for _, border := range [...]image.Rectangle{
		{outer.Min, image.Pt(outer.Max.X, inner.Min.Y)},
		{outer.Min, image.Pt(inner.Min.X, outer.Max.Y)},
		{image.Pt(outer.Min.X, inner.Max.Y), outer.Max},
		{image.Pt(inner.Max.X, outer.Min.Y), outer.Max},
	} {
		drawInBands(canvas, border, paint, image.Point{})
	}
	return Transform{Source: source, Placed: placed}, nil
}

// drawInBands is draw.Draw with draw.Src, a few rows at a time. One call would
// copy row after row with no point at which the garbage collector can stop it.
func drawInBands(dst draw.Image, r image.Rectangle, src image.Image, from image.Point) {
	const bandPixels = 64 << 10 // 256 KiB of RGBA, as much as one call of a kernel
	rows := max(bandPixels/max(r.Dx(), 1), 1)
	for y := 0; y < r.Dy(); y += rows {
		band := image.Rect(0, y, r.Dx(), min(y+rows, r.Dy()))
		draw.Draw(dst, band.Add(r.Min), src, from.Add(band.Min), draw.Src)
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

// Transform records where [Letterbox] put an image.
type Transform struct {
	// Source is the bounds of the original.
	Source image.Rectangle
	// Placed is where it lies in the model's input, whose corner is (0, 0).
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
