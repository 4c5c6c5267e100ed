package checkpoint

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// A caster casts pieces of a weight, and measures what that loses.
type caster struct {
	to   dtype.DType
	opts []dtype.Option
}

// A tally is what a conversion lost of some values.
type tally struct {
	tensor.Loss
	// nonZero counts the finite values other than zero, where the cast has no scale to keep them in range.
	nonZero int
}

func (t *tally) merge(other tally) {
	t.Merge(other.Loss)
	t.nonZero += other.nonZero
}

// needsScale reports whether the dtype is too coarse to hold usual weights as they are.
func (c caster) needsScale() bool { return !isWideFloat(c.to) && !c.to.IsComplex() }

// cast fills dst, and measures the loss while both sides are in the cache. The
// piece starts at element first of its weight.
func (c caster) cast(dst, piece *tensor.Tensor, first int) (t tally, err error) {
	opts := append([]dtype.Option{dtype.NoSaturate}, c.opts...)
	if err := tensor.Copy(dst, piece, opts...); err != nil || dst.DType().IsComplex() {
		return t, err
	}
	if t.Loss, err = tensor.Compare(piece, dst, opts...); err != nil {
		return t, err
	}
	if t.Overflowed+t.NonFiniteChanged > 0 && !slices.Contains(opts, dtype.Saturate) {
		// A strict cast is slower, so it runs only to find the element.
		err := tensor.Copy(dst, piece, append(opts, dtype.Strict)...)
		if outOfRange, ok := errors.AsType[*dtype.RangeError](err); ok {
			outOfRange.Index += first
			return t, outOfRange
		}
	}
	if c.needsScale() {
		stats, err := tensor.Stats(piece)
		t.nonZero = piece.Len() - stats.Zeros - stats.NaNs - stats.Infs
		return t, err
	}
	return t, nil
}

// checkLoss refuses a cast that zeroed or clamped more than half of a weight's values.
func (c caster) checkLoss(t tally) error {
	lost := t.BecameZero + t.Overflowed
	if c.to == dtype.Bool && t.MaxError > 0 {
		lost = t.nonZero // each becomes 1, and only a mask was that before
	}
	if c.needsScale() && lost > t.nonZero/2 {
		return fmt.Errorf("%w: as %v with no scale, %d of its %d values other than zero would be zeroed or clamped; the layouts with scales are %v",
			ErrLossy, c.to, lost, t.nonZero, Layouts())
	}
	return nil
}
