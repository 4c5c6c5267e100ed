package layout

import "fmt"

// Reshape gives the elements of src, in row-major order, another shape, and
// infers one -1. When no strides can do that, it returns false and leaves in l
// the row-major layout that a copy would have.
func (l *Layout) Reshape(src *Layout, shape []int) (isView bool, err error) {
	if err := l.Fit(shape, src.count, src.count); err != nil {
		return false, fmt.Errorf("reshaping %s: %w", Format(src.Shape()), err)
	}
	if src.contiguous {
		l.offset = src.offset
		return true, nil
	}
	if !l.restride(src) {
		l.finishRowMajor(0)
		return false, nil
	}
	l.finish(src.offset)
	return true, nil
}

// restride finds strides that make l a view of src, as torch.Tensor.view does. It merges axes of
// src into runs of evenly spaced elements, and splits each run among the axes of l, innermost
// first. It fails if an axis of l would span two runs.
func (l *Layout) restride(src *Layout) bool {
	shape, strides := l.Shape(), l.Strides()
	srcShape, srcStrides := src.Shape(), src.Strides()
	next, run, step := len(srcShape)-1, 1, 1
	for i := len(shape) - 1; i >= 0; i-- {
		for ; run%shape[i] != 0; next-- {
			switch {
			case run == 1:
				step = srcStrides[next]
			case srcShape[next] != 1 && srcStrides[next] != run*step:
				return false
			}
			run *= srcShape[next]
		}
		strides[i] = step
		step *= shape[i]
		run /= shape[i]
	}
	return true
}

// Rescale describes the bits of src, whose elements are from bits wide, as
// elements that are to bits wide, by resizing the last axis. The offsets of l
// count from skip bytes into the storage, so that a view can start at any byte.
func (l *Layout) Rescale(src *Layout, from, to int) (skip int, err error) {
	if from == to {
		*l = *src
		return 0, nil
	}
	fail := func(why string) (int, error) {
		return 0, fmt.Errorf("%w: cannot read %d-bit elements of shape %s and strides %s as %d-bit ones: %s",
			ErrNoView, from, Format(src.Shape()), Format(src.Strides()), to, why)
	}
	if src.rank == 0 {
		return fail("a scalar has no axis to resize")
	}
	shape, strides := l.clone(src)
	last := len(shape) - 1
	if src.count > 0 && shape[last] > 1 && strides[last] != 1 {
		return fail("the last axis is not contiguous; call Contiguous first")
	}
	var ok bool
	if shape[last], ok = rescale(shape[last], from, to); !ok {
		return fail("the last axis is not a whole number of them that fits an int")
	}
	if _, err := Count(shape); err != nil {
		return 0, err
	}
	if src.count == 0 {
		l.finishRowMajor(0)
		return 0, nil
	}
	strides[last] = 1
	for i := range last {
		if strides[i], ok = rescale(strides[i], from, to); !ok && shape[i] > 1 {
			return fail("a stride is not a whole number of them; call Contiguous first")
		}
	}
	low, high := src.Span()
	if skip, ok = rescale(low, from, 8); !ok {
		low, skip = 0, 0
	}
	offset, ok := rescale(src.offset-low, from, to)
	if !ok {
		return fail("the view starts inside one of them; call Clone first")
	}
	if _, ok := rescale(high+1-low, from, to); !ok {
		return fail("their offsets overflow int")
	}
	l.finish(offset)
	return skip, nil
}

// rescale returns n*from/to, and whether that is a whole number that fits an int.
func rescale(n, from, to int) (int, bool) {
	for (from|to)&1 == 0 {
		from, to = from>>1, to>>1
	}
	scaled, ok := multiply(magnitude(n/to), uint(from))
	if n < 0 {
		scaled = -scaled
	}
	return scaled, ok && n%to == 0
}
