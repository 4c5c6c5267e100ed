package cast

import (
	"runtime"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/internal/simd"
)

// A loop is a stage in portable Go.
type loop func(dst, src unsafe.Pointer, n int)

// A stage is one pass over the elements: a kernel, or else a loop.
type stage struct {
	kernel simd.Kernel
	params []simd.Vector
	loop   loop

	dstBits, srcBits int // of one element of the plan
	// eighths is how many of its own elements the kernel or loop sees in 8 of
	// the plan's: 16 for the parts of complex numbers, say.
	eighths int
	copies  bool
}

func kernelStage(k simd.Kernel, dstBits, srcBits int, params ...simd.Vector) stage {
	return stage{kernel: k, params: params, dstBits: dstBits, srcBits: srcBits, eighths: 8}
}

func (s *stage) firstParam() unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(s.params)) }

func loopStage(l loop, dstBits, srcBits int) stage {
	return stage{loop: l, dstBits: dstBits, srcBits: srcBits, eighths: 8}
}

func copyStage(bits int) stage {
	s := stage{dstBits: bits, srcBits: bits, eighths: bits, copies: true}
	if s.loop = copyBytes; simd.Enabled() {
		s.kernel = simd.CopyBytes
	}
	return s
}

func copyBytes(dst, src unsafe.Pointer, n int) { copy(slice[byte](dst, n), slice[byte](src, n)) }

func slice[T any](p unsafe.Pointer, n int) []T { return unsafe.Slice((*T)(p), n) }

func (s *stage) minRun() int {
	if s.kernel == simd.None {
		return 1
	}
	return (s.kernel.Step()*8 + s.eighths - 1) / s.eighths
}

func (s *stage) run(a *simd.Args) {
	// Field by field: a copy of the whole would wait for the caller's stores.
	own := simd.Args{Dst: a.Dst, Src: a.Src, N: a.N, Rows: a.Rows, DstStride: a.DstStride, SrcStride: a.SrcStride, Stream: a.Stream}
	if a.Rows > 1 && a.DstStride*8 == a.N*s.dstBits && a.SrcStride*8 == a.N*s.srcBits {
		own.N, own.Rows = a.N*a.Rows, 1
	}
	dstBytes, srcBytes := own.N*s.dstBits/8, own.N*s.srcBits/8
	own.N, own.Params = own.N*s.eighths/8, s.firstParam()
	step := s.kernel.Step()
	if s.kernel != simd.None && own.N >= step {
		unaligned := (uintptr(own.Dst)|uintptr(own.DstStride*(min(own.Rows, 2)-1)))%64 != 0
		if own.Stream && (unaligned || own.N&(step-1) != 0) {
			s.streamUnaligned(&own, dstBytes)
		} else {
			s.kernel.Run(&own)
		}
		return
	}
	for row := range own.Rows {
		dst, src := unsafe.Add(own.Dst, row*own.DstStride), unsafe.Add(own.Src, row*own.SrcStride)
		switch {
		case s.loop == nil:
			s.runPadded(dst, src, dstBytes, srcBytes)
		case loadsAnywhere || s.copies || (uintptr(dst)|uintptr(src))%8 == 0:
			s.loop(simd.Hide(dst), simd.Hide(src), own.N)
		default:
			s.runAligned(dst, src, dstBytes*8/s.dstBits)
		}
	}
}

// longestStep is the most bytes that a cast kernel reads or writes in an iteration.
const longestStep = 512

// runPadded gives a kernel a whole step when the caller has less.
func (s *stage) runPadded(dst, src unsafe.Pointer, dstBytes, srcBytes int) {
	var in, out [longestStep]byte
	copyBytes(unsafe.Pointer(&in), src, srcBytes)
	s.kernel.Run(&simd.Args{Dst: unsafe.Pointer(&out), Src: unsafe.Pointer(&in), Params: s.firstParam(), N: s.kernel.Step(), Rows: 1})
	copyBytes(dst, unsafe.Pointer(&out), dstBytes)
}

// streamUnaligned streams the aligned middle of each row, where that is long
// enough to pay for the two ends.
func (s *stage) streamUnaligned(a *simd.Args, rowBytes int) {
	const shortestRow = 1024
	size := s.dstBits / s.eighths // bytes in one of the kernel's elements
	if rowBytes < shortestRow || size == 0 || s.srcBits < s.eighths || (uintptr(a.Dst)|uintptr(a.DstStride))%uintptr(size) != 0 {
		a.Stream = false
		s.kernel.Run(a)
		return
	}
	srcSize, step := s.srcBits/s.eighths, s.kernel.Step()
	for row := range a.Rows {
		dst, src := unsafe.Add(a.Dst, row*a.DstStride), unsafe.Add(a.Src, row*a.SrcStride)
		head := int(-uintptr(dst)%64) / size
		middle := (a.N - head) &^ (max(step, 64/size) - 1)
		cuts := [...]int{0, head, head + middle, a.N}
		for i := range 3 {
			first, n := cuts[i], cuts[i+1]-cuts[i]
			if n == 0 {
				continue
			}
			to, from := unsafe.Add(dst, first*size), unsafe.Add(src, first*srcSize)
			if n < step {
				s.runPadded(to, from, n*size, n*srcSize)
			} else {
				s.kernel.Run(&simd.Args{Dst: to, Src: from, Params: s.firstParam(), N: n, Rows: 1, Stream: i == 1})
			}
		}
	}
}

// loadsAnywhere is true where the CPU needs no alignment.
const loadsAnywhere = runtime.GOARCH == "amd64" || runtime.GOARCH == "arm64" || runtime.GOARCH == "386" ||
	runtime.GOARCH == "wasm" || runtime.GOARCH == "ppc64le"

// runAligned takes n elements through a loop by way of aligned memory.
func (s *stage) runAligned(dst, src unsafe.Pointer, n int) {
	const piece = 32
	var in, out [2 * piece]uint64
	for first := 0; first < n; first += piece {
		count := min(piece, n-first)
		copyBytes(unsafe.Pointer(&in), unsafe.Add(src, first*s.srcBits/8), count*s.srcBits/8)
		s.loop(simd.Hide(unsafe.Pointer(&out)), simd.Hide(unsafe.Pointer(&in)), count*s.eighths/8)
		copyBytes(unsafe.Add(dst, first*s.dstBits/8), unsafe.Pointer(&out), count*s.dstBits/8)
	}
}
