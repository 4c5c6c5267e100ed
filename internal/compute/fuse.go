package compute

import (
	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/cast"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// Fusing splits a graph into roots, whose results are stored, and steps that are
// fused into the one root that reads them. Each root is then one pass over memory.

// A mark is what one evaluation knows of a node.
type mark struct {
	*Node
	operands [3]int // as indices of marks
	isRoot   bool
	// home is where a fused step is computed, once a reader has asked for it.
	home    place
	hasHome bool
	// room is how many more inputs each operand of a root can take. Only a reduction uses the second.
	room [2]int
	// lastReader is the last root that needs a root's result.
	lastReader int
	stored     temporary
	// result is the register of a fused step, once it is built.
	result value
}

// A place is a program, and the innermost view that has been moved past its steps onto its inputs.
type place struct{ root, side, view int }

const noView = -1

// collect lists each node once, after its operands, and returns its index.
func (e *evaluation) collect(n *Node) int {
	if i, seen := e.indices[n]; seen {
		return i
	}
	m := mark{Node: n}
	for k, arg := range n.operands() {
		m.operands[k] = e.collect(arg)
	}
	e.indices[n], e.marks = len(e.marks), append(e.marks, m)
	return len(e.marks) - 1
}

// chooseRoots goes from the result to the leaves, so that a step's readers are all placed before it is.
func (e *evaluation) chooseRoots() {
	const mostInputs = loop.MaxOperands - 1
	for i := len(e.marks) - 1; i >= 0; i-- {
		m := &e.marks[i]
		if m.arity == 0 {
			continue
		}
		m.isRoot = m.isRoot || !m.hasHome || m.reduction != nil || m.standsAlone || e.marks[m.home.root].room[m.home.side] < m.arity-1
		inner := m.home
		switch {
		case !m.isRoot:
			if e.marks[inner.root].room[inner.side] -= m.arity - 1; m.move != nil {
				inner.view = i
			}
		case m.reduction != nil:
			inner, m.room = place{i, 0, noView}, [2]int{mostInputs/m.arity - 1, mostInputs/m.arity - 1}
		default:
			inner, m.room = place{i, 0, noView}, [2]int{mostInputs - m.arity}
		}
		for k, operand := range m.operands[:m.arity] {
			if m.reduction != nil && operand != m.operands[0] {
				inner.side = k
			}
			arg := &e.marks[operand]
			// A step that two places read is stored, so that it is computed once.
			arg.isRoot = arg.isRoot || !m.fuses(k) || arg.hasHome && arg.home != inner
			arg.home, arg.hasHome = inner, true
		}
	}
	// A view that is a root is not stored. Its readers read its operand.
	for i := len(e.marks) - 1; i >= 0; i-- {
		m, reader := &e.marks[i], i
		if !m.isRoot {
			reader = m.home.root
		} else if m.move != nil {
			reader = m.lastReader
		}
		for _, operand := range m.operands[:m.arity] {
			e.marks[operand].lastReader = max(e.marks[operand].lastReader, reader)
		}
	}
}

// fuses reports whether operand k may be computed as m reads it.
func (m *mark) fuses(k int) bool {
	arg := m.args[k].value.Layout()
	switch {
	case m.standsAlone, m.isRoot && m.move != nil:
		return false
	case arg.Rank() == 0: // Only a cast can do without a scalar's value beforehand.
		return m.builtin == nil && m.reduction == nil && m.move == nil
	case m.reduction != nil:
		other := m.args[m.arity-1-k].value.Layout()
		return (m.reduction.run == nil || m.reduction.fuses) && new(layout.Layout).BroadcastTo(other, arg.Shape()) == nil
	case m.builtin != nil && m.builtin.needsNonZero(k, m.from):
		return false
	}
	return arg.Len() >= m.value.Layout().Len() // or else each element would be computed many times
}

// A group is the program of some fused steps, with the operands that it reads.
type group struct {
	builder
	operands []view.View
	// sources says what each operand is, so that one which is read twice is loaded once.
	sources []groupSource
	last    value
	// lastCast is the last step that was built, if that is a cast.
	lastCast *Node
	// like has the layout that the result would have, for a reduction that reads it.
	like view.View
}

type groupSource struct {
	mark, view int
	input
}

func (g *group) reset() {
	clear(g.steps)
	clear(g.operands)
	*g = group{operands: g.operands[:0], sources: g.sources[:0], builder: builder{program: program{steps: g.steps[:0], inputs: g.inputs[:0]}}}
}

// dropWidening takes back a last step that casts a half to F32, and returns the dtype of the result.
func (g *group) dropWidening() dtype.DType {
	if last := len(g.steps) - 1; last >= 0 && g.steps[last].out == g.last.register {
		if s := g.steps[last]; s.cast != nil && s.cast.To == dtype.F32 && isHalf(s.cast.From) {
			g.steps, g.last = g.steps[:last], value{s.in[0], s.cast.From}
			return s.cast.From
		}
	}
	return dtype.F32
}

// build adds the steps that compute mark i, beneath a view or noView.
func (e *evaluation) build(g *group, i, under int) (v value, err error) {
	m := &e.marks[i]
	if m.result.dt != 0 {
		return m.result, nil
	}
	if m.move != nil {
		under = i
	}
	var args [3]value
	for k, operand := range m.operands[:m.arity] {
		if args[k], err = e.buildOperand(g, m, k, operand, under); err != nil {
			return v, err
		}
	}
	switch to := m.value.DType(); {
	case m.move != nil:
		v = args[0]
	case m.builtin != nil:
		v, g.lastCast = g.apply(m.builtin, m.from, to, args[:m.arity]), nil
	case to == args[0].dt && len(m.opts) == 0:
		v = args[0]
	default:
		plan, _ := cast.Lookup(to, args[0].dt, m.opts...) // as checked
		v, g.lastCast = g.emit(step{cast: plan}, to, 0, args[0]), m.Node
	}
	m.result = v
	return v, nil
}

func (e *evaluation) buildOperand(g *group, reader *mark, k, i, under int) (value, error) {
	if arg := &e.marks[i]; !arg.isRoot && arg.arity > 0 {
		return e.build(g, i, under)
	}
	v, err := e.valueOf(i)
	in := input{dt: v.DType()}
	if err == nil && reader.builtin != nil {
		in, err = reader.builtin.inputFor(k, &v, reader.from, reader.value.DType())
	}
	if err != nil {
		return value{}, reader.blame(err)
	}
	source := groupSource{i, under, in}
	for known := range g.sources {
		if g.sources[known] == source {
			return value{firstInput + known, in.dt}, nil
		}
	}
	// The operand takes the views that were moved past the steps, from the innermost out.
	for ; under != noView && !in.isScalar; under = e.marks[under].home.view {
		m := &e.marks[under]
		e.scratch[0].Share(&v)
		_ = e.scratch[0].Layout().BroadcastTo(v.Layout(), m.args[0].value.Layout().Shape()) // as checked
		if err := m.move(&e.scratch[1], &e.scratch[0]); err != nil {
			return value{}, m.blame(err)
		}
		v = e.scratch[1]
	}
	g.operands, g.sources = append(g.operands, v), append(g.sources, source)
	return g.input(in), nil
}
