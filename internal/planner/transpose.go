package planner

import (
	"math/bits"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/internal/simd"
)

// transposes has, by element size, the kernel with the longest step and then a shorter one.
var transposes = [...][2]*simd.Kernel{
	{&simd.Transpose8, &simd.Transpose8Short}, {&simd.Transpose16, &simd.Transpose16Short},
	{&simd.Transpose32, &simd.Transpose32Short}, {&simd.Transpose64, &simd.Transpose64},
}

func (p *plane) transpose(stream bool) bool {
	columns := min(16>>sizeIndex(p.size), 8)
	if p.size > 8 || p.b.n < columns {
		return false
	}
	k := transposes[sizeIndex(p.size)][0]
	if p.a.n < k.Step() {
		if k = transposes[sizeIndex(p.size)][1]; p.a.n < k.Step() {
			return false
		}
	}
	strip := stripBytes(p.a.src, p.size) >> sizeIndex(p.size)
	args := simd.Args{DstStride: columns * p.b.dst, SrcStride: columns * p.size, DstPitch: p.b.dst, SrcPitch: p.a.src}
	for first := 0; first < p.a.n; {
		n := p.a.n - first
		if n >= strip+k.Step() {
			n = strip
		}
		args.Dst, args.Src = unsafe.Add(p.dst, first*p.size), unsafe.Add(p.src, first*p.a.src)
		args.N, args.Rows = n, p.b.n>>sizeIndex(columns)
		args.Stream = stream && (int(uintptr(args.Dst))|p.b.dst|n*p.size)%64 == 0
		k.Run(&args)
		if last := p.b.n - columns; p.b.n&(columns-1) != 0 {
			args.Dst, args.Src, args.Rows = unsafe.Add(args.Dst, last*p.b.dst), unsafe.Add(args.Src, last*p.size), 1
			k.Run(&args)
		}
		first += n
	}
	return true
}

// stripBytes returns how much of each row of dst to write before the next. A longer
// strip is faster, as long as the source's cache lines stay in L1 until the next group
// of columns. Fewer do if the pitch is a multiple of a large power of two, since the
// rows then map to the same few cache sets.
func stripBytes(srcPitch, size int) int {
	const linesPerSet = 4
	sets := 4096 >> min(max(bits.TrailingZeros(uint(srcPitch)), 6), 12)
	return min(max(sets*linesPerSet*size, 64), 256)
}
