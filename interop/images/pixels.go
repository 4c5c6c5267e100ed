package images

import (
	"encoding/binary"
	"image"
	"image/color"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// pixels is rows of 4-byte pixels: red, green, blue, and a byte that is ignored.
type pixels struct {
	pix           []byte
	stride        int
	width, height int
	gray          bool // only the first byte counts, for every color
}

func (p *pixels) row(y int) []byte { return p.pix[y*p.stride:][:4*p.width] }

// byteOf returns where in a pixel a channel's level is.
func (p *pixels) byteOf(c channel) int {
	if p.gray {
		return 0
	}
	return c.color
}

func setPixel(row []byte, x int, r, g, b uint8) {
	binary.LittleEndian.PutUint32(row[4*x:], uint32(r)|uint32(g)<<8|uint32(b)<<16)
}

// fits reports whether a kernel can run on rows of n elements without padding them.
func fits(k *simd.Kernel, n int) bool { return simd.Enabled() && n >= k.Step() }

func (p *pixels) rows() simd.Rows { return simd.Rows{Data: view.Pointer(p.pix), Stride: p.stride} }

// read returns the 8-bit levels of a tile, in place if the image has them as pixels.
func (s *scratch) read(img image.Image, r image.Rectangle) pixels {
	p := s.blank(r.Dx(), r.Dy())
	switch m := img.(type) {
	case *image.RGBA:
		p.pix, p.stride = m.Pix[m.PixOffset(r.Min.X, r.Min.Y):], m.Stride
	case *image.NRGBA:
		from := simd.Rows{Data: view.Pointer(m.Pix[m.PixOffset(r.Min.X, r.Min.Y):]), Stride: m.Stride}
		simd.Premultiply.Stage(premultiply).RunRows(p.rows(), from, simd.Rows{}, p.width, p.height, false)
	case *image.Gray:
		from := simd.Rows{Data: view.Pointer(m.Pix[m.PixOffset(r.Min.X, r.Min.Y):]), Stride: m.Stride}
		simd.GrayToPixels.Stage(grayToPixels).RunRows(p.rows(), from, simd.Rows{}, p.width, p.height, false)
		p.gray = true
	case *image.YCbCr:
		for y := range p.height {
			s.readYCbCr(p.row(y), m, r.Min.X, r.Min.Y+y)
		}
	default:
		for y := range p.height {
			row := p.row(y)
			for x := range p.width {
				c := colorAt(img, r.Min.X+x, r.Min.Y+y)
				setPixel(row, x, uint8(c[0]>>8), uint8(c[1]>>8), uint8(c[2]>>8))
			}
		}
	}
	return p
}

func (s *scratch) blank(width, height int) pixels {
	return pixels{pix: s.pixels[:], stride: 4 * width, width: width, height: height}
}

// colorAt returns 16-bit red, green and blue, without allocating if img allows.
func colorAt(img image.Image, x, y int) [3]uint32 {
	if m, ok := img.(image.RGBA64Image); ok {
		c := m.RGBA64At(x, y)
		return [3]uint32{uint32(c.R), uint32(c.G), uint32(c.B)}
	}
	r, g, b, _ := img.At(x, y).RGBA()
	return [3]uint32{r, g, b}
}

func grayToPixels(dst, src, _, _, _ unsafe.Pointer, n int) {
	row := simd.Slice[byte](dst, 4*n)
	for x, level := range simd.Slice[byte](src, n) {
		setPixel(row, x, level, level, level)
	}
}

func premultiply(dst, src, _, _, _ unsafe.Pointer, n int) {
	row := simd.Slice[byte](dst, 4*n)
	copy(row, simd.Slice[byte](src, 4*n))
	for x := range n {
		if c := row[4*x:][:4]; c[3] != 0xff {
			r, g, b, _ := color.NRGBA{c[0], c[1], c[2], c[3]}.RGBA()
			setPixel(row, x, uint8(r>>8), uint8(g>>8), uint8(b>>8))
		}
	}
}

// readYCbCr fills row with the pixels from (left, y) on.
func (s *scratch) readYCbCr(row []byte, m *image.YCbCr, left, y int) {
	luma := m.Y[m.YOffset(left, y):][:len(row)/4]
	first := m.COffset(left, y)
	cb, cr := m.Cb[first:], m.Cr[first:]
	samples := m.COffset(left+len(luma)-1, y) - first + 1
	halvings := chromaHalvings(m.SubsampleRatio).X
	// A sub-image may start within a chroma sample.
	phase := left & (1<<halvings - 1)

	join := &simd.JoinChroma
	if halvings == 1 {
		join = &simd.JoinChromaTwice
	}
	if left >= 0 && halvings <= 1 && fits(join, samples) && fits(&simd.YCbCrToPixels, len(luma)) {
		join.Stage(nil).Run(view.Pointer(s.chroma[:]), view.Pointer(cb), view.Pointer(cr), nil, samples)
		simd.YCbCrToPixels.Stage(nil).Run(view.Pointer(row), view.Pointer(luma), view.Pointer(s.chroma[phase:]), nil, len(luma))
		return
	}
	for x, level := range luma {
		i := (phase + x) >> halvings
		if left < 0 { // where package image rounds up
			i = m.COffset(left+x, y) - first
		}
		r, g, b := color.YCbCrToRGB(level, cb[i], cr[i])
		setPixel(row, x, r, g, b)
	}
}

// luma takes colors of 8 or 16 bits, and gives as many. The weights add up to 1<<16.
func luma(r, g, b uint32) uint32 { return (19595*r + 38470*g + 7471*b + 1<<15) >> 16 }

// toGray returns the luma of p, which may be the scratch pixels that it overwrites.
func (s *scratch) toGray(p pixels) pixels {
	gray := s.blank(p.width, p.height)
	gray.gray = true
	for y := range p.height {
		to, from := gray.row(y), p.row(y)
		for i := 0; i+2 < len(from); i += 4 {
			to[i] = uint8(luma(uint32(from[i]), uint32(from[i+1]), uint32(from[i+2])))
		}
	}
	return gray
}
