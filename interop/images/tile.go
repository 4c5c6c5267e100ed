package images

import (
	"image"
	"math"
	"sync"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/planner"
	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// tilePixels lets a tile's pixels stay in L1 while each channel is taken from them.
const tilePixels = 4096

type scratch struct {
	pixels [4 * tilePixels]byte
	// planes holds a tile as CHW, in F32 or U8, when no kernel can write it in place.
	planes [3 * tilePixels]float32
	chroma [tilePixels + 2]uint16 // a row may use half a sample at each end
}

var scratchPool = sync.Pool{New: func() any { return new(scratch) }}

// convertTile converts the part r of the image.
func (c *conversion) convertTile(s *scratch, r image.Rectangle) (err error) {
	shape := []int{c.count, r.Dy(), r.Dx()}
	var dst, planes view.View
	corner, strides := r.Min.Sub(c.src.bounds.Min), c.dst.Layout().Strides()
	dst.Share(&c.dst)
	dst.Layout().Set(c.dst.Layout().Offset()+corner.Y*strides[1]+corner.X*strides[2], shape, strides)
	planes.Layout().Set(0, shape, nil)
	planes.SetMemory(view.Pointer(s.planes[:]), dtype.F32)

	var p pixels
	deep := c.src.deep && dst.DType() != dtype.U8
	if deep {
		c.readDeep(s.planes[:], r)
	} else if p = s.read(c.src.img, r); c.count == 1 && !p.gray {
		p = s.toGray(p)
	}

	// The hold starts only now, because reading may run the caller's code.
	writing, err := dst.Hold()
	if err != nil {
		return err
	}
	defer writing.Release(&err)
	if !deep {
		if strides[2] == 1 && c.splitByKernel(&dst, &p) {
			return nil
		}
		if dst.DType() == dtype.U8 {
			planes.SetMemory(planes.Base(), dtype.U8)
		}
		if !c.splitByKernel(&planes, &p) {
			c.split(s.planes[:], &p)
		}
	}
	return planner.Copy(&dst, &planes)
}

// splitByKernel writes each channel of p to dst, whose rows are dense, if a kernel can.
func (c *conversion) splitByKernel(dst *view.View, p *pixels) bool {
	var kernel *simd.Kernel
	switch dst.DType() {
	case dtype.U8:
		kernel = &simd.ChannelToU8.Kernel
	case dtype.F16:
		kernel = &simd.ChannelToF16.Kernel
	case dtype.BF16:
		kernel = &simd.ChannelToBF16.Kernel
	case dtype.F32:
		kernel = &simd.ChannelToF32.Kernel
	}
	if kernel == nil || !fits(kernel, p.width) {
		return false
	}
	strides := dst.Layout().Strides()
	for i, ch := range c.channels[:c.count] {
		params := [3]simd.Vector{
			pickByte(p.byteOf(ch)),
			simd.Splat(32, uint64(math.Float32bits(ch.center))),
			simd.Splat(32, uint64(math.Float32bits(ch.gain))),
		}
		start, _ := dst.Address(dst.Layout().Offset() + i*strides[0])
		kernel.Run(&simd.Args{
			Dst: start, DstStride: strides[1] * (dst.DType().BitSize() / 8), Src: view.Pointer(p.pix), SrcStride: p.stride,
			Params: unsafe.Pointer(&params), N: p.width, Rows: p.height,
		})
	}
	return true
}

// pickByte returns the shuffle that zero-extends byte i of each pixel. An index of 0x80 gives zero.
func pickByte(i int) simd.Vector {
	const eachPixel = 1<<32 | 1
	low := 0x80808004_80808000 + uint64(i)*eachPixel
	high := low + 8*eachPixel
	return simd.Vector{low, high, low, high, low, high, low, high}
}

// split is splitByKernel in portable Go, into the scratch planes.
func (c *conversion) split(planes []float32, p *pixels) {
	for i, ch := range c.channels[:c.count] {
		for y := range p.height {
			levels, first := p.row(y)[p.byteOf(ch):], (i*p.height+y)*p.width
			if c.dst.DType() == dtype.U8 {
				row := view.Reinterpret[byte](planes)[first:][:p.width]
				for x := range row {
					row[x] = levels[4*x]
				}
				continue
			}
			row := planes[first:][:p.width]
			for x := range row {
				row[x] = ch.value(float32(levels[4*x]))
			}
		}
	}
}

// readDeep takes a tile of a 16-bit image straight to the scratch planes.
func (c *conversion) readDeep(planes []float32, r image.Rectangle) {
	at, area := 0, r.Dx()*r.Dy()
	for y := r.Min.Y; y < r.Max.Y; y++ {
		for x := r.Min.X; x < r.Max.X; x++ {
			colors := colorAt(c.src.img, x, y)
			if c.count == 1 {
				colors[0] = luma(colors[0], colors[1], colors[2])
			}
			for i, ch := range c.channels[:c.count] {
				planes[i*area+at] = ch.value(float32(colors[ch.color]) / 257)
			}
			at++
		}
	}
}
