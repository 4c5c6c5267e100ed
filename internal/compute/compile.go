package compute

import (
	"math"
	"slices"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/cast"
	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/internal/simd"
)

// What each way of computing an element costs, in the units of loop.Tiling.
const (
	kernelCost     = 1
	tableCost      = 4
	estimateCost   = 12
	definitionCost = 64
)

// A signature is all that a builtin's program depends on.
type signature struct {
	tier simd.Tier
	// from is the dtype of the data operands, and to that of the result.
	from, to dtype.DType
	inputs   [3]input
}

type compiled struct {
	signature
	*program
}

// program returns the one for a signature, on the current tier.
func (b *Builtin) program(key signature) *program {
	key.tier = simd.Current()
	var known []compiled
	if list := b.programs.Load(); list != nil {
		known = *list
	}
	for i := range known {
		if known[i].signature == key {
			return known[i].program
		}
	}
	var p builder
	var args []value
	for _, in := range key.inputs {
		if in.dt != 0 {
			args = append(args, p.input(in))
		}
	}
	c := compiled{key, p.finish(p.apply(b, key.from, key.to, args))}
	b.programs.Store(new(append(slices.Clip(known), c))) // if a race loses it, it is built again
	return c.program
}

// runDense applies the builtin to n dense elements of dt from each operand.
func (b *Builtin) runDense(it *loop.Iter, dt dtype.DType, n int, out unsafe.Pointer, operands ...unsafe.Pointer) {
	r, key := registers{resultRegister: out}, signature{from: dt, to: dt}
	for i, p := range operands {
		r[firstInput+i], key.inputs[i].dt = p, dt
	}
	b.program(key).run(it, &r, n)
}

// direct returns the stage that reads operands of dt as they are, and gives the builtin's own result, if there is one.
func (b *Builtin) direct(dt dtype.DType) (s simd.Stage, ok bool) {
	if s = b.kernels.of(dt).Stage(nil); !s.CanRun() && b.stage != nil && dt.BitSize() >= 16 {
		s = b.stage(dt)
	}
	return s, s.CanRun()
}

// apply adds the steps of a builtin whose result is rounded once to dtype to. It takes the first way that serves.
func (p *builder) apply(b *Builtin, from, to dtype.DType, args []value) value {
	switch {
	case from == dtype.Bool:
		return p.stage(b.onBools(), to, args)
	case from.IsInteger():
		return p.applyToIntegers(b, from, to, args)
	case !slices.ContainsFunc(args, func(v value) bool { return v.dt.IsFloat() && v.dt != from }):
	case b.inFormat != nil:
		return p.cast(p.define(b, from, to, args), to)
	default: // A scalar needs float32.
		from, args = dtype.F32, p.castAll(args, dtype.F32)
	}
	if b.scales && simd.Enabled() {
		args = []value{args[0], p.cast(args[1], dtype.F32)}
	}
	if s, ok := b.direct(from); ok && b.result != 0 {
		return p.stage(s, to, args)
	} else if ok && (to == from || b.isExact) {
		return p.cast(p.stage(s, from, args), to)
	}
	if from == dtype.F32 && to == from && b.inSingles != nil {
		return p.emit(step{stage: b.inSingles()}, to, estimateCost, args...)
	}
	if isHalf(from) && (to == from || b.isExact) {
		if s := b.shortKernel.Stage(nil); s.CanRun() {
			return p.cast(p.emit(step{stage: s, fixUp: newFixUp(b, dtype.F32, dtype.F32)}, dtype.F32, estimateCost, p.castAll(args, dtype.F32)...), to)
		}
		if b.onHalves != nil {
			return p.cast(p.emit(step{stage: b.estimate.wrap(onSingles(b.onHalves))}, dtype.F32, estimateCost, p.castAll(args, dtype.F32)...), to)
		}
	}

	// A kernel for a wider float gives the definition's result in that float.
	work := dtype.F32
	if from == dtype.F64 || to == dtype.F64 {
		work = dtype.F64
	}
	s, hasKernel := b.direct(work)
	// F8E8M0 rounds up, so its boundaries are not ties.
	canWiden := b.inFormat == nil && to != dtype.F8E8M0
	narrows := to.IsFloat() && to != work && !b.isExact
	switch odd, ownOdd := b.toOdd.f32.Stage(nil), b.toOdd.of(from).Stage(nil); {
	case canWiden && narrows && work == dtype.F32 && ownOdd.CanRun():
		return p.cast(p.stage(ownOdd, work, args), to)
	case len(args) == 1 && from.BitSize() <= 16 && to.BitSize() >= 8 && (narrows || !hasKernel || !canWiden):
		return p.lookUp(b, to, args[0])
	case canWiden && narrows && work == dtype.F32 && odd.CanRun():
		return p.cast(p.stage(odd, work, p.castAll(args, work)), to)
	case canWiden && hasKernel && b.result != 0:
		return p.stage(s, to, p.castAll(args, work))
	case canWiden && hasKernel && !narrows:
		return p.cast(p.stage(s, work, p.castAll(args, work)), to)
	case canWiden && hasKernel && simd.Enabled():
		return p.cast(p.emit(step{stage: s, fixUp: newFixUp(b, work, to)}, work, kernelCost, p.castAll(args, work)...), to)
	case canWiden && work == dtype.F32 && b.estimate.kernel != nil && simd.Enabled():
		if b.oddKeepsSign {
			return p.cast(p.estimateWithInteger(b, to, args[0], args[1]), to)
		}
		return p.cast(p.emit(step{stage: b.estimate.stage(), fixUp: newFixUp(b, work, to)}, work, estimateCost, p.castAll(args, work)...), to)
	}
	return p.cast(p.define(b, from, to, args), to)
}

