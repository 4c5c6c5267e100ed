package tensor

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/internal/pick"
	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// TakeAlong returns one element of t for each index, as numpy.take_along_axis and
// torch.gather do: along axis 1, result[i][j] is t[i][indices[i][j]].
//
// The indices have t's rank and any integer dtype, and negative ones count from
// the end. On the other axes, the two broadcast together.
func TakeAlong(t *Tensor, axis int, indices *Tensor) (*Tensor, error) {
	shape, axis, err := shapeAlong(make([]int, 0, usualRank), t, axis, indices)
	if err != nil {
		return nil, err
	}
	out, err := resultOf(t.DType(), shape, t, indices)
	if err != nil {
		return nil, err
	}
	// Nobody sees a result that failed, so the indices need no pass of their own, unless it skips some.
	if out.Len() == 0 || t.Len() == 0 || indices.DType() == dtype.U64 {
		return out.unless(TakeAlongInto(out, t, axis, indices))
	}
	if err := gatherAlong(out, t, axis, indices); err != nil {
		if cause := checkIndices(indices, t, axis); cause != nil {
			return nil, cause
		}
		return nil, err
	}
	return out, nil
}

// TakeAlongInto is [TakeAlong] into dst, which must have the result's shape. It checks
// every index first, and casts only the elements that it takes. Overlap and failure
// are as for [Copy], and a [dtype.RangeError] counts the elements of dst.
func TakeAlongInto(dst, t *Tensor, axis int, indices *Tensor, opts ...dtype.Option) error {
	shape, axis, err := shapeAlong(make([]int, 0, usualRank), t, axis, indices)
	if err != nil {
		return err
	}
	if err := checkDestination(dst, shape); err != nil {
		return err
	}
	if _, err := dtype.Resolve(dst.DType(), t.DType(), opts...); err != nil {
		return err
	}
	if err := checkIndices(indices, t, axis); err != nil || dst.Len() == 0 {
		return err
	}
	if len(opts) == 0 && !overlaps(dst, t) {
		return gatherAlong(dst, t, axis, indices)
	}
	var taken Tensor
	block, err := borrowRoom(taken.view(), t.DType(), shape...)
	if err != nil {
		return err
	}
	defer block.Release()
	if err := gatherAlong(&taken, t, axis, indices); err != nil {
		return err
	}
	return Copy(dst, &taken, opts...)
}

// PutAlong writes one value to dst for each index, as numpy.put_along_axis and
// torch.scatter do: along axis 1, dst[i][indices[i][j]] becomes values[i][j].
//
// The indices are as for [TakeAlong], and all are checked before dst is touched. The values
// are broadcast to the shape that it would return, and cast to dst's dtype. Where indices
// repeat, the last in row-major order wins. Operands that overlap dst are read before it is written.
func PutAlong(dst *Tensor, axis int, indices, values *Tensor) error {
	shape, axis, err := shapeAlong(make([]int, 0, usualRank), dst, axis, indices)
	if err != nil {
		return err
	}
	if err := dst.view().CheckWritable(); err != nil {
		return err
	}
	if err := values.view().Check(); err != nil {
		return fmt.Errorf("values: %w", err)
	}
	if _, err := dtype.Resolve(dst.DType(), values.DType()); err != nil {
		return err
	}
	if indices, err = apartFrom(dst, indices); err != nil {
		return err
	}
	if values, err = apartFrom(dst, values); err != nil {
		return err
	}
	var picks, stretched view.View
	picks.Share(indices.view())
	if err := picks.Layout().BroadcastTo(indices.layout(), shape); err != nil {
		return err
	}
	stretched.Share(values.view())
	if err := stretched.Layout().Stretch(values.layout(), shape); err != nil {
		return fmt.Errorf("values: %w", err)
	}
	if err := checkIndices(indices, dst, axis); err != nil || picks.Layout().Len() == 0 {
		return err
	}
	return scatterAlong(dst, axis, &picks, &stretched)
}

