package tensor

import (
	"fmt"
	"math"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/internal/pick"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// Arange returns the vector start, start+step and so on, up to but not including
// stop. The step may be negative. Each value is rounded once into a float dtype.
// One that an integer dtype or Bool cannot hold gives [dtype.ErrRange].
func Arange(dt dtype.DType, start, stop, step int) (*Tensor, error) {
	r, err := newProgression(dt, start, stop, step)
	if err != nil {
		return nil, err
	}
	out, err := resultOf(dt, []int{r.count})
	if err != nil {
		return nil, err
	}
	return out.unless(r.write(out))
}

// ArangeInto is [Arange] into dst, which must be a vector of the result's length.
func ArangeInto(dst *Tensor, start, stop, step int) error {
	if err := dst.view().Check(); err != nil {
		return fmt.Errorf("destination: %w", err)
	}
	r, err := newProgression(dst.DType(), start, stop, step)
	if err != nil {
		return err
	}
	if err := checkDestination(dst, []int{r.count}); err != nil {
		return err
	}
	return r.write(dst)
}

// A progression is count integers, from first to last.
type progression struct{ first, last, step, count int }

var progressions loop.Pool[progression]

func newProgression(dt dtype.DType, start, stop, step int) (progression, error) {
	r := progression{first: start, last: start, step: step}
	if err := view.CheckDType(dt); err != nil {
		return r, err
	}
	// A difference of ints may overflow, and is right as a uint.
	var count uint
	switch {
	case step == 0:
		return r, fmt.Errorf("%w: the range from %d to %d has a step of 0", ErrIndex, start, stop)
	case step > 0 && start < stop:
		count = (uint(stop-start)-1)/uint(step) + 1
	case step < 0 && start > stop:
		count = (uint(start-stop)-1)/uint(-step) + 1
	default:
		return r, nil
	}
	if count > math.MaxInt {
		return r, fmt.Errorf("%w: the range from %d to %d by %d has %d values", ErrTooLarge, start, stop, step, count)
	}
	r.count, r.last = int(count), start+int(count-1)*step
	for _, end := range [...]int{r.first, r.last} {
		if !holdsInteger(dt, int64(end)) {
			return r, fmt.Errorf("%w: the range from %d to %d by %d has the value %d, which %v cannot hold",
				dtype.ErrRange, start, stop, step, end, dt)
		}
	}
	return r, nil
}

// holdsInteger reports whether dt has the value, or is a dtype that rounds it.
func holdsInteger(dt dtype.DType, value int64) bool {
	switch {
	case dt == dtype.Bool:
		return value>>1 == 0
	case !dt.IsInteger():
		return true
	case dt.IsSigned():
		return value>>(dt.BitSize()-1) == value>>63
	}
	return value>>dt.BitSize() == 0
}

func (r progression) write(dst *Tensor) error {
	w := progressions.Get()
	defer progressions.Put(w)
	w.State = r
	w.AddOutput(dst.view())
	// Casts from I32 are faster than those from I64.
	dt, tile := dtype.I64, func(w *loop.Worker[progression]) bool { return countTile[int64](w) }
	if dst.DType() != dt && holdsInteger(dtype.I32, int64(r.first)) && holdsInteger(dtype.I32, int64(r.last)) {
		dt, tile = dtype.I32, func(w *loop.Worker[progression]) bool { return countTile[int32](w) }
	}
	_ = w.Plan(loop.Tiling{Len: loop.TileLen(dt), InOrder: true}) // one operand needs no broadcast
	_, err := w.Map(tile)
	return err
}

func countTile[T int32 | int64](w *loop.Worker[progression]) bool {
	pick.Iota(loop.Output[T](&w.Iter, 0), T(w.State.first+w.First*w.State.step), T(w.State.step))
	return true
}
