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

// move copies the plane by the fastest kernel that suits its strides.
func (p *plane) move(stream bool) {
	a, size := &p.a, p.size
	switch {
	case a.dst == size && a.src == size:
		if args := p.rows(); !simd.Enabled() || !run(&simd.CopyBytes, &args) {
			copyByteRows(&args)
		}
	case a.dst == size && a.src == 0:
		p.fill(stream)
	case a.dst != size || !simd.Enabled():
		p.moveEach()
	case p.b.src == size && (p.interleave() || p.deinterleave() || p.transpose(stream)):
	case a.src == -size && p.reverse(&simd.Reverse.Kernel):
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
func run(k *simd.Kernel, args *simd.Args) bool {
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
		moveWords[[1]byte](p.dst, p.src, inner, outer)
	case 2:
		moveWords[[2]byte](p.dst, p.src, inner, outer)
	case 4:
		moveWords[[4]byte](p.dst, p.src, inner, outer)
	case 8:
		moveWords[[8]byte](p.dst, p.src, inner, outer)
	default:
		moveWords[[16]byte](p.dst, p.src, inner, outer)
	}
}

func moveWords[T word](dst, src unsafe.Pointer, inner, outer axis) {
	for row := range outer.n {
		moveRow[T](unsafe.Add(dst, row*outer.dst), unsafe.Add(src, row*outer.src), inner.n, inner.dst, inner.src)
	}
}

// sizeIndex returns the base-2 logarithm of an element size.
func sizeIndex(size int) int { return bits.TrailingZeros(uint(size)) }
