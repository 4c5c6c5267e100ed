package summary

import (
	"math"
	"slices"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/internal/simd"
)

// Difference describes how results differ from their originals. The Largest
// error and the RMS cover the Finite pairs.
type Difference struct {
	Largest                                   float64
	Finite, Overflowed, BecameZero, NonFinite int
	// squares is the sum of squared errors, with Largest as the unit of error
	// so that it stays within the range of a float64.
	squares float64
}

// RMS returns the root of the mean squared error, or 0 if there are no errors.
func (d *Difference) RMS() float64 {
	if d.Largest == 0 || !isFinite(d.Largest) {
		return d.Largest
	}
	return d.Largest * math.Sqrt(min(d.squares/float64(d.Finite), 1))
}

func square(x float64) float64 { return x * x }

// Merge adds the pairs that other describes.
func (d *Difference) Merge(other Difference) {
	if largest := max(d.Largest, other.Largest); largest > 0 {
		d.squares = d.squares*square(d.Largest/largest) + other.squares*square(other.Largest/largest)
		d.Largest = largest
	}
	d.Finite += other.Finite
	d.Overflowed += other.Overflowed
	d.BecameZero += other.BecameZero
	d.NonFinite += other.NonFinite
}

// Range holds the least and the largest original that does not overflow.
type Range struct{ Low, High float64 }

// Between compares two runs of one length, of at most simd.MaxCallBytes. If
// rest is not nil, it holds what each difference lost on the way to float64.
func Between(want, got, rest []float64, fits Range) Difference {
	var d Difference
	var squares float64
	done := 0
	if simd.Enabled() && len(want) >= 64 && rest == nil {
		d, squares, done = vectorDifference(want, got, fits)
	}
	distance := func(i int) float64 {
		if rest != nil {
			return math.Abs(want[i] - got[i] + rest[i])
		}
		return math.Abs(want[i] - got[i])
	}
	for i := done; i < len(want); i++ {
		switch w, g := want[i], got[i]; {
		case !isFinite(w):
			if w != g && (!math.IsNaN(w) || !math.IsNaN(g)) {
				d.NonFinite++
			}
		case !isFinite(g):
			d.Overflowed++
		default:
			e := distance(i)
			d.Largest, squares = max(d.Largest, e), squares+e*e
			d.Finite++
			if w < fits.Low || w > fits.High {
				d.Overflowed++
			}
			if g == 0 && w != 0 {
				d.BecameZero++
			}
		}
	}
	switch {
	case d.Largest >= 0x1p-480 && d.Largest <= 0x1p480:
		d.squares = squares / square(d.Largest)
	case d.Largest > 0: // the squares left the range of a float64
		for i := range want {
			if isFinite(want[i]) && isFinite(got[i]) {
				d.squares += square(distance(i) / d.Largest)
			}
		}
	}
	return d
}

func isFinite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

func vectorDifference(want, got []float64, fits Range) (d Difference, squares float64, done int) {
	state := struct{ largest, squares, finite, overflowed, zeroed, nonFinite, low, high simd.Vector }{
		low: simd.Splat(64, math.Float64bits(fits.Low)), high: simd.Splat(64, math.Float64bits(fits.High)),
	}
	done = len(want) &^ (simd.Differences.Step() - 1)
	simd.Differences.Run(&simd.Args{
		Src: unsafe.Pointer(&want[0]), Aux: unsafe.Pointer(&got[0]), Params: unsafe.Pointer(&state), N: done, Rows: 1,
	})
	for _, lane := range simd.Lanes[float64](&state.largest) {
		d.Largest = max(d.Largest, lane)
	}
	d.Finite, d.Overflowed = int(total[int64](&state.finite)), int(total[int64](&state.overflowed))
	d.BecameZero, d.NonFinite = int(total[int64](&state.zeroed)), int(total[int64](&state.nonFinite))
	return d, total[float64](&state.squares), done
}

// BetweenFinite is the quick way to [Between] for float32s. It reports false if
// it cannot serve, as when a value is not finite or is out of range.
func BetweenFinite(want, got []float32, fits Range) (d Difference, ok bool) {
	k := &simd.FiniteDifferences.Kernel
	if !simd.Enabled() || len(want)%k.Step() != 0 {
		return d, false
	}
	var state struct{ largest, squares, zeroed, magnitude simd.Vector }
	k.Run(&simd.Args{Src: unsafe.Pointer(&want[0]), Aux: unsafe.Pointer(&got[0]), Params: unsafe.Pointer(&state), N: len(want), Rows: 1})
	magnitude := float64(math.Float32frombits(uint32(slices.Max(simd.Lanes[int32](&state.magnitude)))))
	if !(magnitude <= min(fits.High, -fits.Low, math.MaxFloat32)) {
		return d, false
	}
	d = Difference{Largest: slices.Max(simd.Lanes[float64](&state.largest)), Finite: len(want), BecameZero: int(total[int32](&state.zeroed))}
	if d.Largest > 0 {
		d.squares = total[float64](&state.squares) / square(d.Largest)
	}
	return d, true
}
