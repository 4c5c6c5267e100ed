// Package summary folds dense runs of floats into statistics.
package summary

import (
	"math"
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

// Of describes values, which take at most simd.MaxCallBytes.
func Of[F float32 | float64](values []F) Summary {
	s := Empty()
	if simd.Enabled() && len(values) >= 64 {
		var done int
		if unsafe.Sizeof(values[0]) == 4 {
			s, done = vectorized[F, int32](&simd.Summarize32.Kernel, values)
		} else {
			s, done = vectorized[F, int64](&simd.Summarize64.Kernel, values)
		}
		values = values[done:]
	}
	for _, value := range values {
		switch x := float64(value); {
		case math.Abs(x) <= math.MaxFloat64:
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
	// Which zero a minimum keeps differs between CPUs. Adding 0 makes it +0.
	s.Min, s.Max = s.Min+0, s.Max+0
	return s
}

func vectorized[F float32 | float64, Count int32 | int64](k *simd.Kernel, values []F) (s Summary, done int) {
	var state struct{ min, max, numbers, finite, zeros, sum simd.Vector }
	lows, highs := simd.Lanes[F](&state.min), simd.Lanes[F](&state.max)
	for i := range lows {
		lows[i], highs[i] = F(math.Inf(1)), F(math.Inf(-1))
	}
	done = len(values) &^ (k.Step() - 1)
	k.Run(&simd.Args{Src: unsafe.Pointer(&values[0]), Params: unsafe.Pointer(&state), N: done, Rows: 1})
	low, high := lows[0], highs[0]
	for i := range lows {
		low, high = min(low, lows[i]), max(high, highs[i])
	}
	numbers, finite := int(total[Count](&state.numbers)), int(total[Count](&state.finite))
	return Summary{
		Min: float64(low), Max: float64(high), Sum: total[float64](&state.sum),
		Finite: finite, NaN: done - numbers, Inf: numbers - finite, Zero: int(total[Count](&state.zeros)),
	}, done
}

func total[T int32 | int64 | float64](v *simd.Vector) (sum T) {
	for _, lane := range simd.Lanes[T](v) {
		sum += lane
	}
	return sum
}
