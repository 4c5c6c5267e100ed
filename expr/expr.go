// Package expr chains casts, views, builtins and reductions, with one error check
// at the end.
//
// An expression gives the bits that its steps would give one by one, through
// package ops and [tensor.Tensor.Cast]. It is faster because a run of elementwise
// steps is one pass over memory, together with a reduction that follows it. A
// part that is used twice is computed once.
//
// Each function of ops that has one result is a method here, whose receiver is
// its first operand. ops.Select is [Expr.Where], since [Expr.Select] is a view.
package expr

import (
	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/compute"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// Expr is a computation that has not run. It never changes, so it may be reused,
// and evaluated by several goroutines at once. If a step is wrong, the expression
// carries that error, with the step's name, to [Expr.Eval].
type Expr struct{ node *compute.Node }

// Of is a tensor as an expression. Its elements are read at each evaluation.
func Of(t *tensor.Tensor) Expr { return Expr{compute.Leaf(t)} }

// Const is a scalar that takes the dtype of the operands beside it. Beside floats
// it counts as a float32, or a float64 beside F64. Beside integers it must be a
// whole number that fits. On its own it is F64.
func Const(v float64) Expr { return Expr{compute.Constant(v)} }

// Cast is [tensor.Tensor.Cast].
func (e Expr) Cast(dt dtype.DType, opts ...dtype.Option) Expr { return Expr{e.node.Cast(dt, opts)} }

// Err returns the first error of dtype or shape among the steps so far, without evaluating them.
func (e Expr) Err() error { return e.node.Err() }

// Eval runs the steps, and returns a new row-major tensor. If any tensor of the
// expression is in a [tensor.Scope], so is the result.
func (e Expr) Eval() (*tensor.Tensor, error) { return e.node.Eval() }

// EvalInto is [Expr.Eval] and then [tensor.Copy] into dst, without the tensor between
// them. dst may be one that the expression reads. An error leaves dst as it was,
// unless it comes from a [dtype.Strict] cast that is the last step.
func (e Expr) EvalInto(dst *tensor.Tensor) error { return e.node.EvalInto(dst) }
