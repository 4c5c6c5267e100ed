package tensor

import (
	"bytes"
	"math"
	"math/cmplx"
	"slices"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/parallel"
	"github.com/tensorbuf/tensorbuf/internal/planner"
	"github.com/tensorbuf/tensorbuf/internal/summary"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// A matching tests each pair of elements of two views of one shape.
type matching struct {
	a, b       view.View
	rule       matchRule
	as         dtype.DType // holds the values that the rule compares
	rtol, atol float64
	chunks     layout.Chunks
}

type matchRule uint8

const (
	sameBits matchRule = iota
	sameValues
	closeValues
)

var matchings parallel.Pool[matching]

// all reports whether every pair matches, and stops soon after one that does not.
func (m *matching) all() (_ bool, err error) {
	holdA, err := m.a.Hold()
	if err != nil {
		return false, err
	}
	defer holdA.Release(&err)
	holdB, err := m.b.Hold()
	if err != nil {
		return false, err
	}
	defer holdB.Release(&err)

	planner.FollowMemory(&m.a, &m.b)
	m.chunks = planner.ChunksFor(m.a.Layout(), m.as)
	n := m.chunks.Count()
	if n < planner.ThreadBytes/planner.TileBytes {
		return m.chunksMatch(0, n), nil
	}
	return matchings.For(m, n, planner.TaskBytes/planner.TileBytes, (*matching).chunksMatch), nil
}

func (m *matching) chunksMatch(first, stop int) bool {
	s, t := planner.NewTile(), planner.NewTile()
	defer s.Release()
	defer t.Release()
	for i := first; i < stop; i++ {
		a, b := planner.Chunk(&m.a, &m.chunks, i), planner.Chunk(&m.b, &m.chunks, i)
		if !m.chunkMatches(s, t, &a, &b) {
			return false
		}
	}
	return true
}

func (m *matching) chunkMatches(s, t *planner.Tile, a, b *view.View) bool {
	dt := a.DType()
	if m.rule != closeValues {
		x, y := planner.Read[byte](s, a, dt), planner.Read[byte](t, b, dt)
		last := len(x) - 1
		same := bytes.Equal(x[:last], y[:last]) && (x[last]^y[last])&lastByteMask(dt, a.Layout().Len()) == 0
		if m.rule == sameBits || same && summary.AllFinite(dt, x) {
			return same
		}
	}
	switch {
	case m.rule == closeValues && m.as == dtype.C128:
		return slices.EqualFunc(planner.Read[complex128](s, a, m.as), planner.Read[complex128](t, b, m.as), func(x, y complex128) bool {
			return x == y || !cmplx.IsInf(x) && m.within(cmplx.Abs(x-y), cmplx.Abs(y))
		})
	case m.rule == closeValues:
		return m.allClose(planner.Read[float64](s, a, m.as), planner.Read[float64](t, b, m.as))
	case m.as == dtype.U8:
		return bytes.Equal(planner.Read[byte](s, a, m.as), planner.Read[byte](t, b, m.as))
	case m.as.Real() == dtype.F64: // complex numbers are equal if both parts are
		return slices.Equal(planner.Read[float64](s, a, m.as), planner.Read[float64](t, b, m.as))
	default:
		return slices.Equal(planner.Read[float32](s, a, m.as), planner.Read[float32](t, b, m.as))
	}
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
