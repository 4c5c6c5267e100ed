//go:build race

package simd

import (
	"runtime"
	"unsafe"
)

// noteAccess tells the race detector what the assembly is about to touch.
func noteAccess(k Kernel, a *Args) {
	s := &shapes[k]
	for row := range a.Rows {
		if s.dstBits > 0 {
			runtime.RaceWriteRange(unsafe.Add(a.Dst, row*a.DstStride), a.N*int(s.dstBits)/8)
		}
		if s.srcBits > 0 {
			runtime.RaceReadRange(unsafe.Add(a.Src, row*a.SrcStride), a.N*int(s.srcBits)/8)
		}
		if s.auxBits > 0 {
			runtime.RaceReadRange(unsafe.Add(a.Aux, row*a.AuxStride), a.N*int(s.auxBits)/8)
		}
	}
}
