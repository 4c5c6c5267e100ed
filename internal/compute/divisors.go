package compute

import (
	"bytes"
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
	if divisor.Rank() == 0 {
		if value, err := tensor.At[float64](divisor); value != 0 || err != nil {
			return err
		}
	}
	distinct := *(*view.View)(divisor)
	for axis, stride := range distinct.Layout().Strides() {
		if whole := *distinct.Layout(); stride == 0 && whole.Len() > 0 { // The first entry stands for those that repeat it.
			_ = distinct.Layout().Narrow(&whole, axis, 0, 1)
		}
	}
	_, found, err := findZero(&distinct, false)
	if !found || err != nil {
		return err
	}
	first, _, err := findZero(&distinct, true)
	if err != nil {
		return err
	}
	index := slices.Clone(distinct.Layout().Shape())
	for axis, n := range slices.Backward(index) {
		index[axis], first = first%n, first/n
	}
	return fmt.Errorf("%w: the divisor, %s, is 0 at index %v", ErrDivideByZero, (*view.View)(divisor).Describe(), index)
}

// findZero gives the index of the first zero only if it goes in order. Otherwise it follows memory, and may use threads.
func findZero(v *view.View, inOrder bool) (first int, found bool, _ error) {
	w := zeroFinders.Get()
	defer zeroFinders.Put(w)
	w.Add(v)
	if err := w.Plan(loop.Tiling{Len: loop.TileLen(dtype.I32), InOrder: inOrder}); err != nil {
		return 0, false, err
	}
	walk := (*loop.Worker[int]).Map
	if inOrder {
		walk = (*loop.Worker[int]).MapInOrder
	}
	hasNone, err := walk(w, func(w *loop.Worker[int]) bool {
		i := bytes.IndexByte(loop.Input[uint8](&w.Iter, 0, dtype.Bool), 0)
		w.State = w.First + i
		return i < 0
	})
	return w.State, !hasNone, err
}
