package checkpoint

import (
	"context"
	"sync"

	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// A task makes one tensor's pieces. Its scratch is an arena for temporary tensors.
type task = loop.Task[slot, arena]

// A slot holds one piece of output, from its making until it is written.
type slot struct {
	index int
	arena arena
	// piece is to be written, and scales are those of a quantized piece.
	piece, scales *tensor.Tensor
	tally
}

// A pipeline makes the pieces of a job's tasks ahead of the goroutine that writes them.
type pipeline struct {
	*loop.Pipeline[slot, arena]
	ctx context.Context
}

func newPipeline(ctx context.Context) *pipeline {
	return &pipeline{loop.NewPipeline(func(s *slot, temporary *arena) {
		s.tally = tally{}
		s.arena.reset()
		temporary.reset()
	}), ctx}
}

// run passes each piece of a task to consume, and returns their loss.
func (p *pipeline) run(t *task, consume func(*slot) error) (all tally, err error) {
	err = p.Run(p.ctx, t, func(i int, s *slot) error {
		s.index = i
		if err := consume(s); err != nil {
			return err
		}
		all.merge(s.tally)
		return nil
	})
	return all, err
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
