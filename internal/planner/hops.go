package planner

import (
	"slices"
	"sync"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/internal/cast"
	"github.com/tensorbuf/tensorbuf/internal/simd"
)

// tileBytes is the room for one box in scratch.
const tileBytes = 64 << 10

// scratch holds two tiles. Each has slack, so that kernels may read past a box.
type scratch [2][tileBytes + 192]byte

var scratchPool = sync.Pool{New: func() any { return new(scratch) }}

func (s *scratch) tile(i int) unsafe.Pointer { return unsafe.Pointer(&s[i&1]) }

// A path lists the hops that take each box from src to dst. The tiles between
// them are dense. The first may keep the order of src; the rest have that of dst.
type path struct {
	hops        [4]hop
	count       int
	sourceOrder bool
}

type hop uint8

const (
	moveHop hop = iota // rearranges elements of whole bytes
	castHop            // converts, and is fast only along rows that are dense on both sides
	unpackHop
	packHop
)

func (p *path) add(h hop) {
	p.hops[p.count] = h
	p.count++
}

// capacity returns the most elements in a box.
func (p *path) capacity(plan *cast.Plan) int {
	size := max(plan.Unpacked.DstBits, plan.Unpacked.SrcBits) / 8
	if p.count == 1 {
		return 2 * tileBytes >> sizeIndex(size)
	}
	return tileBytes >> sizeIndex(size)
}

func choosePath(plan *cast.Plan, axes []axis) (p path) {
	core, inner := plan.Unpacked, axes[0]
	castsIntoDst := plan.DstBits >= 8 && inner.dst == 1 && inner.n >= core.MinRun()
	switch {
	case plan == core && castsIntoDst && inner.src == 1:
		p.add(castHop)
		return p
	case plan == core && core.IsCopy():
		p.add(moveHop)
		return p
	case plan == core && (!castsIntoDst || narrowsCheaply(plan, axes)) && sourceRun(axes) >= 4*core.MinRun():
		// Casting first leaves fewer bytes to move, or saves a hop.
		p.add(castHop)
		p.add(moveHop)
		p.sourceOrder = true
		return p
	case plan.SrcBits < 8:
		p.add(unpackHop)
		p.sourceOrder = true
	}
	p.add(moveHop)
	if !core.IsCopy() {
		p.add(castHop)
		if plan.DstBits >= 8 && !castsIntoDst && !isDense(axes) {
			p.add(moveHop)
		}
	}
	if plan.DstBits < 8 {
		p.add(packHop)
	}
	return p
}

// narrowsCheaply reports whether the result of a cast is cheaper to move than
// its source. Bytes are not, nor is an axis that is too short for their tile.
func narrowsCheaply(plan *cast.Plan, axes []axis) bool {
	return plan.DstBits > 8 && plan.DstBits < plan.SrcBits &&
		!slices.ContainsFunc(axes, func(a axis) bool { return a.src == 1 && a.n > 4 && a.n < 8 })
}

// sourceRun returns the length of the dense runs in src.
func sourceRun(axes []axis) int {
	run := 1
	for _, k := range bySource(make([]int, 0, usualRank), axes) {
		if axes[k].src != run {
			break
		}
		run *= axes[k].n
	}
	return run
}

// isDense reports whether dst has no gaps.
func isDense(axes []axis) bool {
	next := 1
	for _, a := range axes {
		if a.dst != next {
			return false
		}
		next *= a.n
	}
	return true
}

// copyBox may reorder box.
func (j *job) copyBox(dst, src place, box []axis) bool {
	core := j.plan.Unpacked
	if j.path.count == 1 {
		return j.hop(j.path.hops[0], core.SrcBits/8, dst, src, box, j.stream)
	}
	axes := append(make([]axis, 0, usualRank), box...)
	s := scratchPool.Get().(*scratch)
	size, ok := core.SrcBits/8, true
	strides := append(make([]axis, 0, usualRank), box...) // src is where the box is now
	for i, h := range j.path.hops[:j.path.count] {
		to, last := place{base: s.tile(i)}, i == j.path.count-1
		if last {
			to = dst
			for k := range strides {
				strides[k].dst = box[k].dst
			}
		} else {
			layOutTile(strides, i == 0 && j.path.sourceOrder)
		}
		copy(axes, strides)
		ok = j.hop(h, size, to, src, axes, j.stream && last) && ok
		if h == castHop {
			size = core.DstBits / 8
		}
		src = to
		for k := range strides {
			strides[k].src = strides[k].dst
		}
	}
	scratchPool.Put(s)
	return ok
}

