package loop_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tensorbuf/tensorbuf/buffer"
	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/internal/parallel"
	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func randomTiling(r *rand.Rand) loop.Tiling {
	return loop.Tiling{Len: 1 + r.IntN(40), Cost: r.IntN(2) * threadCost, InOrder: r.IntN(2) == 0}
}

// broadcastable sets some axes of a shape to 1.
func broadcastable(r *rand.Rand, shape []int) []int {
	shape = slices.Clone(shape)
	for i := range shape {
		if r.IntN(3) == 0 {
			shape[i] = 1
		}
	}
	return shape
}

func subtract(w *worker) {
	x, y := loop.Input[float32](&w.Iter, 1, dtype.F32), loop.Input[float32](&w.Iter, 2, dtype.F32)
	out := loop.Output[float32](&w.Iter, 0)
	for i := range out {
		out[i] = x[i] - y[i]
	}
}

// checkSubtract runs dst = x - y, and compares all of dst's memory with what an index loop gives.
func checkSubtract[D, Y int16 | float32](t *testing.T, r *rand.Rand, dst []D, x []float32, y []Y, ld, lx, ly layout.Layout) {
	t.Helper()
	shape, want := ld.Shape(), slices.Clone(dst)
	inX, inY := offsets(&lx, shape), offsets(&ly, shape)
	for i, at := range offsets(&ld, shape) {
		want[at] = D(x[inX[i]] - float32(y[inY[i]]))
	}
	w, tiling := workers.Get(), randomTiling(r)
	w.AddOutput(viewOf(dst, ld))
	w.Add(viewOf(x, lx))
	w.Add(viewOf(y, ly))
	plan(t, w, tiling)
	if mapAll(t, w, subtract); !slices.Equal(dst, want) {
		t.Fatalf("shape %v, strides %v from %v and %v, %+v: wrong values", shape, ld.Strides(), lx.Strides(), ly.Strides(), tiling)
	}
}

func TestMapBroadcastsAndCasts(t *testing.T) {
	r := start(t)
	for range 1000 {
		shape := randomShape(r, 9)
		ld, nd := randomLayout(r, shape)
		lx, nx := randomLayout(r, broadcastable(r, shape))
		ly, ny := randomLayout(r, broadcastable(r, shape))
		checkSubtract(t, r, noise[float32](r, nd), noise[float32](r, nx), noise[int16](r, ny), ld, lx, ly)
		checkSubtract(t, r, noise[int16](r, nd), noise[float32](r, nx), noise[float32](r, ny), ld, lx, ly)
	}
}

func TestMapReadsInputsAsTheyWereBeforeItWrote(t *testing.T) {
	r := start(t)
	for range 1000 {
		shape := randomShape(r, 9)
		ld, nd := randomLayout(r, shape)
		lx, nx := randomLayout(r, broadcastable(r, shape))
		ly, ny := randomLayout(r, shape)
		if r.IntN(2) == 0 {
			ly = ld // in place
		}
		memory := noise[float32](r, max(nd, nx, ny))
		checkSubtract(t, r, memory, memory, memory, ld, lx, ly)
	}
}

// Threads that shared a byte would lose bits here, and the race detector would see them.
func TestMapKeepsTheNeighborsOfSubByteElements(t *testing.T) {
	r := start(t)
	for round := range 1500 {
		shape, dt := randomShape(r, 12), []dtype.DType{dtype.U4, dtype.U2}[round%2]
		ld, nd := randomLayout(r, shape)
		src, ls := noise[uint8](r, nd), layout.New(0, shape, nil)
		bits, dst := dt.BitSize(), noise[uint8](r, nd)
		want, mask := slices.Clone(dst), uint8(1<<bits-1)
		for i, at := range offsets(&ld, shape) {
			src[i] &= mask
			want[at*bits/8] = want[at*bits/8]&^(mask<<(at*bits%8)) | src[i]<<(at*bits%8)
		}
		w, tiling := workers.Get(), loop.Tiling{Len: 1 << r.IntN(6), Cost: threadCost, InOrder: r.IntN(2) == 0}
		w.AddOutput(new(view.New(view.Pointer(dst), dt, ld)))
		w.Add(viewOf(src, ls))
		plan(t, w, tiling)
		mapAll(t, w, func(w *worker) { copy(loop.Output[uint8](&w.Iter, 0), loop.Input[uint8](&w.Iter, 1, dtype.U8)) })
		if !slices.Equal(dst, want) {
			t.Fatalf("%v %v, strides %v from %d, %+v: wrong bits", dt, shape, ld.Strides(), ld.Offset(), tiling)
		}
	}
}