// shapeAlong appends to room the shape that t and the indices broadcast to, in which the axis has the indices' size.
func shapeAlong(room []int, t *Tensor, axis int, indices *Tensor) ([]int, int, error) {
	axis, err := checkedAxis(t, axis)
	if err != nil {
		return nil, 0, err
	}
	if err := indices.view().Check(); err != nil {
		return nil, 0, fmt.Errorf("indices: %w", err)
	}
	if !indices.DType().IsInteger() {
		return nil, 0, fmt.Errorf("%w: the indices are %v, not integers", ErrIndex, indices.DType())
	}
	if indices.Rank() != t.Rank() {
		return nil, 0, fmt.Errorf("%w: the indices are %s, and need the rank of %s; Unsqueeze adds an axis",
			ErrShape, indices.view().Describe(), t.view().Describe())
	}
	shape := append(room, indices.layout().Shape()...) //nolint:gocritic // room is only its memory
	for i, size := range t.layout().Shape() {
		switch {
		case i == axis || size == 1:
		case shape[i] == 1:
			shape[i] = size
		case shape[i] != size:
			return nil, 0, fmt.Errorf("%w: the indices are %s, and do not broadcast with %s on axis %d",
				ErrShape, indices.view().Describe(), t.view().Describe(), i)
		}
	}
	return shape, axis, nil
}

// An indexCheck is the range of good indices, and the first index that was found outside it.
type indexCheck struct {
	low, high, bad int64
	position       int
}

var indexChecks loop.Pool[indexCheck]

// checkIndices names the first index that is out of range for an axis of t.
func checkIndices(indices, t *Tensor, axis int) error {
	w := indexChecks.Get()
	defer indexChecks.Put(w)
	size, signed := int64(t.Dim(axis)), indices.DType().IsSigned()
	if w.State.high = size - 1; signed { // a U64 past the range of I64 reads as negative
		w.State.low = -size
	}
	w.Add(indices.view())
	_ = w.Plan(loop.Tiling{Len: loop.TileLen(dtype.I64), Cost: wideningCost(indices.DType(), dtype.I64), InOrder: true}) // one operand needs no broadcast
	check := func(w *loop.Worker[indexCheck]) bool {
		values, c := loop.Input[int64](&w.Iter, 0, dtype.I64), &w.State
		i := pick.FirstOutside(values, c.low, c.high)
		if i >= 0 {
			c.bad, c.position = values[i], w.First+i
		}
		return i < 0
	}
	if ok, err := w.Map(check); ok || err != nil {
		return err
	}
	// Threads may stop at any bad index, so one thread looks for the first.
	if ok, err := w.MapInOrder(check); ok || err != nil {
		return err
	}
	place := slices.Clone(indices.layout().Shape())
	for i, rest := len(place)-1, w.State.position; i >= 0; i-- {
		place[i], rest = rest%place[i], rest/place[i]
	}
	index := strconv.FormatInt(w.State.bad, 10)
	if !signed {
		index = strconv.FormatUint(uint64(w.State.bad), 10)
	}
	return fmt.Errorf("%w: the index at %s is %s, out of range for axis %d of %s, whose size is %d",
		ErrIndex, layout.Format(place), index, axis, t.view().Describe(), size)
}

// originsOf returns a view of the given shape that has, for each index, the first entry of its line of t.
func originsOf(t *Tensor, axis int, shape []int) (origins view.View, along pick.Axis) {
	firsts := respaced(t.view(), axis, 0, 1, 0)
	origins.Share(&firsts)
	_ = origins.Layout().Stretch(firsts.Layout(), shape) // shapeAlong has checked this
	return origins, pick.Axis{Size: t.Dim(axis), Stride: t.layout().Strides()[axis]}
}

// pickCost is the [loop.Tiling] cost of reaching an element by its index.
const pickCost = 16

func tileLenAlong(dt dtype.DType) int { return min(loop.TileLen(dt), loop.TileLen(dtype.I64)) }

var gatherers loop.Pool[pick.Axis]

