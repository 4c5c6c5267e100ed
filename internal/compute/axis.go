package compute

import (
	"fmt"
	"slices"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// An axisCall holds the checked operands of a call along an axis, with that axis moved last.
type axisCall struct {
	inputs       [2]view.View
	arity        int
	axis, length int
}

// set checks the operands, which broadcast.
func (c *axisCall) set(axis int, r role, operands ...*tensor.Tensor) error {
	var shape layout.Layout
	_, err := checkOperands(&shape, [3]role{r, r}, operands)
	if err != nil {
		return err
	}
	if c.axis, err = shape.Axis(axis); err != nil {
		return err
	}
	for i, t := range operands {
		c.inputs[i].Share((*view.View)(t))
		_ = c.inputs[i].Layout().BroadcastTo((*view.View)(t).Layout(), shape.Shape()) // as checked
		loop.MoveLast(&c.inputs[i], c.axis)
	}
	c.arity, c.length = len(operands), shape.Shape()[c.axis]
	return nil
}

func (c *axisCall) dtype() dtype.DType { return c.inputs[0].DType() }

// dropAxis, as the length of an output, drops the axis unless dst keeps it with size 1.
const dropAxis = -1

// addOutput checks or allocates a destination with n entries along the axis, and adds it to the iterator.
func (c *axisCall) addOutput(it *loop.Iter, dst *tensor.Tensor, result dtype.DType, n int) (*tensor.Tensor, error) {
	whole := c.inputs[0].Layout().Shape()
	shape := append(make([]int, 0, 8), whole[:len(whole)-1]...)
	isDropped := n == dropAxis && dst.Rank() != len(whole)
	if !isDropped {
		shape = slices.Insert(shape, c.axis, max(n, -n))
	}
	var want layout.Layout
	want.Set(0, shape, nil)
	out, err := destination((*view.View)(dst), result, c.dtype(), &want)
	if err != nil {
		return nil, err
	}
	if !out.Layout().SameShape(&want) {
		return nil, fmt.Errorf("%w: dst must have shape %s, not %s", tensor.ErrShape, layout.Format(shape), out.Describe())
	}
	if moved := it.Operand(it.AddOutput(out)); isDropped {
		_ = moved.Layout().Unsqueeze(out.Layout(), len(shape))
	} else {
		loop.MoveLast(moved, c.axis)
	}
	return (*tensor.Tensor)(out), nil
}

// plan adds the inputs after the outputs, and cuts their lines.
func (c *axisCall) plan(it *loop.Iter, dt dtype.DType, arrangement loop.Arrangement, cost int) {
	t := loop.LineTiling{DType: dt, Arrangement: arrangement, Cost: cost}
	for i := range c.arity {
		t.Inputs[i] = it.Operand(it.Add(&c.inputs[i]))
	}
	it.PlanLines(t)
}

// The scratch tiles of work along an axis follow those of a program.
const (
	blockScratch = programScratch + iota
	tallyScratch
)
