package cast

import (
	"encoding/binary"
	"math"
	"sort"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/summary"
)

// A checker finds the values that make a strict cast fail. The finite values
// that fit form one interval, so a block passes when its extremes do. Only a
// block that does not is searched element by element.
type checker struct {
	mode dtype.Mode
	// wide holds the source's values exactly, or at least in order.
	wide dtype.DType
	// widen casts the source to wide. It is looked up beforehand, so that
	// running a plan does not link the router.
	widen   *Plan
	bits    int // of one element, once it is wide
	nanFits bool
	infFits bool
	// limit allows a quick check of floats, by their top 16 bits. It is nil if there is none.
	limit *simd.ExcessParams
	// fused is a kernel that does the cast and that check at once, or nil.
	fused *simd.Kernel
	// highBits allows a quick check of integers, as summary.NoHighBits takes it. It is 0 if there is none.
	highBits     uint64
	signedResult bool
}

// newChecker returns nil for a cast that cannot fail.
func newChecker(to, from dtype.DType, m dtype.Mode) *checker {
	if !m.Strict || to.Real() == from.Real() {
		return nil
	}
	c := &checker{mode: m, wide: dtype.F64}
	if from.BitSize() <= 16 || from.Real() == dtype.F32 {
		c.wide = dtype.F32
	}
	c.bits = c.wide.BitSize() * partsOf(from)
	isReal := !to.IsComplex()
	to, from = to.Real(), from.Real()
	c.nanFits = c.fits(to, math.NaN())
	c.infFits = c.fits(to, math.Inf(1)) && c.fits(to, math.Inf(-1))

	f := from.Format()
	canFail := f.HasNaN && !c.nanFits || f.HasInf && !c.infFits
	lowest := uint64(bit(from.IsSigned())) << (from.BitSize() - 1)
	if from.IsFloat() {
		lowest |= f.MaxBits
	}
	for _, code := range []uint64{0, lowest, f.MaxBits} {
		_, fits := dtype.ConvertBits(to, from, code, m)
		canFail = canFail || !fits
	}
	if !canFail {
		return nil
	}
	c.widen = Default(c.wide, from)
	switch {
	case isIEEE(from) && to != dtype.F8E8M0:
		c.setLimit(to, from, m, isReal)
	case from.IsInteger() && from.BitSize() >= 8 && to != dtype.F8E8M0:
		c.setHighBits(to, from, m)
	}
	return c
}

func (c *checker) setLimit(to, from dtype.DType, m dtype.Mode, isReal bool) {
	bits, top := from.BitSize(), safeTop(to, from, m)
	if top == 0 {
		return
	}
	c.limit = new(simd.ExcessParams)
	summary.SetMagnitudeLimit(c.limit, bits, top)
	if !to.IsSigned() { // the sign bit then counts as an excess
		c.limit.Mask = simd.Splat(bits, 0xffff<<(bits-16))
	}
	if simd.Enabled() && m.Rounding == dtype.NearestEven && !m.Saturate && isReal {
		if stages := findStage(to, from, to.String(), from.String(), "Checked", nil); stages != nil {
			c.fused, _ = stages[0].Kernel()
		}
	}
}

// setHighBits finds the most bits of magnitude that always fit.
func (c *checker) setHighBits(to, from dtype.DType, m dtype.Mode) {
	bits := from.BitSize()
	c.signedResult = to.IsSigned() && from.IsSigned()
	all := uint64(math.MaxUint64) >> (64 - bits)
	for low := bits - 1; low > 0; low-- {
		high := all >> low << low
		_, fits := dtype.ConvertBits(to, from, all&^high, m)
		if c.signedResult {
			_, negativeFits := dtype.ConvertBits(to, from, high, m)
			fits, high = fits && negativeFits, high<<1&all
		}
		if fits {
			c.highBits = simd.Splat(bits, high)[0]
			return
		}
	}
}

// safeTop returns the largest top 16 bits of a magnitude that always fits, or 0.
func safeTop(to, from dtype.DType, m dtype.Mode) uint16 {
	below := from.BitSize() - 16
	firstOutOfRange := sort.Search(int(from.Format().MaxBits>>below)+1, func(top int) bool {
		largest := uint64(top+1)<<below - 1
		_, fits := dtype.ConvertBits(to, from, largest, m)
		_, negativeFits := dtype.ConvertBits(to, from, largest|0x8000<<below, m)
		return !fits || !negativeFits && to.IsSigned()
	})
	return uint16(max(firstOutOfRange-1, 0))
}

