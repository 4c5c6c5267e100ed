// Package images converts between images and the tensors that vision models take.
// A [Pipeline] also resizes and crops them as Python's libraries do, and [Interpolate] resizes tensors.
//
// # Levels
//
// For [Copy], a pixel's colors are those of its RGBA method, so a translucent pixel is
// seen over black, and alpha is dropped. Each 16-bit color v gives the level
// v>>8, which for YCbCr is the result of [color.YCbCrToRGB]. An image whose
// color model has 16 bits keeps them in a float dtype: its level is
// float32(v)/257. [Options] says how a level becomes an element.
//
// The bits of a result depend on no CPU, thread count, stride or fast path.
package images

import (
	"fmt"
	"image"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/internal/memory"
	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// ToTensor is [Copy] into a new tensor of rank 3, which is in opts.Scope if that is set.
func ToTensor(img image.Image, dt dtype.DType, opts Options) (*tensor.Tensor, error) {
	src, err := inspect(img)
	if err != nil {
		return nil, err
	}
	shape := opts.shape(src.bounds.Dy(), src.bounds.Dx())
	t, err := opts.allocate(dt, shape[:])
	if err == nil {
		err = Copy(t, img, opts)
	}
	if err != nil {
		return nil, err
	}
	return t, nil
}

// allocate returns a tensor whose elements are yet to be written.
func (o Options) allocate(dt dtype.DType, shape []int) (*tensor.Tensor, error) {
	if _, err := o.resolve(dt); err != nil {
		return nil, err
	}
	v := new(view.View)
	if err := v.Layout().SetRowMajor(shape); err != nil {
		return nil, err
	}
	return (*tensor.Tensor)(v), v.AllocateIn((*memory.Scope)(o.Scope), dt)
}

// Copy writes img into dst, in one pass. dst has the image's size, any strides,
// and U8 or a float dtype. It has rank 3, as a [tensor.Tensor.Select] of a batch
// does, or is a batch of one. A bad argument leaves it as it was.
//
// Only the types of package image are read from several goroutines.
func Copy(dst *tensor.Tensor, img image.Image, opts Options) error {
	src, err := inspect(img)
	if err != nil {
		return err
	}
	c := conversion{src: src}
	if err := c.prepare((*view.View)(dst), opts, src.bounds.Size()); err != nil || c.src.bounds.Empty() {
		return err
	}
	if c.src.overlaps(&c.dst) {
		opts.Scope = nil
		between, err := ToTensor(img, dst.DType(), opts)
		if err != nil {
			return err
		}
		return tensor.Copy(dst, between)
	}
	if size := c.src.bounds.Size(); size.X <= tilePixels/size.Y { // one tile needs no plan
		return c.convertTile(c.src.bounds)
	}
	return c.convertTiles()
}

func (c *conversion) convertTiles() error {
	w := conversions.Get()
	defer conversions.Put(w)
	w.State = *c
	// Reading an image may run the caller's code, which may close dst. So the iterator gets
	// a view that it cannot hold, and convertTile holds dst only while it writes.
	// That view is HWC, so that each tile is a run of whole pixels.
	var hwc view.View
	hwc.SetMemory(c.dst.Base(), c.dst.DType())
	shape, strides := c.dst.Layout().Shape(), c.dst.Layout().Strides()
	hwc.Layout().Set(c.dst.Layout().Offset(), []int{shape[1], shape[2], shape[0]}, []int{strides[1], strides[2], strides[0]})
	w.AddOutput(&hwc)
	cost := (c.src.planes[0].pixelBytes + c.count - 1) / c.count                  // an element's share of reading its pixel
	_ = w.Plan(loop.Tiling{Len: tilePixels * c.count, Cost: cost, InOrder: true}) // one operand needs no broadcast
	if c.src.standard {
		if ok, _ := w.Map(convertNext); ok {
			return nil
		}
	}
	// This also follows a failure on threads, whose error is lost with their state.
	_, _ = w.MapInOrder(convertNext)
	return w.State.err
}

// A conversion is one checked call of Copy. Its tiles are whole rows, or pieces of one.
type conversion struct {
	dst      view.View // CHW
	src      source
	channels [3]channel
	count    int // of channels
	err      error
}

var conversions loop.Pool[conversion]

func convertNext(w *loop.Worker[conversion]) bool {
	c := &w.State
	c.err = c.convertTile(rectangle(w.First/c.count, w.Len/c.count, c.src.bounds.Dx()).Add(c.src.bounds.Min))
	return c.err == nil
}

// rectangle returns where n pixels lie in an image of some width, from the one
// with the row-major index first. They are whole rows, or a piece of one.
func rectangle(first, n, width int) image.Rectangle {
	corner := image.Pt(first%width, first/width)
	return image.Rectangle{corner, corner.Add(image.Pt(min(n, width), max(n/width, 1)))}
}

// prepare checks a call whose result has a size.
func (c *conversion) prepare(dst *view.View, opts Options, size image.Point) (err error) {
	if err := dst.Check(); err != nil {
		return fmt.Errorf("destination: %w", err)
	}
	if c.channels, err = opts.resolve(dst.DType()); err != nil {
		return err
	}
	if err := opts.asCHW(&c.dst, dst); err != nil {
		return err
	}
	from, shape := c.src.bounds.Size(), c.dst.Layout().Shape()
	if shape[1] != size.Y || shape[2] != size.X {
		return fmt.Errorf("%w: an image %d wide and %d high needs %v, not %s; a Pipeline's Size and Crop choose another",
			tensor.ErrShape, from.X, from.Y, opts.shape(size.Y, size.X), dst.Describe())
	}
	c.count = shape[0]
	return dst.CheckWritable()
}
