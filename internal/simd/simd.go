// Package simd holds the generated vector kernels, and the [Stage], which runs
// one at any length or else falls back to portable Go. The algorithms, and the
// reasons behind them, are in the generator, _asm.
package simd

import (
	"math"
	"unsafe"
)

//go:generate go run -C _asm . -out ..

// Kernel is one loop in assembly, which every tier but Generic has. The linker
// drops those that a program never names.
type Kernel struct {
	entries *entryTable
	step    [4]uint16 // elements in an iteration, by Tier
	bits    [3]uint16 // of one element of Dst, Src and Aux
	// feature is set if the kernel has a variant for it.
	feature Feature
	// accumulates is set if running a step twice would change the result.
	accumulates bool
	// auxIsShared is set if an entry of Aux serves a group of elements.
	auxIsShared       bool
	hasThird, streams bool
}

// With is a Kernel that takes parameters of type P.
type With[P any] struct{ Kernel }

// An entryTable has a kernel's address for each Tier, and then that of its variant. The assembly fills it in.
type entryTable [5]uintptr

// Cast describes a kernel that converts between dtypes, by their names.
type Cast struct {
	From, To, Variant string
	Kernel            *Kernel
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
func (k *Kernel) Step() int { return int(k.step[tier&3]) }

// bytes returns the size of n elements of Dst (0), Src (1) or Aux (2).
func (k *Kernel) bytes(stream, n int) int { return (n*int(k.bits[stream]) + 7) / 8 }

// Run runs the kernel. N must be at least Step, and Rows at least 1. When N is
// not a multiple of Step, the last step overlaps the one before it, so a kernel
// that works in place or accumulates must be given whole steps.
// Only the cast router and the planner call it. All else uses a [Stage].
func (k *Kernel) Run(args *Args) {
	noteAccess(k, args)
	slot := tier & 3
	if k.feature&features != 0 && slot == AVX512 {
		slot++
	}
	call(k.entries[slot], args)
}

// Fence makes streamed stores visible to other threads.
func Fence() { fence() }

// Vector is a parameter, as wide as the widest register.
type Vector [8]uint64

// SplatFloat32 returns a Vector with x in each lane.
func SplatFloat32(x float32) Vector { return Splat(32, uint64(math.Float32bits(x))) }

// SplatFloat64 returns a Vector with x in each lane.
func SplatFloat64(x float64) Vector { return Splat(64, math.Float64bits(x)) }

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
// must not outlive the call, or be stored in the heap. Inlined, it could
// leave the address in an integer, which would go stale when the stack moves.
//
//go:noinline
//go:nosplit
func Hide(p unsafe.Pointer) unsafe.Pointer {
	address := uintptr(p)
	return *(*unsafe.Pointer)(unsafe.Pointer(&address))
}

// Slice returns n elements at p, or nil if p is.
func Slice[T any](p unsafe.Pointer, n int) []T {
	if p == nil {
		return nil
	}
	return unsafe.Slice((*T)(p), n)
}
