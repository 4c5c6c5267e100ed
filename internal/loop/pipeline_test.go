package loop_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/tensorbuf/tensorbuf/internal/loop"
)

func TestPipelineKeepsOrderWhicheverTaskRunsNext(t *testing.T) {
	r := start(t)
	failure := errors.New("no such piece")
	tasks := make([]loop.Task[int, int], 8)
	for k := range tasks {
		tasks[k] = loop.Task[int, int]{Count: r.IntN(30), Fill: func(i int, out, scratch *int) error {
			if i == 25 {
				return failure
			}
			*scratch += 100 * k
			*out += *scratch + i
			return nil
		}}
		if k > 0 {
			tasks[k-1].Next = &tasks[k]
		}
	}
	p := loop.NewPipeline(func(out, scratch *int) { *out, *scratch = 0, 0 })
	defer p.Drain()
	for round, k := 0, 0; round < 200; round, k = round+1, (k+1+r.IntN(4)/3*r.IntN(8))%len(tasks) {
		var got, want []int
		for i := range min(tasks[k].Count, 25) {
			want = append(want, 100*k+i)
		}
		err := p.Run(t.Context(), &tasks[k], func(_ int, out *int) error { got = append(got, *out); return nil })
		if !slices.Equal(got, want) || errors.Is(err, failure) != (tasks[k].Count > 25) {
			t.Fatalf("task %d of %d pieces gave %v and %v", k, tasks[k].Count, got, err)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := p.Run(ctx, &loop.Task[int, int]{Count: 1, Fill: tasks[0].Fill}, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("a canceled run gave %v", err)
	}
}
