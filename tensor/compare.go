package tensor

import (
	"fmt"
	"math"
	"sync/atomic"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/internal/summary"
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
func Compare(original, result *Tensor, opts ...dtype.Option) (Loss, error) {
	if err := original.view().Check(); err != nil {
		return Loss{}, fmt.Errorf("original: %w", err)
	}
	if err := result.view().Check(); err != nil {
		return Loss{}, fmt.Errorf("result: %w", err)
	}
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
	w := comparisons.Get()
	defer comparisons.Put(w)
	w.State = rangeOf(result.DType(), mode.Rounding)
	if original.DType() == result.DType() {
		w.State = summary.Range{Low: math.Inf(-1), High: math.Inf(1)}
	}
	w.Add(original.view())
	w.Add(result.view())
	// Each side takes half a tile, so that both stay in cache. The shapes are checked.
	_ = w.Plan(loop.Tiling{Len: loop.TileLen(dtype.F64) / 2, Cost: wideningCost(original.DType(), dtype.F64) + wideningCost(result.DType(), dtype.F64)})
	d, err := loop.Reduce(w, summary.Difference{}, compareTile, (*summary.Difference).Merge)
	if err != nil {
		return Loss{}, err
	}
	return Loss{d.Largest, d.RMS(), d.Overflowed, d.BecameZero, d.NonFinite, d.Finite}, nil
}

// comparisons has the range of the result's dtype as its state.
var comparisons loop.Pool[summary.Range]

func compareTile(w *loop.Worker[summary.Range], all *summary.Difference) {
	it, want, got := &w.Iter, w.Operand(0).DType(), w.Operand(1).DType()
	if fitsFloat32(want) && fitsFloat32(got) {
		if d, ok := summary.BetweenFinite(loop.Input[float32](it, 0, dtype.F32), loop.Input[float32](it, 1, dtype.F32), w.State); ok {
			all.Merge(d)
			return
		}
	}
	var residual []float64
	if isInt64(want) || isInt64(got) {
		residual = scratch[float64](it, 2, it.Len)
		clear(residual)
	}
	all.Merge(summary.Between(readSplit(it, 0, residual, 1), readSplit(it, 1, residual, -1), residual, w.State))
}

// fitsFloat32 reports whether a float32 holds every value of a real dtype.
func fitsFloat32(dt dtype.DType) bool { return dt.BitSize() <= 16 || dt == dtype.F32 }

func isInt64(dt dtype.DType) bool { return dt == dtype.I64 || dt == dtype.U64 }

// readSplit reads operand k as float64. A 64-bit integer that is too long for
// that gives up its low bits, which are added to residual with the given sign.
func readSplit(it *loop.Iter, k int, residual []float64, sign float64) []float64 {
	dt := it.Operand(k).DType()
	if !isInt64(dt) {
		return loop.Input[float64](it, k, dtype.F64)
	}
	codes, values := loop.Input[uint64](it, k, dt), scratch[float64](it, k, it.Len)
	for i, code := range codes {
		value := func(code uint64) float64 {
			if dt == dtype.I64 {
				return float64(int64(code))
			}
			return float64(code)
		}
		if math.Abs(value(code)) >= 1<<53 {
			residual[i] += sign * float64(code&0x7ff)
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
