// Package summary computes statistics of dense slices of floats.
package summary

import (
	"math"
	"slices"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/internal/simd"
)

// Summary describes a run of floats. Min, Max and Sum cover the finite ones.
type Summary struct {
	Min, Max, Sum          float64
	Finite, NaN, Inf, Zero int
}

// Empty returns the Summary of no values.
func Empty() Summary { return Summary{Min: math.Inf(1), Max: math.Inf(-1)} }

// Merge adds the values that other describes.
func (s *Summary) Merge(other Summary) {
	s.Min, s.Max, s.Sum = min(s.Min, other.Min), max(s.Max, other.Max), s.Sum+other.Sum
	s.Finite += other.Finite
	s.NaN += other.NaN
	s.Inf += other.Inf
	s.Zero += other.Zero
}

// shortestForKernel is the fewest values that repay setting up a kernel's lanes and adding them up.
const shortestForKernel = 64

// Of describes values, which take at most simd.MaxCallBytes.
func Of[F float32 | float64](values []F) Summary {
	s := Empty()
	switch {
	case len(values) < shortestForKernel:
		add(&s, values)
	case unsafe.Sizeof(values[0]) == 4:
		s = summarize[F, int32](&simd.Summarize32, &simd.SummarizeFinite32, summaryLoop[float32], values)
	default:
		s = summarize[F, int64](&simd.Summarize64, &simd.SummarizeFinite64, summaryLoop[float64], values)
	}
	// Which zero a minimum keeps differs between CPUs. Adding 0 makes it +0.
	s.Min, s.Max = s.Min+0, s.Max+0
	return s
}

func add[F float32 | float64](to *Summary, values []F) {
	s := *to
	for _, value := range values {
		switch x := float64(value); {
		case isFinite(x):
			if x < s.Min {
				s.Min = x
			}
			if x > s.Max {
				s.Max = x
			}
			if x == 0 {
				s.Zero++
			}
			s.Sum += x
			s.Finite++
		case math.IsNaN(x):
			s.NaN++
		default:
			s.Inf++
		}
	}
	*to = s
}

// A summaryState has the kernel's results in its lanes, and the portable loop's after them.
type summaryState struct {
	lanes    simd.SummaryParams
	portable Summary
}

func summaryLoop[F float32 | float64](_, values, _, _, params unsafe.Pointer, n int) {
	state := (*summaryState)(params)
	state.portable.Sum = takeSum(&state.lanes.Sum)
	add(&state.portable, simd.Slice[F](values, n))
}

// addWhileFinite gives the first values to a kernel that is twice as fast, but takes only finite ones, and
// returns how many. It works in pieces, so that little is wasted when it meets another kind.
func addWhileFinite[F float32 | float64](k *simd.With[simd.SummaryParams], lanes *simd.SummaryParams, values []F) (done int) {
	const piece = 2048
	for ; simd.Enabled() && len(values)-done >= piece; done += piece {
		before := *lanes
		k.Stage(lanes, nil).Run(nil, unsafe.Pointer(&values[done]), nil, nil, piece)
		if !isFinite(total[float64](&lanes.Sum)) {
			*lanes = before
			break
		}
	}
	return done
}

func summarize[F float32 | float64, Count int32 | int64](k, ofFinite *simd.With[simd.SummaryParams], portable simd.Loop, values []F) Summary {
	state := summaryState{portable: Empty()}
	lanes, s := &state.lanes, &state.portable
	lows, highs := simd.Lanes[F](&lanes.Min), simd.Lanes[F](&lanes.Max)
	for i := range lows {
		lows[i], highs[i] = F(math.Inf(1)), F(math.Inf(-1))
	}
	done := addWhileFinite(ofFinite, lanes, values)
	if rest := values[done:]; len(rest) > 0 {
		k.Stage(lanes, portable).Run(nil, unsafe.Pointer(&rest[0]), nil, nil, len(rest))
	}
	finite := int(total[Count](&lanes.Finite))
	s.Merge(Summary{
		Min: float64(slices.Min(lows)), Max: float64(slices.Max(highs)), Sum: total[float64](&lanes.Sum),
		Finite: done + finite, Inf: int(total[Count](&lanes.Numbers)) - finite, Zero: int(total[Count](&lanes.Zeros)),
	})
	s.NaN = len(values) - s.Finite - s.Inf
	return *s
}

// takeSum empties the lanes of a sum and returns their total, so that a portable loop can go on from it.
func takeSum(v *simd.Vector) float64 {
	sum := total[float64](v)
	*v = simd.Vector{}
	return sum
}

func total[T int32 | int64 | float64](v *simd.Vector) (sum T) {
	for _, lane := range simd.Lanes[T](v) {
		sum += lane
	}
	return sum
}