func TestMapInOrderStopsAtTheFirstFailure(t *testing.T) {
	w := workers.Get()
	defer workers.Put(w)
	w.Add(viewOf(make([]float32, 100), layout.New(0, []int{100}, nil)))
	plan(t, w, loop.Tiling{Len: 10, Cost: threadCost})
	var seen []int
	ok, err := w.MapInOrder(func(w *worker) bool {
		seen = append(seen, w.First)
		return w.Index < 2
	})
	if ok || err != nil || !slices.Equal(seen, []int{0, 10, 20}) {
		t.Errorf("got %v and %v after tiles at %v", ok, err, seen)
	}
}

func TestClosedMemoryIsNeverTouched(t *testing.T) {
	start(t)
	b, err := buffer.Wrap(dtype.F32, view.Pointer(make([]float32, 100)), 400, nil)
	if err != nil {
		t.Fatal(err)
	}
	closed := (*view.View)(tensor.Must(tensor.FromBuffer(b, 0, []int{100}, nil)))
	if err := b.Close(); err != nil {
		t.Fatal(err)
	}
	for _, cost := range []int{0, threadCost} {
		w := workers.Get()
		w.Add(viewOf(make([]float32, 100), layout.New(0, []int{100}, nil)))
		w.Add(closed)
		plan(t, w, loop.Tiling{Len: 10, Cost: cost})
		_, errMap := w.Map(func(*worker) bool { t.Error("Map ran a tile"); return true })
		_, errReduce := loop.Reduce(w, 0, func(*worker, *int) { t.Error("Reduce ran a tile") }, func(*int, int) {})
		if !errors.Is(errMap, tensor.ErrClosed) || !errors.Is(errReduce, tensor.ErrClosed) {
			t.Errorf("cost %d: Map gave %v, and Reduce %v", cost, errMap, errReduce)
		}
		workers.Put(w)
	}
}

func TestReduceMergesTheSameRunsOnAnyThreads(t *testing.T) {
	r := start(t)
	defer parallel.SetLimit(parallel.SetLimit(0))
	for range 200 {
		shape := randomShape(r, 16)
		l, n := randomLayout(r, shape)
		data, tiling := noise[float32](r, n), loop.Tiling{Len: 1 + r.IntN(8), Cost: threadCost, InOrder: true}
		var want []float32
		for _, at := range offsets(&l, shape) {
			want = append(want, data[at])
		}
		var runs [2][][]float32 // the values, as Reduce grouped them
		for i, threads := range []int{1, 4} {
			parallel.SetLimit(threads)
			w := workers.Get()
			w.Add(viewOf(data, l))
			plan(t, w, tiling)
			got, err := loop.Reduce(w, nil, func(w *worker, run *[]float32) {
				*run = append(*run, loop.Input[float32](&w.Iter, 0, dtype.F32)...)
			}, func(all *[]float32, run []float32) { *all, runs[i] = append(*all, run...), append(runs[i], run) })
			if workers.Put(w); err != nil || !slices.Equal(got, want) {
				t.Fatalf("shape %v, strides %v, %d threads: error %v, or wrong values", shape, l.Strides(), threads, err)
			}
		}
		if !slices.EqualFunc(runs[0], runs[1], slices.Equal) {
			t.Fatalf("shape %v, %+v: the runs depend on the threads", shape, tiling)
		}
	}
}
