package compute

import (
	"fmt"
	"sync"

	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/internal/memory"
	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// An evaluation runs the roots of one graph in order. Evaluations are pooled, with their slices.
type evaluation struct {
	indices map[*Node]int
	marks   []mark
	groups  [2]group
	// scratch is for views whose addresses go to a Move, and so would otherwise be allocated.
	scratch [2]view.View
}

var evaluations = sync.Pool{New: func() any { return &evaluation{indices: map[*Node]int{}} }}

// A temporary is a root's result, in a block that is handed back after its last reader.
type temporary struct {
	view  view.View
	block *memory.Block
}

// Eval returns the value of n in a new row-major tensor, which is in the scope of the first leaf that has one.
func (n *Node) Eval() (*tensor.Tensor, error) { return n.evaluate(nil) }

// EvalInto casts the value of n into dst, as tensor.Copy does.
func (n *Node) EvalInto(dst *tensor.Tensor) error {
	if err := n.Err(); err != nil {
		return err
	}
	v := (*view.View)(dst)
	err := v.Check()
	if err == nil {
		err = v.CheckWritable()
	}
	if err == nil {
		err = new(layout.Layout).Stretch(n.value.Layout(), v.Layout().Shape())
	}
	if err != nil {
		return fmt.Errorf("dst: %w", err)
	}
	_, err = n.evaluate(v)
	return err
}

func (n *Node) evaluate(dst *view.View) (*tensor.Tensor, error) {
	if err := n.Err(); err != nil {
		return nil, err
	}
	like := dst
	if dst == nil {
		like = &n.value
	}
	// The last root writes dst, so it must compute elements, of dst's dtype and shape.
	if n.arity == 0 || n.move != nil || like.DType() != n.value.DType() || !like.Layout().SameShape(n.value.Layout()) {
		if n = n.Cast(like.DType(), nil); n.err != nil {
			return nil, n.err
		}
		n.standsAlone = !like.Layout().SameShape(n.value.Layout())
	}
	e := evaluations.Get().(*evaluation)
	defer e.release()
	last := e.collect(n)
	e.chooseRoots()
	if dst == nil {
		var err error
		if dst, err = destination(nil, n.value.DType(), n.value.Layout(), e.scope()); err != nil {
			return nil, n.blame(err)
		}
	}
	for i := range last {
		if m := &e.marks[i]; m.isRoot && m.arity > 0 && m.move == nil {
			if err := e.store(i); err != nil {
				return nil, err
			}
		}
	}
	if err := e.runRoot(last, dst); err != nil {
		return nil, err
	}
	return (*tensor.Tensor)(dst), nil
}

func (e *evaluation) scope() *memory.Scope {
	for i := range e.marks {
		if s := view.ScopeOf(&e.marks[i].value); s != nil {
			return s
		}
	}
	return nil
}

func (e *evaluation) release() {
	for i := range e.marks {
		e.marks[i].stored.release()
	}
	clear(e.indices)
	clear(e.marks)
	e.groups[0].reset()
	e.groups[1].reset()
	e.marks, e.scratch = e.marks[:0], [2]view.View{}
	evaluations.Put(e)
}

func (t *temporary) release() {
	if t.block != nil {
		t.block.Release()
		t.block = nil
	}
}

// store runs a root into a temporary, and hands back those that it was the last to read.
func (e *evaluation) store(i int) error {
	m := &e.marks[i]
	size, err := view.ByteSize(m.value.DType(), m.value.Layout())
	if err == nil {
		m.stored.block, err = memory.TakeBlock(size)
	}
	if err != nil {
		return m.blame(err)
	}
	m.stored.view = view.New(view.Pointer(m.stored.block.Bytes), m.value.DType(), *m.value.Layout())
	if err := e.runRoot(i, &m.stored.view); err != nil {
		return err
	}
	e.releaseOperands(i, i)
	return nil
}

// releaseOperands looks through the fused steps and views under mark i for what only the root needed.
func (e *evaluation) releaseOperands(i, root int) {
	for _, operand := range e.marks[i].operands[:e.marks[i].arity] {
		if arg := &e.marks[operand]; arg.lastReader == root {
			arg.lastReader = -1
			arg.stored.release()
			if !arg.isRoot || arg.move != nil {
				e.releaseOperands(operand, root)
			}
		}
	}
}

// valueOf returns a leaf, or the result of a root that has run.
func (e *evaluation) valueOf(i int) (view.View, error) {
	m := &e.marks[i]
	switch {
	case m.arity == 0:
		return m.value, m.value.Check()
	case m.move == nil:
		return m.stored.view, nil
	}
	var err error
	if e.scratch[0], err = e.valueOf(m.operands[0]); err == nil {
		err = m.move(&e.scratch[1], &e.scratch[0])
	}
	return e.scratch[1], err
}

func (e *evaluation) runRoot(i int, dst *view.View) (err error) {
	m, g := &e.marks[i], &e.groups[0]
	if m.reduction != nil {
		return e.runReduction(m, dst)
	}
	g.reset()
	if g.last, err = e.build(g, i, noView); err != nil {
		return err
	}
	switch {
	case len(g.steps) == 0:
		err = tensor.Copy((*tensor.Tensor)(dst), (*tensor.Tensor)(&g.operands[0]))
	case len(g.steps) == 1 && g.lastCast != nil: // The planner is better at strides, and reports what a Strict cast finds.
		err = tensor.Copy((*tensor.Tensor)(dst), (*tensor.Tensor)(&g.operands[0]), g.lastCast.opts...)
	default:
		operands := make([]*view.View, 0, loop.MaxOperands)
		for k := range g.operands {
			operands = append(operands, &g.operands[k])
		}
		err = g.finish(g.last).mapTo(dst, operands...)
	}
	if err != nil {
		return m.blame(err)
	}
	return nil
}

func (e *evaluation) runReduction(m *mark, dst *view.View) (err error) {
	var c axisCall
	var values [2]view.View
	arity := m.arity
	if m.args[0] == m.args[1] { // A dot product of one operand reads it once.
		arity = 1
	}
	for k, i := range m.operands[:arity] {
		arg, g := &e.marks[i], &e.groups[k]
		if arg.isRoot || arg.arity == 0 {
			if values[k], err = e.valueOf(i); err != nil {
				return m.blame(err)
			}
			continue
		}
		g.reset()
		if g.last, err = e.build(g, i, noView); err != nil {
			return err
		}
		for j := range g.operands {
			own := *g.operands[j].Layout()
			_ = g.operands[j].Layout().BroadcastTo(&own, arg.value.Layout().Shape()) // as checked
		}
		values[k], c.fused[k] = arg.value, g
	}
	if _, err = m.reduction.runCall(&c, (*tensor.Tensor)(dst), m.axis, []*view.View{&values[0], &values[1]}[:arity]); err != nil {
		return m.blame(err)
	}
	return nil
}
