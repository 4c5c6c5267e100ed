package tensor

import (
	"fmt"
	"math"
	"sync/atomic"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/planner"
	"github.com/tensorbuf/tensorbuf/internal/summary"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// Loss describes how a result differs from its original.
type Loss struct {
	// MaxError and RMSError are absolute errors, over the elements that are
	// finite in both tensors.
	MaxError, RMSError float64
	// Overflowed counts the finite values that became NaN or Inf, or that lie
	// outside the range of the result's dtype, and so were clamped or wrapped.
	Overflowed int
	// BecameZero counts the finite values, other than zero, whose result is zero.
	BecameZero int
	// NonFiniteChanged counts the NaNs and infinities that became something else.
	NonFiniteChanged int
	// Finite counts the elements that are finite in both tensors.
	Finite int
}

// Merge adds the loss of other elements, such as the next piece of a tensor.
func (l *Loss) Merge(other Loss) {
	finite := l.Finite + other.Finite
	share := func(part Loss) float64 {
		return part.RMSError * math.Sqrt(float64(part.Finite)/float64(max(finite, 1)))
	}
	l.MaxError = max(l.MaxError, other.MaxError)
	l.RMSError = min(math.Hypot(share(*l), share(other)), l.MaxError)
	l.Overflowed += other.Overflowed
	l.BecameZero += other.BecameZero
	l.NonFiniteChanged += other.NonFiniteChanged
	l.Finite = finite
}

// Compare measures what was lost between two real tensors of one shape, in one
// pass and with no full-size temporary. If result is a cast that was given a
// rounding, pass that too: it decides where overflow starts.
func Compare(original, result *Tensor, opts ...dtype.Option) (_ Loss, err error) {
	first, err := original.view().Hold()
	if err != nil {
		return Loss{}, fmt.Errorf("original: %w", err)
	}
	defer first.Release(&err)
	second, err := result.view().Hold()
	if err != nil {
		return Loss{}, fmt.Errorf("result: %w", err)
	}
	defer second.Release(&err)
	for _, t := range [...]*Tensor{original, result} {
		if err := checkReal(t); err != nil {
			return Loss{}, err
		}
	}
	if !original.layout().SameShape(result.layout()) {
		return Loss{}, fmt.Errorf("%w: cannot compare %s with %s", ErrShape, original.view().Describe(), result.view().Describe())
	}
	mode, err := dtype.Resolve(result.DType(), original.DType(), opts...)
	if err != nil {
		return Loss{}, err
	}
	fits := rangeOf(result.DType(), mode.Rounding)
	if original.DType() == result.DType() {
		fits = summary.Range{Low: math.Inf(-1), High: math.Inf(1)}
	}
	d := difference(*original.view(), *result.view(), fits)
	return Loss{d.Largest, d.RMS(), d.Overflowed, d.BecameZero, d.NonFinite, d.Finite}, nil
}

func difference(want, got view.View, fits summary.Range) (all summary.Difference) {
	planner.FollowMemory(&want, &got)
	narrow := fitsFloat32(want.DType()) && fitsFloat32(got.DType())
	chunks := planner.ChunksFor(want.Layout(), dtype.C128) // half a tile, so that both stay in cache
	for _, part := range planner.Fold(chunks.Count(), func(first, stop int) (part summary.Difference) {
		wantTile, gotTile := planner.NewTile(), planner.NewTile()
		defer wantTile.Release()
		defer gotTile.Release()
		var rest []float64
		if isLong(want.DType()) || isLong(got.DType()) {
			restTile := planner.NewTile()
			defer restTile.Release()
			rest = view.Reinterpret[float64](restTile[:])
		}
		for i := first; i < stop; i++ {
			w, g := planner.Chunk(&want, &chunks, i), planner.Chunk(&got, &chunks, i)
			if narrow {
				if d, ok := summary.BetweenFinite(planner.Read[float32](wantTile, &w, dtype.F32), planner.Read[float32](gotTile, &g, dtype.F32), fits); ok {
					part.Merge(d)
					continue
				}
			}
			if rest != nil {
				rest = rest[:w.Layout().Len()]
				clear(rest)
			}
			part.Merge(summary.Between(readSplit(wantTile, &w, rest, 1), readSplit(gotTile, &g, rest, -1), rest, fits))
		}
		return part
	}) {
		all.Merge(part)
	}
	return all
}

// fitsFloat32 reports whether a float32 holds every value of a real dtype.
func fitsFloat32(dt dtype.DType) bool { return dt.BitSize() <= 16 || dt == dtype.F32 }

func isLong(dt dtype.DType) bool { return dt == dtype.I64 || dt == dtype.U64 }

// readSplit reads a chunk as float64. A 64-bit integer that is too long for
// that gives up its low bits, which are added to rest with the given sign.
func readSplit(tile *planner.Tile, chunk *view.View, rest []float64, sign float64) []float64 {
	dt := chunk.DType()
	if !isLong(dt) {
		return planner.Read[float64](tile, chunk, dtype.F64)
	}
	codes := planner.Read[uint64](tile, chunk, dt)
	values := view.Reinterpret[float64](tile[:])[:len(codes)]
	for i, code := range codes {
		value := func(code uint64) float64 {
			if dt == dtype.I64 {
				return float64(int64(code))
			}
			return float64(code)
		}
		if math.Abs(value(code)) >= 1<<53 {
			rest[i] += sign * float64(code&0x7ff)
			code &^= 0x7ff
		}
		values[i] = value(code)
	}
	return values
}

// ranges caches rangeOf.
var ranges [dtype.F64 + 1][dtype.TowardNegative + 1]atomic.Pointer[summary.Range]

// rangeOf finds the values that a strict cast to dt accepts. They form an
// interval around 1, so a binary search over float64 codes finds each end.
func rangeOf(dt dtype.DType, rounding dtype.Option) summary.Range {
	if r := ranges[dt][rounding].Load(); r != nil {
		return *r
	}
	// Negating the bits of a negative float makes the codes rise with the values.
	value := func(rank int64) float64 {
		return math.Copysign(math.Float64frombits(uint64(max(rank, -rank))), float64(rank))
	}
	end := func(outside int64) float64 {
		inside := int64(math.Float64bits(1))
		for {
			middle := inside>>1 + outside>>1 + inside&outside&1
			if middle == inside || middle == outside {
				return value(inside)
			}
			if _, fits := dtype.ConvertBits(dt, dtype.F64, math.Float64bits(value(middle)), dtype.Mode{Rounding: rounding}); fits {
				inside = middle
			} else {
				outside = middle
			}
		}
	}
	inf := int64(math.Float64bits(math.Inf(1)))
	r := &summary.Range{Low: end(-inf), High: end(inf)}
	ranges[dt][rounding].Store(r)
	return *r
}
