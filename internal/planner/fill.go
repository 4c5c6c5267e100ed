package planner

import (
	"encoding/binary"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/internal/simd"
)

// fills has, by element size, the kernel with the longest step and then a shorter one.
var fills = [...][2]*simd.Kernel{
	{&simd.Fill8, &simd.Fill8Short}, {&simd.Fill16, &simd.Fill16Short}, {&simd.Fill32, &simd.Fill32Short},
	{&simd.Fill64, &simd.Fill64Short}, {&simd.Fill128, &simd.Fill128Short},
}

// fill serves a source that is broadcast along axis a, which is dense in dst.
func (p *plane) fill(stream bool) {
	args := p.rows()
	if simd.Enabled() {
		args.Stream = stream && (int(uintptr(p.dst))|p.b.dst|args.N)%128 == 0
		k := &fills[sizeIndex(p.size)]
		if run(k[0], &args) || args.N <= 16 && p.b.src == p.size && p.interleave() || run(k[1], &args) {
			return
		}
	}
	switch {
	case args.N < 4 || p.size >= 8:
		p.moveEach()
	case p.size == 1:
		fillWords[uint8](&args, 0x0101010101010101)
	case p.size == 2:
		fillWords[uint16](&args, 0x0001000100010001)
	default:
		fillWords[uint32](&args, 0x0000000100000001)
	}
}

// fillWords fills rows of at least 4 bytes. An element times spread is 8 bytes of its copies.
func fillWords[T uint8 | uint16 | uint32](a *simd.Args, spread uint64) {
	dst, src, n, dstStride, srcStride := a.Dst, a.Src, a.N, a.DstStride, a.SrcStride
	for row := range a.Rows {
		var element T
		switch from := unsafe.Add(src, row*srcStride); unsafe.Sizeof(element) {
		case 1:
			element = T(*(*byte)(from))
		case 2:
			element = T(binary.LittleEndian.Uint16((*[2]byte)(from)[:]))
		default:
			element = T(binary.LittleEndian.Uint32((*[4]byte)(from)[:]))
		}
		to, copies := unsafe.Add(dst, row*dstStride), uint64(element)*spread
		if n < 8 {
			binary.LittleEndian.PutUint32((*[4]byte)(to)[:], uint32(copies))
			binary.LittleEndian.PutUint32((*[4]byte)(unsafe.Add(to, n-4))[:], uint32(copies))
			continue
		}
		for at := 0; at < n-8; at += 8 {
			binary.LittleEndian.PutUint64((*[8]byte)(unsafe.Add(to, at))[:], copies)
		}
		binary.LittleEndian.PutUint64((*[8]byte)(unsafe.Add(to, n-8))[:], copies)
	}
}
