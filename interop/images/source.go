package images

import (
	"fmt"
	"image"
	"image/color"
	"math"
	"slices"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/planner"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// A source is an image that has been checked.
type source struct {
	img    image.Image
	bounds image.Rectangle
	// standard is set for the types of package image, whose memory is planes.
	standard bool
	planes   [4]plane
	deep     bool // it has 16 bits to a color
}

// A plane is rows of samples, one for each pixel unless it is subsampled.
type plane struct {
	pix                []byte
	stride, pixelBytes int
	halvings           image.Point
}

// inspect refuses an image that could not be read without a panic.
func inspect(img image.Image) (source, error) {
	planes, ok := planesOf(img)
	if !ok {
		return source{}, fmt.Errorf("image: %w", view.ErrNil)
	}
	s := source{img: img, bounds: img.Bounds(), planes: planes, standard: planes[0].pixelBytes > 0}
	if b := s.bounds; b.Min.X > b.Max.X || b.Min.Y > b.Max.Y || b.Dx() < 0 || b.Dy() < 0 {
		return s, fmt.Errorf("%w: its bounds are %v", ErrImage, b)
	}
	for _, p := range planes {
		if p.pixelBytes > 0 && !s.bounds.Empty() && !p.covers(s.bounds) {
			return s, fmt.Errorf("%w: %d bytes with stride %d do not cover %v in a %T", ErrImage, len(p.pix), p.stride, s.bounds, img)
		}
	}
	if paletted, is := img.(*image.Paletted); is {
		return s, checkPalette(paletted)
	}
	m := img.ColorModel()
	s.deep = m == color.Gray16Model || m == color.RGBA64Model || m == color.NRGBA64Model || m == color.Alpha16Model
	return s, nil
}

// checkPalette refuses a pixel that has no color. The memory covers the bounds.
func checkPalette(m *image.Paletted) error {
	if m.Rect.Empty() || len(m.Palette) > math.MaxUint8 && !slices.Contains(m.Palette, nil) {
		return nil
	}
	for y := range m.Rect.Dy() {
		for x, index := range m.Pix[y*m.Stride:][:m.Rect.Dx()] {
			if int(index) >= len(m.Palette) || m.Palette[index] == nil {
				return fmt.Errorf("%w: pixel %v has index %d, which has no color in a palette of %d",
					ErrImage, m.Rect.Min.Add(image.Pt(x, y)), index, len(m.Palette))
			}
		}
	}
	return nil
}

// planesOf returns the memory of a standard image, and false for a nil one.
func planesOf(img image.Image) (planes [4]plane, ok bool) {
	switch m := img.(type) {
	case nil:
		return planes, false
	case *image.RGBA:
		return packed(m, 4)
	case *image.NRGBA:
		return packed(m, 4)
	case *image.CMYK:
		return packed(m, 4)
	case *image.RGBA64:
		return packed(m, 8)
	case *image.NRGBA64:
		return packed(m, 8)
	case *image.Gray:
		return packed(m, 1)
	case *image.Alpha:
		return packed(m, 1)
	case *image.Gray16:
		return packed(m, 2)
	case *image.Alpha16:
		return packed(m, 2)
	case *image.Paletted:
		if m != nil {
			planes[0] = plane{pix: m.Pix, stride: m.Stride, pixelBytes: 1}
		}
		return planes, m != nil
	case *image.YCbCr:
		if m != nil {
			halvings := chromaHalvings(m.SubsampleRatio)
			planes = [4]plane{{pix: m.Y, stride: m.YStride, pixelBytes: 1}, {m.Cb, m.CStride, 1, halvings}, {m.Cr, m.CStride, 1, halvings}}
		}
		return planes, m != nil
	case *image.NYCbCrA:
		if m != nil {
			planes, _ = planesOf(&m.YCbCr)
			planes[3] = plane{pix: m.A, stride: m.AStride, pixelBytes: 1}
		}
		return planes, m != nil
	}
	return planes, true
}

// packedImage is the struct behind most of the standard images.
type packedImage = struct {
	Pix    []uint8
	Stride int
	Rect   image.Rectangle
}

func packed[T ~packedImage](m *T, pixelBytes int) (planes [4]plane, ok bool) {
	if m != nil {
		fields := packedImage(*m)
		planes[0] = plane{pix: fields.Pix, stride: fields.Stride, pixelBytes: pixelBytes}
	}
	return planes, m != nil
}

// chromaHalvings returns how often the width and the height are halved for Cb and Cr.
func chromaHalvings(ratio image.YCbCrSubsampleRatio) image.Point {
	switch ratio {
	case image.YCbCrSubsampleRatio422:
		return image.Pt(1, 0)
	case image.YCbCrSubsampleRatio420:
		return image.Pt(1, 1)
	case image.YCbCrSubsampleRatio440:
		return image.Pt(0, 1)
	case image.YCbCrSubsampleRatio411:
		return image.Pt(2, 0)
	case image.YCbCrSubsampleRatio410:
		return image.Pt(2, 1)
	}
	return image.Point{}
}

// covers divides where it could multiply, so that nothing overflows.
func (p plane) covers(r image.Rectangle) bool {
	samples := func(first, stop, halvings int) int { return (stop-1)/(1<<halvings) - first/(1<<halvings) + 1 }
	width, height := samples(r.Min.X, r.Max.X, p.halvings.X), samples(r.Min.Y, r.Max.Y, p.halvings.Y)
	if p.stride < 0 || width > len(p.pix)/p.pixelBytes {
		return false
	}
	return height == 1 || p.stride <= (len(p.pix)-width*p.pixelBytes)/(height-1)
}

// overlaps reports whether a view that is not empty may share memory with the image.
func (s *source) overlaps(v *view.View) bool {
	for i := range s.planes {
		if p := &s.planes[i]; len(p.pix) > 0 && planner.Overlap(v, new(p.bytes())) {
			return true
		}
	}
	return false
}

// sharesMemory reports whether two images may have bytes in common.
func (s *source) sharesMemory(other *source) bool {
	for i := range other.planes {
		if p := &other.planes[i]; len(p.pix) > 0 && s.overlaps(new(p.bytes())) {
			return true
		}
	}
	return false
}

func (p *plane) bytes() view.View {
	return view.New(view.Pointer(p.pix), dtype.U8, layout.New(0, []int{len(p.pix)}, nil))
}
