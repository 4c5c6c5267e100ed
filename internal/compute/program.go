package compute

import (
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/cast"
	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// A program is a chain of stages. It takes dense inputs through them a strip at a
// time, so that what one stage hands to the next stays in the L1 cache.
type program struct {
	steps  []step
	inputs []input
	result dtype.DType
	// stripLen and tileLen count elements, and cost is that of loop.Tiling.
	stripLen, tileLen, cost int
	temporaries             int
}

// An input is read as dtype dt. A scalar is read once, as a strip of copies.
type input struct {
	dt       dtype.DType
	isScalar bool
}

// A step reads up to three registers and writes another.
type step struct {
	// One of stage and cast is set.
	stage simd.Stage
	cast  *cast.Plan
	// fixUp, if set, corrects the stage's results. It reads the step's inputs again.
	fixUp *fixUp
	out   int
	in    [3]int
}

// A register holds the address of a strip. Register 0 is nil, for an input that a stage lacks.
type registers [firstTemporary + maxTemporaries]unsafe.Pointer

const (
	resultRegister = 1
	firstInput     = 2
	firstTemporary = firstInput + loop.MaxOperands
	// stripBytes lets a few temporaries share the L1 cache with the operands that pass through it.
	stripBytes    = 8 << 10
	stripsPerTile = loop.TileBytes / stripBytes
	// Temporaries take the first three scratch tiles, less two strips for a fix-up.
	programScratch = 3
	maxTemporaries = programScratch*stripsPerTile - 2
)

// A value is a register while a program is built, when each step writes a new one.
type value struct {
	register int
	dt       dtype.DType
}

// A builder makes a program. Until it finishes, step i writes register firstTemporary + i.
type builder struct {
	program
	widest int // the bits of the widest temporary
}

func (b *builder) input(in input) value {
	b.inputs = append(b.inputs, in)
	return value{firstInput + len(b.inputs) - 1, in.dt}
}

// emit adds a step whose result has dtype dt.
func (b *builder) emit(s step, dt dtype.DType, cost int, args ...value) value {
	s.out = firstTemporary + len(b.steps)
	for i, arg := range args {
		s.in[i] = arg.register
	}
	b.steps, b.cost, b.widest = append(b.steps, s), b.cost+cost, max(b.widest, dt.BitSize())
	return value{s.out, dt}
}

// cast rounds v to dt by the default cast.
func (b *builder) cast(v value, dt dtype.DType) value {
	if v.dt == dt {
		return v
	}
	return b.emit(step{cast: cast.Default(dt, v.dt)}, dt, 0, v)
}

func (b *builder) castAll(args []value, dt dtype.DType) []value {
	converted := make([]value, len(args))
	for i, arg := range args {
		if converted[i] = arg; arg.dt.IsFloat() {
			converted[i] = b.cast(arg, dt)
		}
	}
	return converted
}

// finish makes v the result, and lets steps reuse the temporaries that nothing reads again.
func (b *builder) finish(v value) *program {
	if last := len(b.steps) - 1; last < 0 || v.register != b.steps[last].out {
		b.emit(step{cast: cast.Default(v.dt, v.dt)}, v.dt, 0, v)
	}
	lastRead := make([]int, len(b.steps))
	for i, s := range b.steps {
		for _, r := range s.in {
			if r >= firstTemporary {
				lastRead[r-firstTemporary] = i
			}
		}
	}
	var holders []int // of each temporary: the step whose result it has
	for i := range b.steps {
		s := &b.steps[i]
		for k, r := range s.in {
			if r >= firstTemporary {
				s.in[k] = b.steps[r-firstTemporary].out
			}
		}
		if s.out = resultRegister; i == len(b.steps)-1 {
			break
		}
		free := 0
		for free < len(holders) && lastRead[holders[free]] >= i {
			free++
		}
		if free == len(holders) {
			holders = append(holders, 0)
		}
		holders[free], s.out = i, firstTemporary+free
	}

	p := &b.program
	p.result, p.temporaries, p.tileLen = v.dt, len(holders), loop.TileLen(v.dt)
	hasScalar := false
	for _, in := range p.inputs {
		p.tileLen, hasScalar = min(p.tileLen, loop.TileLen(in.dt)), hasScalar || in.isScalar
	}
	// A slow program gets short tiles, so that threads can share it evenly.
	const turnBytes, shortestTile = 128 << 10, 2048
	p.tileLen = min(p.tileLen, max(turnBytes/max(p.cost, 1)&^(shortestTile-1), shortestTile))
	if p.stripLen = p.tileLen; len(p.steps) > 1 || hasScalar || p.steps[0].fixUp != nil {
		p.stripLen = stripBytes * 8 / max(b.widest, 32)
	}
	return p
}

// run takes n elements through the program. The caller has set the registers of the inputs and the result.
func (p *program) run(it *loop.Iter, r *registers, n int) {
	strip := func(i int) unsafe.Pointer { return unsafe.Add(it.Scratch(i/stripsPerTile), i%stripsPerTile*stripBytes) }
	for i := range p.temporaries {
		r[firstTemporary+i] = strip(i)
	}
	for {
		count := min(n, p.stripLen)
		for i := range p.steps {
			s := &p.steps[i]
			out, x, y, z := r[s.out], r[s.in[0]], r[s.in[1]], r[s.in[2]]
			switch {
			case s.cast != nil:
				s.cast.Convert(out, x, count, false)
			case s.fixUp != nil:
				s.fixUp.run(s.stage, out, [3]unsafe.Pointer{x, y, z}, simd.Slice[byte](strip(p.temporaries), count), strip(p.temporaries+1))
			default:
				s.stage.Run(out, x, y, z, count)
			}
		}
		if n -= count; n == 0 {
			return
		}
		r[resultRegister] = unsafe.Add(r[resultRegister], count/8*p.result.BitSize())
		for i, in := range p.inputs {
			if !in.isScalar {
				r[firstInput+i] = unsafe.Add(r[firstInput+i], count/8*in.dt.BitSize())
			}
		}
	}
}

type mapper = loop.Worker[*program]

var mappers loop.Pool[*program]

// mapTo runs the program on each element of dst, to which the inputs broadcast.
func (p *program) mapTo(dst *view.View, inputs ...*view.View) error {
	w := mappers.Get()
	defer mappers.Put(w)
	w.AddOutput(dst)
	for _, v := range inputs {
		w.Add(v)
	}
	err := p.plan(w)
	if err == nil {
		_, err = w.Map(runTile)
	}
	return err
}

// plan is for a worker that has been given the result and then the inputs.
func (p *program) plan(w *mapper) error {
	w.State = p
	return w.Plan(loop.Tiling{Len: p.tileLen, Cost: p.cost, FollowsInputs: true})
}

func runTile(w *mapper) bool {
	var r registers
	p := w.State
	for i, in := range p.inputs {
		if in.isScalar {
			r[firstInput+i] = w.Repeated(1+i, in.dt, min(w.Len, p.stripLen))
		} else {
			r[firstInput+i] = w.In(1+i, in.dt)
		}
	}
	r[resultRegister], _ = w.Out(0, p.result)
	p.run(&w.Iter, &r, w.Len)
	return true
}
