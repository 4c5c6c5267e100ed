package compute

import (
	"cmp"
	"fmt"
	"slices"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/memory"
	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// A Node is one step of an expression, whose dtypes and shapes are checked. It never changes.
type Node struct {
	name string
	// err is the first error on the way here. A node that has one has nothing else.
	err error
	// value has the dtype and layout that the step would give if it ran alone. Only a leaf's has memory.
	value view.View
	args  [3]*Node
	arity int
	// depth is the number of steps on the longest way here from a leaf.
	depth int
	// constant is the memory of a leaf that is one.
	constant float64

	// A node is a leaf if it has no args, and a cast if it has none of these three.
	builtin   *Builtin
	reduction *Reduction
	move      Move

	// from is the dtype of a builtin's data operands.
	from dtype.DType
	axis int
	opts []dtype.Option
	// standsAlone is set for a view that depends on the strides of its operand, and for a cast that can fail.
	standsAlone bool
}

// A Move makes a view of a tensor. It must not read the elements.
type Move func(dst, src *view.View) error

// Leaf returns the node for a tensor, whose elements are read when the expression is evaluated.
func Leaf(t *tensor.Tensor) *Node {
	n := &Node{name: "Of"}
	if err := (*view.View)(t).Check(); err != nil {
		return n.unless(err)
	}
	n.value = *(*view.View)(t)
	return n
}

// Constant returns the leaf for an F64 scalar.
func Constant(v float64) *Node {
	n := &Node{name: "Const", constant: v}
	n.value.SetMemory(unsafe.Pointer(&n.constant), dtype.F64)
	n.value.Layout().Set(0, nil, nil)
	return n
}

// Err returns the first error on the way to n.
func (n *Node) Err() error {
	if n == nil {
		return fmt.Errorf("%w: an Expr must come from Of or Const", tensor.ErrNil)
	}
	return n.err
}

// maxDepth keeps evaluation, which recurses, within the stack of a 32-bit program. An overflow could not be recovered.
const maxDepth = 50_000

// newNode starts a step. If an operand has failed, the step takes its error.
func newNode(name string, args ...*Node) *Node {
	n := &Node{name: name}
	n.arity = copy(n.args[:], args)
	for _, arg := range args {
		if n.err = arg.Err(); n.err != nil {
			return n
		}
		n.depth = max(n.depth, arg.depth+1)
	}
	if n.depth > maxDepth {
		return n.unless(fmt.Errorf("%w: the expression is over %d steps deep; Eval a part of it first", memory.ErrTooLarge, maxDepth))
	}
	return n
}

func (n *Node) unless(err error) *Node {
	if err != nil {
		n.err = n.blame(err)
	}
	return n
}

func (n *Node) blame(err error) error { return fmt.Errorf("%s: %w", n.name, err) }

func (n *Node) operands() []*Node { return n.args[:n.arity] }

func (n *Node) operandValues(views []*view.View) []*view.View {
	for _, arg := range n.operands() {
		views = append(views, &arg.value)
	}
	return views
}

// Node returns the step that applies the builtin.
func (b *Builtin) Node(args ...*Node) *Node {
	n := newNode(b.name, args...)
	if n.builtin = b; n.err != nil {
		return n
	}
	var err error
	n.from, err = checkOperands(n.value.Layout(), b.kinds(), b.roles, n.operandValues(make([]*view.View, 0, 3)))
	n.value.SetMemory(nil, cmp.Or(b.result, n.from))
	return n.unless(err)
}

// Node returns the step that applies the reduction.
func (r *Reduction) Node(axis int, args ...*Node) *Node {
	if product, isMean := args[0], r == &Mean; (r == &Sum || isMean) && product.isPlainProduct(axis) {
		if r = &productSum; isMean {
			r = &productMean
		}
		return r.Node(axis, product.operands()...)
	}
	n := newNode(r.name, args...)
	if n.reduction, n.axis = r, axis; n.err != nil {
		return n
	}
	var c axisCall
	if err := r.check(&c, axis, n.operandValues(make([]*view.View, 0, 2))); err != nil {
		return n.unless(err)
	}
	if r.run == nil {
		c.length = dropAxis
	}
	c.shapeOf(n.value.Layout(), c.length)
	n.value.SetMemory(nil, r.resultOf(c.dtype()))
	return n
}

// isPlainProduct reports whether n multiplies F32s that are laid out as it is. Their sum along
// a long axis then has the same cuts, and so the same bits, if one kernel does both steps.
func (n *Node) isPlainProduct(axis int) bool {
	if n.Err() != nil || n.builtin != &Mul || n.value.DType() != dtype.F32 || (*tensor.Tensor)(&n.value).Dim(axis) < lanes {
		return false
	}
	return !slices.ContainsFunc(n.operands(), func(arg *Node) bool {
		l, want := arg.value.Layout(), n.value.Layout()
		return !l.SameShape(want) || !slices.Equal(l.Strides(), want.Strides())
	})
}

// Cast returns the step that casts n.
func (n *Node) Cast(dt dtype.DType, opts []dtype.Option) *Node {
	c := newNode("Cast", n)
	if c.err != nil {
		return c
	}
	mode, err := dtype.Resolve(dt, n.value.DType(), opts...)
	c.opts, c.standsAlone = slices.Clone(opts), mode.Strict
	c.value.SetMemory(nil, dt)
	c.value.Layout().Set(0, n.value.Layout().Shape(), nil)
	return c.unless(err)
}

// View returns the step that picks or rearranges n's elements by their indices.
// That can as well be done to the operands of n, so that only what is picked is computed.
func (n *Node) View(name string, change func(dst, src *layout.Layout) error) *Node {
	return n.view(name, false, func(dst, src *view.View) error {
		dst.Share(src)
		return change(dst.Layout(), src.Layout())
	})
}

func (n *Node) view(name string, standsAlone bool, move Move) *Node {
	v := newNode(name, n)
	if v.err != nil {
		return v
	}
	if n.arity == 0 { // A view of a leaf is a leaf.
		v.args, v.arity, v.depth = [3]*Node{}, 0, 0
	} else {
		v.move, v.standsAlone = move, standsAlone
	}
	return v.unless(move(&v.value, &n.value))
}

// Reshape returns the step that gives n another shape, after a copy if that needs one.
func (n *Node) Reshape(shape []int) *Node {
	if n.Err() == nil {
		if isView, err := new(layout.Layout).Reshape(n.value.Layout(), shape); err == nil && !isView {
			n = n.Cast(n.value.DType(), nil)
		}
	}
	shape = slices.Clone(shape)
	return n.view("Reshape", true, func(dst, src *view.View) error {
		dst.Share(src)
		_, err := dst.Layout().Reshape(src.Layout(), shape)
		return err
	})
}

// Bitcast returns the step that reads n's bits as another dtype.
func (n *Node) Bitcast(dt dtype.DType) *Node {
	return n.view("Bitcast", true, func(dst, src *view.View) error { return dst.Bitcast(src, dt) })
}
