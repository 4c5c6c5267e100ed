package layout

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// offsets lists every element's offset in row-major order, from the definition.
func offsets(l *Layout) []int {
	all := []int{l.Offset()}
	for axis, n := range l.Shape() {
		var next []int
		for _, offset := range all {
			for i := range n {
				next = append(next, offset+i*l.Strides()[axis])
			}
		}
		all = next
	}
	return all
}

// randomLayout has arbitrary strides, often interleaved, and sometimes a spilled rank.
func randomLayout(r *rand.Rand) Layout {
	rank, scale := r.IntN(5), []int{1, 1, 5000}[r.IntN(3)]
	largest := 4
	if r.IntN(20) == 0 {
		rank, largest = 7+r.IntN(2), 2
	}
	shape, strides := make([]int, rank), make([]int, rank)
	for i := rank - 1; i >= 0; i-- {
		shape[i], strides[i] = 1+r.IntN(largest), (r.IntN(25)-12)*scale
		if i < rank-1 && r.IntN(2) == 0 {
			strides[i] = strides[i+1] * shape[i+1]
		}
	}
	return New(1<<28, shape, strides)
}

func TestPropertiesMatchEnumeration(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 5000 {
		l := randomLayout(r)
		all := offsets(&l)
		low, high := l.Span()
		sorted := slices.Sorted(slices.Values(all))
		ascending := slices.Equal(sorted, all)
		overlaps := len(slices.Compact(sorted)) < len(all)
		contiguous := ascending && !overlaps && high-low+1 == len(all)
		if l.Len() != len(all) || low != slices.Min(all) || high != slices.Max(all) ||
			l.SelfOverlaps() != overlaps || l.IsContiguous() != contiguous {
			t.Fatalf("%v %v: want overlaps %v, contiguous %v, offsets %v", l.Shape(), l.Strides(), overlaps, contiguous, all)
		}
		var checked Layout
		first, capacity := l.Offset()-low, high-low+1
		if checked.SetChecked(first, l.Shape(), l.Strides(), capacity) != nil ||
			checked.SetChecked(first-1, l.Shape(), l.Strides(), capacity) == nil ||
			checked.SetChecked(first, l.Shape(), l.Strides(), capacity-1) == nil {
			t.Fatalf("%v %v: the bounds check is not tight", l.Shape(), l.Strides())
		}
	}
}

func TestReshapeFindsEveryView(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for range 5000 {
		src := randomLayout(r)
		var shape []int
		for left := src.Len(); left > 1 || r.IntN(4) == 0; {
			if n := 1 + r.IntN(left); left%n == 0 {
				shape, left = append(shape, n), left/n
			}
		}
		// If any strides work, they are the distances from the first element to its neighbors.
		want, packed := offsets(&src), New(0, shape, nil)
		strides := make([]int, len(shape))
		for i, step := range packed.Strides() {
			strides[i] = want[step%len(want)] - want[0]
		}
		candidate := New(src.Offset(), shape, strides)
		exists := slices.Equal(offsets(&candidate), want)
		if !exists {
			want = offsets(&packed)
		}
		var got Layout
		isView, err := got.Reshape(&src, shape)
		if err != nil || isView != exists || !slices.Equal(offsets(&got), want) {
			t.Fatalf("%v %v to %v: view %v, strides %v, %v", src.Shape(), src.Strides(), shape, isView, got.Strides(), err)
		}
	}
}

func TestChunksCoverInOrder(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	for range 2000 {
		src, limit := randomLayout(r), 1+r.IntN(30)
		chunks := NewChunks(src.Shape(), limit)
		var all []int
		for i := range chunks.Count() {
			var box Layout
			chunks.Narrow(&box, &src, i)
			if box.Len() < 1 || box.Len() > limit || chunks.First(i) != len(all) {
				t.Fatalf("%v by %d: box %d is %v at %d", src.Shape(), limit, i, box.Shape(), chunks.First(i))
			}
			all = append(all, offsets(&box)...)
		}
		if !slices.Equal(all, offsets(&src)) {
			t.Fatalf("%v by %d: got %v", src.Shape(), limit, all)
		}
	}
	if chunks := NewChunks([]int{9, 0, 9}, 4); chunks.Count() != 0 {
		t.Errorf("an empty shape has %d boxes", chunks.Count())
	}
}

func TestSliceFollowsPython(t *testing.T) {
	const low, high = math.MinInt, math.MaxInt
	src := New(0, []int{5}, nil)
	for bounds, want := range map[[3]int][]int{
		{1, 4, 1}: {1, 2, 3}, {low, high, 2}: {0, 2, 4}, {high, low, -1}: {4, 3, 2, 1, 0},
		{-2, 99, 1}: {3, 4}, {3, 0, -2}: {3, 1}, {3, -1, -1}: {}, {4, 2, 1}: {}, {5, 9, 1}: {},
		{-9, low, -1}: {}, {1, high, high}: {1}, {high, low, low}: {4}, {2, -6, -1}: {2, 1, 0},
	} {
		var got Layout
		if err := got.Slice(&src, 0, bounds[0], bounds[1], bounds[2]); err != nil || !slices.Equal(offsets(&got), want) {
			t.Errorf("%v: got %v, %v; want %v", bounds, offsets(&got), err, want)
		}
	}
}

func TestBroadcast(t *testing.T) {
	var l Layout
	if err := l.Broadcast([]int{3, 1, 1}, []int{2, 1, 0, 4}); err != nil || !slices.Equal(l.Shape(), []int{2, 3, 0, 4}) {
		t.Errorf("got %v, %v", l.Shape(), err)
	}
	for _, pair := range [][2][]int{{{2}, {0}}, {{math.MaxInt, 1}, {2}}} {
		if err := l.Broadcast(pair[0], pair[1]); !errors.Is(err, ErrShape) {
			t.Errorf("%v: got %v", pair, err)
		}
	}
}
