package loop_test

import (
	"slices"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// weigh makes a sum along a line depend on where each value is.
func weigh(value float32, position int) float64 { return float64(value) * float64(1+position%7) }

// sumSegment gives the weighted sum of one segment of each line in the batch.
func sumSegment(w *worker, segment int, sums []float64) {
	b := w.Read(0, segment, dtype.F32)
	clear(sums)
	for line := range b.Count {
		for i := range b.N {
			at := line*b.Pitch + i
			if w.SideBySide {
				at = i*b.Pitch + line
			}
			sums[line] += weigh(*(*float32)(b.At(dtype.F32, at)), segment*w.SegmentLen+i)
		}
	}
}

func TestLinesInEachArrangement(t *testing.T) {
	r := start(t)
	sizes := []int{1, 2, 5, 17, 31, 32, 70, 300, 1100, 40000}
	for round := range 400 {
		arrangement := []loop.Arrangement{loop.Rows, loop.RowsOrColumns, loop.Columns, loop.GatheredRows}[round%4]
		length := sizes[r.IntN(len(sizes))]
		if arrangement == loop.Columns {
			length = 1 + r.IntN(loop.Lanes-1)
		}
		shape := []int{1 + r.IntN(2), min(sizes[r.IntN(len(sizes))], 1+40000/length), length}
		l, n := randomLayout(r, shape)
		data := noise[float32](r, n)
		x := viewOf(data, l)
		if r.IntN(2) == 0 { // the same values, in a dtype that has to be cast
			narrow := make([]uint8, n)
			for i, value := range data {
				narrow[i] = uint8(value)
			}
			x = viewOf(narrow, l)
		}
		want, got := make([]float64, shape[0]*shape[1]), make([]float64, shape[0]*shape[1])
		for i, at := range offsets(&l, shape) {
			want[i/length] += weigh(data[at], i%length)
		}
		w := workers.Get()
		w.Add(x)
		w.PlanLines(loop.LineTiling{DType: dtype.F32, Arrangement: arrangement, Cost: r.IntN(2) * threadCost, Inputs: [2]*view.View{x}})
		mapAll(t, w, func(w *worker) {
			if arrangement == loop.GatheredRows { // such a batch may outgrow a tile
				sumGathered(w, got[w.First:][:w.Len])
				return
			}
			w.EachSegment(w.Len, sumSegment, func(w *worker, _ int, sums []float64) {
				for line, sum := range sums {
					got[w.First+line] += sum
				}
			})
		})
		if !slices.Equal(got, want) {
			t.Fatalf("arrangement %d of %s with strides %v: wrong sums", arrangement, x.Describe(), l.Strides())
		}
	}
}

func sumGathered(w *worker, sums []float64) {
	room := make([]float32, w.Len*w.Length)
	w.LoadBlock(view.Pointer(room), dtype.F32, new(w.Part(0, 0, w.Length)))
	for i, value := range room {
		sums[i/w.Length] += weigh(value, i%w.Length)
	}
}

func TestMoveLastKeepsTheOtherAxesInOrder(t *testing.T) {
	v := viewOf(make([]float32, 24), layout.New(0, []int{2, 3, 4}, nil))
	loop.MoveLast(v, 0)
	if l := v.Layout(); !slices.Equal(l.Shape(), []int{3, 4, 2}) || !slices.Equal(l.Strides(), []int{4, 1, 12}) {
		t.Errorf("got shape %v and strides %v", l.Shape(), l.Strides())
	}
}
