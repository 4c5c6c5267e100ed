// Package cast converts dense runs of elements between dtypes.
//
// A Plan is a short chain of stages, each a vector kernel or a Go loop, that
// hand their results on through blocks that stay in the L1 cache. route.go
// picks the chain. Every chain gives the bits of dtype.ConvertBits.
package cast

import (
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd"
)

// Plan converts one dtype to another in one mode. It never changes.
type Plan struct {
	To, From dtype.DType
	// Unpacked is the same cast with a whole byte for each sub-byte element.
	// It reads zero-extended codes, and the bits above each code that it writes are unspecified.
	Unpacked *Plan
	// DstBits and SrcBits are the bits that one element takes in memory.
	DstBits, SrcBits int

	stages []stage
	check  *checker // nil unless the cast is strict and can fail
	// direct and params are set if the whole plan is one kernel, which Convert then calls itself.
	direct *simd.Kernel
	params unsafe.Pointer
	// block is the count of elements that goes through the chain at a time.
	block int
	// perCall is the count that keeps one call under simd.MaxCallBytes.
	perCall int
	minRun  int
}

const (
	// dtypes is more than the largest DType. A test checks it against dtype.All.
	dtypes = 32
	// modeSlots counts the modes: five roundings, saturating or not, and strict or not.
	modeSlots = 5 * 2 * 2
)

// plans caches each plan on first use, by tier, target and source. The garbage collector scans the
// whole array, so the slots for the other modes of a pair are allocated only when needed.
var plans [simd.AVX512 + 1][dtypes][dtypes]pairPlans

type pairPlans struct {
	byDefault atomic.Pointer[Plan]
	byMode    atomic.Pointer[[modeSlots]atomic.Pointer[Plan]]
}

func cached(to, from dtype.DType) *pairPlans { return &plans[simd.Current()&3][to][from] }

func (c *pairPlans) slot(m dtype.Mode) *atomic.Pointer[Plan] {
	if c.byMode.Load() == nil {
		c.byMode.CompareAndSwap(nil, new([modeSlots]atomic.Pointer[Plan]))
	}
	return &c.byMode.Load()[int(m.Rounding-dtype.NearestEven)*4+bit(m.Saturate)*2+bit(m.Strict)]
}

func bit(b bool) int {
	if b {
		return 1
	}
	return 0
}

// Lookup returns the plan for a cast.
func Lookup(to, from dtype.DType, opts ...dtype.Option) (*Plan, error) {
	if len(opts) == 0 && int(to) < dtypes && int(from) < dtypes {
		if p := cached(to, from).byDefault.Load(); p != nil {
			return p, nil
		}
	}
	mode, err := dtype.Resolve(to, from, opts...)
	if err != nil {
		return nil, err
	}
	slot := cached(to, from).slot(mode)
	p := slot.Load()
	if p == nil {
		p = build(to, from, mode)
		slot.Store(p)
	}
	if len(opts) == 0 {
		cached(to, from).byDefault.Store(p)
	}
	return p, nil
}

// Default returns the plan for a cast that is known to exist, without options.
func Default(to, from dtype.DType) *Plan {
	if p := cached(to, from).byDefault.Load(); p != nil {
		return p
	}
	p, err := Lookup(to, from)
	if err != nil {
		panic(err)
	}
	return p
}

func build(to, from dtype.DType, mode dtype.Mode) *Plan {
	core, check := routeParts(to, from, mode), newChecker(to, from, mode)
	unpacked := newPlan(to, from, unpackedBits(to), unpackedBits(from), core, check)
	if to.BitSize() >= 8 && from.BitSize() >= 8 {
		return unpacked
	}
	var chain []stage
	if to != from {
		if from.BitSize() < 8 {
			chain = append(chain, unpackStage(from.BitSize()))
		}
		chain = append(chain, core...)
		if to.BitSize() < 8 {
			chain = append(chain, packStage(to.BitSize()))
		}
	}
	p := newPlan(to, from, to.BitSize(), from.BitSize(), chain, check)
	p.Unpacked = unpacked
	return p
}

// unpackedBits returns the bits that an unpacked element takes.
func unpackedBits(dt dtype.DType) int { return max(dt.BitSize(), 8) }

func newPlan(to, from dtype.DType, dstBits, srcBits int, stages []stage, check *checker) *Plan {
	if len(stages) == 0 {
		stages = []stage{copyStage(dstBits)}
	}
	p := &Plan{To: to, From: from, DstBits: dstBits, SrcBits: srcBits, stages: stages, check: check}
	p.Unpacked = p
	between := 8
	for _, s := range stages[1:] {
		between = max(between, s.srcBits)
	}
	if check != nil {
		between = max(between, check.bits)
	}
	p.minRun = 8
	for i := range stages {
		p.minRun = max(p.minRun, stages[i].minRun())
	}
	p.block = blockBytes * 8 / between
	p.perCall = simd.MaxCallBytes * 8 / max(dstBits, srcBits, 8)
	if check != nil && check.fused == nil {
		p.perCall /= 16 // the source is read twice, so it should stay in L1
	}
	if s := stages[0]; len(stages) == 1 && check == nil && s.eighths == 8 && min(dstBits, srcBits) >= 8 {
		p.direct, p.params = s.Kernel()
	}
	return p
}

// blockBytes is the size of the blocks between stages. Two of them, and the
// source and destination that pass by, fit a 32 KiB L1 cache.
const blockBytes = 4096

type blocks [2][blockBytes]byte

