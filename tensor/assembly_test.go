package tensor_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func TestConcatAndStackMatchALoop(t *testing.T) {
	eachTrial(t, func(t *testing.T, r trial) {
		dt, shape, stack := r.dtype(), r.shape(1), r.IntN(2) == 0
		axis, count, into := r.IntN(len(shape)), 2+r.IntN(3), tensor.ConcatInto
		whole := slices.Clone(shape)
		if whole[axis] = 0; stack {
			axis, into = r.IntN(len(shape)+1), tensor.StackInto
			whole = slices.Insert(slices.Clone(shape), axis, count)
		}
		var pieces []*laidOut
		var ts []*tensor.Tensor
		for range count {
			own := slices.Clone(shape)
			if !stack {
				own[axis] = max(own[axis]-r.IntN(2)*r.IntN(4), 0)
				whole[axis] += own[axis]
			}
			piece := r.tensor(r.sourceFor(dt), own)
			pieces, ts = append(pieces, piece), append(ts, piece.Tensor)
		}
		var origins []origin
		rows := volumeOf(whole[:axis])
		for row := range rows {
			for _, piece := range pieces {
				for i := range piece.Len() / rows {
					origins = append(origins, origin{piece, row*piece.Len()/rows + i})
				}
			}
		}
		dst := r.tensor(dt, whole)
		r.check(t, dst, origins, func(opts ...dtype.Option) error { return into(dst.Tensor, axis-r.IntN(2)*len(whole), ts, opts...) })
	})
}

func TestPadMatchesALoop(t *testing.T) {
	one := &laidOut{must(tensor.Ones(dtype.U8)), []byte{1}, []int{0}}
	eachTrial(t, func(t *testing.T, r trial) {
		dt, shape := r.dtype().Real(), r.shape(0)
		src, whole := r.tensor(r.sourceFor(dt), shape), slices.Clone(shape)
		var before, after []int
		for axis := range shape {
			before, after = append(before, r.IntN(3)), append(after, r.IntN(3))
			whole[axis] += before[axis] + after[axis]
		}
		origins, next := make([]origin, volumeOf(whole)), 0
		for flat := range origins {
			inside := true
			for axis, rest := len(shape)-1, flat; axis >= 0; axis, rest = axis-1, rest/whole[axis] {
				i := rest%whole[axis] - before[axis]
				inside = inside && i >= 0 && i < shape[axis]
			}
			if origins[flat] = (origin{one, 0}); inside {
				origins[flat] = origin{src, next}
				next++
			}
		}
		dst := r.tensor(dt, whole)
		r.check(t, dst, origins, func(opts ...dtype.Option) error {
			return tensor.PadInto(dst.Tensor, src.Tensor, before, after, uint8(1), opts...)
		})
	})
}

func TestTakeMatchesALoop(t *testing.T) {
	integers := slices.DeleteFunc(dtype.All(), func(dt dtype.DType) bool { return !dt.IsInteger() })
	eachTrial(t, func(t *testing.T, r trial) {
		dt, shape := r.dtype(), r.shape(1)
		axis := r.IntN(len(shape))
		shape[axis] = max(shape[axis], 1)
		src, listShape := r.tensor(r.sourceFor(dt), shape), [][]int{{}, {0}, {1}, {7}, {8}, {2, 3}}[r.IntN(6)]
		if r.large {
			listShape = []int{3, shape[axis]}
		}
		indices := r.tensor(integers[r.IntN(len(integers))], listShape)
		picks, bits := make([]int, indices.Len()), indices.DType().BitSize()
		negatives := indices.DType().IsSigned() && r.IntN(2) == 0
		for k := range picks {
			picks[k] = r.IntN(min(shape[axis], 1<<min(bits-1, 20)))
			written := picks[k]
			if negatives && r.IntN(2) == 0 {
				written, picks[k] = -1-picks[k], shape[axis]-1-picks[k]
			}
			putCode(indices.store, indices.places[k]*bits, bits, uint64(written))
		}
		var origins []origin
		inner := volumeOf(shape[axis+1:])
		for outer := range volumeOf(shape[:axis]) {
			for _, pick := range picks {
				for i := range inner {
					origins = append(origins, origin{src, (outer*shape[axis]+pick)*inner + i})
				}
			}
		}
		list := indices.Tensor
		if r.IntN(2) == 0 {
			list = must(list.Cast(dtype.I64)) // these are read in place
		}
		dst := r.tensor(dt, slices.Concat(shape[:axis], listShape, shape[axis+1:]))
		r.check(t, dst, origins, func(opts ...dtype.Option) error {
			return tensor.TakeInto(dst.Tensor, src.Tensor, axis, list, opts...)
		})
	})
}

