package ops

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/memory"
	"github.com/tensorbuf/tensorbuf/internal/parallel"
	"github.com/tensorbuf/tensorbuf/internal/planner"
	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// A builtin is a function of one element from each operand.
type builtin struct {
	name string
	// One of these defines the function, in float64. A Bool result is 0 or 1.
	one   func(x float64) float64
	two   func(x, y float64) float64
	three func(x, y, z float64) float64
	// inFormat is for a function that depends on the operands' or the result's dtype.
	inFormat func(x, y float64, from, to dtype.DType) float64
	// usual, if set, is a quicker loop for two, as [orElse] takes.
	usual func(out, x, y []float64) int
	// rest, if set, has the sign of the exact result less the float64 one.
	rest func(x, y, z, result float64) float64

	// result is Bool or I32, or else unset for a float.
	result dtype.DType
	// roles says which operands are not floats.
	roles [3]role
	// keepsNaN is set for a function that only moves bits.
	keepsNaN bool
	// oddKeepsSign is set for a function of x and an integer, whose result has the sign of x if that is odd.
	oddKeepsSign bool

	// The rest are faster ways, the same on every tier, to a result of the operands' dtype.
	kernels kernels
	params  func(dt dtype.DType) [3]uint64 // each repeats through a parameter vector
	// halves, if set, is a loop on the codes of F16 or BF16 that serves wherever no kernel does.
	halves   func(dt dtype.DType, out, x, y, z []uint16)
	codes    codeLoops
	signs    signMove
	estimate estimate
}

type role uint8

const (
	floatOperand role = iota
	integerOperand
	boolOperand
)

type kernels struct{ f16, bf16, f32 simd.Kernel }

func (k kernels) of(dt dtype.DType) simd.Kernel {
	switch {
	case !simd.Enabled():
	case dt == dtype.F16:
		return k.f16
	case dt == dtype.BF16:
		return k.bf16
	case dt == dtype.F32:
		return k.f32
	}
	return simd.None
}

func isHalf(dt dtype.DType) bool { return dt == dtype.F16 || dt == dtype.BF16 }

// A call is a builtin on particular views, all of dst's shape.
type call struct {
	builtin
	dst      view.View
	operands [3]view.View
	arity    int
	from     dtype.DType // of the float operands

	method method
	// The dtypes in which the method reads and writes.
	in     [3]dtype.DType
	out    dtype.DType
	chunks layout.Chunks
}

// apply is every elementwise function.
func (b *builtin) apply(dst *tensor.Tensor, operands ...*tensor.Tensor) (*tensor.Tensor, error) {
	c := call{builtin: *b, arity: len(operands)}
	dst, err := c.prepare(dst, operands)
	if err == nil && dst.Len() > 0 {
		held := [...]*view.View{&c.dst, &c.operands[0], &c.operands[1], &c.operands[2]}
		err = view.Holding(held[:], c.run)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", b.name, err)
	}
	return dst, nil
}

// prepare checks everything, and returns dst, or a new tensor in its place.
func (c *call) prepare(dst *tensor.Tensor, operands []*tensor.Tensor) (*tensor.Tensor, error) {
	var shape layout.Layout
	if err := c.checkOperands(&shape, operands); err != nil {
		return nil, err
	}
	out, err := destination((*view.View)(dst), c.result, c.from, &shape)
	if err != nil {
		return nil, err
	}
	c.dst = *out
	for i, t := range operands {
		v := (*view.View)(t)
		c.operands[i].Share(v)
		if err := c.operands[i].Layout().BroadcastTo(v.Layout(), out.Layout().Shape()); err != nil {
			return nil, fmt.Errorf("dst is %s: %w", out.Describe(), err)
		}
		if out.Layout().Len() > 0 && planner.Overlap(out, v) && !planner.SameElements(out, &c.operands[i]) {
			// Writing one element would spoil another before it is read.
			if err := detach(&c.operands[i]); err != nil {
				return nil, err
			}
		}
	}
	return (*tensor.Tensor)(out), nil
}

