package planner

import (
	"encoding/binary"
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

// fill serves a source that is broadcast along axis a.
func (p *plane) fill(stream bool) bool {
	args := p.rows()
	if args.N < simd.Fill.Step() {
		return false
	}
	var pattern simd.Vector
	args.Params = unsafe.Pointer(&pattern)
	args.Stream = stream && (int(uintptr(p.dst))|p.b.dst|args.N)%128 == 0
	rows := 1
	if p.b.src != 0 { // each row has a value of its own
		rows, args.Rows = p.b.n, 1
	}
	for row := range rows {
		low, high := repeated(unsafe.Add(p.src, row*p.b.src), p.size)
		for i := 0; i < len(pattern); i += 2 {
			pattern[i], pattern[i+1] = low, high
		}
		args.Dst = unsafe.Add(p.dst, row*p.b.dst)
		simd.Fill.Run(&args)
	}
	return true
}

// repeated returns 16 bytes of copies of one element.
func repeated(p unsafe.Pointer, size int) (low, high uint64) {
	switch element := bytesAt(p, 0, size); size {
	case 1:
		low = uint64(element[0]) * 0x0101010101010101
	case 2:
		low = uint64(binary.LittleEndian.Uint16(element)) * 0x0001000100010001
	case 4:
		low = uint64(binary.LittleEndian.Uint32(element)) * 0x0000000100000001
	default:
		return binary.LittleEndian.Uint64(element), binary.LittleEndian.Uint64(element[size-8:])
	}
	return low, low
}

// sizeIndex returns the base-2 logarithm of an element size.
func sizeIndex(size int) int { return bits.TrailingZeros(uint(size)) }