func TestPadBatchMatchesALoop(t *testing.T) {
	one := &laidOut{must(tensor.Ones(dtype.U8)), []byte{1}, []int{0}}
	eachTrial(t, func(t *testing.T, r trial) {
		rows, width, side := make([][]uint8, r.IntN(5)), r.IntN(20), tensor.Side(r.IntN(2))
		if r.large {
			rows, width = make([][]uint8, 2), 40000*(1+r.IntN(2))
		}
		var origins []origin
		var wantMask []bool
		for i := range rows {
			n := r.IntN(width + 1)
			row := &laidOut{one.Tensor, r.store, make([]int, n)}
			if len(row.store) < n {
				row.store = r.noise(n)
			}
			rows[i] = row.store[:n]
			for column := range width {
				k, o := column-int(side)*(width-n), origin{one, 0}
				if k >= 0 && k < n {
					row.places[k], o = k, origin{row, k}
				}
				origins, wantMask = append(origins, o), append(wantMask, o.from == row)
			}
		}
		shape := []int{len(rows), width}
		ids, mask := r.tensor(r.dtype().Real(), shape), trial{Rand: r.Rand}.tensor(dtype.U2, shape)
		r.check(t, ids, origins, func(opts ...dtype.Option) error {
			err := tensor.PadBatchInto(ids.Tensor, mask.Tensor, rows, 1, side, opts...)
			if err == nil && !slices.Equal(must(tensor.ToSlice[bool](mask.Tensor)), wantMask) {
				t.Fatalf("the mask is %v", mask.Tensor)
			}
			return err
		})
	})
}

func TestAssemblyChecksBeforeItWrites(t *testing.T) {
	type list = []*tensor.Tensor
	dst, row, x := must(tensor.Zeros(dtype.I8, 2, 3)), must(tensor.Ones(dtype.F32, 1, 3)), must(tensor.Ones(dtype.F32, 4, 3))
	b, closed := wrapped(make([]byte, 3), nil)
	closed = must(closed.Unsqueeze(0))
	b.Close()
	endless := must(must(tensor.Ones(dtype.U8)).BroadcastTo(math.MaxInt))
	cache := must(tensor.NewKVCache(dst, 0))
	for name, c := range map[string]struct{ got, want error }{
		"nothing":      {errorOf(tensor.Concat(0)), tensor.ErrShape},
		"nil":          {tensor.ConcatInto(dst, 0, list{row, nil}), tensor.ErrNil},
		"closed":       {tensor.ConcatInto(dst, 0, list{row, closed}), tensor.ErrClosed},
		"complex":      {tensor.ConcatInto(dst, 0, list{row, must(row.Cast(dtype.C64))}), dtype.ErrUnsupportedCast},
		"result shape": {tensor.ConcatInto(dst, 0, list{row, x}), tensor.ErrShape},
		"other axes":   {errorOf(tensor.Concat(1, row, x)), tensor.ErrShape},
		"dtypes":       {errorOf(tensor.Concat(0, row, dst)), dtype.ErrInvalid},
		"overflow":     {errorOf(tensor.Concat(0, endless, endless)), tensor.ErrShape},
		"stack axis":   {errorOf(tensor.Stack(3, row, row)), tensor.ErrAxis},
		"broadcast":    {tensor.ConcatInto(must(row.BroadcastTo(2, 3)), 0, list{row, row}), tensor.ErrOverlap},
		"negative pad": {tensor.PadInto(dst, x, []int{-2, 0}, nil, 1), tensor.ErrShape},
		"pad widths":   {tensor.PadInto(dst, row, []int{1}, nil, 1), tensor.ErrShape},
		"pad value":    {tensor.PadInto(dst, row, []int{1, 0}, nil, 300, dtype.Strict), dtype.ErrRange},
		"high index":   {tensor.TakeInto(dst, x, 0, must(tensor.FromSlice([]int8{0, 4}, 2))), tensor.ErrIndex},
		"low index":    {tensor.TakeInto(dst, x, 0, must(tensor.FromSlice([]int8{0, -5}, 2))), tensor.ErrIndex},
		"U64 index":    {tensor.TakeInto(dst, x, 0, must(tensor.FromSlice([]uint64{0, math.MaxUint64}, 2))), tensor.ErrIndex},
		"float index":  {errorOf(tensor.Take(x, 0, row)), tensor.ErrIndex},
		"long row":     {tensor.PadBatchInto(dst, nil, [][]int{{1}, {1, 2, 3, 4}}, 1, tensor.PadLeft), tensor.ErrShape},
		"mask is ids":  {tensor.PadBatchInto(dst, dst, [][]int{{1}, {1}}, 1, tensor.PadLeft), tensor.ErrOverlap},
		"cache full":   {cache.Append(x), tensor.ErrCacheFull},
		"step shape":   {cache.Append(must(row.Narrow(1, 0, 1))), tensor.ErrShape},
		"truncate":     {cache.Truncate(1), tensor.ErrIndex},
		"nil cache":    {(*tensor.KVCache)(nil).Append(row), tensor.ErrNil},
	} {
		if !errors.Is(c.got, c.want) {
			t.Errorf("%s: got %v, want %v", name, c.got, c.want)
		}
	}
	if got := must(tensor.ToSlice[int8](dst)); !slices.Equal(got, make([]int8, 6)) {
		t.Errorf("the destination became %v", got)
	}
}

