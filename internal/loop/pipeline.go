package loop

import (
	"context"
	"sync"

	"github.com/tensorbuf/tensorbuf/internal/parallel"
)

// mostPipelineWorkers bounds the memory in use. So many threads outrun one writer.
const mostPipelineWorkers = 8

// A Task makes numbered pieces of output, in any order and on any goroutine.
type Task[Out, Scratch any] struct {
	Count int
	// Prepare, if set, is called before each Fill, and must do its work only once.
	// It runs before the piece takes a worker, so that work may use every core.
	Prepare func() error
	// Fill puts piece i in out. The scratch is reused as soon as it returns.
	Fill func(i int, out *Out, scratch *Scratch) error
	// Next is the task that will probably run after this one.
	Next *Task[Out, Scratch]
}

// A Pipeline hands over pieces in order, while other goroutines make those that
// follow. It looks ahead into the next task, since many tasks are only a few pieces.
type Pipeline[Out, Scratch any] struct {
	reset func(*Out, *Scratch)
	// workers has a Scratch for each goroutine that may work at once.
	workers     chan *Scratch
	free, queue []*slot[Out, Scratch]
	// ahead and index name the next piece to start.
	ahead *Task[Out, Scratch]
	index int
}

// A slot holds one piece of output, from its making until it is consumed.
type slot[Out, Scratch any] struct {
	task   *Task[Out, Scratch]
	index  int
	filled sync.WaitGroup
	out    Out
	err    error
}

// NewPipeline returns a pipeline that reuses its Outs and Scratches, and calls reset before each Fill.
func NewPipeline[Out, Scratch any](reset func(*Out, *Scratch)) *Pipeline[Out, Scratch] {
	n := min(parallel.Threads(), mostPipelineWorkers)
	p := &Pipeline[Out, Scratch]{reset: reset, workers: make(chan *Scratch, n)}
	for range n {
		p.workers <- new(Scratch)
	}
	for range 2*n + 4 { // enough that the workers do not wait for a slow piece or a slow write
		p.free = append(p.free, new(slot[Out, Scratch]))
	}
	return p
}

// Run passes each piece of a task to consume, in order, until there is an error.
// Goroutines may still be at work when it returns, so [Pipeline.Drain] must follow the last Run.
func (p *Pipeline[Out, Scratch]) Run(ctx context.Context, t *Task[Out, Scratch], consume func(i int, out *Out) error) error {
	if t.Count > 0 && (len(p.queue) == 0 || p.queue[0].task != t || p.queue[0].index != 0) {
		p.Drain()
		p.ahead, p.index = t, 0
		p.start()
	}
	for i := range t.Count {
		if err := ctx.Err(); err != nil {
			return err
		}
		s := p.queue[0]
		if s.filled.Wait(); s.err != nil {
			return s.err
		}
		if err := consume(i, &s.out); err != nil {
			return err
		}
		p.queue, p.free = p.queue[1:], append(p.free, s)
		p.start()
	}
	return nil
}

// start gives every free slot a piece to make.
func (p *Pipeline[Out, Scratch]) start() {
	for len(p.free) > 0 && p.ahead != nil {
		if p.index == p.ahead.Count {
			p.ahead, p.index = p.ahead.Next, 0
			continue
		}
		s := p.free[len(p.free)-1]
		p.free, p.queue = p.free[:len(p.free)-1], append(p.queue, s)
		s.task, s.index = p.ahead, p.index
		p.index++
		s.filled.Go(func() { s.err = p.fill(s) })
	}
}

func (p *Pipeline[Out, Scratch]) fill(s *slot[Out, Scratch]) error {
	if s.task.Prepare != nil {
		if err := s.task.Prepare(); err != nil {
			return err
		}
	}
	scratch := <-p.workers
	defer func() { p.workers <- scratch }()
	parallel.Occupy()
	defer parallel.Vacate()
	p.reset(&s.out, scratch)
	return s.task.Fill(s.index, &s.out, scratch)
}

// Drain waits for the pieces that were started, and drops them.
func (p *Pipeline[Out, Scratch]) Drain() {
	for _, s := range p.queue {
		s.filled.Wait()
	}
	p.free, p.queue, p.ahead = append(p.free, p.queue...), nil, nil
}
