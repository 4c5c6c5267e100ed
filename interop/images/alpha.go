package images

import (
	"image"
	"image/color"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// A flattener reads an image as it looks over a background.
type flattener struct {
	img        image.Image
	corner     image.Point
	dropsAlpha bool
	background simd.ValueParams
}

// newFlattener takes a nil background to mean that alpha is ignored.
func newFlattener(src *source, background color.Color) flattener {
	f := flattener{img: src.img, corner: src.bounds.Min, dropsAlpha: background == nil}
	f.background.Value = simd.Splat(32, uint64(pixelOf(background)))
	return f
}

// pixelOf returns the levels of a color as one pixel. Nil is black.
func pixelOf(c color.Color) int32 {
	if c == nil {
		return 0
	}
	r, g, b, _ := c.RGBA()
	return int32(r>>8&0xff | g&0xff00 | b&0xff00<<8)
}

// read returns a tile in the scratch pixels. Its place r counts from the image's corner.
func (f *flattener) read(s *scratch, r image.Rectangle) pixels {
	r = r.Add(f.corner)
	p := s.blank(r.Dx(), r.Dy())
	from, over := p.rows(), simd.OverStraight.Stage(&f.background, overStraight)
	switch m := f.img.(type) {
	case *image.YCbCr, *image.Gray:
		return s.read(m, r)
	case *image.RGBA:
		from = simd.Rows{Data: view.Pointer(m.Pix[m.PixOffset(r.Min.X, r.Min.Y):]), Stride: m.Stride}
		over = simd.OverPremultiplied.Stage(&f.background, overPremultiplied) // without a background, that is over black
	case *image.NRGBA:
		pix := m.Pix[m.PixOffset(r.Min.X, r.Min.Y):]
		if f.dropsAlpha {
			for y := range p.height {
				copy(p.row(y), pix[y*m.Stride:])
			}
			return p
		}
		from = simd.Rows{Data: view.Pointer(pix), Stride: m.Stride}
	default:
		for y := range p.height {
			row := p.row(y)
			for x := range p.width {
				c := straightColorAt(m, r.Min.X+x, r.Min.Y+y)
				copy(row[4*x:], []byte{c.R, c.G, c.B, c.A})
			}
		}
		if f.dropsAlpha {
			return p
		}
	}
	over.RunRows(p.rows(), from, simd.Rows{}, p.width, p.height, false)
	return p
}

// straightColorAt returns a color that is not multiplied by its alpha, as stored if the image stores it so.
func straightColorAt(img image.Image, x, y int) color.NRGBA {
	if m, ok := img.(image.RGBA64Image); ok { // which does not allocate
		if c := m.RGBA64At(x, y); c.A == 0xffff {
			return color.NRGBA{uint8(c.R >> 8), uint8(c.G >> 8), uint8(c.B >> 8), 0xff}
		}
	}
	switch c := img.At(x, y).(type) {
	case color.NRGBA:
		return c
	case color.NRGBA64:
		return color.NRGBA{uint8(c.R >> 8), uint8(c.G >> 8), uint8(c.B >> 8), uint8(c.A >> 8)}
	case color.NYCbCrA:
		r, g, b := color.YCbCrToRGB(c.Y, c.Cb, c.Cr)
		return color.NRGBA{r, g, b, c.A}
	default:
		r, g, b, a := c.RGBA()
		level := func(v uint32) uint8 { return uint8(v * 0xffff / max(a, 1) >> 8) }
		return color.NRGBA{level(r), level(g), level(b), uint8(a >> 8)}
	}
}

func overStraight(dst, src, _, _, params unsafe.Pointer, n int) { over(dst, src, params, n, false) }

func overPremultiplied(dst, src, _, _, params unsafe.Pointer, n int) { over(dst, src, params, n, true) }

func over(dst, src, params unsafe.Pointer, n int, premultiplied bool) {
	row, background := simd.Slice[byte](dst, 4*n), simd.Slice[byte](params, 3)
	copy(row, simd.Slice[byte](src, 4*n))
	for x := range n {
		p := row[4*x:][:4]
		if p[3] == 0xff {
			continue
		}
		alpha, weight := int(p[3]), int(p[3])
		if premultiplied {
			weight = 0xff
		}
		for i, behind := range background {
			p[i] = uint8(min((int(p[i])*weight+int(behind)*(0xff-alpha)+127)/0xff, 0xff))
		}
		p[3] = 0xff
	}
}