// The allocator aligns an object of this size to its size.
var blockPool = sync.Pool{New: func() any { return new(blocks) }}

// Traffic returns the bytes that a cast of n elements reads and writes.
func (p *Plan) Traffic(n int) int64 { return int64(uint64(n) * uint64(p.DstBits+p.SrcBits) / 8) }

// Streams reports whether a call that moves so many bytes should use non-temporal stores. Its
// result would not stay in the cache anyway, and such stores avoid reading it in first.
func Streams(traffic int64) bool { return traffic >= 24<<20 }

// StreamsDense is [Streams] for n contiguous elements, with a higher threshold. Ordinary stores to
// contiguous memory are prefetched well, and on some CPUs non-temporal ones are half as fast. The
// threshold is highest for a cast that writes at least as much as it reads.
func (p *Plan) StreamsDense(n int) bool {
	if p.DstBits >= p.SrcBits {
		return Streams(p.Traffic(n) / 4)
	}
	return Streams(p.Traffic(n) / 2)
}

// IsCopy reports whether the plan only moves bits.
func (p *Plan) IsCopy() bool { return p.check == nil && len(p.stages) == 1 && p.stages[0].copies }

// MinRun returns the row length below which Run is slow for each row.
func (p *Plan) MinRun() int { return p.minRun }

// Run converts the rows that a describes, which must be whole bytes on both
// sides, must not overlap, and should be short enough for one call of a
// kernel. Unlike a kernel, it accepts a.Stream at any alignment, as a hint. It
// reports false when a strict cast meets a value that does not fit.
func (p *Plan) Run(a *simd.Args) bool {
	if p.check != nil && p.check.castAndCheck(p, a) {
		return true
	}
	fit := p.check == nil || p.check.quickCheck(p, a)
	if len(p.stages) == 1 && fit {
		p.stages[0].run(a)
		return true
	}
	scratch := blockPool.Get().(*blocks)
	ok := true
	width := min(a.N, p.block)
	height := p.block / width
	for row := 0; row < a.Rows && ok; row += height {
		for first := 0; first < a.N && ok; first += width {
			part := *a
			part.Dst = unsafe.Add(a.Dst, row*a.DstStride+first*p.DstBits/8)
			part.Src = unsafe.Add(a.Src, row*a.SrcStride+first*p.SrcBits/8)
			part.N, part.Rows = min(width, a.N-first), min(height, a.Rows-row)
			p.runChain(&part, scratch)
			ok = fit || p.check.allFit(p, &part, &scratch[0])
		}
	}
	blockPool.Put(scratch)
	return ok
}

// Bind returns the kernel that does the whole of Run(a), and adjusts a for it, so that the caller
// can run it many times with other addresses. If there is no such kernel, it returns nil and
// leaves a alone.
func (p *Plan) Bind(a *simd.Args) *simd.Kernel {
	s := &p.stages[0]
	k, params := s.Kernel()
	if len(p.stages) > 1 || p.check != nil || a.Stream || k == nil || a.N < p.minRun {
		return nil
	}
	a.N, a.Params = a.N*s.eighths/8, params
	return k
}

// runChain takes at most one block through the stages.
func (p *Plan) runChain(a *simd.Args, scratch *blocks) {
	link := simd.Args{Src: a.Src, SrcStride: a.SrcStride, N: a.N, Rows: a.Rows}
	for i := range p.stages {
		s := &p.stages[i]
		if i == len(p.stages)-1 {
			link.Dst, link.DstStride, link.Stream = a.Dst, a.DstStride, a.Stream
		} else {
			link.Dst, link.DstStride = unsafe.Pointer(&scratch[i%2]), a.N*s.dstBits/8
		}
		s.run(&link)
		link.Src, link.SrcStride = link.Dst, link.DstStride
	}
}

// Convert converts n elements, of any count, that start on a byte on both
// sides. It keeps the spare bits of dst's last byte. With stream set, the
// stores bypass the cache. It reports false as Run does.
func (p *Plan) Convert(dst, src unsafe.Pointer, n int, stream bool) bool {
	if k := p.direct; k != nil && n >= k.Step() && n <= p.perCall && !stream {
		k.Run(&simd.Args{Dst: dst, Src: src, Params: p.params, N: n, Rows: 1})
		return true
	}
	whole := n
	if p != p.Unpacked {
		whole &^= 7
	}
	ok := true
	for first := 0; first < whole && ok; first += p.perCall {
		ok = p.Run(&simd.Args{
			Dst: unsafe.Add(dst, first/8*p.DstBits), Src: unsafe.Add(src, first/8*p.SrcBits),
			N: min(p.perCall, whole-first), Rows: 1, Stream: stream,
		})
	}
	if stream {
		simd.Fence()
	}
	return ok && (whole == n || p.convertTail(unsafe.Add(dst, whole/8*p.DstBits), unsafe.Add(src, whole/8*p.SrcBits), n-whole))
}

// convertTail converts the last elements, fewer than 8, when a side is packed.
func (p *Plan) convertTail(dst, src unsafe.Pointer, n int) bool {
	var in, out [8]byte
	if p.SrcBits < 8 {
		Unpack(in[:n], src, 0, 1, p.SrcBits)
		src = unsafe.Pointer(&in)
	}
	if p.DstBits >= 8 {
		return p.Unpacked.Convert(dst, src, n, false)
	}
	ok := p.Unpacked.Convert(unsafe.Pointer(&out), src, n, false)
	Pack(dst, 0, 1, out[:n], p.DstBits)
	return ok
}
