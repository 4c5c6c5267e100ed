package planner

import (
	"math/bits"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/internal/simd"
)

// A plane is a.n by b.n elements of one size to move, with strides in bytes.
// Axis a is the faster in dst.
type plane struct {
	dst, src unsafe.Pointer
	a, b     axis
	size     int
}

func (p *plane) set(dst, src place, a, b *axis, size int) {
	p.dst, p.src, p.size = dst.pointer(size), src.pointer(size), size
	p.a.n, p.a.dst, p.a.src = a.n, a.dst*size, a.src*size
	p.b.n, p.b.dst, p.b.src = b.n, b.dst*size, b.src*size
}

func (p *plane) move(stream bool) {
	a, size := &p.a, p.size
	switch {
	case a.dst == size && a.src == size:
		if args := p.rows(); !simd.Enabled() || !run(simd.CopyBytes, &args) {
			copyByteRows(&args)
		}
	case a.dst != size || !simd.Enabled():
		p.moveEach()
	case a.src == 0 && p.fill(stream):
	case p.b.src == size && (p.interleave() || p.deinterleave() || p.transpose(stream)):
	case a.src == -size && p.reverse():
	case p.pick():
	default:
		p.moveEach()
	}
}

// rows returns the arguments for a kernel that takes the bytes of axis a as its rows.
func (p *plane) rows() simd.Args {
	return simd.Args{Dst: p.dst, Src: p.src, N: p.a.n * p.size, Rows: p.b.n, DstStride: p.b.dst, SrcStride: p.b.src}
}

// run runs a kernel, and reports false if the rows are too short for it.
func run(k simd.Kernel, args *simd.Args) bool {
	if args.N < k.Step() {
		return false
	}
	k.Run(args)
	return true
}

func (p *plane) moveEach() {
	inner, outer := p.a, p.b
	if inner.n < 8 && outer.n > inner.n {
		inner, outer = outer, inner
	}
	switch p.size {
	case 1:
		moveLumps[[1]byte](p.dst, p.src, inner, outer)
	case 2:
		moveLumps[[2]byte](p.dst, p.src, inner, outer)
	case 4:
		moveLumps[[4]byte](p.dst, p.src, inner, outer)
	case 8:
		moveLumps[[8]byte](p.dst, p.src, inner, outer)
	default:
		moveLumps[[16]byte](p.dst, p.src, inner, outer)
	}
}

func moveLumps[T lump](dst, src unsafe.Pointer, inner, outer axis) {
	for row := range outer.n {
		moveRow[T](unsafe.Add(dst, row*outer.dst), unsafe.Add(src, row*outer.src), inner.n, inner.dst, inner.src)
	}
}

func (p *plane) fill(stream bool) bool {
	args := p.rows()
	if args.N < simd.Fill.Step() {
		return false
	}
	var pattern simd.Vector
	bytes := (*[unsafe.Sizeof(pattern)]byte)(unsafe.Pointer(&pattern))
	args.Params = unsafe.Pointer(&pattern)
	args.Stream = stream && (int(uintptr(p.dst))|p.b.dst|args.N)%128 == 0
	rows := 1
	if p.b.src != 0 { // each row has a value of its own
		rows, args.Rows = p.b.n, 1
	}
	for row := range rows {
		for n := copy(bytes[:], unsafe.Slice((*byte)(unsafe.Add(p.src, row*p.b.src)), p.size)); n < 16; n *= 2 {
			copy(bytes[n:], bytes[:n])
		}
		low, high := pattern[0], pattern[1]
		pattern = simd.Vector{low, high, low, high, low, high, low, high}
		args.Dst = unsafe.Add(p.dst, row*p.b.dst)
		simd.Fill.Run(&args)
	}
	return true
}

func sizeIndex(size int) int { return bits.TrailingZeros(uint(size)) }
