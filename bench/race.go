package main

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/tensorbuf/tensorbuf/tensor"
)

// A raceCase is one row of a table.
type raceCase struct {
	name     string
	threads  int  // the most that any contender may use
	elements int  // per call; 0 where a rate would mean nothing
	garbage  bool // each call leaves a large result to the collector
	rounds   int  // if set, of short turns, for a suite with many cases
	build    func() lineup
}

// A lineup is a case with its data in place. It is built when its turn comes,
// so that only one case's memory is live.
type lineup struct {
	ours   loop
	peers  []contender
	copies []contender // plain copies of as many bytes, as the limit to compare with
	inputs inputs
	// cleanUp, if set, removes the files that build made.
	cleanUp func() error
}

// inputs are the tensors that Python peers get as NumPy arrays, by variable name.
type inputs map[string]*tensor.Tensor

// A contender is a Go loop, or a Python statement with its set-up.
type contender struct {
	name string
	loop loop

	python      *pythonEnv
	setup, stmt string
}

// A loop does its work the given number of times.
type loop func(calls int) error

// repeat makes a loop of one call. Work of a few nanoseconds should write its
// own loop, and save the indirect call.
func repeat(call func() error) loop {
	return func(calls int) error {
		for range calls {
			if err := call(); err != nil {
				return err
			}
		}
		return nil
	}
}

// always makes a loop of a call that cannot fail.
func always(call func()) loop {
	return func(calls int) error {
		for range calls {
			call()
		}
		return nil
	}
}

// race times every contender of the case.
func (c raceCase) race(pythons workers, oursOnly bool) (res result, err error) {
	defer tensor.SetMaxThreads(tensor.SetMaxThreads(c.threads))
	l := c.build()
	if l.cleanUp != nil {
		defer func() { err = errors.Join(err, l.cleanUp()) }()
	}
	if oursOnly {
		l.peers, l.copies = nil, nil
	}
	// Otherwise the last case's memory is released in the background of this one.
	debug.FreeOSMemory()

	pc := &pythonCase{pythons: pythons, threads: c.threads, inputs: l.inputs}
	defer func() { err = errors.Join(err, pc.close()) }()
	ours := &entrant{name: "tensorbuf", timer: l.ours}
	peers, err := pc.enter(l.peers)
	if err != nil {
		return res, err
	}
	copies, err := pc.enter(l.copies)
	if err != nil {
		return res, err
	}
	if err := pc.removeFiles(); err != nil {
		return res, err
	}
	if err := c.pace().run([]*entrant{ours}, peers, copies); err != nil {
		return res, err
	}
	allocs, err := l.ours.allocations(ours.calls)
	return result{
		name: c.name, elements: c.elements, allocs: allocs,
		ours: ours.best, peer: fastest(peers), plainCopy: fastest(copies),
	}, err
}

// enter makes the contenders ready, and leaves out those that lack the operation.
func (pc *pythonCase) enter(contenders []contender) ([]*entrant, error) {
	var entrants []*entrant
	for _, c := range contenders {
		if c.python == nil {
			entrants = append(entrants, &entrant{name: c.name, timer: c.loop})
			continue
		}
		stmt, err := pc.prepare(c)
		if errors.Is(err, errUnsupported) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.name, err)
		}
		entrants = append(entrants, &entrant{name: c.name, timer: stmt})
	}
	return entrants, nil
}

// allocations counts heap allocations per call, rounding down as package testing does.
func (l loop) allocations(calls int) (int, error) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := l(calls)
	runtime.ReadMemStats(&after)
	return int(after.Mallocs-before.Mallocs) / calls, err
}
