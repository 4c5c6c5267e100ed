package ops

import (
	"bytes"
	"math"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// An estimate is a kernel for a function of F32. It leaves NaN wherever it might
// round otherwise than the float64 definition: about one result in a thousand.
type estimate struct {
	kernel  simd.Kernel
	variant float64
	isOdd   bool
}

// estimateRun is short, so that most runs have no NaN to look for.
const estimateRun = 256

func (e estimate) run(out, x []float32, definition func(float64) float64) {
	params := [...]simd.Vector{1: simd.Splat(64, math.Float64bits(e.variant)), 2: simd.Splat(64, -uint64(truth(e.isOdd)))}
	var saved [estimateRun]float32
	for step := e.kernel.Step(); len(out) >= step; {
		n := min(estimateRun, len(out)&^(step-1))
		arguments := x[:n]
		if &out[0] == &x[0] {
			arguments = saved[:copy(saved[:], arguments)]
		}
		e.kernel.Run(&simd.Args{Dst: view.Pointer(out), Src: view.Pointer(arguments), Params: unsafe.Pointer(&params), N: n, Rows: 1})
		if params[0] != (simd.Vector{}) {
			params[0] = simd.Vector{}
			mend(out[:n], arguments, definition)
		}
		out, x = out[n:], x[n:]
	}
	for i := range out {
		out[i] = single(definition(float64(x[i])))
	}
}

// mend looks for a byte of the kernel's NaN, which has every bit set, since that search is vectorised.
func mend(out, x []float32, definition func(float64) float64) {
	codes := view.Reinterpret[byte](out)
	for i := 0; ; i++ {
		offset := bytes.IndexByte(codes[4*i:], 0xff)
		if offset < 0 {
			return
		}
		if i += offset / 4; math.Float32bits(out[i]) == math.MaxUint32 {
			out[i] = single(definition(float64(x[i])))
		}
	}
}
