package cast

import (
	"runtime"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/internal/simd"
)

// A loop is a cast in portable Go.
type loop func(dst, src unsafe.Pointer, n int)

// A stage is one pass of a plan over its elements.
type stage struct {
	simd.Stage
	dstBits, srcBits int // of one element of the plan
	// eighths is the count of elements that the kernel or loop processes for every 8 elements of the
	// plan. It is usually 8, and 16 when it sees a complex number as two reals.
	eighths int
	copies  bool
}

func kernelStage(s simd.Stage, dstBits, srcBits int) stage {
	return stage{Stage: s, dstBits: dstBits, srcBits: srcBits, eighths: 8}
}

// loopStage runs a loop, and where k is not nil and can run, that kernel instead.
// Inlining it would add a copy of its closure to a program for each caller.
//
//go:noinline
func loopStage(k *simd.Kernel, l loop, dstBits, srcBits int) stage {
	return kernelStage(k.Stage(func(dst, src, _, _, _ unsafe.Pointer, n int) {
		if LoadsAnywhere || (uintptr(dst)|uintptr(src))%8 == 0 {
			l(dst, src, n)
		} else {
			runAligned(l, dst, src, n, dstBits, srcBits)
		}
	}), dstBits, srcBits)
}

func copyStage(bits int) stage {
	return stage{simd.CopyBytes.Stage(func(dst, src, _, _, _ unsafe.Pointer, n int) { copyBytes(dst, src, n) }), bits, bits, bits, true}
}

func copyBytes(dst, src unsafe.Pointer, n int) { copy(slice[byte](dst, n), slice[byte](src, n)) }

func slice[T any](p unsafe.Pointer, n int) []T { return unsafe.Slice((*T)(p), n) }

func (s *stage) minRun() int {
	if k, _ := s.Kernel(); k != nil {
		return (k.Step()*8 + s.eighths - 1) / s.eighths
	}
	return 1
}

func (s *stage) run(a *simd.Args) {
	// The fields are copied one by one, since a copy of the whole would wait for the caller's stores.
	own := simd.Args{Dst: a.Dst, Src: a.Src, N: a.N, Rows: a.Rows, DstStride: a.DstStride, SrcStride: a.SrcStride, Stream: a.Stream}
	if a.Rows > 1 && a.DstStride*8 == a.N*s.dstBits && a.SrcStride*8 == a.N*s.srcBits {
		own.N, own.Rows = a.N*a.Rows, 1
	}
	own.N = own.N * s.eighths / 8
	s.Apply(&own)
}

// LoadsAnywhere is true where the CPU needs no alignment.
const LoadsAnywhere = runtime.GOARCH == "amd64" || runtime.GOARCH == "arm64" || runtime.GOARCH == "386" ||
	runtime.GOARCH == "wasm" || runtime.GOARCH == "ppc64le"

// runAligned takes n elements through a loop by way of aligned memory.
func runAligned(l loop, dst, src unsafe.Pointer, n, dstBits, srcBits int) {
	const piece = 32
	var in, out [2 * piece]uint64
	for first := 0; first < n; first += piece {
		count := min(piece, n-first)
		copyBytes(unsafe.Pointer(&in), unsafe.Add(src, first*srcBits/8), count*srcBits/8)
		l(simd.Hide(unsafe.Pointer(&out)), simd.Hide(unsafe.Pointer(&in)), count)
		copyBytes(unsafe.Add(dst, first*dstBits/8), unsafe.Pointer(&out), count*dstBits/8)
	}
}
