package images

import (
	"fmt"
	"image"
	"math"
	"slices"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/cast"
	"github.com/tensorbuf/tensorbuf/internal/planner"
	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// Mode is a mode of torch.nn.functional.interpolate.
type Mode uint8

// The modes. The first two copy elements of any dtype, and the others compute in float32.
const (
	ModeNearest Mode = iota
	ModeNearestExact
	ModeBilinear
	ModeBicubic
)

// Interpolation holds the arguments of torch.nn.functional.interpolate, and has its defaults.
type Interpolation struct {
	Mode Mode
	// At most one of these may be set, and only for ModeBilinear and ModeBicubic.
	AlignCorners, Antialias bool
}

// Interpolate resizes the last two axes of t, as torch.nn.functional.interpolate
// does when it is given a size. The result has t's dtype, and is in its scope.
func Interpolate(t *tensor.Tensor, height, width int, how Interpolation) (*tensor.Tensor, error) {
	if err := checkPlanes(t); err != nil {
		return nil, fmt.Errorf("source: %w", err)
	}
	v := new(view.View)
	err := v.Layout().SetRowMajor(slices.Concat(t.Shape()[:t.Rank()-2], []int{height, width}))
	if err == nil {
		err = v.AllocateIn(view.ScopeOf((*view.View)(t)), t.DType())
	}
	if err == nil {
		err = InterpolateInto((*tensor.Tensor)(v), t, how)
	}
	if err != nil {
		return nil, err
	}
	return (*tensor.Tensor)(v), nil
}

func checkPlanes(t *tensor.Tensor) error {
	if err := (*view.View)(t).Check(); err != nil {
		return err
	}
	if t.Rank() < 2 || min(planeSize(t).X, planeSize(t).Y) < 1 || max(planeSize(t).X, planeSize(t).Y) > maxSide {
		return fmt.Errorf("%w: the last two axes of %s must be a height and a width from 1 to %d", tensor.ErrShape, (*view.View)(t).Describe(), maxSide)
	}
	return nil
}

func planeSize(t *tensor.Tensor) image.Point { return image.Pt(t.Dim(t.Rank()-1), t.Dim(t.Rank()-2)) }

// InterpolateInto is [Interpolate] to the size and the dtype of dst, which has t's other axes.
// ModeBilinear and ModeBicubic need a float dst, but t may hold integers.
func InterpolateInto(dst, t *tensor.Tensor, how Interpolation) error {
	if err := checkPlanes(t); err != nil {
		return fmt.Errorf("source: %w", err)
	}
	if err := checkPlanes(dst); err != nil {
		return fmt.Errorf("destination: %w", err)
	}
	to, from := (*view.View)(dst), (*view.View)(t)
	picks := how.Mode < ModeBilinear
	switch {
	case how.Mode > ModeBicubic || how.AlignCorners && how.Antialias || picks && (how.AlignCorners || how.Antialias):
		return fmt.Errorf("%w: %+v needs a known mode, and only bilinear and bicubic take AlignCorners or else Antialias", ErrOptions, how)
	case !slices.Equal(dst.Shape()[:dst.Rank()-2], t.Shape()[:t.Rank()-2]):
		return fmt.Errorf("%w: %s and %s may differ only in their last two axes", tensor.ErrShape, to.Describe(), from.Describe())
	case picks:
		return how.pick(dst, t)
	case !dst.DType().IsFloat():
		return fmt.Errorf("%w: blending needs a float result, not %v; use InterpolateInto with one, or ModeNearest", dtype.ErrInvalid, dst.DType())
	}
	if err := to.CheckWritable(); err != nil || dst.Len() == 0 {
		return err
	}
	if _, err := cast.Lookup(dtype.F32, t.DType()); err != nil {
		return err
	}
	if planner.Overlap(to, from) {
		apart, err := t.Clone()
		if err != nil {
			return err
		}
		t = apart
	}
	return how.blend(dst, t)
}

// wholeAxes returns the two axes that take src to dst.
func wholeAxes(dst, src *tensor.Tensor) (across, down axis) {
	to, from := planeSize(dst), planeSize(src)
	return axis{from.X, to.X, 0, to.X}, axis{from.Y, to.Y, 0, to.Y}
}

func (how Interpolation) pick(dst, t *tensor.Tensor) error {
	across, down := wholeAxes(dst, t)
	columns, err := how.nearest(across)
	if err != nil {
		return err
	}
	rows, err := how.nearest(down)
	if err != nil {
		return err
	}
	// Picking columns is the slower step, so it gets the fewer rows.
	last := t.Rank() - 1
	if down.to < down.from {
		if t, err = tensor.Take(t, last-1, rows); err != nil {
			return err
		}
		return tensor.TakeInto(dst, t, last, columns)
	}
	if t, err = tensor.Take(t, last, columns); err != nil {
		return err
	}
	return tensor.TakeInto(dst, t, last-1, rows)
}

// nearest returns the index of each result's element. PyTorch's float32 arithmetic decides ties.
func (how Interpolation) nearest(a axis) (*tensor.Tensor, error) {
	indices, scale, offset := make([]int64, a.to), float64(float32(a.from)/float32(a.to)), 0.0
	if how.Mode == ModeNearestExact {
		offset = 0.5
	}
	for i := range indices {
		indices[i] = min(int64(float32((float64(i)+offset)*scale)), int64(a.from-1))
	}
	return tensor.FromSlice(indices, a.to)
}

// filters returns the float32 weights along an axis.
func (how Interpolation) filters(a axis) filterBank {
	scale, half, taps, filter := float32(a.from)/float32(a.to), float32(0.5), 2, Bilinear
	if how.Mode == ModeBicubic {
		taps, filter = 4, Bicubic
	}
	switch {
	case a.from == a.to:
		return a.picking(floatWeight, same)
	case how.Antialias:
		return a.averaging(filter, float64(scale), floatWeight)
	case how.AlignCorners:
		scale, half = float32(a.from-1)/float32(max(a.to-1, 1)), 0
	}
	return a.bank(taps, floatWeight, func(i int, weights []float64) (int, []float64) {
		at := float64(float32(scale*(float32(i)+half)) - half)
		whole := math.Floor(at)
		x := at - whole
		if filter == Bilinear {
			return int(whole), append(weights, 1-x, x)
		}
		const slope = -0.75
		return int(whole) - 1, append(weights, cubic(slope, 1+x), cubic(slope, x), cubic(slope, 1-x), cubic(slope, 2-x))
	})
}

func (how Interpolation) blend(dst, t *tensor.Tensor) error {
	across, down := wholeAxes(dst, t)
	z := resampler{across: how.filters(across), down: how.filters(down), floats: true}
	cost := z.cost()
	if !ownsBytes(dst) {
		cost = 0
	}
	return eachStrip(dst.Len()/across.to/down.to, planeSize(dst), image.Pt(stripWidth, stripHeight), cost, func(s *scratch, plane int, r image.Rectangle) (err error) {
		reading, err := (*view.View)(t).Hold()
		if err != nil {
			return err
		}
		defer reading.Release(&err)
		writing, err := (*view.View)(dst).Hold()
		if err != nil {
			return err
		}
		defer writing.Release(&err)
		result := z.strip(&s.resampling, r, func(room []int32, rowStride, columnStride int, part image.Rectangle) {
			to, from := matrix(room, dtype.F32, part.Size(), rowStride, columnStride), partOfPlane(t, plane, part)
			planner.CopyPart(&to, &from, false)
		})
		to, from := partOfPlane(dst, plane, r), matrix(result, dtype.F32, r.Size(), stripWidth, 1)
		planner.CopyPart(&to, &from, false)
		return nil
	})
}

// partOfPlane views the part r of the last two axes, at a row-major index along the others.
func partOfPlane(t *tensor.Tensor, plane int, r image.Rectangle) (part view.View) {
	l := (*view.View)(t).Layout()
	shape, strides, outer := l.Shape(), l.Strides(), t.Rank()-2
	offset := l.Offset() + r.Min.Y*strides[outer] + r.Min.X*strides[outer+1]
	for i := outer - 1; i >= 0; i-- {
		offset, plane = offset+plane%shape[i]*strides[i], plane/shape[i]
	}
	part.Share((*view.View)(t))
	part.Layout().Set(offset, []int{r.Dy(), r.Dx()}, strides[outer:])
	return part
}
