package tensor

import (
	"iter"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// Values returns an iterator over t's values in row-major order, cast to T. It
// reads ahead in chunks, so a write during the loop may not be seen. If it
// cannot go on, as when the buffer is closed, its last pair holds the error.
func Values[T dtype.Element](t *Tensor) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		if err := yieldValues(t.view(), yield); err != nil {
			var zero T
			yield(zero, err)
		}
	}
}

func yieldValues[T dtype.Element](v *view.View, yield func(T, error) bool) error {
	if err := v.Check(); err != nil {
		return err
	}
	dt := dtype.Of[T]()
	if _, err := dtype.Resolve(dt, v.DType()); err != nil {
		return err
	}
	w := workers.Get()
	defer workers.Put(w)
	pieces := loop.Cut(v.Layout().Shape(), loop.TileLen(dt))
	for i := range pieces.Count() {
		// The loop's body may close the buffer, so it sees only copies, and runs with no hold.
		box := pieces.Of(v, i)
		values := scratch[T](&w.Iter, 0, box.Layout().Len())
		if err := CopyToSlice(values, (*Tensor)(&box)); err != nil {
			return err
		}
		for _, value := range values {
			if !yield(value, nil) {
				return nil
			}
		}
	}
	return nil
}
