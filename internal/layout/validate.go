package layout

import "fmt"

// Count checks a shape and returns its number of elements.
func Count(shape []int) (int, error) {
	count, _, err := measure(shape, false)
	return count, err
}

// measure validates a shape, for every caller. With infer set, it lets one axis be -1, and returns
// that axis and the product of the others. Otherwise unknown is -1.
func measure(shape []int, infer bool) (count, unknown int, err error) {
	if len(shape) > MaxRank {
		return 0, 0, rankError(len(shape))
	}
	count, unknown = 1, -1
	empty := false
	for axis, n := range shape {
		switch {
		case n > 0:
			var ok bool
			if count, ok = multiply(uint(count), uint(n)); !ok {
				return 0, 0, overflowError(shape)
			}
		case n == 0:
			empty = true
		case n != -1 || !infer:
			return 0, 0, fmt.Errorf("%w: axis %d of %s is negative", ErrShape, axis, Format(shape))
		case unknown >= 0:
			return 0, 0, fmt.Errorf("%w: %s has more than one -1", ErrShape, Format(shape))
		default:
			unknown = axis
		}
	}
	if empty {
		count = 0
	}
	return count, unknown, nil
}

func rankError(rank int) error {
	return fmt.Errorf("%w: rank %d is over the limit of %d", ErrShape, rank, MaxRank)
}

func overflowError(shape []int) error {
	return fmt.Errorf("%w: the product of %s overflows int", ErrShape, Format(shape))
}

// SetRowMajor checks a shape and sets l to its row-major layout.
func (l *Layout) SetRowMajor(shape []int) error {
	if _, err := Count(shape); err != nil {
		return err
	}
	l.Set(0, shape, nil)
	return nil
}

// Fit sets l to a row-major layout of between fewest and most elements: a range,
// because packed bytes do not tell how many sub-byte elements they hold.
// It infers one axis of -1, where only one answer exists.
func (l *Layout) Fit(shape []int, fewest, most int) error {
	count, unknown, err := measure(shape, true)
	if err != nil {
		return err
	}
	if unknown < 0 {
		if count < fewest || count > most {
			return fmt.Errorf("%w: %s has %d elements, the data has %s", ErrShape, Format(shape), count, between(fewest, most))
		}
		l.Set(0, shape, nil)
		return nil
	}
	if count == 0 {
		return fmt.Errorf("%w: cannot infer the -1 in %s beside an axis of size 0", ErrShape, Format(shape))
	}
	n := most / count
	if n*count < fewest {
		return fmt.Errorf("%w: no size for the -1 in %s gives %s elements", ErrShape, Format(shape), between(fewest, most))
	}
	if (n-1)*count >= fewest {
		return fmt.Errorf("%w: the -1 in %s is ambiguous, as the bytes can hold %s elements",
			ErrShape, Format(shape), between(fewest, most))
	}
	ownShape, _ := l.resize(len(shape))
	copy(ownShape, shape)
	ownShape[unknown] = n
	l.finishRowMajor(0)
	return nil
}

func between(fewest, most int) string {
	if fewest == most {
		return fmt.Sprint(most)
	}
	return fmt.Sprintf("%d to %d", fewest, most)
}

// SetChecked is Set for values that are not trusted: every element must lie in [0, capacity).
func (l *Layout) SetChecked(offset int, shape, strides []int, capacity int) error {
	if _, err := Count(shape); err != nil {
		return err
	}
	if strides != nil && len(strides) != len(shape) {
		return fmt.Errorf("%w: strides %s do not match shape %s", ErrShape, Format(strides), Format(shape))
	}
	l.Set(offset, shape, strides)
	if offset < 0 || offset > capacity || l.count > 0 && !l.within(capacity) {
		return fmt.Errorf("%w: offset %d, shape %s and strides %s reach outside %d elements",
			ErrShape, offset, Format(shape), Format(l.Strides()), capacity)
	}
	return nil
}

// within reports whether every element lies in [0, capacity). Unlike Span, it cannot overflow.
func (l *Layout) within(capacity int) bool {
	below, above := l.offset, capacity-1-l.offset
	shape := l.Shape()
	for i, stride := range l.Strides() {
		reach, ok := multiply(uint(shape[i]-1), magnitude(stride))
		room := &above
		if stride < 0 {
			room = &below
		}
		if !ok || reach > *room {
			return false
		}
		*room -= reach
	}
	return above >= 0
}
