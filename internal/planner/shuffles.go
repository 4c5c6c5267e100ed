package planner

import (
	"sync"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/internal/simd"
)

// shuffles holds the parameters of the kernels that mix 2, 3 or 4 lanes of 16 bytes.
type shuffles struct {
	interleave, deinterleave [3][16]simd.Vector
	reverse                  simd.Vector
}

var shufflesBySize = sync.OnceValue(func() *[5]shuffles {
	all := new([5]shuffles)
	for i := range all {
		size := 1 << i
		all[i].reverse = laneShuffle(0, 0, func(at int) int { return 16 - (at/size+1)*size + at%size })
		for n := 2; n <= 4; n++ {
			for k := range n * n {
				all[i].interleave[n-2][k] = laneShuffle(k/n, k%n, func(at int) int { return at/size%n*16 + at/size/n*size + at%size })
				all[i].deinterleave[n-2][k] = laneShuffle(k/n, k%n, func(at int) int { return (at%16/size*n+at/16)*size + at%size })
			}
		}
	}
	return all
})

// laneShuffle returns the byte shuffle that moves one lane of the source into one lane
// of the result, and zeroes the other bytes. origin maps a byte of the result to a byte of the source.
func laneShuffle(result, source int, origin func(at int) int) simd.Vector {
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
		run([...]*simd.Kernel{&simd.Interleave2.Kernel, &simd.Interleave3.Kernel, &simd.Interleave4.Kernel}[n-2], &simd.Args{
			Dst: p.dst, Src: p.src, Params: unsafe.Pointer(&p.shuffles().interleave[n-2]), N: p.b.n * p.size, Rows: 1, SrcPitch: p.a.src,
		})
}

func (p *plane) deinterleave() bool {
	n := p.b.n
	return n >= 2 && n <= 4 && p.a.src == n*p.size &&
		run([...]*simd.Kernel{&simd.Deinterleave2.Kernel, &simd.Deinterleave3.Kernel, &simd.Deinterleave4.Kernel}[n-2], &simd.Args{
			Dst: p.dst, Src: p.src, Params: unsafe.Pointer(&p.shuffles().deinterleave[n-2]), N: p.a.n * p.size, Rows: 1, DstPitch: p.b.dst,
		})
}

// pick serves a source that takes every second, third or fourth element.
func (p *plane) pick() bool {
	n := p.a.src >> sizeIndex(p.size)
	if n < 2 || n > 4 {
		return false
	}
	// The kernel reads the gap after each element, and the last may have none.
	args := p.rows()
	args.N, args.Params = args.N-p.size, unsafe.Pointer(&p.shuffles().deinterleave[n-2])
	if !run([...]*simd.Kernel{&simd.Pick2.Kernel, &simd.Pick3.Kernel, &simd.Pick4.Kernel}[n-2], &args) {
		return false
	}
	last := plane{unsafe.Add(p.dst, args.N), unsafe.Add(p.src, args.N*n), p.b, axis{n: 1}, p.size}
	last.moveEach()
	return true
}

func (p *plane) reverse(k *simd.Kernel) bool {
	args := p.rows()
	args.Src, args.Params = unsafe.Add(p.src, p.size-1), unsafe.Pointer(&p.shuffles().reverse)
	return run(k, &args)
}
