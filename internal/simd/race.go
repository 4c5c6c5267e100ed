//go:build race

package simd

import (
	"runtime"
	"unsafe"
)

// noteAccess tells the race detector what the assembly is about to touch.
func noteAccess(k *Kernel, a *Args) {
	for row := range a.Rows {
		runtime.RaceWriteRange(unsafe.Add(a.Dst, row*a.DstStride), k.bytes(0, a.N))
		runtime.RaceReadRange(unsafe.Add(a.Src, row*a.SrcStride), k.bytes(1, a.N))
		runtime.RaceReadRange(unsafe.Add(a.Aux, row*a.AuxStride), k.bytes(2, a.N))
	}
}
