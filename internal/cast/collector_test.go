package cast

import (
	"bytes"
	"slices"
	"testing"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/memory/memorytest"
	"github.com/tensorbuf/tensorbuf/internal/simd"
)

func TestNoKernelCallIsTooLong(t *testing.T) {
	const n = 1 << 20
	data := make([]byte, 16*n)
	for _, from := range dtype.All() {
		for _, to := range dtype.All() {
			original, err := Lookup(to, from)
			if err != nil {
				continue // complex to real
			}
			// A loop that only measures stands in for each kernel.
			p, longest := *original, 0
			if p.direct != nil {
				longest = p.perCall * max(p.DstBits, p.SrcBits) / 8
			}
			p.direct, p.Unpacked, p.stages = nil, &p, slices.Clone(p.stages)
			for i := range p.stages {
				s := &p.stages[i]
				s.Stage = simd.Portable(nil, func(_, _, _, _, _ unsafe.Pointer, count int) {
					longest = max(longest, count*max(s.dstBits, s.srcBits)/s.eighths)
				})
			}
			if p.Convert(pointer(data), pointer(data), n, false); longest == 0 || longest > simd.MaxCallBytes {
				t.Errorf("%v to %v: the longest call takes %d bytes", from, to, longest)
			}
		}
	}
}

func TestLongCallsLetTheCollectorIn(t *testing.T) {
	const size = 32 << 20
	dst, src := make([]byte, size), bytes.Repeat([]byte{0x41}, size/2)
	for _, p := range []*Plan{mustLookup(dtype.F64, dtype.F16), mustLookup(dtype.C128, dtype.U8)} {
		// Each result has bytes that are not zero.
		memorytest.LetsCollectorIn(t, dst, func() { clear(dst) }, func() {
			p.Convert(pointer(dst), pointer(src), size*8/p.DstBits, false)
		})
	}
	memorytest.LetsCollectorIn(t, dst, func() { dst[0], dst[1], dst[size-2], dst[size-1] = 0, 1, 0, 1 }, func() { SwapBytes(dst, 2) })
}
