package compute

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// ErrDivideByZero is ops.ErrDivideByZero.
var ErrDivideByZero = errors.New("integer division by zero")

// zeroFinders leave the row-major index of the first zero as their state.
var zeroFinders loop.Pool[int]

// checkNonZero refuses a divisor with a zero, before anything is written.
func checkNonZero(divisor *tensor.Tensor) error {
	w := zeroFinders.Get()
	defer zeroFinders.Put(w)
	w.Add((*view.View)(divisor))
	if err := w.Plan(loop.Tiling{Len: loop.TileLen(dtype.I64), InOrder: true}); err != nil {
		return err
	}
	hasNone, err := w.MapInOrder(func(w *loop.Worker[int]) bool {
		i := slices.Index(loop.Input[uint8](&w.Iter, 0, dtype.Bool), 0)
		w.State = w.First + i
		return i < 0
	})
	if hasNone || err != nil {
		return err
	}
	index := divisor.Shape()
	for axis, n := range slices.Backward(index) {
		index[axis], w.State = w.State%n, w.State/n
	}
	return fmt.Errorf("%w: the divisor, %s, is 0 at index %v", ErrDivideByZero, (*view.View)(divisor).Describe(), index)
}
