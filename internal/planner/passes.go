package planner

import (
	"slices"
	"sync"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/internal/cast"
	"github.com/tensorbuf/tensorbuf/internal/simd"
)

// scratch holds two tiles. Each has slack, so that kernels may read past a box.
type scratch [2][TileBytes + 192]byte

var scratchPool = sync.Pool{New: func() any { return new(scratch) }}

func (s *scratch) tile(i int) unsafe.Pointer { return unsafe.Pointer(&s[i&1]) }

// A path lists the passes that take each box from src to dst. Between two passes
// the box is dense in a tile, with its axes in the order of dst. The first few passes
// instead write each distinct element once, in the order of src.
type path struct {
	passes        [5]pass
	count         int
	inSourceOrder int // how many of the passes do so
}

type pass uint8

const (
	movePass pass = iota // rearranges elements of whole bytes
	castPass             // converts, and is fast only along rows that are dense on both sides
	unpackPass
	packPass
	nibblePass // rearranges 4-bit elements without unpacking them
)

func (p *path) add(step pass) {
	p.passes[p.count] = step
	p.count++
}

// capacity returns the most elements in a box.
func (p *path) capacity(plan *cast.Plan, axes []axis) int {
	size := max(plan.Unpacked.DstBits, plan.Unpacked.SrcBits) / 8
	switch {
	case p.count == 1:
		return 2 * TileBytes >> sizeIndex(size)
	case p.passes[0] == unpackPass:
		return TileBytes / max(size, spannedStep(axes))
	}
	return TileBytes >> sizeIndex(size)
}

func (j *job) choosePath(axes []axis) {
	p, plan := &j.path, j.plan
	unpacked, inner := plan.Unpacked, axes[0]
	castsIntoDst := plan.DstBits >= 8 && inner.dst == 1 && inner.n >= unpacked.MinRun()
	switch {
	case plan == unpacked && castsIntoDst && inner.src == 1:
		p.add(castPass)
		return
	case plan == unpacked && unpacked.IsCopy():
		p.add(movePass)
		return
	case plan.IsCopy() && j.suitsNibblePass(axes):
		p.add(nibblePass)
		return
	case inner.src == 0 && !unpacked.IsCopy():
		// Each distinct element is cast once, and then repeated.
		if plan.SrcBits < 8 {
			p.add(unpackPass)
		}
		p.add(movePass)
		p.add(castPass)
		p.inSourceOrder = p.count
		p.add(movePass)
		if plan.DstBits < 8 {
			p.add(packPass)
		}
		return
	case plan == unpacked && (!castsIntoDst || narrowsCheaply(plan, axes)) && sourceRun(axes) >= 4*unpacked.MinRun():
		// Casting first leaves fewer bytes to move, or saves a pass.
		p.add(castPass)
		p.add(movePass)
		p.inSourceOrder = 1
		return
	case plan.SrcBits < 8:
		p.add(unpackPass)
	}
	p.add(movePass)
	if !unpacked.IsCopy() {
		p.add(castPass)
		if plan.DstBits >= 8 && !castsIntoDst && !isDense(axes) {
			p.add(movePass)
		}
	}
	if plan.DstBits < 8 {
		p.add(packPass)
	}
}

// narrowsCheaply reports whether the result of a cast is cheaper to transpose than
// its source. That is so for a narrower dtype, except for single bytes, and except
// where the dense axis is shorter than the 8 columns that the narrow kernels take.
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

// copyBox runs every pass on one box, and may reorder its axes. It reports false if a strict cast failed.
func (j *job) copyBox(dst, src place, box []axis) bool {
	unpacked := j.plan.Unpacked
	if j.path.count == 1 {
		return j.runPass(j.path.passes[0], unpacked.SrcBits/8, dst, src, box, j.stream)
	}
	room := make([]axis, 0, usualRank)
	s := scratchPool.Get().(*scratch)
	size, ok := unpacked.SrcBits/8, true
	strides := append(make([]axis, 0, usualRank), box...) // the src strides are those of where the box is now
	for i, step := range j.path.passes[:j.path.count] {
		to, last := place{base: s.tile(i)}, i == j.path.count-1
		switch {
		case step == unpackPass:
			src = j.unpackBox(to, src, strides)
			continue
		case last:
			to = dst
			for k := range strides {
				strides[k].dst = box[k].dst
			}
		default:
			layOutTile(strides, i < j.path.inSourceOrder)
		}
		axes := room
		for k := range strides {
			a := &strides[k]
			if a.dst != 0 {
				axes = append(axes, axis{a.n, a.dst, a.src})
			}
			a.src = a.dst
		}
		ok = j.runPass(step, size, to, src, axes, j.stream && last) && ok
		if src = to; step == castPass {
			size = unpacked.DstBits / 8
		}
	}
	scratchPool.Put(s)
	return ok
}

// layOutTile sets the dst strides of a box to those of a dense tile. In the
// order of the source, an axis that is broadcast stays so.
func layOutTile(box []axis, sourceOrder bool) {
	var order []int
	if sourceOrder {
		order = bySource(make([]int, 0, usualRank), box)
	}
	next := 1
	for k := range box {
		if sourceOrder {
			if k = order[k]; box[k].src == 0 {
				box[k].dst = 0
				continue
			}
		}
		box[k].dst = next
		next *= box[k].n
	}
}

// runPass runs one pass over a box, two axes at a time. It reorders axes.
func (j *job) runPass(step pass, size int, dst, src place, axes []axis, stream bool) bool {
	axes = simplify(axes)
	a, b, outer := axes[0], axis{n: 1}, axes[1:]
	if len(outer) > 0 {
		k := secondAxis(a, outer)
		b = outer[k]
		outer = append(outer[:k], outer[k+1:]...)
	}
	index := make([]int, usualRank)
	if len(outer) > usualRank {
		index = make([]int, len(outer))
	}
	// A box may have many small planes of dense rows, so the kernel is chosen once for all of them.
	unpacked, kernel := j.plan.Unpacked, (*simd.Kernel)(nil)
	rows := simd.Args{N: a.n, Rows: b.n, DstStride: b.dst * unpacked.DstBits / 8, SrcStride: b.src * unpacked.SrcBits / 8, Stream: stream}
	if step == castPass && a.dst == 1 && a.src == 1 {
		kernel = unpacked.Bind(&rows)
	}
	for {
		switch step {
		case movePass:
			var p plane
			p.set(dst, src, &a, &b, size)
			p.move(stream)
		case castPass:
			if kernel != nil {
				rows.Dst, rows.Src = dst.pointer(unpacked.DstBits/8), src.pointer(unpacked.SrcBits/8)
				kernel.Run(&rows)
			} else if !castRows(unpacked, dst, src, a, b, stream) {
				return false
			}
		case unpackPass:
			unpackRows(dst, src, a, b, j.plan.SrcBits)
		case packPass:
			packRows(dst, src, a, b, j.plan.DstBits)
		case nibblePass:
			moveNibbles(dst, src, a, b)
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

// secondAxis picks the second axis of a pass whose first is a: the one along which
// src is dense if a is not, or else the nearest in dst. A longer axis takes its
// place if the plane would be too small to repay a call.
func secondAxis(a axis, outer []axis) int {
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
	// A box at the edge can be one element wide, and then has no dense axis. Each element counts as a row.
	for row := range b.n {
		if !castRows(p, dst.plus(row*b.dst), src.plus(row*b.src), axis{1, 1, 1}, a, false) {
			return false
		}
	}
	return true
}
