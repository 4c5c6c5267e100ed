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
	// safeTop allows a quick check of floats. If it is set, a value fits when the top 16 bits of its
	// magnitude are at most safeTop.
	safeTop uint16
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
	if from.IsFloat() && from.BitSize() >= 16 && to.IsSigned() {
		c.safeTop = safeTop(to, from, m)
	}
	return c
}

func safeTop(to, from dtype.DType, m dtype.Mode) uint16 {
	below := from.BitSize() - 16
	firstOutOfRange := sort.Search(int(from.Format().MaxBits>>below)+1, func(top int) bool {
		largest := uint64(top+1)<<below - 1
		_, fits := dtype.ConvertBits(to, from, largest, m)
		_, negativeFits := dtype.ConvertBits(to, from, largest|0x8000<<below, m)
		return !fits || !negativeFits
	})
	return uint16(max(firstOutOfRange-1, 0))
}

// quickCheck reports whether safeTop proves that every value fits. If not, they still may, and
// allFit decides. Unlike allFit, it takes more than one block.
func (c *checker) quickCheck(p *Plan, a *simd.Args) bool {
	sure := c.safeTop != 0
	for row := 0; sure && row < a.Rows; row++ {
		sure = summary.MagnitudesAtMost(slice[byte](unsafe.Add(a.Src, row*a.SrcStride), a.N*p.SrcBits/8), p.From.Real().BitSize(), c.safeTop)
	}
	return sure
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
