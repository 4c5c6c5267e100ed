package tensor

import (
	"bytes"
	"math"
	"math/cmplx"
	"slices"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/internal/summary"
)

// A matching tests each pair of elements of two tensors of one shape.
type matching struct {
	rule       matchRule
	as         dtype.DType // holds the values that the rule compares
	rtol, atol float64
}

type matchRule uint8

const (
	sameBits matchRule = iota
	sameValues
	closeValues
)

var matchings loop.Pool[matching]

// all reports whether every pair matches, and stops soon after one that does not.
func (m matching) all(a, b *Tensor) (bool, error) {
	w := matchings.Get()
	defer matchings.Put(w)
	w.State = m
	w.Add(a.view())
	w.Add(b.view())
	length := loop.TileLen(m.as)
	if m.rule == closeValues { // a tile that is in doubt is read again as float64
		length = min(length, loop.TileLen(dtype.F64))
	}
	_ = w.Plan(loop.Tiling{Len: length, Cost: wideningCost(a.DType(), m.as)}) // the shapes are checked
	ok, err := w.Map(func(w *loop.Worker[matching]) bool { return w.State.tileMatches(&w.Iter) })
	return ok && err == nil, err
}

// both returns the current tile of each operand, as dt.
func both[T dtype.Element](it *loop.Iter, dt dtype.DType) (x, y []T) {
	return loop.Input[T](it, 0, dt), loop.Input[T](it, 1, dt)
}

func (m *matching) tileMatches(it *loop.Iter) bool {
	dt := it.Operand(0).DType()
	if m.rule != closeValues { // equal bits are equal values, unless they are NaNs
		x, y := both[byte](it, dt)
		last := len(x) - 1
		same := bytes.Equal(x[:last], y[:last]) && (x[last]^y[last])&lastByteMask(dt, it.Len) == 0
		if m.rule == sameBits || same && summary.AllFinite(dt, x) {
			return same
		}
	}
	switch {
	case m.rule == closeValues && m.as == dtype.C128:
		xs, ys := both[complex128](it, m.as)
		return slices.EqualFunc(xs, ys, func(x, y complex128) bool {
			return x == y || !cmplx.IsInf(x) && m.within(cmplx.Abs(x-y), cmplx.Abs(y))
		})
	case m.rule == closeValues:
		if m.as == dtype.F32 && surelyClose[float32](it, m) || m.as == dtype.F64 && surelyClose[float64](it, m) {
			return true
		}
		return m.allClose(both[float64](it, dtype.F64))
	case m.as == dtype.U8:
		return bytes.Equal(both[byte](it, m.as))
	case m.as.Real() == dtype.F64: // complex numbers are equal if both parts are
		return slices.Equal(both[float64](it, m.as))
	default:
		return slices.Equal(both[float32](it, m.as))
	}
}

func surelyClose[F float32 | float64](it *loop.Iter, m *matching) bool {
	xs, ys := both[F](it, m.as)
	return summary.SurelyClose(xs, ys, m.rtol, m.atol)
}

func (m *matching) within(distance, size float64) bool {
	return distance <= m.atol+m.rtol*size && size <= math.MaxFloat64
}

func (m *matching) allClose(xs, ys []float64) bool {
	ys = ys[:len(xs)]
	rtol, atol := m.rtol, m.atol
	for i, x := range xs {
		// Strictly inside the bound, neither value can be an infinity or a NaN.
		y := ys[i]
		if d, bound := x-y, atol+rtol*math.Abs(y); d < bound && y-x < bound {
			continue
		}
		if x != y && (math.IsInf(x, 0) || !m.within(math.Abs(x-y), math.Abs(y))) {
			return false
		}
	}
	return true
}
