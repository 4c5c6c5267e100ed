package memory

import (
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
)

// The ways in which memory with a Lifetime fails.
var (
	ErrClosed = errors.New("buffer is closed")
	ErrFault  = errors.New("memory fault")
)

// scopeClosedError is ErrClosed for a scope. As a type, it needs no code at start-up.
type scopeClosedError struct{}

func (scopeClosedError) Error() string {
	return "scope is closed; to keep a tensor, Clone it before Close"
}

func (scopeClosedError) Unwrap() error { return ErrClosed }

// Lifetime guards memory that has an explicit end. It is never reopened: memory
// that is used again gets a new one, so that old views of it keep failing.
// A nil *Lifetime stands for memory that the garbage collector owns.
type Lifetime struct {
	state   atomic.Int64  // the count of holds, plus closing
	loans   atomic.Int64  // the count of loans, plus closing once the holds have ended
	drained chan struct{} // made only if Close has to wait, and closed by the last hold
	once    sync.Once
	release func()
	scope   atomic.Pointer[Scope]
	// source is set in a Lifetime from [Scope.Join], which has no state beside that of its source and its scope.
	source *Lifetime
}

// closing is set in a Lifetime's state from the moment that Close starts to wait.
const closing = 1 << 62

// NewLifetime returns an open Lifetime. release may be nil.
func NewLifetime(release func()) *Lifetime { return &Lifetime{release: release} }

// Close refuses new holds, waits for those in flight, and then calls release, once.
// If the memory is on loan, it leaves that call to the last [Loan.Return].
func (l *Lifetime) Close() {
	if l == nil || l.release == nil && l.state.CompareAndSwap(0, closing) {
		return
	}
	l.once.Do(func() {
		if !l.state.CompareAndSwap(0, closing) {
			l.drained = make(chan struct{})
			if holds := l.state.Or(closing) &^ closing; holds > 0 {
				<-l.drained
			}
		}
		if l.release != nil && l.endLoans() {
			l.release()
		}
	})
}

// Check returns ErrClosed after Close. It serves calls that touch no memory.
func (l *Lifetime) Check() error {
	if l == nil {
		return nil
	}
	return l.check()
}

func (l *Lifetime) check() error {
	switch {
	case l.source != nil:
		if err := l.source.check(); err != nil {
			return err
		}
		return l.Scope().life.check()
	case l.state.Load()&closing == 0:
		return nil
	case l.Scope() != nil:
		return scopeClosedError{}
	}
	return ErrClosed
}

// enter keeps Close waiting until leave.
func (l *Lifetime) enter() error {
	if l.source != nil {
		return l.enterBoth()
	}
	for {
		state := l.state.Load()
		if state&closing != 0 {
			return l.check()
		}
		if l.state.CompareAndSwap(state, state+1) {
			return nil
		}
	}
}

func (l *Lifetime) enterBoth() error {
	if err := l.source.enter(); err != nil {
		return err
	}
	err := l.Scope().life.enter()
	if err != nil {
		l.source.leave()
	}
	return err
}

func (l *Lifetime) leave() {
	if l.source != nil {
		l.Scope().life.leave()
		l.source.leave()
	} else if l.state.Add(-1) == closing {
		close(l.drained)
	}
}

// IsHeap reports whether the memory is sure to lie in Go's heap, where no other process can change it.
func (l *Lifetime) IsHeap() bool {
	for l != nil && l.source != nil {
		l = l.source
	}
	return l == nil || l.Scope() != nil
}

// Hold keeps memory alive during one call, on one goroutine.
type Hold struct {
	life         *Lifetime
	panicOnFault bool // the goroutine's setting before the hold
}

// Hold starts a use of the memory, in a function whose error result is named:
//
//	h, err := life.Hold()
//	if err != nil {
//		return err
//	}
//	defer h.Release(&err)
//
// Close waits for it, so a hold must not span a call to the user's code.
func (l *Lifetime) Hold() (Hold, error) {
	if l == nil {
		return Hold{}, nil
	}
	return l.hold()
}

func (l *Lifetime) hold() (Hold, error) {
	if err := l.enter(); err != nil {
		return Hold{}, err
	}
	return Hold{l, debug.SetPanicOnFault(true)}, nil
}

// Release ends the hold, and must be deferred directly. It turns a memory fault,
// such as a read of a mapped file that was cut short, into ErrFault in *err.
func (h Hold) Release(err *error) {
	if h.life == nil {
		return
	}
	debug.SetPanicOnFault(h.panicOnFault)
	h.life.leave()
	switch cause := recover().(type) {
	case nil:
	case interface{ Addr() uintptr }:
		*err = fmt.Errorf("%w at address %#x: the memory is gone or protected, as when a mapped file is cut short",
			ErrFault, cause.Addr())
	default:
		panic(cause)
	}
}
