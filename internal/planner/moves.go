package planner

import (
	"math/bits"
	"sync"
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
		p.copyRows()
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

func (p *plane) copyRows() {
	args := p.rows()
	if simd.Enabled() && run(simd.CopyBytes, &args) {
		return
	}
	switch bits.Len(uint(args.N)) {
	case 1:
		copyEnds[[1]byte](&args)
	case 2:
		copyEnds[[2]byte](&args)
	case 3:
		copyEnds[[4]byte](&args)
	case 4:
		copyEnds[[8]byte](&args)
	case 5:
		copyEnds[[16]byte](&args)
	case 6:
		// The compiler moves at most 16 bytes without a call.
		last := args.N - 32
		args.N = 32
		copyEnds[[16]byte](&args)
		args.Dst, args.Src = unsafe.Add(p.dst, last), unsafe.Add(p.src, last)
		copyEnds[[16]byte](&args)
	default:
		for row := range args.Rows {
			copy(unsafe.Slice((*byte)(unsafe.Add(p.dst, row*p.b.dst)), args.N), unsafe.Slice((*byte)(unsafe.Add(p.src, row*p.b.src)), args.N))
		}
	}
}

// A lump is moved at once. It is an array, so it needs no alignment.
type lump interface {
	[1]byte | [2]byte | [4]byte | [8]byte | [16]byte
}

// copyEnds copies rows of one to two lumps, as two lumps that overlap.
func copyEnds[T lump](args *simd.Args) {
	var one T
	dst, src, last := args.Dst, args.Src, args.N-len(one)
	for to, from, left := 0, 0, args.Rows; left > 0; to, from, left = to+args.DstStride, from+args.SrcStride, left-1 {
		*(*T)(unsafe.Add(dst, to)) = *(*T)(unsafe.Add(src, from))
		*(*T)(unsafe.Add(dst, to+last)) = *(*T)(unsafe.Add(src, from+last))
	}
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

//go:noinline
func moveRow[T lump](dst, src unsafe.Pointer, n, dstStep, srcStep int) {
	// Offsets, not pointers, advance: a pointer must never leave its object.
	to, from := 0, 0
	for ; n >= 2; n, to, from = n-2, to+2*dstStep, from+2*srcStep {
		*(*T)(unsafe.Add(dst, to)) = *(*T)(unsafe.Add(src, from))
		*(*T)(unsafe.Add(dst, to+dstStep)) = *(*T)(unsafe.Add(src, from+srcStep))
	}
	if n > 0 {
		*(*T)(unsafe.Add(dst, to)) = *(*T)(unsafe.Add(src, from))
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

// transposes has, by element size, the kernel with the longest step and then a shorter one.
var transposes = [...][2]simd.Kernel{
	{simd.Transpose8, simd.Transpose8Short}, {simd.Transpose16, simd.Transpose16Short},
	{simd.Transpose32, simd.Transpose32Short}, {simd.Transpose64, simd.Transpose64},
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

// stripBytes returns how much of each row of dst to write before the next. More
// is better, while the lines that it reads stay in L1 from one group of columns
// to the next. Rows a multiple of a large power of two apart share few of its sets.
func stripBytes(srcPitch, size int) int {
	const linesPerSet = 4
	sets := 4096 >> min(max(bits.TrailingZeros(uint(srcPitch)), 6), 12)
	return min(max(sets*linesPerSet*size, 64), 256)
}

// shuffles holds the parameters of the kernels that mix 2, 3 or 4 blocks.
type shuffles struct {
	interleave, deinterleave [3][16]simd.Vector
	reverse                  simd.Vector
}

var shufflesBySize = sync.OnceValue(func() *[5]shuffles {
	all := new([5]shuffles)
	for i := range all {
		size := 1 << i
		all[i].reverse = blockShuffle(0, 0, func(at int) int { return 16 - (at/size+1)*size + at%size })
		for n := 2; n <= 4; n++ {
			for k := range n * n {
				all[i].interleave[n-2][k] = blockShuffle(k/n, k%n, func(at int) int { return at/size%n*16 + at/size/n*size + at%size })
				all[i].deinterleave[n-2][k] = blockShuffle(k/n, k%n, func(at int) int { return (at%16/size*n+at/16)*size + at%size })
			}
		}
	}
	return all
})

// blockShuffle gives one block of the result those of its bytes that are in one
// block of the source. origin maps a byte of the result to a byte of the source.
func blockShuffle(result, source int, origin func(at int) int) simd.Vector {
	var indices [16]byte
	for i := range indices {
		indices[i] = 0x80 // gives zero
		if from := origin(16*result + i); from/16 == source {
			indices[i] = byte(from % 16)
		}
	}
	return simd.Table(indices)
}

func (p *plane) shuffles() *shuffles { return &shufflesBySize()[sizeIndex(p.size)] }

func (p *plane) interleave() bool {
	n := p.a.n
	return n >= 2 && n <= 4 && p.b.dst == n*p.size &&
		run([...]simd.Kernel{simd.Interleave2, simd.Interleave3, simd.Interleave4}[n-2], &simd.Args{
			Dst: p.dst, Src: p.src, Params: unsafe.Pointer(&p.shuffles().interleave[n-2]), N: p.b.n * p.size, Rows: 1, SrcPitch: p.a.src,
		})
}

func (p *plane) deinterleave() bool {
	n := p.b.n
	return n >= 2 && n <= 4 && p.a.src == n*p.size &&
		run([...]simd.Kernel{simd.Deinterleave2, simd.Deinterleave3, simd.Deinterleave4}[n-2], &simd.Args{
			Dst: p.dst, Src: p.src, Params: unsafe.Pointer(&p.shuffles().deinterleave[n-2]), N: p.a.n * p.size, Rows: 1, DstPitch: p.b.dst,
		})
}

func (p *plane) pick() bool {
	n := p.a.src >> sizeIndex(p.size)
	if n < 2 || n > 4 {
		return false
	}
	// The kernel reads the gap after each element, and the last may have none.
	args := p.rows()
	args.N, args.Params = args.N-p.size, unsafe.Pointer(&p.shuffles().deinterleave[n-2])
	if !run([...]simd.Kernel{simd.Pick2, simd.Pick3, simd.Pick4}[n-2], &args) {
		return false
	}
	last := plane{unsafe.Add(p.dst, args.N), unsafe.Add(p.src, args.N*n), p.b, axis{n: 1}, p.size}
	last.moveEach()
	return true
}

func (p *plane) reverse() bool {
	args := p.rows()
	args.Src, args.Params = unsafe.Add(p.src, p.size-1), unsafe.Pointer(&p.shuffles().reverse)
	return run(simd.Reverse, &args)
}
