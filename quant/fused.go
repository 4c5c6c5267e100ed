package quant

import (
	"bytes"
	"math"
	"slices"
	"sync"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/cast"
	"github.com/tensorbuf/tensorbuf/internal/planner"
	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// Checkpoints are dense BF16, in a published scheme. For those, one kernel goes
// between values and elements with no tile. Each group of 16 has a code that
// picks a row of a table, and the row holds all that the kernel needs of a scale.

// A fused job gives the bits of the general one. It gives up on whatever is
// unusual, such as a NaN, and the general one then starts over.
type fused struct {
	*job
	q                *Quantized
	values, elements []byte // from the first row that is wanted
	first, n         int    // in elements
	stream           bool
}

// leastFused is the count of values that repays a table.
const leastFused = 16384

// newFused returns nil for work that only the general job does.
func newFused(j *job, q *Quantized, values *view.View, firstRow int) *fused {
	n, rank, b := values.Layout().Len(), q.Elements.Rank(), j.Block
	if !simd.Enabled() || values.DType() != dtype.BF16 || n < leastFused || !values.IsContiguous() || !q.Elements.IsContiguous() {
		return nil
	}
	isFloat8, width := j.Element == dtype.F8E4M3FN || j.Element == dtype.F8E5M2, q.Elements.Dim(-1)
	first := firstRow * (q.Elements.Len() / q.Elements.Dim(0))
	var suits bool
	if j.Rule == AbsMax {
		suits = isFloat8 && b.kind == tiles && j.Scale == dtype.F32 && (b.columns|width)%groupLen == 0 && width >= leastBand && b.columns <= bandWidth
	} else {
		side := map[bool]int{false: 32, true: 16}[j.Rule == TwoLevel]
		suits = (j.Element == dtype.F4E2M1 || isFloat8 && j.Rule != TwoLevel) && (b == Runs(-1, side) || b == Runs(rank-1, side)) &&
			(width|first|n)%side == 0 && q.Scales.IsContiguous()
	}
	if !suits {
		return nil
	}
	elements := (*view.View)(q.Elements).Dense()[first/8*j.Element.BitSize():]
	return &fused{j, q, values.Dense(), elements, first, n, planner.Streams(values, values)}
}

// A table is the parameters of a fused kernel.
type table struct {
	params [16]simd.Vector
	rows   [256][4]uint32
}

func (t *table) setFactor(code int, factor float32) {
	bits := math.Float32bits(factor)
	t.rows[code] = [4]uint32{bits, bits, bits, bits}
}

// runLen is the most values in a chunk, but for the last, which takes in a short rest.
const runLen = 8192

// A scratch serves one thread.
type scratch struct {
	table
	maxima [2 * runLen / groupLen]float32
	codes  [2 * runLen / groupLen]uint16
}

var scratchPool = sync.Pool{New: func() any { return new(scratch) }}

// eachPart shares n parts between threads, and reports whether do succeeded on all.
func eachPart(n int, do func(s *scratch, i int) bool) bool {
	return !slices.Contains(planner.Fold(n, func(first, stop int) bool {
		s := scratchPool.Get().(*scratch)
		defer scratchPool.Put(s)
		defer simd.Fence()
		for i := first; i < stop; i++ {
			if !do(s, i) {
				return false
			}
		}
		return true
	}), false)
}

// part returns the i-th of the total/size ranges that cover total.
func part(i, size, total int) (start, n int) {
	if start = i * size; total-start < 2*size {
		return start, total - start
	}
	return start, size
}

func (f *fused) valuesAt(i int) unsafe.Pointer { return unsafe.Pointer(&f.values[2*i]) }

func (f *fused) elementsAt(i int) unsafe.Pointer {
	return unsafe.Pointer(&f.elements[i/8*f.Element.BitSize()])
}

// convert runs a kernel on rows of n values, width apart, from value at.
func (f *fused) convert(k *simd.Kernel, d direction, t *table, codes []uint16, at, n, rows, width int) {
	a := simd.Args{
		Dst: f.elementsAt(at), Src: f.valuesAt(at), Aux: unsafe.Pointer(&codes[0]), Params: unsafe.Pointer(t),
		N: n, Rows: rows, DstStride: width, SrcStride: 2 * width,
	}
	if d >= decoding {
		a.Dst, a.Src, a.DstStride, a.SrcStride = a.Src, a.Dst, a.SrcStride, a.DstStride
	}
	a.Stream = f.stream && (int(uintptr(a.Dst))|a.DstStride)%64 == 0 && n%k.Step() == 0
	k.Run(&a)
}

func (f *fused) findMaxima(s *scratch, at, n int) []float32 {
	simd.BFloatGroupMaxima.Run(&simd.Args{Dst: unsafe.Pointer(&s.maxima), Src: f.valuesAt(at), N: n, Rows: 1})
	return s.maxima[:n/groupLen]
}

// largest returns the largest magnitude, if f is not nil and all values are finite.
func (f *fused) largest() (amax float64, ok bool) {
	if f == nil {
		return 0, false
	}
	parts := make([]int32, f.n/runLen)
	eachPart(len(parts), func(s *scratch, i int) bool {
		at, n := part(i, runLen, f.n)
		parts[i] = largestCode(f.findMaxima(s, at, n))
		return true
	})
	amax = float64(math.Float32frombits(uint32(slices.Max(parts))))
	return amax, isFinite(amax)
}

// largestCode returns the bits of the largest of some magnitudes, or of a NaN among them.
func largestCode(magnitudes []float32) int32 {
	var a, b int32
	codes := view.Reinterpret[int32](magnitudes)
	for i := 0; i < len(codes)-1; i += 2 {
		a, b = max(a, codes[i]), max(b, codes[i+1])
	}
	return max(a, b, codes[len(codes)-1])
}

// run reports whether f is not nil, and did all the work.
func (f *fused) run(d direction) bool {
	switch {
	case f == nil || d == encoding || !isFinite(f.tensorScale):
		return false
	case f.Rule == AbsMax:
		return f.runBands(d)
	}
	t := new(table)
	k := f.fillTable(t, d)
	side, scales := f.Block.columns, (*view.View)(f.q.Scales).Dense()
	return eachPart(f.n/runLen, func(s *scratch, i int) bool {
		at, n := part(i, runLen, f.n)
		own := scales[(f.first+at)/side:][:n/side]
		if d != quantizing {
			if f.hasNaN(own) {
				return false
			}
			spreadCodes(s.codes[:n/groupLen], own)
		} else if !f.chooseCodes(s, own, f.findMaxima(s, at, n)) {
			return false
		}
		f.convert(k, d, t, s.codes[:], at, n, 1, 0)
		return true
	})
}

// hasNaN reports whether any of some F8E8M0 or F8E4M3FN scales is a NaN.
func (f *fused) hasNaN(scales []byte) bool {
	return bytes.IndexByte(scales, 0xff) >= 0 || f.Scale == dtype.F8E4M3FN && bytes.IndexByte(scales, 0x7f) >= 0
}

// spreadCodes gives each group the code of its block.
func spreadCodes(codes []uint16, scales []byte) {
	if len(codes) == len(scales) {
		cast.Default(dtype.U16, dtype.U8).Convert(view.Pointer(codes), view.Pointer(scales), len(codes), false)
		return
	}
	pairs := view.Reinterpret[uint32](codes)[:len(scales)]
	for i, code := range scales {
		pairs[i] = uint32(code) * 0x10001
	}
}

// chooseCodes sets the scales and the groups' codes, and reports whether all are numbers.
func (f *fused) chooseCodes(s *scratch, scales []byte, maxima []float32) bool {
	if f.Rule == TwoLevel {
		f.blockScales(maxima, maxima)
		cast.Default(f.Scale, dtype.F32).Convert(view.Pointer(scales), view.Pointer(maxima), len(scales), false)
		spreadCodes(s.codes[:len(scales)], scales)
		return !f.hasNaN(scales)
	}
	const shorter = mantissaBits - 23
	params := [...]simd.Vector{simd.Splat(32, f.rule.carry>>shorter), simd.Splat(32, uint64(f.rule.offset-(1023-127)))}
	run(&simd.PowerCodes.Kernel, &s.codes, &s.maxima, len(maxima), nil, unsafe.Pointer(&params))
	cast.Default(dtype.U8, dtype.U32).Convert(view.Pointer(scales), unsafe.Pointer(&s.codes), len(scales), false)
	return !f.hasNaN(scales)
}

// fillTable gives each code of an 8-bit scale its row, and returns the kernel that reads them.
func (f *fused) fillTable(t *table, d direction) *simd.Kernel {
	var codes [256]byte
	var scales [256]float64
	for i := range codes {
		codes[i] = byte(i)
	}
	cast.Default(dtype.F64, f.Scale).Convert(unsafe.Pointer(&scales), unsafe.Pointer(&codes), len(codes), false)
	if f.Element != dtype.F4E2M1 {
		for code, scale := range scales {
			if d == quantizing {
				scale = 1 / scale
			}
			t.setFactor(code, float32(scale))
		}
		return f.float8Kernel(t, d, &simd.MultiplyToFloat8.Kernel)
	}

	k, row, rounding := &simd.LookUpNibbles, [8]float64{0, 0.5, 1, 1.5, 2, 3, 4, 6}, dtype.NearestEven
	if d == quantizing {
		// A magnitude rounds up above each midpoint, and from it where that makes the code even.
		const from = 1 - 0x1p-40
		k, row, rounding = &simd.RankNibbles, [8]float64{0, 0.25, 0.75 * from, 1.25, 1.75 * from, 2.5, 3.5 * from, 5}, dtype.TowardZero
	}
	var entries [256][8]float64
	for code, scale := range scales {
		for i, x := range row {
			entries[code][i] = x * (scale * float64(f.tensorScale))
		}
	}
	p, _ := cast.Lookup(dtype.BF16, dtype.F64, rounding)
	p.Convert(unsafe.Pointer(&t.rows), unsafe.Pointer(&entries), 256*8, false)
	return k
}

func (f *fused) float8Kernel(t *table, d direction, encoder *simd.Kernel) *simd.Kernel {
	encode, decode := cast.Float8Params(f.Element)
	if d == quantizing {
		*(*simd.EncodeParams)(unsafe.Pointer(t)) = *encode
		return encoder
	}
	*(*simd.DecodeParams)(unsafe.Pointer(t)) = *decode
	return &simd.MultiplyFloat8.Kernel
}
