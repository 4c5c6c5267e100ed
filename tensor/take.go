package tensor

import (
	"fmt"
	"sync"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/memory"
	"github.com/tensorbuf/tensorbuf/internal/parallel"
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
	return holding([]*Tensor{dst, t, indices}, func() error {
		if ready := readyIndices(indices, dst, t.Dim(axis)); ready != nil {
			return planner.Take(dst.view(), t.view(), axis, ready, opts...)
		}
		list := indexLists.Get().(*indexList)
		defer list.release()
		threads := int64(dst.Len())*int64(dst.DType().BitSize()+t.DType().BitSize())/8 >= planner.ThreadBytes
		if err := list.read(indices.view(), t, axis, threads); err != nil {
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

// readyIndices returns indices that are valid as they lie, or nil. Those that might
// change after their check, by a write to dst or to a mapped file, need a copy.
func readyIndices(indices, dst *Tensor, size int) []int64 {
	v := indices.view()
	if v.DType() != dtype.I64 || !v.IsContiguous() || v.Lifetime() != nil || dst.Len() == 0 ||
		!view.IsAligned[int64](v.Dense()) || planner.Overlap(dst.view(), v) {
		return nil
	}
	values := view.Reinterpret[int64](v.Dense())
	if !allBelow(values, int64(size)) {
		return nil
	}
	return values
}

func allBelow(values []int64, size int64) bool {
	const each = planner.TaskBytes / 8
	if len(values) < planner.ThreadBytes/8 {
		return countBelow(values, size) == len(values)
	}
	return parallel.For((len(values)+each-1)/each, func(i int) bool {
		part := values[i*each : min((i+1)*each, len(values))]
		return countBelow(part, size) == len(part)
	})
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

func (l *indexList) read(indices *view.View, t *Tensor, axis int, threads bool) error {
	n := indices.Layout().Len()
	if n > cap(l.values) {
		room, err := allocate(dtype.I64, []int{n}, memory.Unzeroed)
		if err != nil {
			return fmt.Errorf("indices: %w", err)
		}
		l.values = view.Reinterpret[int64](room.view().Dense())
	}
	l.values = l.values[:n]
	r := indexReader{l.values, *indices, *t, axis, planner.ChunksFor(indices.Layout(), dtype.I64)}
	if threads && r.chunks.Count() > 1 && r.onThreads() {
		return nil
	}
	// This also follows a failure on threads, to find the first.
	for c := range r.chunks.Count() {
		if err := r.read(c); err != nil {
			return err
		}
	}
	return nil
}

// An indexReader fills a list, chunk by chunk.
type indexReader struct {
	values  []int64
	indices view.View
	table   Tensor
	axis    int
	chunks  layout.Chunks
}

// onThreads takes its receiver by value, so that only this path pays for the heap.
func (r indexReader) onThreads() bool {
	return parallel.For(r.chunks.Count(), func(c int) bool { return r.read(c) == nil })
}

func (r *indexReader) read(c int) error {
	chunk, first := planner.Chunk(&r.indices, &r.chunks, c), r.chunks.First(c)
	values := r.values[first : first+chunk.Layout().Len()]
	if err := planner.Pack(view.Pointer(values), dtype.I64, &chunk); err != nil {
		return err
	}
	size, signed := int64(r.table.Dim(r.axis)), chunk.DType().IsSigned()
	for k := countBelow(values, size); k < len(values); k++ {
		i := values[k]
		if i >= size || i < -size || i < 0 && !signed { // a U64 past the range of I64 has wrapped
			return indexError(i, signed, first+k, &r.table, r.axis)
		}
		values[k] = i + i>>63&size
	}
	return nil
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
