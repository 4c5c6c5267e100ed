package compute

import (
	"bytes"
	"cmp"
	"math"
	"sync"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/cast"
	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// This file has the three uses of a builtin's definition: on every element, on
// every code of a half to make a table, and on the few elements that a kernel leaves.

// define adds the definition as a step. Casting its float64s to dtype to rounds them as it would the exact results.
func (p *builder) define(b *Builtin, from, to dtype.DType, args []value) value {
	evaluate := func(out, x, y, z, _ unsafe.Pointer, n int) {
		b.evaluate(from, to, simd.Slice[float64](out, n), simd.Slice[float64](x, n), simd.Slice[float64](y, n), simd.Slice[float64](z, n))
	}
	wide := make([]value, len(args))
	for i, arg := range args {
		switch {
		case b.oddKeepsSign && arg.dt == dtype.I64:
			wide[i], evaluate = arg, withLongInteger[int64](b.two)
		case b.oddKeepsSign && arg.dt == dtype.U64:
			wide[i], evaluate = arg, withLongInteger[uint64](b.two)
		default:
			wide[i] = p.cast(arg, dtype.F64)
		}
	}
	return p.emit(step{stage: simd.Portable(nil, evaluate)}, dtype.F64, definitionCost, wide...)
}

func (b *Builtin) evaluate(from, to dtype.DType, out, x, y, z []float64) {
	// The commonest kinds have loops of their own, without the choices.
	switch one, two, three := b.one, b.two, b.three; {
	case b.fastLoop != nil:
		orElse(out, x, y, b.fastLoop, two)
	case b.residual == nil && !b.keepsNaN && one != nil:
		for i := range out {
			out[i] = canonical(one(x[i]))
		}
	case b.residual == nil && !b.keepsNaN && two != nil:
		for i := range out {
			out[i] = canonical(two(x[i], y[i]))
		}
	case b.residual == nil && !b.keepsNaN && three != nil:
		for i := range out {
			out[i] = canonical(three(x[i], y[i], z[i]))
		}
	default:
		for i := range out {
			var second, third float64
			if y != nil {
				second = y[i]
			}
			if z != nil {
				third = z[i]
			}
			out[i] = b.evaluateOne(from, to, x[i], second, third)
		}
	}
}

func (b *Builtin) evaluateOne(from, to dtype.DType, x, y, z float64) (r float64) {
	switch {
	case b.one != nil:
		r = b.one(x)
	case b.two != nil:
		r = b.two(x, y)
	case b.three != nil:
		r = b.three(x, y, z)
	default:
		r = b.inFormat(x, y, from, to)
	}
	if math.IsNaN(r) && !b.keepsNaN {
		return canonical(r)
	}
	if b.residual != nil && to != dtype.F64 {
		return toOdd(r, b.residual(x, y, z, r))
	}
	return r
}

// withLongInteger serves oddKeepsSign. From 2^53 every float64 is even, so it takes the parity from the integer.
func withLongInteger[N int64 | uint64](two func(x, n float64) float64) simd.Loop {
	return func(results, floats, integers, _, _ unsafe.Pointer, count int) {
		out, x := simd.Slice[float64](results, count), simd.Slice[float64](floats, count)
		for i, n := range simd.Slice[N](integers, count) {
			out[i] = withInteger(two, x[i], n)
		}
	}
}

func withInteger[N int64 | uint64](two func(x, n float64) float64, x float64, n N) float64 {
	if rounded := float64(n); math.Abs(rounded) >= 0x1p53 && n&1 != 0 {
		return canonical(math.Copysign(two(math.Abs(x), rounded), x))
	}
	return canonical(two(x, float64(n)))
}

// orElse takes turns between a function's definition and a loop that stops at the
// first unusual element. A loop with no calls in it keeps its values in registers.
func orElse[F float32 | float64](out, x, y []F, fastLoop func(out, x, y []F) int, definition func(x, y float64) float64) {
	for i := 0; i < len(out); i++ {
		if i += fastLoop(out[i:], x[i:], y[i:]); i < len(out) {
			out[i] = F(canonical(definition(float64(x[i]), float64(y[i]))))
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

// single narrows a result, and gives every NaN one code.
func single(x float64) float32 {
	if math.IsNaN(x) {
		return math.Float32frombits(0x7fc0 << 16)
	}
	return float32(x)
}

// toOdd moves an inexact result to its neighbor with an odd last bit, on the side of the exact one.
func toOdd(r, residual float64) float64 {
	bits := math.Float64bits(r)
	if bits&1 != 0 || r == 0 || math.IsInf(r, 0) || !(math.Abs(residual) > 0) {
		return r
	}
	if math.Signbit(residual) == math.Signbit(r) {
		return math.Float64frombits(bits + 1)
	}
	return math.Float64frombits(bits - 1)
}

type tableKey struct {
	builtin  *Builtin
	from, to dtype.DType
}

// tables holds a builtin's results for all 65,536 codes of a half, by tableKey.
var tables sync.Map

// computesHalves is the first tier that uses withTable. A test lowers it, to try those kernels on any CPU.
var computesHalves = simd.AVX512

// lookUp adds a builtin of one narrow operand as a look-up in a table, which it fills on first use.
func (p *builder) lookUp(b *Builtin, to dtype.DType, x value) value {
	const n = 1 << 16
	key := tableKey{b, x.dt, to}
	if !isHalf(x.dt) {
		x = p.cast(x, dtype.BF16) // which holds every narrower float
	}
	stored, found := tables.Load(key)
	if !found {
		codes, values, results := make([]uint16, n), make([]float64, n), make([]byte, n*to.BitSize()/8)
		for i := range codes {
			codes[i] = uint16(i)
		}
		cast.Default(dtype.F64, x.dt).Convert(view.Pointer(values), view.Pointer(codes), n, false)
		b.evaluate(key.from, to, values, values, nil, nil)
		cast.Default(to, dtype.F64).Convert(view.Pointer(results), view.Pointer(values), n, false)
		stored, _ = tables.LoadOrStore(key, view.Pointer(results))
	}
	lookUp := [...]simd.Loop{lookUpCodes[uint8], lookUpCodes[uint16], lookUpCodes[uint32], 4: lookUpCodes[uint64]}[to.BitSize()/16]
	var kernel *simd.Kernel
	if to.BitSize() == 16 {
		kernel = &simd.LookUpHalves
	}
	if key.from == to && simd.Current() >= computesHalves {
		kernel = cmp.Or(b.withTable.of(to), kernel)
	}
	return p.emit(step{stage: kernel.StageWith(stored.(unsafe.Pointer), lookUp)}, to, tableCost, x)
}

func lookUpCodes[Code uint8 | uint16 | uint32 | uint64](out, x, _, _, table unsafe.Pointer, n int) {
	cast.LookUp(simd.Slice[Code](out, n), simd.Slice[uint16](x, n), simd.Slice[Code](table, 1<<16))
}

// A fixUp has the definition replace the results that a kernel gave up on. If the
// results go on to a narrower float, it also replaces those that lie on a tie of
// that float, which are the only ones that a second rounding could spoil.
type fixUp struct {
	builtin  *Builtin
	work, to dtype.DType
	find     simd.Stage
	// integer, if set, is the dtype of a third input, which has the exact values of the second.
	integer dtype.DType
}

func newFixUp(b *Builtin, work, to dtype.DType) *fixUp {
	if work == dtype.F32 && to == work {
		return &fixUp{builtin: b, work: work, to: to, find: simd.FindAllOnes32.Stage(nil)}
	}
	bits, params := work.BitSize(), new(simd.UnsureParams)
	if to != work {
		wide, narrow := work.Format(), to.Format()
		half := uint64(1) << (wide.MantissaBits - narrow.MantissaBits - 1)
		params.Below, params.Half = simd.Splat(bits, half-1), simd.Splat(bits, half)
		params.LeastNormal = simd.Splat(bits, uint64(wide.Bias+1-narrow.Bias)<<wide.MantissaBits)
	}
	return &fixUp{builtin: b, work: work, to: to, find: byDType(work, nil, nil, &simd.FindUnsure32, &simd.FindUnsure64).Stage(params, nil)}
}

// run runs a stage and corrects as many results as there are marks. It uses the marks and a spare strip.
func (f *fixUp) run(s simd.Stage, out unsafe.Pointer, in [3]unsafe.Pointer, marks []byte, spare unsafe.Pointer) {
	for k, p := range in {
		if size := len(marks) * f.work.BitSize() / 8; p == out { // The definition must still be able to read it.
			in[k] = spare
			copy(simd.Slice[byte](spare, size), simd.Slice[byte](p, size))
		}
	}
	s.Run(out, in[0], in[1], in[2], len(marks))
	f.find.Run(view.Pointer(marks), out, nil, nil, len(marks))
	for i, size := 0, f.work.BitSize()/8; ; i++ {
		skipped := bytes.IndexByte(marks[i:], 0xff)
		if skipped < 0 {
			return
		}
		i += skipped
		switch r, at := f.evaluate(in, i), unsafe.Add(out, i*size); {
		case f.work == dtype.F64:
			*(*float64)(at) = r
		case f.to == dtype.F32:
			*(*float32)(at) = single(r)
		default:
			*(*uint32)(at) = cast.DoubleToSingleOdd(r)
		}
	}
}

// evaluate gives the definition's result for element i.
func (f *fixUp) evaluate(in [3]unsafe.Pointer, i int) float64 {
	var args [3]float64
	for k, p := range in {
		if k == 2 && f.integer != 0 {
			return withIntegerAt(f.builtin.two, args[0], f.integer, unsafe.Add(p, i*f.integer.BitSize()/8))
		} else if p != nil {
			args[k] = valueAt(f.work, unsafe.Add(p, i*f.work.BitSize()/8))
		}
	}
	return f.builtin.evaluateOne(f.work, f.to, args[0], args[1], args[2])
}
