package compute

import (
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/cast"
	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/internal/simd"
)

// A program is a chain of stages. It takes dense inputs through them a strip at a
// time, so that what one stage hands to the next stays in the L1 cache.
type program struct {
	steps  []step
	inputs []dtype.DType
	result dtype.DType
	// stripLen and tileLen count elements, and cost is that of loop.Tiling.
	stripLen, tileLen, cost int
	temporaries             int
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
	// Temporaries take the first two scratch tiles, less two strips for a fix-up.
	programScratch = 2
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

func (b *builder) input(dt dtype.DType) value {
	b.inputs = append(b.inputs, dt)
	return value{firstInput + len(b.inputs) - 1, dt}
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
	for _, dt := range p.inputs {
		p.tileLen = min(p.tileLen, loop.TileLen(dt))
	}
	// A slow program gets short tiles, so that threads can share it evenly.
	const turnBytes, shortestTile = 128 << 10, 2048
	p.tileLen = min(p.tileLen, max(turnBytes/max(p.cost, 1)&^(shortestTile-1), shortestTile))
	if p.stripLen = p.tileLen; len(p.steps) > 1 || p.steps[0].fixUp != nil {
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
		for i, dt := range p.inputs {
			r[firstInput+i] = unsafe.Add(r[firstInput+i], count/8*dt.BitSize())
		}
	}
}
