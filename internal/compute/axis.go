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
	// inputs has only a layout and a dtype for an operand that is fused.
	inputs [2]view.View
	fused  [2]*group
	// widens is set if the call widens halves as it reads them, with the bits that it gives for their F32s.
	widens       bool
	arity        int
	axis, length int
	// dt is that of the operands, but for one of rank 0 if isMixed is set.
	dt      dtype.DType
	isMixed bool
}

// set checks the operands, which broadcast.
func (c *axisCall) set(axis int, allowed kinds, operands ...*view.View) error {
	var shape layout.Layout
	dt, err := checkOperands(&shape, allowed, [3]kinds{}, operands)
	if err != nil {
		return err
	}
	if c.axis, err = shape.Axis(axis); err != nil {
		return err
	}
	for i, v := range operands {
		c.isMixed = c.isMixed || v.DType() != dt
		c.inputs[i].Share(v)
		_ = c.inputs[i].Layout().BroadcastTo(v.Layout(), shape.Shape()) // as checked
		loop.MoveLast(&c.inputs[i], c.axis)
	}
	c.dt, c.arity, c.length = dt, len(operands), shape.Shape()[c.axis]
	return nil
}

func (c *axisCall) dtype() dtype.DType { return c.dt }

// shapeOf sets l to the row-major shape of a result that has n entries along the axis.
func (c *axisCall) shapeOf(l *layout.Layout, n int) {
	whole := c.inputs[0].Layout().Shape()
	shape := append(make([]int, 0, 8), whole[:len(whole)-1]...)
	if n != dropAxis {
		shape = slices.Insert(shape, c.axis, n)
	}
	l.Set(0, shape, nil)
}

// dropAxis, as the length of an output, drops the axis unless dst keeps it with size 1.
const dropAxis = -1

// addOutput checks or allocates a destination with n entries along the axis, and adds it to the iterator.
// As in [destination], a result that is a float may go to any float.
func (c *axisCall) addOutput(it *loop.Iter, dst *tensor.Tensor, result dtype.DType, n int) (*tensor.Tensor, error) {
	if n == dropAxis && dst.Rank() == c.inputs[0].Layout().Rank() {
		n = 1
	}
	var want layout.Layout
	c.shapeOf(&want, n)
	out, err := destination((*view.View)(dst), result, &want, view.ScopeOf(&c.inputs[0], &c.inputs[1]))
	if err != nil {
		return nil, err
	}
	if !out.Layout().SameShape(&want) {
		return nil, fmt.Errorf("%w: dst must have shape %s, not %s", tensor.ErrShape, layout.Format(want.Shape()), out.Describe())
	}
	if moved := it.Operand(it.AddOutput(out)); n == dropAxis {
		_ = moved.Layout().Unsqueeze(out.Layout(), want.Rank())
	} else {
		loop.MoveLast(moved, c.axis)
	}
	return (*tensor.Tensor)(out), nil
}

// plan adds the inputs after the outputs, and cuts their lines, which it returns to be read as t.DType.
func (c *axisCall) plan(it *loop.Iter, t loop.LineTiling) (sources [2]source) {
	dt := t.DType
	for i := range c.arity {
		g := c.fused[i]
		if g == nil {
			k := it.Add(&c.inputs[i])
			sources[i], t.Inputs[i] = source{first: k, dt: dt}, it.Operand(k)
			continue
		}
		g.like = c.inputs[i]
		sources[i], t.Inputs[i] = source{dt: dt, fused: g, room: i}, &g.like
		if c.widens && dt == dtype.F32 {
			sources[i].dt = g.dropWidening()
		}
		t.Cost += g.finish(g.cast(g.last, sources[i].dt)).cost
		for k := range g.operands {
			loop.MoveLast(&g.operands[k], c.axis)
			sources[i].first = it.Add(&g.operands[k]) - k
		}
	}
	it.PlanLines(t)
	return sources
}

// A source gives the blocks of one input. It reads operand first, or runs a fused program on the operands from there.
type source struct {
	first int
	dt    dtype.DType
	fused *group
	room  int // the large scratch for the program's results
}

func (s *source) read(it *loop.Iter, segment int) loop.Block {
	if s.fused == nil {
		return it.Read(s.first, segment, s.dt)
	}
	return it.Computed(s.room, &s.fused.like, segment, s.dt, func(dense view.View, turn bool) {
		w := mappers.Get()
		defer mappers.Put(w)
		w.AddOutput(&dense)
		for k := range s.fused.operands {
			part := it.Segment(s.first+k, segment)
			if part.SetMemory(part.Base(), part.DType()); turn { // The outer call holds the memory.
				loop.MoveFirst(&part)
			}
			w.Add(&part)
		}
		// Nothing can fail, since the shapes agree, and nothing overlaps or is held.
		_ = s.fused.plan(w)
		_, _ = w.MapInOrder(runTile)
	})
}

// The scratch tiles of work along an axis follow those of a program.
const (
	blockScratch = programScratch + iota
	tallyScratch
	foldScratch
	termScratch
	rowScratch // and the next, for rows that all lines share
)
