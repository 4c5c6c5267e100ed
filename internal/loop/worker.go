package loop

import (
	"sync"

	"github.com/tensorbuf/tensorbuf/internal/parallel"
	"github.com/tensorbuf/tensorbuf/internal/simd"
)

// A Worker is one thread's iterator, with its own copy of the operation's state.
type Worker[S any] struct {
	Iter
	State S

	// sharesSegments is set if threads share each line, rather than take lines of their own.
	sharesSegments bool
	team           team[S]
}

// A team is the copies of a worker that its threads use.
type team[S any] struct {
	mu sync.Mutex
	// ready copies have the current call's operands, and spare ones only their tiles.
	ready, spare []*Worker[S]
	// Each turn takes so many of the n steps.
	n, each int
	step    func(w *Worker[S], i int) bool
	turn    func(i int) bool // takeTurn, bound once
	// One of these is the operation's function.
	tile    func(w *Worker[S]) bool
	segment func(w *Worker[S], segment int, out []float64)
	window  window
}

// A Pool keeps an operation's workers and their tiles, so that a call allocates
// nothing if its functions capture no variables. The zero value is ready to use.
type Pool[S any] struct{ free sync.Pool }

// Get returns a worker with no operands and a zero State.
func (p *Pool[S]) Get() *Worker[S] {
	w, _ := p.free.Get().(*Worker[S])
	if w == nil {
		w = new(Worker[S])
		w.team.turn = w.takeTurn
	}
	return w
}

// Put gives w back.
func (p *Pool[S]) Put(w *Worker[S]) {
	w.forget()
	p.free.Put(w)
}

// forget drops the call, so that a pooled worker keeps nobody's memory alive.
func (w *Worker[S]) forget() {
	clear(w.operands[:w.count])
	for i, block := range w.copies {
		block.Release()
		w.copies[i] = nil
	}
	w.copies = w.copies[:0]
	w.schedule, w.State, w.sharesSegments, w.team.tile = schedule{}, *new(S), false, nil
}

// wantsThreads is the one test of whether a call starts threads.
func (it *Iter) wantsThreads() bool { return parallel.Worth(it.work) && !it.tilesShareBytes() }

// Map calls f for each tile until one returns false, and reports whether none
// did. If the work is large, tiles come in any order, on several workers, and
// what f leaves in their State is lost. The error is that of a closed or faulting operand.
func (w *Worker[S]) Map(f func(w *Worker[S]) bool) (ok bool, err error) {
	n := w.Tiles()
	// A few long lines are better shared segment by segment.
	const enoughBatches = 4
	threads := w.wantsThreads()
	w.sharesSegments = threads && w.isAlongAxis && n < enoughBatches && w.Segments() > 1
	if !threads || w.sharesSegments || n < 2 {
		return w.MapInOrder(f)
	}
	w.team.tile = f
	err = w.holding(func() { ok = w.share(n, min(max(n/16, 1), 16), nil) })
	return ok, err
}

// MapInOrder is Map on this worker alone, tile after tile.
func (w *Worker[S]) MapInOrder(f func(w *Worker[S]) bool) (ok bool, err error) {
	err = w.holding(func() { ok = w.runTiles(0, w.Tiles(), f) })
	return ok, err
}

func (w *Worker[S]) runTiles(first, stop int, f func(w *Worker[S]) bool) bool {
	ok := true
	for i := first; i < stop && ok; i++ {
		w.seek(i)
		ok = f(w)
		w.flush()
	}
	if w.Stream {
		simd.Fence()
	}
	return ok
}

// share has threads take n steps, so many in a turn. With no function for a step, each is a tile.
func (w *Worker[S]) share(n, each int, step func(w *Worker[S], i int) bool) bool {
	t := &w.team
	t.n, t.each, t.step = n, each, step
	defer func() {
		for _, helper := range t.ready {
			helper.forget()
		}
		t.ready, t.spare, t.step = t.ready[:0], append(t.spare, t.ready...), nil
	}()
	return parallel.For((n+each-1)/each, t.turn)
}

func (w *Worker[S]) takeTurn(i int) bool {
	t, helper := &w.team, w.borrow()
	first, stop, ok := i*t.each, min((i+1)*t.each, t.n), true
	switch {
	case t.step != nil:
		for ; first < stop && ok; first++ {
			ok = t.step(helper, first)
		}
	case t.segment != nil:
		for ; first < stop; first++ {
			t.segment(helper, t.window.first+first, t.window.results[first*t.window.width:][:t.window.width])
		}
	default:
		ok = helper.runTiles(first, stop, t.tile)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.ready = append(t.ready, helper)
	return ok
}

// borrow returns a copy of w that no other thread is using.
func (w *Worker[S]) borrow() (helper *Worker[S]) {
	t := &w.team
	t.mu.Lock()
	defer t.mu.Unlock()
	if n := len(t.ready); n > 0 {
		helper, t.ready = t.ready[n-1], t.ready[:n-1]
		return helper
	}
	if n := len(t.spare); n > 0 {
		helper, t.spare = t.spare[n-1], t.spare[:n-1]
	} else {
		helper = new(Worker[S])
	}
	helper.schedule, helper.State = w.schedule, w.State
	helper.Index, helper.First, helper.Len = w.Index, w.First, w.Len
	for k := range w.count {
		o := &w.operands[k]
		helper.operands[k] = operand{view: o.view, isWritten: o.isWritten, isDense: o.isDense}
	}
	return helper
}

// Reduce has f add each tile to a result that starts as empty. It merges the
// results of runs of tiles in order, and those runs do not depend on the threads.
func Reduce[S, R any](w *Worker[S], empty R, f func(w *Worker[S], result *R), merge func(all *R, next R)) (R, error) {
	const mostRuns = 1024
	n := w.Tiles()
	each := max(2, (n+mostRuns-1)/mostRuns)
	results := make([]R, (n+each-1)/each)
	run := func(w *Worker[S], i int) bool {
		results[i] = empty
		return w.runTiles(i*each, min((i+1)*each, n), func(w *Worker[S]) bool {
			f(w, &results[i])
			return true
		})
	}
	err := w.holding(func() {
		if w.wantsThreads() {
			w.share(len(results), 1, run)
			return
		}
		for i := range results {
			run(w, i)
		}
	})
	all := empty
	for _, result := range results {
		merge(&all, result)
	}
	return all, err
}
