package tensor

import (
	"fmt"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/loop"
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
	out, err := allocateIn(view.ScopeOf(t.view(), indices.view()), t.DType(), shape)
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
	return holding([]*Tensor{dst, t, indices}, func() error {
		if ready := readyIndices(indices, dst, t.Dim(axis)); ready != nil {
			return planner.Take(dst.view(), t.view(), axis, ready, opts...)
		}
		var list indexList
		defer list.release()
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

// readyIndices returns the indices' own memory if it is dense int64s within the axis, and
// else nil. Indices that a write to dst or to a mapped file could change after the check need a copy.
func readyIndices(indices, dst *Tensor, size int) []int64 {
	v := indices.view()
	if v.DType() != dtype.I64 || !v.IsContiguous() || !v.Lifetime().IsHeap() || dst.Len() == 0 ||
		!view.IsAligned[int64](v.Dense()) || planner.Overlap(dst.view(), v) {
		return nil
	}
	values := view.Reinterpret[int64](v.Dense())
	if !allBelow(v, values, int64(size)) {
		return nil
	}
	return values
}

// fewIndices is the most that are checked without the iterator, whose set-up would take longer than they do.
const fewIndices = 1024

// allBelow reports whether the values, which are those of v, all lie in [0, size).
func allBelow(v *view.View, values []int64, size int64) bool {
	if len(values) <= fewIndices {
		return countBelow(values, size) == len(values)
	}
	w := indexReaders.Get()
	defer indexReaders.Put(w)
	w.State.size = size
	w.Add(v)
	_ = w.Plan(loop.Tiling{Len: loop.TileLen(dtype.I64)}) // one operand needs no broadcast
	ok, _ := w.Map(func(w *loop.Worker[indexReader]) bool {
		return countBelow(loop.Input[int64](&w.Iter, 0, dtype.I64), w.State.size) == w.Len
	})
	return ok
}

// An indexList holds indices that are checked, and counted from the start of their axis.
type indexList struct {
	values []int64
	block  *memory.Block
}

func (l *indexList) release() { l.block.Release() }

func (l *indexList) read(indices *view.View, t *Tensor, axis int) (err error) {
	n := indices.Layout().Len()
	var room view.View
	room.Layout().Set(0, []int{n}, nil)
	if l.block, err = room.AllocateTemporary(dtype.I64); err != nil {
		return fmt.Errorf("indices: %w", err)
	}
	l.values = view.Reinterpret[int64](room.Dense())
	r := indexReader{values: l.values, size: int64(t.Dim(axis))}
	// Threads may stop at any bad index, so after a failure one call looks for the first.
	if n > fewIndices && r.readTiles(indices) {
		return nil
	}
	if bad := r.read(indices, 0); bad >= 0 {
		return indexError(l.values[bad], indices.DType().IsSigned(), bad, t, axis)
	}
	return nil
}

// An indexReader checks indices against an axis of some size, and fills a list with them.
type indexReader struct {
	values []int64
	size   int64
}

var indexReaders loop.Pool[indexReader]

func (r indexReader) readTiles(indices *view.View) bool {
	w := indexReaders.Get()
	defer indexReaders.Put(w)
	w.State = r
	w.Add(indices)
	const cost = 16                                                                  // each index is written as an int64, and read again
	_ = w.Plan(loop.Tiling{Len: loop.TileLen(dtype.I64), Cost: cost, InOrder: true}) // one operand needs no broadcast
	ok, _ := w.Map(func(w *loop.Worker[indexReader]) bool { return w.State.read(new(w.Box(0)), w.First) < 0 })
	return ok
}

// read fills the list from position first on, and returns the position of the first bad index, or -1.
func (r *indexReader) read(part *view.View, first int) int {
	values := r.values[first:][:part.Layout().Len()]
	_ = planner.Pack(view.Pointer(values), dtype.I64, part) // the default cast of integers cannot fail
	size, signed := r.size, part.DType().IsSigned()
	for k := countBelow(values, size); k < len(values); k++ {
		i := values[k]
		if i >= size || i < -size || i < 0 && !signed { // a U64 past the range of I64 has wrapped
			return first + k
		}
		values[k] = i + i>>63&size // adds size if i is negative, without a branch
	}
	return -1
}

// countBelow counts the leading values that lie in [0, size).
func countBelow(values []int64, size int64) int {
	rest, limit := values, uint64(size)
	for len(rest) >= 4 && uint64(rest[0]) < limit && uint64(rest[1]) < limit && uint64(rest[2]) < limit && uint64(rest[3]) < limit {
		rest = rest[4:]
	}
	for len(rest) > 0 && uint64(rest[0]) < limit {
		rest = rest[1:]
	}
	return len(values) - len(rest)
}

func indexError(index int64, signed bool, position int, t *Tensor, axis int) error {
	wide := dtype.U64
	if signed {
		wide = dtype.I64
	}
	return fmt.Errorf("%w: element %d (row-major) of the indices is %s, out of range for axis %d of %s",
		ErrIndex, position, dtype.FormatBits(wide, uint64(index)), axis, t.view().Describe())
}
