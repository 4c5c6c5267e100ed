// Package images converts between images and the tensors that vision models take.
//
// # Levels
//
// A pixel's colours are those of its RGBA method, so a translucent pixel is
// seen over black, and alpha is dropped. Each 16-bit colour v gives the level
// v>>8, which for YCbCr is the result of [color.YCbCrToRGB]. An image whose
// colour model has 16 bits keeps them in a float dtype: its level is
// float32(v)/257. [Options] says how a level becomes an element.
//
// The bits of a result depend on no CPU, thread count, stride or fast path.
package images

import (
	"fmt"
	"image"
	"sync/atomic"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/parallel"
	"github.com/tensorbuf/tensorbuf/internal/planner"
	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// ToTensor is [Copy] into a new tensor of rank 3.
func ToTensor(img image.Image, dt dtype.DType, opts Options) (*tensor.Tensor, error) {
	src, err := inspect(img)
	if err != nil {
		return nil, err
	}
	if _, err := opts.resolve(dt); err != nil {
		return nil, err
	}
	shape := opts.shape(src.bounds.Dy(), src.bounds.Dx())
	t, err := tensor.Zeros(dt, shape[:]...)
	if err == nil {
		err = Copy(t, img, opts)
	}
	if err != nil {
		return nil, err
	}
	return t, nil
}

// Copy writes img into dst, in one pass. dst has the image's size, any strides,
// and U8 or a float dtype. It has rank 3, as a [tensor.Tensor.Select] of a batch
// does, or is a batch of one. A bad argument leaves it as it was.
//
// Only the types of package image are read from several goroutines.
func Copy(dst *tensor.Tensor, img image.Image, opts Options) error {
	var c conversion
	if err := c.prepare((*view.View)(dst), img, opts); err != nil || c.src.bounds.Empty() {
		return err
	}
	if c.src.overlaps(&c.dst) {
		between, err := ToTensor(img, dst.DType(), opts)
		if err != nil {
			return err
		}
		return tensor.Copy(dst, between)
	}
	// Threads must not share a byte, which sub-byte elements could make them do.
	traffic := int64(c.src.bounds.Dx()) * int64(c.src.bounds.Dy()) * c.pixelTraffic()
	if traffic < planner.ThreadBytes || !c.src.standard || dst.DType().BitSize() < 8 || parallel.Threads() == 1 {
		return c.run(0, c.tiles())
	}
	return runOnThreads(c)
}

// runOnThreads takes a copy, so that only a large conversion moves to the heap.
func runOnThreads(c conversion) error {
	var failure atomic.Pointer[error]
	tiles, each := c.tiles(), max(1, int(planner.TaskBytes/(tilePixels*c.pixelTraffic())))
	if parallel.For((tiles+each-1)/each, func(i int) bool {
		if err := c.run(i*each, min((i+1)*each, tiles)); err != nil {
			failure.Store(new(err))
			return false
		}
		return true
	}) {
		return nil
	}
	return *failure.Load()
}

// A conversion is one checked call of Copy. It works in tiles: whole rows, or pieces of one.
type conversion struct {
	dst      view.View // CHW
	src      source
	channels [3]channel
	count    int // of channels
	tile     image.Point
}

func (c *conversion) prepare(dst *view.View, img image.Image, opts Options) (err error) {
	if err := dst.Check(); err != nil {
		return fmt.Errorf("destination: %w", err)
	}
	if c.src, err = inspect(img); err != nil {
		return err
	}
	if c.channels, err = opts.resolve(dst.DType()); err != nil {
		return err
	}
	if err := opts.asCHW(&c.dst, dst); err != nil {
		return err
	}
	size, shape := c.src.bounds.Size(), c.dst.Layout().Shape()
	if shape[1] != size.Y || shape[2] != size.X {
		return fmt.Errorf("%w: an image %d wide and %d high needs %v, not %s; Letterbox resizes one",
			tensor.ErrShape, size.X, size.Y, opts.shape(size.Y, size.X), dst.Describe())
	}
	c.count = shape[0]
	c.tile.X = max(1, min(size.X, tilePixels))
	c.tile.Y = tilePixels / c.tile.X
	return dst.CheckWritable()
}

// pixelTraffic returns about how many bytes are read and written for a pixel.
func (c *conversion) pixelTraffic() int64 {
	return int64(c.src.planes[0].pixelBytes + c.count*c.dst.DType().BitSize()/8)
}

func (c *conversion) across() int { return (c.src.bounds.Dx()-1)/c.tile.X + 1 }
func (c *conversion) tiles() int  { return c.across() * ((c.src.bounds.Dy()-1)/c.tile.Y + 1) }

// run converts the tiles from first up to stop.
func (c *conversion) run(first, stop int) error {
	s := scratchPool.Get().(*scratch)
	defer scratchPool.Put(s)
	across, bounds := c.across(), c.src.bounds
	for i := first; i < stop; i++ {
		corner := bounds.Min.Add(image.Pt(i%across*c.tile.X, i/across*c.tile.Y))
		size := image.Pt(min(c.tile.X, bounds.Max.X-corner.X), min(c.tile.Y, bounds.Max.Y-corner.Y))
		if err := c.convertTile(s, image.Rectangle{corner, corner.Add(size)}); err != nil {
			return err
		}
	}
	return nil
}