// gatherAlong fills dst, which is apart from t. Neither is empty.
func gatherAlong(dst, t *Tensor, axis int, indices *Tensor) error {
	w := gatherers.Get()
	defer gatherers.Put(w)
	origins, along := originsOf(t, axis, dst.layout().Shape())
	w.State = along
	w.AddOutput(dst.view())
	w.Add(indices.view())
	w.Add(&origins)
	if err := w.Plan(loop.Tiling{Len: tileLenAlong(t.DType()), Cost: pickCost}); err != nil {
		return err
	}
	return unlessChanged(w.Map(func(w *loop.Worker[pick.Axis]) bool {
		origins := w.Box(2)
		room, _ := w.Out(0, origins.DType())
		return w.State.Gather(room, &origins, loop.Input[int64](&w.Iter, 1, dtype.I64))
	}))
}

// unlessChanged reports indices that were in range when they were checked, and not when they were used.
func unlessChanged(ok bool, err error) error {
	if !ok && err == nil {
		return fmt.Errorf("%w: the indices changed during the call", ErrIndex)
	}
	return err
}

// A scattering is one call of PutAlong. Only indices of one line can name the same element, so a tile
// is whole lines, and threads share none. The iterator sees just the first entry of each line.
type scattering struct {
	along pick.Axis
	// A line has length indices, and so many axes come after its own.
	length, later            int
	indexStride, valueStride int
}

var scatterers loop.Pool[scattering]

// scatterAlong takes indices and values of one shape, which is not empty. They are apart from dst.
func scatterAlong(dst *Tensor, axis int, indices, values *view.View) error {
	w := scatterers.Get()
	defer scatterers.Put(w)
	shape := indices.Layout().Shape()
	firstIndices, firstValues := respaced(indices, axis, 0, 1, 1), respaced(values, axis, 0, 1, 1)
	origins, along := originsOf(dst, axis, firstIndices.Layout().Shape())
	w.State = scattering{along, shape[axis], len(shape) - 1 - axis, indices.Layout().Strides()[axis], values.Layout().Strides()[axis]}
	w.Add(&origins)
	w.Add(&firstIndices)
	w.Add(&firstValues)

	// Lines that are neighbors in memory go together, so that reading them is not wasteful.
	const mostNeighbors, longLine = 256, 1 << 20
	neighbors, _ := layout.Count(shape[axis+1:])
	lines := max(tileLenAlong(dst.DType())/shape[axis], min(neighbors, mostNeighbors))
	// Lines share elements where dst is broadcast, and share bytes where it is packed. Then all are one tile.
	if all := origins.Layout().Len(); all > dst.Len()/along.Size || dst.DType().BitSize() < 8 {
		lines = all
	}
	_ = w.Plan(loop.Tiling{Len: lines, Cost: min(shape[axis], longLine) * 2 * pickCost, InOrder: true}) // the shapes are equal
	return unlessChanged(w.Map(scatterLines))
}

func scatterLines(w *loop.Worker[scattering]) bool {
	s := &w.State
	origins, indices, values := s.whole(w.Box(0), 0), s.whole(w.Box(1), s.indexStride), s.whole(w.Box(2), s.valueStride)
	dt := origins.DType()
	pieces := loop.Cut(origins.Layout().Shape(), tileLenAlong(dt))
	for i := range pieces.Count() {
		to, picks, from := pieces.Of(&origins, i), pieces.Of(&indices, i), pieces.Of(&values, i)
		list := simd.Slice[int64](densely(&w.Iter, 0, &picks, dtype.I64), picks.Layout().Len())
		if !s.along.Scatter(densely(&w.Iter, 1, &from, dt), &to, list) {
			return false
		}
	}
	return true
}

// whole extends a tile of first entries to their lines.
func (s *scattering) whole(firsts view.View, stride int) view.View {
	l := firsts.Layout()
	shape, strides := make([]int, 0, usualRank), make([]int, 0, usualRank)
	if l.Rank() <= s.later { // a tile lacks the leading axes along which it has one index
		shape, strides = append(shape, 0), append(strides, 0)
	}
	shape, strides = append(shape, l.Shape()...), append(strides, l.Strides()...)
	axis := max(len(shape)-1-s.later, 0)
	shape[axis], strides[axis] = s.length, stride
	l.Set(l.Offset(), shape, strides)
	return firsts
}
