// Package compute defines every builtin and reduction, and runs them. Package ops
// is its public face, and is generated from the lists in this one.
//
// A builtin is a definition in float64, and perhaps some faster ways to the same
// bits. compile.go picks among those, and gives a program: a chain of stages that
// package loop runs on each tile.
package compute

import (
	"fmt"
	"sync/atomic"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/internal/memory"
	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

//go:generate go run ./gen

// A Builtin is a function of one element from each operand. Each exported one becomes a function of ops.
type Builtin struct {
	name string
	// args names the operands for the generator.
	args string

	// One of these defines the function, in float64. A Bool result is 0 or 1.
	one   func(x float64) float64
	two   func(x, y float64) float64
	three func(x, y, z float64) float64
	// inFormat is for a function that depends on the operands' or the result's dtype.
	inFormat func(x, y float64, from, to dtype.DType) float64
	// fastLoop, if set, does what two does until it meets an unusual element, and returns how many it did.
	fastLoop func(out, x, y []float64) int
	// residual, if set, has the sign of the exact result less the float64 one.
	residual func(x, y, z, result float64) float64

	// result is Bool or I32, or else unset for a float.
	result dtype.DType
	// roles says which operands are not floats.
	roles [3]role
	// isExact is set if the operands' dtype always holds the result.
	isExact bool
	// keepsNaN is set for a function that only moves bits.
	keepsNaN bool
	// oddKeepsSign is set for a function of x and an integer, whose result has the sign of x if that is odd.
	oddKeepsSign bool

	// The rest are faster ways to a result of the operands' dtype.
	kernels kernels
	// stage is for a kernel that takes parameters, or a loop on codes. It returns a zero Stage for a dtype that it lacks.
	stage func(dt dtype.DType) simd.Stage
	// toOdd gives float32s that a narrower float can round as if they were exact.
	toOdd kernels
	// estimate is a stage for F32 that leaves all ones wherever it might round otherwise than the definition.
	estimate estimate
	// onHalves takes halves as float32s, to within one unit of their last place. It serves where no kernel does.
	onHalves func(out, x, y, z []float32)
	// shortKernel is an estimate that holds only for halves as float32s.
	shortKernel *simd.Kernel

	// programs is replaced, never changed, so that readers need no lock.
	programs atomic.Pointer[[]compiled]
}

type role uint8

const (
	floatOperand role = iota
	integerOperand
	boolOperand
)

// kernels has one for each float of 16 bits or more, or nil.
type kernels struct{ f16, bf16, f32, f64 *simd.Kernel }

func (k kernels) of(dt dtype.DType) *simd.Kernel { return byDType(dt, k.f16, k.bf16, k.f32, k.f64) }

// byDType picks what serves a dtype, or zero if it is not one of the floats of 16 bits or more.
func byDType[T any](dt dtype.DType, f16, bf16, f32, f64 T) (none T) {
	switch dt {
	case dtype.F16:
		return f16
	case dtype.BF16:
		return bf16
	case dtype.F32:
		return f32
	case dtype.F64:
		return f64
	}
	return none
}

// withParams returns the stage of a kernel that may be nil.
func withParams[P any](k *simd.With[P], params *P, portable simd.Loop) simd.Stage {
	if k == nil {
		return simd.Stage{}
	}
	return k.Stage(params, portable)
}

func isHalf(dt dtype.DType) bool { return dt == dtype.F16 || dt == dtype.BF16 }

// Apply runs the builtin, and returns dst, or a new tensor if that is nil.
func (b *Builtin) Apply(dst *tensor.Tensor, operands ...*tensor.Tensor) (*tensor.Tensor, error) {
	dst, err := b.prepare(dst, operands)
	if err == nil {
		var types [3]dtype.DType
		for i, t := range operands {
			types[i] = t.DType()
		}
		err = b.program(dst.DType(), types).mapTo(dst, operands)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", b.name, err)
	}
	return dst, nil
}

// prepare checks everything, and returns dst, or a new tensor in its place.
func (b *Builtin) prepare(dst *tensor.Tensor, operands []*tensor.Tensor) (*tensor.Tensor, error) {
	var shape layout.Layout
	from, err := checkOperands(&shape, b.roles, operands)
	if err != nil {
		return nil, err
	}
	out, err := destination((*view.View)(dst), b.result, from, &shape)
	if err == nil && !out.Layout().SameShape(&shape) {
		if err = new(layout.Layout).BroadcastTo(&shape, out.Layout().Shape()); err != nil {
			err = fmt.Errorf("dst is %s: %w", out.Describe(), err)
		}
	}
	return (*tensor.Tensor)(out), err
}

// checkOperands returns the dtype of the floats among them, and sets shape to the row-major one that they broadcast to.
func checkOperands(shape *layout.Layout, roles [3]role, operands []*tensor.Tensor) (from dtype.DType, _ error) {
	for i, t := range operands {
		v := (*view.View)(t)
		if err := v.Check(); err != nil {
			return 0, err
		}
		dt, r := v.DType(), roles[i]
		if ok := [...]bool{dt.IsFloat(), dt.IsInteger(), dt == dtype.Bool}[r]; !ok {
			return 0, fmt.Errorf("%w: %s must be of %s", dtype.ErrElementType, v.Describe(), [...]string{"floats", "integers", "Bool"}[r])
		}
		if r == floatOperand {
			if from != 0 && from != dt {
				return 0, fmt.Errorf("%w: the operands are %v and %v; cast one to the other's dtype", dtype.ErrElementType, from, dt)
			}
			from = dt
		}
		if i == 0 {
			shape.Set(0, v.Layout().Shape(), nil)
		} else if before := *shape; !shape.SameShape(v.Layout()) {
			if err := shape.Broadcast(before.Shape(), v.Layout().Shape()); err != nil {
				return 0, err
			}
		}
	}
	return from, nil
}

// destination checks dst, or allocates it. Unless result is set, it is any float, and by default from.
func destination(dst *view.View, result, from dtype.DType, shape *layout.Layout) (*view.View, error) {
	if dst == nil {
		if result == 0 {
			result = from
		}
		dst = new(view.View)
		*dst.Layout() = *shape
		return dst, dst.Allocate(result, memory.Unzeroed)
	}
	if err := dst.Check(); err != nil {
		return nil, fmt.Errorf("dst: %w", err)
	}
	if result == 0 && !dst.DType().IsFloat() {
		return nil, fmt.Errorf("%w: dst must be of floats, not %s", dtype.ErrElementType, dst.Describe())
	}
	if result != 0 && dst.DType() != result {
		return nil, fmt.Errorf("%w: dst must be of %v, not %s", dtype.ErrElementType, result, dst.Describe())
	}
	return dst, dst.CheckWritable()
}

var mappers loop.Pool[*program]

// mapTo runs the program on each element of dst, to which the operands broadcast.
func (p *program) mapTo(dst *tensor.Tensor, operands []*tensor.Tensor) error {
	w := mappers.Get()
	defer mappers.Put(w)
	w.State = p
	w.AddOutput((*view.View)(dst))
	for _, t := range operands {
		w.Add((*view.View)(t))
	}
	if err := w.Plan(loop.Tiling{Len: p.tileLen, Cost: p.cost}); err != nil {
		return err
	}
	_, err := w.Map(func(w *loop.Worker[*program]) bool {
		var r registers
		for i, dt := range w.State.inputs {
			r[firstInput+i] = w.In(1+i, dt)
		}
		r[resultRegister], _ = w.Out(0, w.State.result)
		w.State.run(&w.Iter, &r, w.Len)
		return true
	})
	return err
}
