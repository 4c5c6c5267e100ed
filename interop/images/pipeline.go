package images

import (
	"fmt"
	"image"
	"image/color"
	"math"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// Fit says how a [Pipeline] brings a picture to its Size.
type Fit uint8

// The fits.
const (
	// Stretch resizes to exactly the Size.
	Stretch Fit = iota
	// Cover keeps the proportions, and takes the least size that covers the Size, rounded
	// down. For a square, that is Transformers' shortest_edge.
	Cover
	// Contain keeps the proportions, takes the largest size within the Size, and pads
	// to that, as Ultralytics' letterbox does.
	Contain
)

// Pipeline is the preprocessing of a vision model: it lays a picture over a background,
// resizes it, crops it, and normalizes it. The zero value only converts. Goroutines may share one.
type Pipeline struct {
	// Background shows through translucent pixels. If it is nil, alpha is ignored.
	Background color.Color
	// Size is what the picture is resized to, as Fit says. Zero keeps the picture's size.
	Size   image.Point
	Fit    Fit
	Filter Filter
	// Crop, if not zero, is the size of the center that is kept.
	Crop image.Point
	// Fill pads a picture that is smaller than the result. Nil is black.
	Fill color.Color
	// Options describes the tensor.
	Options Options
}

// YOLO returns the preprocessing of Ultralytics' models for an input of a fixed size,
// such as 640 by 640: a letterbox on gray, with RGB from 0 to 1.
func YOLO(width, height int) Pipeline {
	return Pipeline{Size: image.Pt(width, height), Fit: Contain, Filter: OpenCVLinear, Fill: color.Gray{Y: 114}}
}

// maxSide keeps a pipeline's sizes, and the sums of a few, within an int32.
const maxSide = 1 << 28

func (p *Pipeline) check() error {
	for _, size := range [...]image.Point{p.Size, p.Crop} {
		if size != (image.Point{}) && (min(size.X, size.Y) < 1 || max(size.X, size.Y) > maxSide) {
			return fmt.Errorf("%w: the sides of Size %v and Crop %v must be from 1 to %d, or both 0", ErrOptions, p.Size, p.Crop, maxSide)
		}
	}
	if p.Fit > Contain || p.Filter > OpenCVLinear {
		return fmt.Errorf("%w: Fit %d or Filter %d is unknown", ErrOptions, p.Fit, p.Filter)
	}
	return nil
}

// place returns the size of the result, and where the whole resized picture lies in it.
func (p *Pipeline) place(from image.Point) (size image.Point, placed image.Rectangle) {
	w, h, toW, toH := float64(from.X), float64(from.Y), float64(p.Size.X), float64(p.Size.Y)
	side := func(v float64) int { return int(min(max(v, 1), maxSide+1)) }
	size = p.Size
	switch {
	case p.Size == image.Point{}:
		size = from
	case p.Fit == Cover && w*toH <= h*toW:
		size.Y = side(toW * h / w)
	case p.Fit == Cover:
		size.X = side(toH * w / h)
	}
	placed.Max = size
	if p.Fit == Contain && p.Size != (image.Point{}) {
		ratio := min(toW/w, toH/h)
		placed.Max = image.Pt(side(math.RoundToEven(w*ratio)), side(math.RoundToEven(h*ratio)))
		placed = placed.Add(size.Sub(placed.Max).Div(2))
	}
	if p.Crop == (image.Point{}) {
		return size, placed
	}
	// The shifts round down, so an odd pixel is cut from the end, or padded at the start.
	return p.Crop, placed.Sub(image.Pt((size.X-p.Crop.X)>>1, (size.Y-p.Crop.Y)>>1))
}

// Shape returns the shape, of rank 3, of the tensor for img. It is the same for every picture,
// and img may be nil, if the pipeline has a Crop, or a Size with a Fit other than [Cover].
func (p Pipeline) Shape(img image.Image) ([]int, error) {
	if err := p.check(); err != nil {
		return nil, err
	}
	from := image.Pt(1, 1)
	if isFixed := p.Crop != (image.Point{}) || p.Size != (image.Point{}) && p.Fit != Cover; !isFixed {
		src, err := inspectWithPixels(img)
		if err != nil {
			return nil, fmt.Errorf("the pipeline's shape depends on the picture: %w", err)
		}
		from = src.bounds.Size()
	}
	size, _ := p.place(from)
	shape := p.Options.shape(size.Y, size.X)
	return shape[:], nil
}

// ToTensor is [Pipeline.Copy] into a new tensor of rank 3, which is in Options.Scope if that is set.
func (p Pipeline) ToTensor(img image.Image, dt dtype.DType) (*tensor.Tensor, Transform, error) {
	shape, err := p.Shape(img)
	if err != nil {
		return nil, Transform{}, err
	}
	t, err := p.Options.allocate(dt, shape)
	if err != nil {
		return nil, Transform{}, err
	}
	transform, err := p.Copy(t, img)
	if err != nil {
		return nil, Transform{}, err
	}
	return t, transform, nil
}

// Copy resizes, crops, normalizes and casts img into dst, and computes only the pixels that are kept.
// dst has the pipeline's [Pipeline.Shape], and is otherwise as for [Copy]. A bad argument leaves it as it was.
func (p Pipeline) Copy(dst *tensor.Tensor, img image.Image) (Transform, error) {
	if err := p.check(); err != nil {
		return Transform{}, err
	}
	src, err := inspectWithPixels(img)
	if err != nil {
		return Transform{}, err
	}
	size, placed := p.place(src.bounds.Size())
	if max(placed.Dx(), placed.Dy()) > maxSide {
		return Transform{}, fmt.Errorf("%w: %v would have a side of more than %d when resized", ErrImage, src.bounds, maxSide)
	}
	c := conversion{src: src}
	if err := c.prepare((*view.View)(dst), p.Options, size); err != nil {
		return Transform{}, err
	}
	if src.overlaps(&c.dst) {
		p.Options.Scope = nil
		between, transform, err := p.ToTensor(img, dst.DType())
		if err != nil {
			return Transform{}, err
		}
		return transform, tensor.Copy(dst, between)
	}
	whole := image.Rectangle{Max: size}
	kept := placed.Intersect(whole)
	if !kept.Empty() {
		threads := ownsBytes(dst)
		err = resampleImage(&src, p.Background, p.Filter, placed.Size(), kept.Sub(placed.Min), threads, func(s *scratch, r image.Rectangle, tile pixels) error {
			return c.write(s, r.Add(placed.Min), tile)
		})
	}
	for _, border := range around(kept, whole) {
		if err == nil && !border.Empty() {
			err = c.paint(border, pixelOf(p.Fill))
		}
	}
	return Transform{Source: src.bounds, Placed: placed}, err
}

// ownsBytes reports whether no two elements share a byte, so that threads may write any of them.
func ownsBytes(t *tensor.Tensor) bool { return t.DType().BitSize() >= 8 }

// paint fills the part r of the tensor with one pixel.
func (c *conversion) paint(r image.Rectangle, pixel int32) error {
	row := make([]int32, min(r.Dx(), tilePixels))
	for x := range row {
		row[x] = pixel
	}
	return eachStrip(1, r.Size(), image.Pt(len(row), tilePixels/len(row)), 0, func(s *scratch, _ int, part image.Rectangle) error {
		return c.write(s, part.Add(r.Min), pixels{pix: bytesOf(row), width: part.Dx(), height: part.Dy()})
	})
}