// applyToIntegers gives integers of less than a byte a byte each, and wraps the result.
func (p *builder) applyToIntegers(b *Builtin, from, to dtype.DType, args []value) value {
	if from.BitSize() >= 8 {
		return p.stage(b.onIntegers(from), to, args)
	}
	args = slices.Clone(args)
	for i, arg := range args {
		if b.roles[i] == 0 {
			args[i] = p.cast(arg, dtype.I8)
		}
	}
	if to != from {
		return p.stage(b.onIntegers(dtype.I8), to, args)
	}
	wrap, _ := cast.Lookup(to, dtype.I8, dtype.NoSaturate) // which every pair of integers has
	return p.emit(step{cast: wrap}, to, 0, p.stage(b.onIntegers(dtype.I8), dtype.I8, args))
}

// stage adds a kernel or a loop on codes. One that takes two operands may serve a builtin of one.
func (p *builder) stage(s simd.Stage, dt dtype.DType, args []value) value {
	if len(args) == 1 {
		args = []value{args[0], args[0]}
	}
	return p.emit(step{stage: s}, dt, kernelCost, args...)
}

func onSingles(f func(out, x, y, z []float32)) simd.Stage {
	return simd.Portable(nil, func(out, x, y, z, _ unsafe.Pointer, n int) {
		f(simd.Slice[float32](out, n), simd.Slice[float32](x, n), simd.Slice[float32](y, n), simd.Slice[float32](z, n))
	})
}

// An estimate is a kernel for a function of F32, and the parameters that pick the function.
type estimate struct {
	kernel  *simd.With[simd.EstimateParams]
	variant float64
	// around, if set, wraps the kernel, or onHalves, in a stage that may take a quicker way to the same bits.
	around func(simd.Stage) simd.Stage
}

func (e estimate) stage() simd.Stage {
	return e.wrap(e.kernel.Stage(&simd.EstimateParams{
		Variant: simd.SplatFloat64(e.variant),
		Limit:   simd.SplatFloat32(float32(125 / math.Abs(e.variant))),
	}, nil))
}

func (e estimate) wrap(s simd.Stage) simd.Stage {
	if e.around == nil || !simd.Enabled() {
		return s
	}
	return e.around(s)
}
