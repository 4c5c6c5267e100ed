package layout

// Chunks cuts a shape into boxes (rectangular slices) that follow each other in row-major order.
// One axis is cut into ranges. A box has one index of each earlier axis, one such range, and the
// whole of each later axis.
type Chunks struct {
	axis   int // the axis that is cut, or -1 when one box holds everything
	size   int // the size of that axis
	step   int // how much of it a full box takes
	pieces int // how many boxes cover it
	inner  int // the product of the axes after it
	count  int
}

// NewChunks cuts a checked shape into boxes of at most limit elements, which is at least 1.
func NewChunks(shape []int, limit int) Chunks {
	total := 1
	for _, n := range shape {
		total *= n
	}
	if total <= limit {
		return Chunks{axis: -1, pieces: 1, count: min(total, 1)}
	}
	axis, inner := len(shape)-1, 1
	for ; inner*shape[axis] <= limit; axis-- {
		inner *= shape[axis]
	}
	size, step := shape[axis], limit/inner
	pieces := (size-1)/step + 1
	return Chunks{axis: axis, size: size, step: step, pieces: pieces, inner: inner, count: total / (size * inner) * pieces}
}

// Count returns the number of boxes, which is 0 for an empty shape.
func (c *Chunks) Count() int { return c.count }

// First returns the row-major index of the first element of box i.
func (c *Chunks) First(i int) int {
	return (i/c.pieces*c.size + i%c.pieces*c.step) * c.inner
}

// Narrow sets dst to box i of src, which has the shape that was cut. The box
// lacks the axes whose index it fixes.
func (c *Chunks) Narrow(dst, src *Layout, i int) {
	if c.axis < 0 {
		*dst = *src
		return
	}
	srcShape, srcStrides := src.Shape(), src.Strides()
	outer, start := i/c.pieces, i%c.pieces*c.step
	offset := src.offset + start*srcStrides[c.axis]
	for axis := c.axis - 1; axis >= 0; axis-- {
		offset += outer % srcShape[axis] * srcStrides[axis]
		outer /= srcShape[axis]
	}
	shape, _ := dst.without(src, 1<<c.axis-1)
	shape[0] = min(c.step, c.size-start)
	dst.finish(offset)
}
