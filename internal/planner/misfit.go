package planner

import (
	"errors"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/cast"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// firstMisfit names the first element, in row-major order, that fails a strict cast, or returns nil.
func firstMisfit(p *cast.Plan, src *view.View) *dtype.RangeError {
	tile := NewTile()
	defer tile.Release()
	chunks := ChunksFor(src.Layout(), src.DType())
	for i := range chunks.Count() {
		chunk := Chunk(src, &chunks, i)
		if e := misfitIn(p, view.Pointer(Read[byte](tile, &chunk, src.DType())), chunk.Layout().Len(), chunks.First(i)); e != nil {
			return e
		}
	}
	return nil
}

// misfitIn is firstMisfit for n dense elements, the first of which has the given index.
func misfitIn(p *cast.Plan, src unsafe.Pointer, n, first int) *dtype.RangeError {
	e, _ := errors.AsType[*dtype.RangeError](p.RangeError(src, n, first))
	return e
}

// orChanged returns the error for a strict cast that failed. The search finds
// no misfit only if something else has changed the source meanwhile.
func orChanged(found *dtype.RangeError) error {
	if found == nil {
		return dtype.ErrRange
	}
	return found
}

// CountFrom makes a strict error from a chunk, whose first element has the given
// index, count in the whole. It returns any other error, or nil, as it is.
func CountFrom(first int, err error) error {
	if e, is := errors.AsType[*dtype.RangeError](err); is {
		e.Index += first
	}
	return err
}