// layOutTile sets the dst strides of a box to those of a dense tile.
func layOutTile(box []axis, sourceOrder bool) {
	var order []int
	if sourceOrder {
		order = bySource(make([]int, 0, usualRank), box)
	}
	next := 1
	for k := range box {
		if sourceOrder {
			k = order[k]
		}
		box[k].dst = next
		next *= box[k].n
	}
}

// hop runs one hop over a box, two axes at a time. It reorders axes.
func (j *job) hop(h hop, size int, dst, src place, axes []axis, stream bool) bool {
	axes = simplify(axes)
	a, b, outer := axes[0], axis{n: 1}, axes[1:]
	if len(outer) > 0 {
		k := partner(a, outer)
		b = outer[k]
		outer = append(outer[:k], outer[k+1:]...)
	}
	index := make([]int, usualRank)
	if len(outer) > usualRank {
		index = make([]int, len(outer))
	}
	// Small planes of dense rows are many, so their call is set up once.
	core, kernel := j.plan.Unpacked, (*simd.Kernel)(nil)
	rows := simd.Args{N: a.n, Rows: b.n, DstStride: b.dst * core.DstBits / 8, SrcStride: b.src * core.SrcBits / 8, Stream: stream}
	if h == castHop && a.dst == 1 && a.src == 1 {
		kernel = core.Bind(&rows)
	}
	for {
		switch h {
		case moveHop:
			var p plane
			p.set(dst, src, &a, &b, size)
			p.move(stream)
		case castHop:
			if kernel != nil {
				rows.Dst, rows.Src = dst.pointer(core.DstBits/8), src.pointer(core.SrcBits/8)
				kernel.Run(&rows)
			} else if !castRows(core, dst, src, a, b, stream) {
				return false
			}
		case unpackHop:
			unpackRows(dst, src, a, b, j.plan.SrcBits)
		case packHop:
			packRows(dst, src, a, b, j.plan.DstBits)
		}
		k := 0
		for ; k < len(outer) && index[k] == outer[k].n-1; k++ {
			dst.at, src.at, index[k] = dst.at-index[k]*outer[k].dst, src.at-index[k]*outer[k].src, 0
		}
		if k == len(outer) {
			return true
		}
		dst.at, src.at, index[k] = dst.at+outer[k].dst, src.at+outer[k].src, index[k]+1
	}
}

// partner picks the second axis of a hop whose first is a: the one along which
// src is dense if a is not, or else the nearest in dst. A longer axis takes its
// place if the plane would be too small to repay a call.
func partner(a axis, outer []axis) int {
	best := 0
	if a.src != 1 {
		best = max(slices.IndexFunc(outer, func(o axis) bool { return o.src == 1 }), 0)
	}
	for k, o := range outer {
		b := outer[best]
		if tooSmall := a.n*b.n < 48 || b.n < 8 && b.src != 1; tooSmall && o.n > b.n {
			best = k
		}
	}
	return best
}

func castRows(p *cast.Plan, dst, src place, a, b axis, stream bool) bool {
	dstSize, srcSize := p.DstBits/8, p.SrcBits/8
	if a.dst == 1 && a.src == 1 {
		return p.Run(&simd.Args{
			Dst: dst.pointer(dstSize), Src: src.pointer(srcSize), N: a.n, Rows: b.n,
			DstStride: b.dst * dstSize, SrcStride: b.src * srcSize, Stream: stream,
		})
	}
	// The box at the end of each row was one element wide.
	for row := range b.n {
		if !castRows(p, dst.plus(row*b.dst), src.plus(row*b.src), axis{1, 1, 1}, a, false) {
			return false
		}
	}
	return true
}

func unpackRows(dst, src place, a, b axis, bits int) {
	for row := range b.n {
		codes := unsafe.Slice((*byte)(dst.plus(row*b.dst).pointer(1)), a.n)
		cast.Unpack(codes, src.base, src.at+row*b.src, a.src, bits)
	}
}

func packRows(dst, src place, a, b axis, bits int) {
	for row := range b.n {
		codes := unsafe.Slice((*byte)(src.plus(row*b.src).pointer(1)), a.n)
		cast.Pack(dst.base, dst.at+row*b.dst, a.dst, codes, bits)
	}
}
