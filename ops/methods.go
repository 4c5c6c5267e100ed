package ops

import (
	"maps"
	"math"
	"sync/atomic"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/cast"
	"github.com/tensorbuf/tensorbuf/internal/planner"
	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// A method is how a call computes a dense run.
type method struct {
	kind   methodKind
	kernel simd.Kernel
	params [3]uint64
	table  unsafe.Pointer
}

type methodKind uint8

const (
	inFloat64 methodKind = iota
	byKernel
	byHalves
	bySigns
	byCodes
	byEstimate
	byTable
	withLongInteger
)

// choose sets the method and its dtypes, and returns the length of a chunk.
func (c *call) choose() int {
	to := c.dst.DType()
	if kind := c.kindOnCodes(); kind != inFloat64 && (to == c.from || to == dtype.Bool) {
		for i := range c.arity {
			if c.in[i] = c.from; c.roles[i] == boolOperand {
				c.in[i] = dtype.Bool
			}
		}
		if c.out, c.method.kind = to, kind; kind == byHalves || kind == byEstimate {
			return 8192
		}
		if c.method.kernel = c.kernels.of(c.from); c.params != nil {
			c.method.params = c.params(c.from)
		}
		return planner.TileBytes * 8 / c.from.BitSize()
	}
	if c.arity == 1 && c.from.BitSize() <= 16 && to.BitSize() >= 8 && to.BitSize() <= 32 {
		if c.in[0], c.out = c.from, to; !isHalf(c.from) {
			c.in[0] = dtype.BF16 // which holds every narrower float
		}
		c.method.kind, c.method.table = byTable, c.table()
		return 16384
	}
	c.in, c.out = [3]dtype.DType{dtype.F64, dtype.F64, dtype.F64}, dtype.F64
	if n := c.operands[1].DType(); c.oddKeepsSign && n.BitSize() == 64 {
		c.method.kind, c.in[1] = withLongInteger, n
	}
	return 2048
}

// kindOnCodes returns the method that reads the operands as they are, or inFloat64 if there is none.
func (c *call) kindOnCodes() methodKind {
	switch {
	case c.from.BitSize() < 16:
	case c.kernels.of(c.from) != simd.None:
		return byKernel
	case c.signs != signMove{}:
		return bySigns
	case c.codes[0] != nil:
		return byCodes
	case c.halves != nil && isHalf(c.from):
		return byHalves
	case c.estimate.kernel != simd.None && c.from == dtype.F32 && simd.Enabled():
		return byEstimate
	}
	return inFloat64
}

func slice[T any](p unsafe.Pointer, n int) []T {
	if p == nil {
		return nil
	}
	return unsafe.Slice((*T)(p), n)
}

// compute writes n results to out, which may be an operand.
func (c *call) compute(out unsafe.Pointer, in *[3]unsafe.Pointer, n int) {
	switch c.method.kind {
	case byKernel:
		c.runKernel(out, in, n)
	case byHalves:
		c.halves(c.from, slice[uint16](out, n), slice[uint16](in[0], n), slice[uint16](in[1], n), slice[uint16](in[2], n))
	case bySigns:
		parts := n * c.from.BitSize() / 16
		c.signs.run(c.from, slice[uint16](out, parts), slice[uint16](in[0], parts), slice[uint16](in[c.arity-1], parts))
	case byCodes:
		c.codes[c.from.BitSize()/32](c.from, out, *in, n)
	case byEstimate:
		c.estimate.run(slice[float32](out, n), slice[float32](in[0], n), c.one)
	case byTable:
		switch codes := slice[uint16](in[0], n); c.out.BitSize() {
		case 8:
			cast.LookUp(slice[uint8](out, n), codes, slice[uint8](c.method.table, 1<<16))
		case 16:
			cast.LookUp(slice[uint16](out, n), codes, slice[uint16](c.method.table, 1<<16))
		default:
			cast.LookUp(slice[uint32](out, n), codes, slice[uint32](c.method.table, 1<<16))
		}
	case withLongInteger:
		if c.in[1] == dtype.I64 {
			evaluateLong(c.two, slice[float64](out, n), slice[float64](in[0], n), slice[int64](in[1], n))
		} else {
			evaluateLong(c.two, slice[float64](out, n), slice[float64](in[0], n), slice[uint64](in[1], n))
		}
	default:
		c.evaluate(slice[float64](out, n), slice[float64](in[0], n), slice[float64](in[1], n), slice[float64](in[2], n))
	}
}

// runKernel gives the kernel whole steps, as work in place needs, and pads the last.
func (c *call) runKernel(out unsafe.Pointer, in *[3]unsafe.Pointer, n int) {
	k := c.method.kernel
	var params [3]simd.Vector
	for i, p := range c.method.params {
		params[i] = simd.Vector{p, p, p, p, p, p, p, p}
	}
	run := func(out, x, y, z unsafe.Pointer, n int) {
		if c.arity == 1 {
			y = x
		}
		k.Run(&simd.Args{Dst: out, Src: x, Aux: y, SrcPitch: int(uintptr(z) - uintptr(y)), Params: unsafe.Pointer(&params), N: n, Rows: 1})
	}
	whole := n &^ (k.Step() - 1)
	if whole > 0 {
		run(out, in[0], in[1], in[2], whole)
	}
	if whole == n {
		return
	}
	var padded [4][256]byte
	for i := range c.arity {
		size := c.in[i].BitSize() / 8
		copy(padded[i][:], slice[byte](in[i], n*size)[whole*size:])
	}
	run(unsafe.Pointer(&padded[3]), unsafe.Pointer(&padded[0]), unsafe.Pointer(&padded[1]), unsafe.Pointer(&padded[2]), k.Step())
	size := c.out.BitSize() / 8
	copy(slice[byte](out, n*size)[whole*size:], padded[3][:])
}

// evaluate is the definition: it leaves values that the cast to dst rounds as it would the exact ones.
func (c *call) evaluate(out, x, y, z []float64) {
	to := c.dst.DType()
	if c.usual != nil {
		orElse(out, x, y, c.usual, c.two)
		return
	}
	if c.rest == nil && c.inFormat == nil && !c.keepsNaN { // the commonest kinds, without the choices
		switch one, two, three := c.one, c.two, c.three; {
		case one != nil:
			for i := range out {
				out[i] = canonical(one(x[i]))
			}
		case two != nil:
			for i := range out {
				out[i] = canonical(two(x[i], y[i]))
			}
		default:
			for i := range out {
				out[i] = canonical(three(x[i], y[i], z[i]))
			}
		}
		return
	}
	for i := range out {
		var r, second, third float64
		if y != nil {
			second = y[i]
		}
		switch {
		case c.one != nil:
			r = c.one(x[i])
		case c.two != nil:
			r = c.two(x[i], second)
		case c.three != nil:
			third = z[i]
			r = c.three(x[i], second, third)
		default:
			r = c.inFormat(x[i], second, c.from, to)
		}
		if math.IsNaN(r) && !c.keepsNaN {
			r = canonical(r)
		} else if c.rest != nil && to != dtype.F64 {
			r = toOdd(r, c.rest(x[i], second, third, r))
		}
		out[i] = r
	}
}

// evaluateLong is evaluate for oddKeepsSign. From 2^53 every float64 is even, so it takes the parity from the integer.
func evaluateLong[N int64 | uint64](two func(x, n float64) float64, out, x []float64, n []N) {
	for i := range out {
		if rounded := float64(n[i]); math.Abs(rounded) >= 0x1p53 && n[i]&1 != 0 {
			out[i] = canonical(math.Copysign(two(math.Abs(x[i]), rounded), x[i]))
		} else {
			out[i] = canonical(two(x[i], rounded))
		}
	}
}

// canonical gives every NaN one code, since CPUs disagree on its sign.
func canonical(x float64) float64 {
	if math.IsNaN(x) {
		return math.Float64frombits(0x7ff8 << 48)
	}
	return x
}

// toOdd moves an inexact result to its neighbour with an odd last bit, on the side of the exact one.
func toOdd(r, rest float64) float64 {
	bits := math.Float64bits(r)
	if bits&1 != 0 || r == 0 || math.IsInf(r, 0) || !(math.Abs(rest) > 0) {
		return r
	}
	if math.Signbit(rest) == math.Signbit(r) {
		return math.Float64frombits(bits + 1)
	}
	return math.Float64frombits(bits - 1)
}

type tableKey struct {
	name     string
	from, to dtype.DType
}

// tables is replaced, never changed, so that readers need no lock.
var tables atomic.Pointer[map[tableKey]unsafe.Pointer]

// table returns the results for all 65,536 codes, which it works out on first use.
func (c *call) table() unsafe.Pointer {
	key := tableKey{c.name, c.from, c.out}
	var table unsafe.Pointer
	for {
		old, next := tables.Load(), map[tableKey]unsafe.Pointer(nil)
		if old != nil {
			if next = *old; next[key] != nil {
				return next[key]
			}
		}
		if table == nil {
			table = c.tabulate()
		}
		grown := map[tableKey]unsafe.Pointer{key: table}
		maps.Copy(grown, next)
		tables.CompareAndSwap(old, &grown)
	}
}

func (c *call) tabulate() unsafe.Pointer {
	const n = 1 << 16
	codes, values, results := make([]uint16, n), make([]float64, n), make([]byte, n*c.out.BitSize()/8)
	for i := range codes {
		codes[i] = uint16(i)
	}
	cast.Default(dtype.F64, c.in[0]).Convert(view.Pointer(values), view.Pointer(codes), n, false)
	c.evaluate(values, values, nil, nil)
	cast.Default(c.out, dtype.F64).Convert(view.Pointer(results), view.Pointer(values), n, false)
	return view.Pointer(results)
}
