package tensor

import (
	"fmt"
	"sync"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/memory"
	"github.com/tensorbuf/tensorbuf/internal/planner"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// Take returns the indexed entries of one axis of t, in a new row-major tensor.
// The shape of indices replaces that axis, so a table [V D] and token ids [B S]
// give [B S D]. Indices have any integer dtype, and negative ones count from the end.
func Take(t *Tensor, axis int, indices *Tensor) (*Tensor, error) {
	shape, _, err := takenShape(make([]int, 0, usualRank), t, axis, indices)
	if err != nil {
		return nil, err
	}
	out, err := allocate(t.DType(), shape, memory.Unzeroed)
	if err != nil {
		return nil, err
	}
	return out.unless(TakeInto(out, t, axis, indices))
}

// TakeInto is [Take] into dst, which must have the result's shape. It checks every
// index first, and casts only the entries that it takes. Overlap and failure are
// as for [Copy], and a [dtype.RangeError] counts the elements of dst.
func TakeInto(dst, t *Tensor, axis int, indices *Tensor, opts ...dtype.Option) error {
	shape, axis, err := takenShape(make([]int, 0, usualRank), t, axis, indices)
	if err != nil {
		return err
	}
	if err := checkDestination(dst, shape); err != nil {
		return err
	}
	// The indices are copied, so that no write can change one after its check.
	list := indexLists.Get().(*indexList)
	defer list.release()
	return holding([]*Tensor{dst, t, indices}, func() error {
		if err := list.read(indices.view(), t, axis); err != nil {
			return err
		}
		return planner.Take(dst.view(), t.view(), axis, list.values, opts...)
	})
}

func takenShape(shape []int, t *Tensor, axis int, indices *Tensor) ([]int, int, error) {
	if err := t.view().Check(); err != nil {
		return nil, 0, err
	}
	if err := indices.view().Check(); err != nil {
		return nil, 0, fmt.Errorf("indices: %w", err)
	}
	if !indices.DType().IsInteger() {
		return nil, 0, fmt.Errorf("%w: the indices are %v, not integers", ErrIndex, indices.DType())
	}
	axis, err := t.layout().Axis(axis)
	if err != nil {
		return nil, 0, err
	}
	shape = append(shape, t.layout().Shape()[:axis]...)
	shape = append(shape, indices.layout().Shape()...)
	return append(shape, t.layout().Shape()[axis+1:]...), axis, nil
}

// An indexList holds indices that are checked, and counted from the start of their axis.
type indexList struct{ values []int64 }

var indexLists = sync.Pool{New: func() any { return new(indexList) }}

func (l *indexList) release() {
	// Work too small for threads has no more indices than this, even at 2 bits an element.
	const longestKept = 2 * planner.ThreadBytes
	if cap(l.values) <= longestKept {
		indexLists.Put(l)
	}
}

func (l *indexList) read(indices *view.View, t *Tensor, axis int) error {
	n := indices.Layout().Len()
	if n > cap(l.values) {
		room, err := allocate(dtype.I64, []int{n}, memory.Unzeroed)
		if err != nil {
			return fmt.Errorf("indices: %w", err)
		}
		l.values = view.Reinterpret[int64](room.view().Dense())
	}
	l.values = l.values[:n]
	size, signed := int64(t.Dim(axis)), indices.DType().IsSigned()
	chunks := planner.ChunksFor(indices.Layout(), dtype.I64)
	for c := range chunks.Count() {
		chunk, first := planner.Chunk(indices, &chunks, c), chunks.First(c)
		values := l.values[first : first+chunk.Layout().Len()]
		if err := planner.Pack(view.Pointer(values), dtype.I64, &chunk); err != nil {
			return err
		}
		for k, i := range values {
			if uint64(i) < uint64(size) {
				continue
			}
			if i >= 0 || i < -size || !signed { // a U64 past the range of I64 has wrapped
				return indexError(i, signed, first+k, t, axis)
			}
			values[k] = i + size
		}
	}
	return nil
}

func indexError(index int64, signed bool, position int, t *Tensor, axis int) error {
	wide := dtype.U64
	if signed {
		wide = dtype.I64
	}
	return fmt.Errorf("%w: element %d (row-major) of the indices is %s, out of range for axis %d of %s",
		ErrIndex, position, dtype.FormatBits(wide, uint64(index)), axis, t.view().Describe())
}
