package loop_test

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

type worker = loop.Worker[struct{}]

var workers loop.Pool[struct{}]

// threadCost makes even one element worth threads, so that small cases test them.
const threadCost = 1 << 20

// start gives a test four threads, and its own seeded numbers.
func start(t *testing.T) *rand.Rand {
	before := runtime.GOMAXPROCS(4)
	t.Cleanup(func() { runtime.GOMAXPROCS(before) })
	return rand.New(rand.NewPCG(1, 2))
}

func randomShape(r *rand.Rand, longest int) []int {
	shape := make([]int, 1+r.IntN(3))
	for i := range shape {
		shape[i] = 1 + r.IntN(longest)
	}
	return shape
}

// randomLayout lays a shape out with its axes in any order, some reversed and some
// with gaps. It also returns how many elements of memory that needs.
func randomLayout(r *rand.Rand, shape []int) (l layout.Layout, size int) {
	strides, offset, size := make([]int, len(shape)), r.IntN(3), 1
	order := r.Perm(len(shape))
	if r.IntN(2) == 0 {
		slices.SortFunc(order, func(a, b int) int { return b - a })
	}
	for _, axis := range order {
		size += r.IntN(4) / 3
		strides[axis], size = size, size*shape[axis]
		if r.IntN(6) == 0 {
			offset, strides[axis] = offset+(shape[axis]-1)*strides[axis], -strides[axis]
		}
	}
	return layout.New(offset, shape, strides), size + 2
}

// offsets returns where each element of l lies when it is broadcast to a shape of its rank, in row-major order.
func offsets(l *layout.Layout, shape []int) []int {
	all := []int{l.Offset()}
	for axis, n := range shape {
		var next []int
		for _, at := range all {
			for i := range n {
				next = append(next, at+i%l.Shape()[axis]*l.Strides()[axis])
			}
		}
		all = next
	}
	return all
}

// noise returns small whole numbers, which every dtype here holds exactly.
func noise[T int16 | float32 | uint8](r *rand.Rand, n int) []T {
	values := make([]T, n)
	for i := range values {
		values[i] = T(r.IntN(100))
	}
	return values
}

func viewOf[T dtype.Element](data []T, l layout.Layout) *view.View {
	return new(view.New(view.Pointer(data), dtype.Of[T](), l))
}

func plan(t *testing.T, w *worker, tiling loop.Tiling) {
	t.Helper()
	if err := w.Plan(tiling); err != nil {
		t.Fatal(err)
	}
}

func mapAll(t *testing.T, w *worker, f func(w *worker)) {
	t.Helper()
	defer workers.Put(w)
	if ok, err := w.Map(func(w *worker) bool { f(w); return true }); !ok || err != nil {
		t.Fatalf("Map gave %v, %v", ok, err)
	}
}
