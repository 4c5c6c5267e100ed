package parallel

import "sync"

// A Pool shares work on a T without allocating, which [For] and a closure
// cannot do. The zero value is ready to use.
type Pool[T any] struct{ free sync.Pool }

// For calls do for ranges of at most each that cover [0, n), and is otherwise
// as the function [For]. All calls get the same copy of *state, which itself
// can therefore stay on the stack. do should capture no variables.
func (p *Pool[T]) For(state *T, n, each int, do func(state *T, first, stop int) bool) bool {
	r, _ := p.free.Get().(*ranges[T])
	if r == nil {
		r = new(ranges[T])
		r.task = r.run
	}
	r.state, r.n, r.each, r.do = *state, n, each, do
	ok := For((n+each-1)/each, r.task)
	*r = ranges[T]{task: r.task} // so that the pool keeps nobody's memory alive
	p.free.Put(r)
	return ok
}

type ranges[T any] struct {
	state   T
	n, each int
	do      func(state *T, first, stop int) bool
	task    func(i int) bool // run, bound once
}

func (r *ranges[T]) run(i int) bool {
	first := i * r.each
	return r.do(&r.state, first, first+min(r.each, r.n-first))
}
