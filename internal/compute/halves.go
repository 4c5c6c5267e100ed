package compute

import "math"

// Loops for F16 and BF16, whose 11 bits at most leave room in a float32. Each
// product is converted, so that no compiler fuses it and every CPU agrees.

func hypotSingles(out, x, y, _ []float32) { orElse(out, x, y, fastHypots, math.Hypot) }

func fastHypots(out, x, y []float32) int {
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

// mixSingles is simd.MixF16 and simd.MixBF16 in Go: the steps of mix in
// float32, at half the size so that y - x cannot overflow.
func mixSingles(out, x, y, a []float32) {
	for i := range out {
		from, to := float32(x[i]*0.5), float32(y[i]*0.5)
		gap := to - from
		fromPart := to - gap
		lost := (to - (gap + fromPart)) + (fromPart - from)
		r := mulAdd(gap, a[i], from)
		if better := mulAdd(lost, a[i], r); better > 0 || better < 0 {
			r = better
		}
		out[i] = single(float64(r + r))
	}
}
