package layout

import "fmt"

// Slice keeps start:stop:step of one axis, by Python's rules.
func (l *Layout) Slice(src *Layout, axis, start, stop, step int) error {
	axis, err := src.Axis(axis)
	if err != nil {
		return err
	}
	if step == 0 {
		return fmt.Errorf("%w: slice %d:%d:0 on axis %d of shape %s has step 0", ErrIndex, start, stop, axis, Format(src.Shape()))
	}
	size := src.Shape()[axis]
	start, stop = clampBound(start, size, step), clampBound(stop, size, step)
	distance := stop - start
	if step < 0 {
		distance = -distance
	}
	n := max(distance, 0)
	if n > 0 && step != 1 {
		n = int(uint(n-1)/magnitude(step)) + 1
	}
	l.take(src, axis, start, n, step)
	return nil
}

// clampBound moves a slice's bound to the nearest place where a walk can start or stop.
func clampBound(bound, size, step int) int {
	if bound < 0 {
		bound += size
	}
	if step < 0 {
		return min(max(bound, -1), size-1)
	}
	return min(max(bound, 0), size)
}

// Narrow keeps n entries of one axis, all of which must exist. A negative start counts from the end.
func (l *Layout) Narrow(src *Layout, axis, start, n int) error {
	axis, err := src.Axis(axis)
	if err != nil {
		return err
	}
	size := src.Shape()[axis]
	first, _ := wrap(start, size)
	if first < 0 || n < 0 || n > size-first {
		return fmt.Errorf("%w: start %d and length %d are out of range for axis %d of shape %s",
			ErrIndex, start, n, axis, Format(src.Shape()))
	}
	l.take(src, axis, first, n, 1)
	return nil
}

func (l *Layout) take(src *Layout, axis, start, n, step int) {
	shape, strides := l.clone(src)
	offset := src.offset + start*strides[axis]
	shape[axis] = n
	if n > 1 { // Otherwise the step is unused, and may be large enough to overflow.
		strides[axis] *= step
	}
	l.finish(offset)
}

// Select keeps one entry of an axis, and drops the axis. A negative index counts from the end.
func (l *Layout) Select(src *Layout, axis, index int) error {
	axis, err := src.Axis(axis)
	if err != nil {
		return err
	}
	i, ok := wrap(index, src.Shape()[axis])
	if !ok {
		return fmt.Errorf("%w: %d is out of range for axis %d of shape %s", ErrIndex, index, axis, Format(src.Shape()))
	}
	l.without(src, 1<<axis)
	l.finish(src.offset + i*src.Strides()[axis])
	return nil
}
