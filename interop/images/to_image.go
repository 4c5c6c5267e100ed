package images

import (
	"fmt"
	"image"
	"math"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// FromTensor undoes [Copy]. It returns a new, opaque *image.RGBA, or an
// *image.Gray for the channels [Gray].
//
// An element v gives the level v/float32(Scale/Std) + float32(Mean/Scale),
// computed in float64, rounded to nearest even and clamped to 0..255. NaN gives 0.
func FromTensor(t *tensor.Tensor, opts Options) (image.Image, error) {
	var chw view.View
	if _, err := checkTensor(&chw, t, opts); err != nil {
		return nil, err
	}
	shape, pixelBytes := chw.Layout().Shape(), 4
	if opts.Channels == Gray {
		pixelBytes = 1
	}
	// A tensor checks the size, where package image would panic.
	memory, err := tensor.Zeros(dtype.U8, shape[1], shape[2], pixelBytes)
	if err != nil {
		return nil, err
	}
	fields := packedImage{(*view.View)(memory).Dense(), shape[2] * pixelBytes, image.Rect(0, 0, shape[2], shape[1])}
	if opts.Channels == Gray {
		return filled(new(image.Gray(fields)), t, opts)
	}
	return filled(new(image.RGBA(fields)), t, opts)
}

func filled[I *image.RGBA | *image.Gray](img I, t *tensor.Tensor, opts Options) (image.Image, error) {
	if err := CopyToImage(img, t, opts); err != nil {
		return nil, err
	}
	return image.Image(img), nil
}

func checkTensor(chw *view.View, t *tensor.Tensor, opts Options) (channels [3]channel, err error) {
	if err := (*view.View)(t).Check(); err != nil {
		return channels, fmt.Errorf("source: %w", err)
	}
	if channels, err = opts.resolve(t.DType()); err != nil {
		return channels, err
	}
	return channels, opts.asCHW(chw, (*view.View)(t))
}

// CopyToImage is [FromTensor] into an image of the same size, and of the type that it would return.
func CopyToImage[I *image.RGBA | *image.Gray](dst I, t *tensor.Tensor, opts Options) error {
	var chw view.View
	channels, err := checkTensor(&chw, t, opts)
	if err != nil {
		return err
	}
	target, err := inspect(image.Image(dst))
	if err != nil {
		return err
	}
	out, shape := target.planes[0], chw.Layout().Shape()
	if target.bounds.Size() != image.Pt(shape[2], shape[1]) || (out.pixelBytes == 1) != (opts.Channels == Gray) {
		return fmt.Errorf("%w: %s does not fit a %T of %v", tensor.ErrShape, (*view.View)(t).Describe(), dst, target.bounds)
	}
	if target.bounds.Empty() {
		return nil
	}
	if target.overlaps(&chw) {
		apart, err := t.Clone()
		if err != nil {
			return err
		}
		return CopyToImage(dst, apart, opts)
	}
	return out.fill(&chw, channels[:shape[0]])
}

var imageWriters loop.Pool[struct{}]

// fill writes the levels of a tensor. Each of its channels is one operand.
func (p plane) fill(chw *view.View, channels []channel) error {
	w := imageWriters.Get()
	defer imageWriters.Put(w)
	for i := range channels {
		one := *chw
		_ = one.Layout().Select(chw.Layout(), 0, i) // the shape is checked
		w.Add(&one)
	}
	_ = w.Plan(loop.Tiling{Len: loop.TileLen(dtype.F64) / len(channels), InOrder: true}) // the channels have one shape
	_, err := w.MapInOrder(func(w *loop.Worker[struct{}]) bool {
		r := rectangle(w.First, w.Len, chw.Layout().Shape()[2])
		for i, ch := range channels {
			values := loop.Input[float64](&w.Iter, i, dtype.F64)
			for y := range r.Dy() {
				row := p.pix[(r.Min.Y+y)*p.stride+r.Min.X*p.pixelBytes:][:r.Dx()*p.pixelBytes]
				ch.writeLevels(row, p.pixelBytes, values[y*r.Dx():][:r.Dx()])
				for alpha := 3; i == 0 && p.pixelBytes == 4 && alpha < len(row); alpha += 4 {
					row[alpha] = 0xff
				}
			}
		}
		return true
	})
	return err
}

func (c channel) writeLevels(row []byte, pixelBytes int, values []float64) {
	for x, v := range values {
		row[x*pixelBytes+c.color] = c.level(v)
	}
}

func (c channel) level(value float64) uint8 {
	switch level := value/float64(c.gain) + float64(c.center); {
	case level >= 255:
		return 255
	case level > 0:
		return uint8(math.RoundToEven(level))
	}
	return 0
}
