package ops

import (
	"math"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/cast"
	"github.com/tensorbuf/tensorbuf/internal/planner"
	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// Loops for F16 and BF16, whose 11 bits at most leave room in a float32. Each
// product is converted, so that no compiler fuses it and every CPU agrees.

// singlesRun is short enough for four runs to stay in the first cache.
const singlesRun = 1024

// inSingles runs a loop on float32 copies of the codes. Its slices have room for a whole run.
func inSingles(dt dtype.DType, out, x, y, z []uint16, loop func(out, x, y, z []float32)) {
	tile := planner.NewTile()
	defer tile.Release()
	wide := (*[4][singlesRun]float32)(unsafe.Pointer(tile))
	widen, narrow := cast.Default(dtype.F32, dt), cast.Default(dt, dtype.F32)
	for first := 0; first < len(out); first += singlesRun {
		n := min(singlesRun, len(out)-first)
		for k, codes := range [...][]uint16{x, y, z} {
			if codes != nil {
				widen.Convert(view.Pointer(wide[k][:]), view.Pointer(codes[first:]), n, false)
			}
		}
		loop(wide[3][:n], wide[0][:n], wide[1][:n], wide[2][:n])
		narrow.Convert(view.Pointer(out[first:]), view.Pointer(wide[3][:]), n, false)
	}
}

// single narrows a result, and gives every NaN one code.
func single(x float64) float32 {
	if math.IsNaN(x) {
		return math.Float32frombits(0x7fc0 << 16)
	}
	return float32(x)
}

// orElse takes turns between a function's definition and a loop that stops at the
// first unusual element, and says how many it did. Without calls, a loop keeps its registers.
func orElse[F float32 | float64](out, x, y []F, usual func(out, x, y []F) int, definition func(x, y float64) float64) {
	for i := 0; i < len(out); i++ {
		if i += usual(out[i:], x[i:], y[i:]); i < len(out) {
			out[i] = F(canonical(definition(float64(x[i]), float64(y[i]))))
		}
	}
}

func hypotHalves(dt dtype.DType, out, x, y, _ []uint16) {
	inSingles(dt, out, x, y, nil, func(out, x, y, _ []float32) { orElse(out, x, y, usualHypots, math.Hypot) })
}

func usualHypots(out, x, y []float32) int {
	x, y = x[:len(out)], y[:len(out)]
	for i := range out {
		sum := float32(x[i]*x[i]) + float32(y[i]*y[i])
		if !(sum > 0x1p-100 && sum < 0x1p127) && (x[i] != 0 || y[i] != 0) {
			return i
		}
		out[i] = float32(math.Sqrt(float64(sum)))
	}
	return len(out)
}

func modHalves(dt dtype.DType, out, x, y, _ []uint16) {
	inSingles(dt, out, x, y, nil, func(out, x, y, _ []float32) { leftOvers(out, x, y, simd.ShortMod, math.Mod) })
}

func remainderHalves(dt dtype.DType, out, x, y, _ []uint16) {
	inSingles(dt, out, x, y, nil, func(out, x, y, _ []float32) { leftOvers(out, x, y, simd.ShortRemainder, math.Remainder) })
}

// leftOvers runs a kernel that leaves NaN where the definition must serve.
func leftOvers(out, x, y []float32, k simd.Kernel, definition func(x, y float64) float64) {
	done := func(_, _, _ []float32) int { return 0 }
	if simd.Enabled() {
		wholeSteps := (len(out) + k.Step() - 1) &^ (k.Step() - 1)
		k.Run(&simd.Args{Dst: view.Pointer(out), Src: view.Pointer(x), Aux: view.Pointer(y), N: wholeSteps, Rows: 1})
		done = leadingNumbers
	}
	orElse(out, x, y, done, definition)
}

func leadingNumbers(out, _, _ []float32) int {
	for i, r := range out {
		if math.Float32bits(r)<<1 > 0xff<<24 {
			return i
		}
	}
	return len(out)
}

func mixHalves(dt dtype.DType, out, x, y, a []uint16) { inSingles(dt, out, x, y, a, mixSingles) }

// mixSingles is simd.MixF16 and simd.MixBF16 in Go: the steps of mix in
// float32, at half the size so that y - x cannot overflow.
func mixSingles(out, x, y, a []float32) {
	for i := range out {
		from, to := float32(x[i]*0.5), float32(y[i]*0.5)
		gap := to - from
		fromPart := to - gap
		lost := (to - (gap + fromPart)) + (fromPart - from)
		r := fusedSingle(gap, a[i], from)
		if better := fusedSingle(lost, a[i], r); better > 0 || better < 0 {
			r = better
		}
		out[i] = single(float64(r + r))
	}
}

// fusedSingle is x×y + z, rounded once.
func fusedSingle(x, y, z float32) float32 {
	product := float64(float64(x) * float64(y))
	sum := product + float64(z)
	return float32(toOdd(sum, sumRest(product, float64(z), 0, sum)))
}
