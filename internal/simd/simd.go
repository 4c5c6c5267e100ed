// Package simd holds the generated vector kernels, and the one door through
// which Go calls them. The algorithms, and the reasons behind them, are in
// kernels/_asm.
package simd

import "unsafe"

//go:generate go run -C ../../kernels/_asm . -out ../../internal/simd

// Kernel names one loop, which every tier but Generic has.
type Kernel uint8

// shape is what a caller must know of a kernel.
type shape struct {
	step                      [4]uint16 // elements in an iteration, by Tier
	dstBits, srcBits, auxBits int16     // of one element
}

// Cast describes a kernel that converts between dtypes, by their names.
type Cast struct {
	From, To, Variant string
	Kernel            Kernel
}

// MaxCallBytes bounds the bytes that one call should read or write. Assembly
// cannot be preempted, so a longer call would keep the garbage collector waiting.
const MaxCallBytes = 256 << 10

// Args is the work of one call: Rows runs of N elements. No pointer needs alignment.
type Args struct {
	Dst, Src, Aux unsafe.Pointer
	// Params points to the kernel's parameter Vectors.
	Params unsafe.Pointer
	N      int
	Rows   int
	// The strides are the bytes from one row to the next.
	DstStride, SrcStride, AuxStride int
	// The pitches are the bytes between the rows that one step of a move touches.
	DstPitch, SrcPitch int
	// Stream asks for stores that bypass the cache. Every row of Dst must then
	// be aligned to 64 bytes and hold whole steps, and Fence must follow.
	Stream bool
}

// Step returns the number of elements in one iteration: a power of two.
func (k Kernel) Step() int { return int(shapes[k].step[tier&3]) }

// Run runs the kernel. N must be at least Step, and Rows at least 1. When N is
// not a multiple of Step, the last step overlaps the one before it, so a kernel
// that works in place or accumulates must be given whole steps.
func (k Kernel) Run(args *Args) {
	noteAccess(k, args)
	call(tier, k, args)
}

// Fence makes streamed stores visible to other threads.
func Fence() { fence() }

// Vector is a parameter, as wide as the widest register.
type Vector [8]uint64

// Splat returns a Vector with value in each lane of the given width.
func Splat(bits int, value uint64) Vector {
	value &= ^uint64(0) >> (64 - bits)
	for ; bits < 64; bits *= 2 {
		value |= value << bits
	}
	return Vector{value, value, value, value, value, value, value, value}
}

// Table returns a Vector with the same 16 bytes in each block.
func Table(entries [16]byte) (v Vector) {
	for i := range 64 {
		v[i/8] |= uint64(entries[i%16]) << (i % 8 * 8)
	}
	return v
}

// Lanes returns the part of v that the current tier's registers cover.
func Lanes[T int32 | int64 | float32 | float64](v *Vector) []T {
	var lane T
	return unsafe.Slice((*T)(unsafe.Pointer(v)), VectorBytes()/int(unsafe.Sizeof(lane)))
}

// Hide returns p in a way that escape analysis cannot follow, so that passing
// it to a function value leaves the caller's memory on the stack. The result
// must not outlive the call, or be stored in the heap.
func Hide(p unsafe.Pointer) unsafe.Pointer {
	address := uintptr(p)
	return *(*unsafe.Pointer)(unsafe.Pointer(&address))
}
