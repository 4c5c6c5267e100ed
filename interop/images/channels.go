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
	planes     [3 * tilePixels]float32
	chroma     [tilePixels + 2]uint16 // a row may use half a sample at each end
	resampling resamplingScratch
}

var scratchPool = sync.Pool{New: func() any { return new(scratch) }}

// convertTile converts the part r of the image.
func (c *conversion) convertTile(r image.Rectangle) error {
	s := scratchPool.Get().(*scratch)
	defer scratchPool.Put(s)
	at := r.Sub(c.src.bounds.Min)
	if c.src.deep && c.dst.DType() != dtype.U8 {
		c.readDeep(s.planes[:], r)
		return c.write(s, at, pixels{})
	}
	return c.write(s, at, s.read(c.src.img, r))
}

// write fills the part r of the tensor, which is at most a tile, from p. If p has no memory, the scratch planes hold the values.
func (c *conversion) write(s *scratch, r image.Rectangle, p pixels) (err error) {
	shape, strides := []int{c.count, r.Dy(), r.Dx()}, c.dst.Layout().Strides()
	var dst, planes view.View
	dst.Share(&c.dst)
	dst.Layout().Set(c.dst.Layout().Offset()+r.Min.Y*strides[1]+r.Min.X*strides[2], shape, strides)
	planes.Layout().Set(0, shape, nil)
	planes.SetMemory(view.Pointer(s.planes[:]), dtype.F32)

	// The hold starts only now, because reading may run the caller's code.
	writing, err := dst.Hold()
	if err != nil {
		return err
	}
	defer writing.Release(&err)
	if p.pix != nil {
		if c.count == 1 && !p.gray {
			p = s.toGray(p)
		}
		if k := channelKernel(dst.DType()); k != nil && strides[2] == 1 && fits(&k.Kernel, p.width) {
			c.split(&dst, &p, k, nil)
			return nil
		}
		if dst.DType() == dtype.U8 {
			planes.SetMemory(planes.Base(), dtype.U8)
			c.split(&planes, &p, &simd.ChannelToU8, channelToU8)
		} else {
			c.split(&planes, &p, &simd.ChannelToF32, channelToF32)
		}
	}
	return planner.Copy(&dst, &planes)
}

// channelKernel returns the kernel that writes one channel of some pixels as dt, or nil.
func channelKernel(dt dtype.DType) *simd.With[simd.ChannelParams] {
	switch dt {
	case dtype.U8:
		return &simd.ChannelToU8
	case dtype.F16:
		return &simd.ChannelToF16
	case dtype.BF16:
		return &simd.ChannelToBF16
	case dtype.F32:
		return &simd.ChannelToF32
	}
	return nil
}

// split writes each channel of p to its plane of dst, whose rows are dense.
func (c *conversion) split(dst *view.View, p *pixels, k *simd.With[simd.ChannelParams], portable simd.Loop) {
	strides := dst.Layout().Strides()
	for i, ch := range c.channels[:c.count] {
		params := simd.ChannelParams{
			Pick:   pickByte(p.byteOf(ch)),
			Center: simd.Splat(32, uint64(math.Float32bits(ch.center))),
			Gain:   simd.Splat(32, uint64(math.Float32bits(ch.gain))),
		}
		start, _ := dst.Address(dst.Layout().Offset() + i*strides[0])
		to := simd.Rows{Data: start, Stride: strides[1] * (dst.DType().BitSize() / 8)}
		k.Stage(&params, portable).RunRows(to, p.rows(), simd.Rows{}, p.width, p.height, false)
	}
}

// pickByte returns the shuffle that zero-extends byte i of each pixel. An index of 0x80 gives zero.
func pickByte(i int) simd.Vector {
	const eachPixel = 1<<32 | 1
	low := 0x80808004_80808000 + uint64(i)*eachPixel
	high := low + 8*eachPixel
	return simd.Vector{low, high, low, high, low, high, low, high}
}

// levelsOf returns n pixels from the byte on that the parameters pick.
func levelsOf(pixels unsafe.Pointer, params *simd.ChannelParams, n int) []byte {
	return simd.Slice[byte](pixels, 4*n)[params.Pick[0]&3:]
}

func channelToU8(dst, pixels, _, _, params unsafe.Pointer, n int) {
	row, levels := simd.Slice[byte](dst, n), levelsOf(pixels, (*simd.ChannelParams)(params), n)
	for x := range row {
		row[x] = levels[4*x]
	}
}

func channelToF32(dst, pixels, _, _, params unsafe.Pointer, n int) {
	p := (*simd.ChannelParams)(params)
	ch := channel{center: simd.Lanes[float32](&p.Center)[0], gain: simd.Lanes[float32](&p.Gain)[0]}
	row, levels := simd.Slice[float32](dst, n), levelsOf(pixels, p, n)
	for x := range row {
		row[x] = ch.value(float32(levels[4*x]))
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
