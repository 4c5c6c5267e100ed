// Package compute defines every builtin and reduction, and runs them. Package ops
// is its public face, and is generated from the lists in this one.
//
// A builtin is a definition in float64, and perhaps some faster ways to the same
// bits. compile.go picks among those, and gives a program: a chain of stages that
// package loop runs on each tile.
package compute

import (
	"cmp"
	"fmt"
	"sync/atomic"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/layout"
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

	// result is Bool or I32, or else unset for the operands' dtype.
	result dtype.DType
	// roles has the kinds of each operand that is not data, such as a condition. Data operands share a dtype.
	roles [3]kinds
	// isExact is set if the operands' dtype always holds the result.
	isExact bool
	// picks is set for a function that gives one of its operands, and would pick the same if they were rounded.
	picks bool
	// keepsNaN is set for a function that only moves bits.
	keepsNaN bool
	// oddKeepsSign is set for a function of x and an integer, whose result has the sign of x if that is odd.
	oddKeepsSign bool
	// scales is set if the second operand is an integer that the kernel takes as a float32. Rounding it changes no result.
	scales bool

	// onIntegers, if set, gives the stage for an integer dtype of 8 bits or more, and onBools the one for Bool.
	onIntegers func(dt dtype.DType) simd.Stage
	onBools    func() simd.Stage
	// divides is set if the second operand must have no zero where it is of integers.
	divides bool

	// The rest are faster ways to a result of the operands' dtype.
	kernels kernels
	// stage is for a kernel that takes parameters, or a loop on codes. It returns a zero Stage for a dtype that it lacks.
	stage func(dt dtype.DType) simd.Stage
	// toOdd gives float32s that a narrower float can round as if they were exact.
	toOdd kernels
	// estimate is a stage for F32 that leaves all ones wherever it might round otherwise than the definition.
	estimate estimate
	// withTable has kernels for halves that compute usual results, and look the others up. Only
	// with AVX-512 does that take fewer instructions than the table alone.
	withTable kernels
	// onHalves takes halves as float32s, to within one unit of their last place. It serves where no kernel does.
	onHalves func(out, x, y, z []float32)
	// inSingles is a stage from F32 to F32 that is a few units in the last place from the definition, and takes its place.
	inSingles func() simd.Stage
	// shortKernel is an estimate that holds only for halves as float32s.
	shortKernel *simd.Kernel

	// programs is replaced, never changed, so that readers need no lock.
	programs atomic.Pointer[[]compiled]
}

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
	var room [3]*view.View
	views := viewsOf(room[:0], operands)
	out, key, err := b.prepare((*view.View)(dst), views)
	if err == nil {
		err = b.program(key).mapTo(out, views...)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", b.name, err)
	}
	return (*tensor.Tensor)(out), nil
}

func viewsOf(views []*view.View, operands []*tensor.Tensor) []*view.View {
	for _, t := range operands {
		views = append(views, (*view.View)(t))
	}
	return views
}

// prepare checks everything, and returns dst, or a new tensor in its place.
func (b *Builtin) prepare(dst *view.View, operands []*view.View) (_ *view.View, key signature, err error) {
	var shape layout.Layout
	if key.from, err = checkOperands(&shape, b.kinds(), b.roles, operands); err != nil {
		return nil, key, err
	}
	if key.to = cmp.Or(b.result, key.from); !dst.IsNil() && key.to.IsFloat() {
		key.to = dst.DType()
	}
	for k, v := range operands {
		if key.inputs[k], err = b.inputFor(k, v, key.from, key.to); err != nil {
			return nil, key, err
		}
	}
	dst, err = destination(dst, cmp.Or(b.result, key.from), &shape, view.ScopeOf(operands...))
	if err == nil && !dst.Layout().SameShape(&shape) {
		if err = new(layout.Layout).BroadcastTo(&shape, dst.Layout().Shape()); err != nil {
			err = fmt.Errorf("dst is %s: %w", dst.Describe(), err)
		}
	}
	return dst, key, err
}

// kinds returns what its data operands may be.
func (b *Builtin) kinds() (k kinds) {
	if b.one != nil || b.two != nil || b.three != nil || b.inFormat != nil {
		k |= floats
	}
	if b.onIntegers != nil {
		k |= integers
	}
	if b.onBools != nil {
		k |= bools
	}
	return k
}