// quickCheck reports whether a few bits of each value prove that it fits. If not, they all still may,
// and allFit decides. Unlike allFit, it takes more than one block.
func (c *checker) quickCheck(p *Plan, a *simd.Args) bool {
	if c.limit == nil && c.highBits == 0 {
		return false
	}
	rows, size := a.Rows, a.N*p.SrcBits/8
	if a.SrcStride == size {
		rows, size = 1, rows*size
	}
	var params simd.ExcessParams
	if c.limit != nil {
		params = *c.limit
	}
	for row := range rows {
		data := slice[byte](unsafe.Add(a.Src, row*a.SrcStride), size)
		if c.limit != nil && !summary.NoExcess(data, &params) || c.limit == nil && !summary.NoHighBits(data, c.highBits, c.signedResult) {
			return false
		}
	}
	return true
}

// castAndCheck does a cast and its quick check in one kernel. If it reports false, dst may not be written.
func (c *checker) castAndCheck(p *Plan, a *simd.Args) bool {
	if c.fused == nil || a.N < c.fused.Step() {
		return false
	}
	params := *c.limit
	s := kernelStage(c.fused.StageWith(unsafe.Pointer(&params), nil), p.DstBits, p.SrcBits)
	s.run(a)
	return summary.IsZero(&params.Found)
}

func partsOf(dt dtype.DType) int { return 1 + bit(dt.IsComplex()) }

func (c *checker) fits(to dtype.DType, x float64) bool {
	if to == dtype.F64 {
		return true
	}
	_, fits := dtype.ConvertBits(to, dtype.F64, math.Float64bits(x), c.mode)
	return fits
}

// allFit checks the source of at most one block.
func (c *checker) allFit(p *Plan, a *simd.Args, scratch *[blockBytes]byte) bool {
	n, values := a.N*partsOf(p.From), a.Src
	if p.From.Real() != c.wide || a.Rows > 1 || uintptr(values)%8 != 0 {
		widen := c.widen
		if p == p.Unpacked {
			widen = widen.Unpacked
		}
		values = unsafe.Pointer(scratch)
		widen.Run(&simd.Args{Dst: values, Src: a.Src, N: n, Rows: a.Rows, DstStride: a.N * c.bits / 8, SrcStride: a.SrcStride})
	}
	var s summary.Summary
	if c.wide == dtype.F32 {
		s = summary.Of(slice[float32](values, n*a.Rows))
	} else {
		s = summary.Of(slice[float64](values, n*a.Rows))
	}
	to := p.To.Real()
	if (s.NaN == 0 || c.nanFits) && (s.Inf == 0 || c.infFits) && (s.Finite == 0 || c.fits(to, s.Min) && c.fits(to, s.Max)) {
		return true
	}
	for row := range a.Rows {
		if i, _ := p.firstOutOfRange(unsafe.Add(a.Src, row*a.SrcStride), 0, a.N); i >= 0 {
			return false
		}
	}
	return true
}

// firstOutOfRange returns the index and code of the first of elements [start, stop)
// that does not fit, or -1.
func (p *Plan) firstOutOfRange(src unsafe.Pointer, start, stop int) (index int, code uint64) {
	parts := partsOf(p.From)
	bits := p.SrcBits / parts
	for i := start * parts; i < stop*parts; i++ {
		var raw [8]byte
		if bits < 8 {
			raw[0] = Code(src, i, bits)
		} else {
			copy(raw[:], slice[byte](unsafe.Add(src, i*(bits/8)), bits/8))
		}
		code = binary.LittleEndian.Uint64(raw[:])
		if _, fits := dtype.ConvertBits(p.To.Real(), p.From.Real(), code, p.check.mode); !fits {
			return i / parts, code
		}
	}
	return -1, 0
}

// RangeError returns the error for the first of n dense elements that fails the
// strict cast, or nil. The error counts elements from first.
func (p *Plan) RangeError(src unsafe.Pointer, n, first int) error {
	if p.check == nil {
		return nil
	}
	scratch := blockPool.Get().(*blocks)
	defer blockPool.Put(scratch)
	for start := 0; start < n; start += p.block {
		count := min(p.block, n-start)
		a := simd.Args{Src: unsafe.Add(src, start/8*p.SrcBits), N: count, Rows: 1}
		if count == p.block && p.check.allFit(p, &a, &scratch[0]) {
			continue
		}
		if i, code := p.firstOutOfRange(src, start, start+count); i >= 0 {
			return &dtype.RangeError{Index: first + i, From: p.From, To: p.To, Bits: code}
		}
	}
	return nil
}
