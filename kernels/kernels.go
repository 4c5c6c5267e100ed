// Package kernels converts dense slices between dtypes, on the fastest
// instructions that the CPU has.
//
// Each call runs on the calling goroutine, and allocates nothing once its pair
// of dtypes has been used. Both slices hold the same number of elements, and do
// not overlap. For strides and threads, use package tensor.
package kernels

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/cast"
	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// The ways in which [Convert] refuses its slices.
var (
	// ErrLength reports slices that do not hold the same number of elements.
	ErrLength = errors.New("unequal element counts")
	// ErrOverlap reports slices that share memory.
	ErrOverlap = errors.New("dst and src overlap")
)

// Tier names the instruction set in use: "avx512", "avx2", "neon" or "generic".
// Every tier gives the same bits. To lower it, run with GODEBUG=cpu.avx512f=off
// or cpu.avx2=off, or build with the purego tag.
func Tier() string { return simd.Current().String() }

// Convert casts src, read as the dtype from, into dst, read as the dtype to.
// Each slice has its dtype's own Go type, the unsigned integer of that width,
// or bytes.
//
// Sub-byte elements are packed, and the spare bits of dst's last byte become
// zero. When both dtypes are sub-byte, the count is the most that both hold.
func Convert[D, S dtype.Element](to dtype.DType, dst []D, from dtype.DType, src []S, opts ...dtype.Option) error {
	p, err := cast.Lookup(to, from, opts...)
	if err == nil && dtype.Of[D]() != dtype.U8 {
		err = dtype.CheckElement[D](to)
	}
	if err == nil && dtype.Of[S]() != dtype.U8 {
		err = dtype.CheckElement[S](from)
	}
	if err != nil {
		return err
	}
	return convert(p, view.Reinterpret[byte](dst), view.Reinterpret[byte](src))
}

func convert(p *cast.Plan, dst, src []byte) error {
	n := min(capacity(len(dst), p.DstBits), capacity(len(src), p.SrcBits))
	if (n*int64(p.DstBits)+7)/8 != int64(len(dst)) || (n*int64(p.SrcBits)+7)/8 != int64(len(src)) || n != int64(int(n)) {
		return fmt.Errorf("%w: dst has %d bytes, for %d %v; src has %d bytes, for %d %v", ErrLength,
			len(dst), capacity(len(dst), p.DstBits), p.To, len(src), capacity(len(src), p.SrcBits), p.From)
	}
	if n == 0 {
		return nil
	}
	to, from := view.Pointer(dst), view.Pointer(src)
	if uintptr(to)-uintptr(from) < uintptr(len(src)) || uintptr(from)-uintptr(to) < uintptr(len(dst)) {
		return ErrOverlap
	}
	dst[len(dst)-1] = 0
	if !p.Convert(to, from, int(n), p.StreamsDense(int(n))) {
		return p.RangeError(from, int(n), 0)
	}
	return nil
}

func capacity(bytes, bits int) int64 { return int64(bytes) * 8 / int64(bits) }

// Half lists the Go types that hold a float16. x448's float16.Float16 is among the named uint16s.
type Half interface{ ~uint16 | dtype.Float16 }

// BFloat lists the Go types that hold a bfloat16. It has no named uint16, so
// that x448's float16.Float16 cannot pass for one. [Convert] takes the others.
type BFloat interface{ uint16 | dtype.BFloat16 }

// F32ToF16 rounds src to nearest even. It panics if the lengths differ.
func F32ToF16[H Half](dst []H, src []float32) {
	direct(cast.F32ToF16(), view.Pointer(dst), len(dst), view.Pointer(src), len(src))
}

// F16ToF32 widens src exactly. It panics if the lengths differ.
func F16ToF32[H Half](dst []float32, src []H) {
	direct(cast.F16ToF32(), view.Pointer(dst), len(dst), view.Pointer(src), len(src))
}

// F32ToBF16 rounds src to nearest even. It panics if the lengths differ.
func F32ToBF16[B BFloat](dst []B, src []float32) {
	direct(cast.F32ToBF16(), view.Pointer(dst), len(dst), view.Pointer(src), len(src))
}

// BF16ToF32 widens src exactly. It panics if the lengths differ.
func BF16ToF32[B BFloat](dst []float32, src []B) {
	direct(cast.BF16ToF32(), view.Pointer(dst), len(dst), view.Pointer(src), len(src))
}

func direct(p *cast.Plan, dst unsafe.Pointer, dstLen int, src unsafe.Pointer, n int) {
	if dstLen != n {
		panic(fmt.Sprintf("kernels: dst has %d elements and src has %d", dstLen, n))
	}
	p.Convert(dst, src, n, p.StreamsDense(n))
}
