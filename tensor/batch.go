package tensor

import (
	"cmp"
	"fmt"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/internal/planner"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// Side says where the padding goes in each row of a batch.
type Side uint8

const (
	// PadRight puts the tokens first, as encoders expect.
	PadRight Side = iota
	// PadLeft puts the tokens last, as decoders that generate expect.
	PadLeft
)

// PadBatch returns ragged rows of token ids as one tensor, as wide as the longest
// row and filled up with pad, and a mask that is 1 at tokens and 0 at padding.
// Both have T's dtype.
func PadBatch[T dtype.Element](rows [][]T, pad T, side Side) (ids, mask *Tensor, err error) {
	return (*Scope)(nil).PadBatch(rows, pad, side)
}

// PadBatch is the function [PadBatch], in s.
func (s *Scope) PadBatch[T dtype.Element](rows [][]T, pad T, side Side) (ids, mask *Tensor, err error) {
	shape := []int{len(rows), 0}
	for _, row := range rows {
		shape[1] = max(shape[1], len(row))
	}
	if ids, err = allocateIn(s.memory(), dtype.Of[T](), shape); err != nil {
		return nil, nil, err
	}
	if mask, err = allocateIn(s.memory(), dtype.Of[T](), shape); err != nil {
		return nil, nil, err
	}
	if err := PadBatchInto(ids, mask, rows, pad, side); err != nil {
		return nil, nil, err
	}
	return ids, mask, nil
}

// PadBatchInto is [PadBatch] into tensors of any dtypes. The shape of ids is
// [len(rows) width], for any width that holds the longest row. The mask has that
// shape and lies in other memory, or is nil. The options apply to the tokens and
// pad. Failure is as for [Copy], and a [dtype.RangeError] counts the elements of ids.
func PadBatchInto[T dtype.Element](ids, mask *Tensor, rows [][]T, pad T, side Side, opts ...dtype.Option) error {
	if side > PadLeft {
		return fmt.Errorf("%w: %d names no side", dtype.ErrInvalid, side)
	}
	if err := checkBatch(ids, mask, len(rows)); err != nil {
		return err
	}
	if _, err := elementOf(pad).cast(ids.DType(), opts...); err != nil {
		return fmt.Errorf("the padding value: %w", err)
	}
	width, shared := ids.Dim(1), false
	var tokens view.View
	for i, row := range rows {
		if len(row) > width {
			return fmt.Errorf("%w: row %d has %d tokens, the destination is %s", ErrShape, i, len(row), ids.view().Describe())
		}
		tokens.SetMemory(view.Pointer(row), dtype.Of[T]())
		tokens.Layout().Set(0, []int{len(row)}, nil)
		shared = shared || len(row) > 0 && planner.Overlap(ids.view(), &tokens)
	}
	source := rows
	if shared {
		source = make([][]T, len(rows))
		for i, row := range rows {
			var err error
			if source[i], err = cloneRow(row); err != nil {
				return err
			}
		}
	}
	err := writeRagged(ids, source, pad, side, opts, func(out, tokens []T) { copy(out, tokens) })
	if err != nil || mask == nil {
		return err
	}
	return writeRagged(mask, source, 0, side, nil, func(out []uint8, _ []T) { repeatValue(out, 1) })
}

// cloneRow is slices.Clone in pieces, so that a long row does not hold up the garbage collector.
func cloneRow[T dtype.Element](row []T) ([]T, error) {
	t, err := FromSlice(row, len(row))
	if err != nil {
		return nil, err
	}
	return ToSlice[T](t)
}

func checkBatch(ids, mask *Tensor, rows int) error {
	if err := ids.view().Check(); err != nil {
		return fmt.Errorf("destination: %w", err)
	}
	if ids.Rank() != 2 {
		return fmt.Errorf("%w: the destination is %s, a batch has two axes", ErrShape, ids.view().Describe())
	}
	shape := []int{rows, ids.Dim(1)}
	if err := checkDestination(ids, shape); err != nil || mask == nil {
		return err
	}
	if err := checkDestination(mask, shape); err != nil {
		return fmt.Errorf("mask: %w", err)
	}
	if ids.Len() > 0 && planner.Overlap(ids.view(), mask.view()) {
		return fmt.Errorf("%w: the ids and the mask lie in the same range of memory", ErrOverlap)
	}
	return nil
}

// writeRagged fills each tile of dst with pad, has put write the places of the
// tokens, and casts the tile. The iterator does that cast, unless there are options.
func writeRagged[T, E dtype.Element](dst *Tensor, rows [][]T, pad E, side Side, opts []dtype.Option, put func(out []E, tokens []T)) error {
	w := workers.Get()
	defer workers.Put(w)
	w.AddOutput(dst.view())
	_ = w.Plan(loop.Tiling{Len: loop.TileLen(dtype.Of[E]()), InOrder: true}) // one operand needs no broadcast
	var failure error
	_, err := w.MapInOrder(func(w *loop.Worker[struct{}]) bool {
		rest, width := scratch[E](&w.Iter, 0, w.Len), dst.Dim(1)
		if len(opts) == 0 {
			rest = loop.Output[E](&w.Iter, 0)
		}
		repeatValue(rest, pad)
		for i, column := w.First/width, w.First%width; len(rest) > 0; i, column = i+1, 0 {
			n, start := min(width-column, len(rest)), 0
			if side == PadLeft {
				start = width - len(rows[i])
			}
			if low, high := max(start, column), min(start+len(rows[i]), column+n); low < high {
				put(rest[low-column:high-column], rows[i][low-start:high-start])
			}
			rest = rest[n:]
		}
		if len(opts) > 0 {
			box := w.Box(0)
			staged := view.New(w.Scratch(0), dtype.Of[E](), layout.New(0, box.Layout().Shape(), nil))
			failure = planner.CountFrom(w.First, planner.Copy(&box, &staged, opts...))
		}
		return failure == nil
	})
	return cmp.Or(err, failure)
}

// repeatValue fills a slice that is not empty, by doubling.
func repeatValue[E dtype.Element](out []E, value E) {
	out[0] = value
	for n := 1; n < len(out); n *= 2 {
		copy(out[n:], out[:n])
	}
}
