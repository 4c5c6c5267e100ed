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

// Between compares two slices of one length, of at most simd.MaxCallBytes. If
// residual is not nil, it holds what each difference lost on the way to float64.
func Between(want, got, residual []float64, fits Range) Difference {
	s := differenceState{fits: fits}
	if len(want) < shortestForKernel || residual != nil {
		s.add(want, got, residual)
	} else {
		s.addByStage(want, got)
	}
	d := s.Difference
	switch {
	case d.Largest >= 0x1p-480 && d.Largest <= 0x1p480:
		d.squares = s.rawSquares / square(d.Largest)
	case d.Largest > 0: // the squares left the range of a float64
		for i := range want {
			if isFinite(want[i]) && isFinite(got[i]) {
				d.squares += square(distance(want, got, residual, i) / d.Largest)
			}
		}
	}
	return d
}

func distance(want, got, residual []float64, i int) float64 {
	if residual != nil {
		return math.Abs(want[i] - got[i] + residual[i])
	}
	return math.Abs(want[i] - got[i])
}

// A differenceState has the kernel's results in its lanes, and the portable loop's after them.
type differenceState struct {
	lanes simd.DifferenceParams
	Difference
	rawSquares float64 // the sum of squared errors, not yet divided by that of Largest
	fits       Range
}

func (s *differenceState) add(want, got, residual []float64) {
	largest, squares := s.Largest, s.rawSquares
	for i, w := range want {
		switch g := got[i]; {
		case !isFinite(w):
			if w != g && (!math.IsNaN(w) || !math.IsNaN(g)) {
				s.NonFinite++
			}
		case !isFinite(g):
			s.Overflowed++
		default:
			e := distance(want, got, residual, i)
			largest, squares = max(largest, e), squares+e*e
			s.Finite++
			if w < s.fits.Low || w > s.fits.High {
				s.Overflowed++
			}
			if g == 0 && w != 0 {
				s.BecameZero++
			}
		}
	}
	s.Largest, s.rawSquares = largest, squares
}

func differenceLoop(_, want, got, _, params unsafe.Pointer, n int) {
	s := (*differenceState)(params)
	s.rawSquares = takeSum(&s.lanes.Squares)
	s.add(simd.Slice[float64](want, n), simd.Slice[float64](got, n), nil)
}

func (s *differenceState) addByStage(want, got []float64) {
	lanes := &s.lanes
	lanes.Low, lanes.High = simd.Splat(64, math.Float64bits(s.fits.Low)), simd.Splat(64, math.Float64bits(s.fits.High))
	simd.Differences.Stage(lanes, differenceLoop).Run(nil, unsafe.Pointer(&want[0]), unsafe.Pointer(&got[0]), nil, len(want))
	s.Largest = max(s.Largest, slices.Max(simd.Lanes[float64](&lanes.Largest)))
	s.rawSquares += total[float64](&lanes.Squares)
	s.Finite += int(total[int64](&lanes.Finite))
	s.Overflowed += int(total[int64](&lanes.Overflowed))
	s.BecameZero += int(total[int64](&lanes.Zeroed))
	s.NonFinite += int(total[int64](&lanes.NonFinite))
}

func isFinite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// BetweenFinite is the fast path of [Between] for float32s. It reports false if
// it cannot serve, as when a value is not finite or is out of range.
func BetweenFinite(want, got []float32, fits Range) (d Difference, ok bool) {
	if !simd.Enabled() || len(want)%simd.FiniteDifferences.Step() != 0 {
		return d, false
	}
	var state simd.FiniteDifferenceParams
	simd.FiniteDifferences.Stage(&state, nil).Run(nil, unsafe.Pointer(&want[0]), unsafe.Pointer(&got[0]), nil, len(want))
	magnitude := float64(math.Float32frombits(uint32(slices.Max(simd.Lanes[int32](&state.Magnitude)))))
	if !(magnitude <= min(fits.High, -fits.Low, math.MaxFloat32)) {
		return d, false
	}
	d = Difference{Largest: slices.Max(simd.Lanes[float64](&state.Largest)), Finite: len(want), BecameZero: int(total[int32](&state.Zeroed))}
	if d.Largest > 0 {
		d.squares = total[float64](&state.Squares) / square(d.Largest)
	}
	return d, true
}