func TestStrictConcatSearchesPastPiecesThatCannotFail(t *testing.T) {
	pieces := []*tensor.Tensor{must(tensor.Zeros(dtype.I8, 10000)), must(tensor.FromSlice([]int32{1, 300}, 2))}
	err := tensor.ConcatInto(must(tensor.Zeros(dtype.I8, 10002)), 0, pieces, dtype.Strict)
	if e, is := errors.AsType[*dtype.RangeError](err); !is || e.Index != 10001 {
		t.Errorf("got %v, want a range error at 10001", err)
	}
}

func ExampleConcat() {
	a, b := tensor.Must(tensor.FromSlice([]int32{1, 2}, 2)), tensor.Must(tensor.FromSlice([]int32{3, 4}, 2))
	fmt.Println(tensor.ToSlice[int32](tensor.Must(tensor.Concat(0, a, b))))
	fmt.Println(tensor.ToSlice[int32](tensor.Must(tensor.Stack(-1, a, b))))
	fmt.Println(tensor.ToSlice[int32](tensor.Must(tensor.Pad(a, []int{1}, []int{2}, 9))))
	fmt.Println(tensor.ToSlice[int32](tensor.Must(tensor.Take(b, 0, tensor.Must(tensor.FromSlice([]int{-1, 0, 1}, 3))))))
	// Output:
	// [1 2 3 4] <nil>
	// [1 3 2 4] <nil>
	// [9 1 2 9 9] <nil>
	// [4 3 4] <nil>
}

func ExamplePadBatch() {
	ids, mask, err := tensor.PadBatch([][]int64{{7, 8, 9}, {5}}, 0, tensor.PadLeft)
	fmt.Println(ids.Shape(), err)
	fmt.Println(tensor.ToSlice[int64](ids))
	fmt.Println(tensor.ToSlice[int64](mask))
	// Output:
	// [2 3] <nil>
	// [7 8 9 0 0 5] <nil>
	// [1 1 1 0 0 1] <nil>
}

func ExampleKVCache() {
	keys, _ := tensor.NewKVCache(tensor.Must(tensor.Zeros(dtype.F16, 2, 3)), 1) // 2 heads, 3 steps
	for _, step := range [][]float32{{1, 10}, {2, 20}} {
		fmt.Println(keys.Append(tensor.Must(tensor.FromSlice(step, 2, 1))))
	}
	fmt.Println(tensor.ToSlice[float32](tensor.Must(keys.View())))
	fmt.Println(keys.Truncate(1), keys.Len(), keys.Cap())
	// Output:
	// <nil>
	// <nil>
	// [1 2 10 20] <nil>
	// <nil> 1 3
}
