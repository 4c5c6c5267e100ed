package checkpoint

import (
	"context"
	"sync"

	"github.com/tensorbuf/tensorbuf/internal/parallel"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// mostWorkers bounds the memory in use. So many threads outrun one writer.
const mostWorkers = 8

// A task makes one tensor's pieces, in any order and on any goroutine.
type task struct {
	count int
	// prepare, if set, is called before each fill, and does its work only once. That may use every core.
	prepare func() error
	// fill puts piece i in the slot. The temporary arena is reused as soon as it returns.
	fill func(i int, s *slot, temporary *arena) error
	// next is the task that will probably run after this one.
	next *task
}

// A slot holds one piece of output, from its making until it is written.
type slot struct {
	task   *task
	index  int
	filled sync.WaitGroup
	arena  arena
	// piece is to be written, and scales are those of a quantized piece.
	piece, scales *tensor.Tensor
	tally
	err error
}

// A pipeline hands over pieces in order, while other goroutines make those that
// follow. It looks ahead into the next task, since most layers are only a few pieces.
type pipeline struct {
	ctx context.Context
	// workers has an arena for each goroutine that may work at once.
	workers     chan *arena
	free, queue []*slot
	// ahead and index name the next piece to start.
	ahead *task
	index int
}

func newPipeline(ctx context.Context) *pipeline {
	n := min(parallel.Threads(), mostWorkers)
	p := &pipeline{ctx: ctx, workers: make(chan *arena, n)}
	for range n {
		p.workers <- new(arena)
	}
	for range 2*n + 4 {
		p.free = append(p.free, new(slot))
	}
	return p
}

// run passes each piece of a task to consume, and returns their loss.
func (p *pipeline) run(t *task, consume func(*slot) error) (all tally, _ error) {
	if t.count > 0 && (len(p.queue) == 0 || p.queue[0].task != t || p.queue[0].index != 0) {
		p.drain()
		p.ahead, p.index = t, 0
		p.start()
	}
	for range t.count {
		if err := p.ctx.Err(); err != nil {
			return all, err
		}
		s := p.queue[0]
		if s.filled.Wait(); s.err != nil {
			return all, s.err
		}
		if err := consume(s); err != nil {
			return all, err
		}
		all.merge(s.tally)
		p.queue, p.free = p.queue[1:], append(p.free, s)
		p.start()
	}
	return all, nil
}

// start gives every free slot a piece to make.
func (p *pipeline) start() {
	for len(p.free) > 0 && p.ahead != nil {
		if p.index == p.ahead.count {
			p.ahead, p.index = p.ahead.next, 0
			continue
		}
		s := p.free[len(p.free)-1]
		p.free, p.queue = p.free[:len(p.free)-1], append(p.queue, s)
		s.task, s.index, s.tally = p.ahead, p.index, tally{}
		p.index++
		s.filled.Go(func() { s.err = p.fill(s) })
	}
}

func (p *pipeline) fill(s *slot) error {
	if s.task.prepare != nil {
		if err := s.task.prepare(); err != nil {
			return err
		}
	}
	temporary := <-p.workers
	defer func() { p.workers <- temporary }()
	parallel.Occupy()
	defer parallel.Vacate()
	temporary.reset()
	s.arena.reset()
	return s.task.fill(s.index, s, temporary)
}

// drain waits for the pieces that were started, and drops them.
func (p *pipeline) drain() {
	for _, s := range p.queue {
		s.filled.Wait()
	}
	p.free, p.queue, p.ahead = append(p.free, p.queue...), nil, nil
}

// lazy is like sync.OnceValues, but can forget its value. An input that has to be
// decoded, such as a compressed array, is thus decoded once and not kept for long.
type lazy[T any] struct {
	compute func() (T, error)
	mu      sync.Mutex
	known   bool
	value   T
	err     error
}

func (l *lazy[T]) get() (T, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.known {
		l.value, l.err = l.compute()
		l.known = true
	}
	return l.value, l.err
}

func (l *lazy[T]) forget() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.known, l.value = false, *new(T)
}