// detach points v, which is not empty, at a copy of its elements. Axes that
// are broadcast stay so, and cost no memory.
func detach(v *view.View) error {
	whole := *v.Layout()
	distinct := slices.Clone(whole.Shape())
	for axis, stride := range whole.Strides() {
		if stride == 0 {
			distinct[axis] = 1
		}
	}
	source := *v
	source.Layout().Set(whole.Offset(), distinct, whole.Strides())
	clone, err := (*tensor.Tensor)(&source).Clone()
	if err != nil {
		return err
	}
	v.Share((*view.View)(clone))
	return v.Layout().BroadcastTo((*view.View)(clone).Layout(), whole.Shape())
}

// checkOperands sets shape to the row-major one that they broadcast to.
func (c *call) checkOperands(shape *layout.Layout, operands []*tensor.Tensor) error {
	for i, t := range operands {
		v := (*view.View)(t)
		if err := c.checkOperand(v, c.roles[i]); err != nil {
			return err
		}
		if i == 0 {
			shape.Set(0, v.Layout().Shape(), nil)
		} else if before := *shape; !shape.SameShape(v.Layout()) {
			if err := shape.Broadcast(before.Shape(), v.Layout().Shape()); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *call) checkOperand(v *view.View, r role) error {
	if err := v.Check(); err != nil {
		return err
	}
	dt := v.DType()
	if ok := [...]bool{dt.IsFloat(), dt.IsInteger(), dt == dtype.Bool}[r]; !ok {
		return fmt.Errorf("%w: %s must be of %s", dtype.ErrElementType, v.Describe(), [...]string{"floats", "integers", "Bool"}[r])
	}
	if r == floatOperand {
		if c.from != 0 && c.from != dt {
			return fmt.Errorf("%w: the operands are %v and %v; cast one to the other's dtype", dtype.ErrElementType, c.from, dt)
		}
		c.from = dt
	}
	return nil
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

var calls parallel.Pool[call]

func (c *call) run() error {
	c.chunks = layout.NewChunks(c.dst.Layout().Shape(), c.choose())
	// A chunk is a few microseconds of work. Chunks of a sub-byte dst may share a byte.
	if n := c.chunks.Count(); n < 4 || c.dst.DType().BitSize() < 8 || parallel.Threads() == 1 {
		c.runChunks(0, n)
	} else {
		share(&calls, c, n, (*call).runChunks)
	}
	return nil
}

// tiles are taken when first needed. The last is for the result.
type tiles [4]*planner.Tile

func (t *tiles) get(i int) unsafe.Pointer {
	if t[i] == nil {
		t[i] = planner.NewTile()
	}
	return unsafe.Pointer(t[i])
}

func (t *tiles) release() {
	for _, tile := range t {
		if tile != nil {
			tile.Release()
		}
	}
}

// inPlace returns the memory of a chunk, if it is dense elements of dt. They
// must be aligned too, unless only a kernel will touch them.
func inPlace(chunk *view.View, dt dtype.DType, forKernel bool) unsafe.Pointer {
	if chunk.DType() != dt || !chunk.IsContiguous() {
		return nil
	}
	if p := view.Pointer(chunk.Dense()); forKernel || uintptr(p)&uintptr(dt.BitSize()/8-1) == 0 {
		return p
	}
	return nil
}

func (c *call) runChunks(first, stop int) bool {
	var t tiles
	defer t.release()
	// filled tells what each tile holds, so that a broadcast operand is not read again.
	var filled [3]struct{ offset, n int }
	for i := first; i < stop; i++ {
		dst := planner.Chunk(&c.dst, &c.chunks, i)
		n := dst.Layout().Len()
		var in [3]unsafe.Pointer
		for k := range c.arity {
			chunk := planner.Chunk(&c.operands[k], &c.chunks, i)
			if in[k] = inPlace(&chunk, c.in[k], c.method.kind == byKernel); in[k] != nil {
				continue
			}
			if in[k] = t.get(k); filled[k].offset != chunk.Layout().Offset() || filled[k].n < n {
				load(in[k], c.in[k], &chunk)
				filled[k].offset, filled[k].n = chunk.Layout().Offset(), n
			}
		}
		if out := inPlace(&dst, c.out, c.method.kind == byKernel); out != nil {
			c.compute(out, &in, n)
			continue
		}
		c.compute(t.get(3), &in, n)
		write(dst, t.get(3), c.out)
	}
	return true
}
