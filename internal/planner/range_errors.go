package planner

import (
	"errors"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/cast"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// firstRangeError names the first element, in row-major order, that fails a strict cast, or returns nil.
func firstRangeError(p *cast.Plan, src *view.View) *dtype.RangeError {
	tile := newTile()
	defer tile.release()
	chunks := layout.NewChunks(src.Layout().Shape(), TileBytes*8/p.SrcBits)
	for i := range chunks.Count() {
		chunk := Chunk(src, &chunks, i)
		_ = Pack(unsafe.Pointer(tile), p.From, &chunk) // a plain copy cannot fail
		if e := rangeErrorIn(p, unsafe.Pointer(tile), chunk.Layout().Len(), chunks.First(i)); e != nil {
			return e
		}
	}
	return nil
}

// rangeErrorIn is firstRangeError for n dense elements, the first of which has the given index.
func rangeErrorIn(p *cast.Plan, src unsafe.Pointer, n, first int) *dtype.RangeError {
	e, _ := errors.AsType[*dtype.RangeError](p.RangeError(src, n, first))
	return e
}

// orErrRange returns the error for a strict cast that failed. The search for the
// element finds none only if something else has changed the source meanwhile.
func orErrRange(found *dtype.RangeError) error {
	if found == nil {
		return dtype.ErrRange
	}
	return found
}

// CountFrom adds first to the index in a [dtype.RangeError], which turns an index
// in a chunk into one in the whole tensor. It returns any other error, or nil, as it is.
func CountFrom(first int, err error) error {
	if e, is := errors.AsType[*dtype.RangeError](err); is {
		e.Index += first
	}
	return err
}
