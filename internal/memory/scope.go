package memory

import "sync/atomic"

// A Scope lends blocks until it is closed. The zero value is open, and a nil
// *Scope stands for the garbage collector.
type Scope struct {
	life    Lifetime
	newest  atomic.Pointer[Block]
	adopted atomic.Pointer[adoption]
}

// An adoption is memory from outside Go that a scope frees.
type adoption struct {
	free func()
	next *adoption
}

// Adopt makes Close call free. The caller must hold s. If s is never closed, free is never
// called, because the collector cannot tell whether a slice of that memory is still in use.
func (s *Scope) Adopt(free func()) {
	a := &adoption{free, s.adopted.Load()}
	for !s.adopted.CompareAndSwap(a.next, a) {
		a.next = s.adopted.Load()
	}
}

// Scope returns the scope from which results that are computed from this memory take theirs, or nil.
// A hold on l is also one on that scope.
func (l *Lifetime) Scope() *Scope {
	if l == nil {
		return nil
	}
	return l.scope.Load()
}

func (s *Scope) lifetime() *Lifetime {
	if s.life.scope.Load() == nil {
		s.life.scope.Store(s)
	}
	return &s.life
}

// Join returns a Lifetime whose scope is s, and which ends when either s or l does.
func (s *Scope) Join(l *Lifetime) *Lifetime {
	if s == nil || l.Scope() == s {
		return l
	}
	if l == nil {
		return s.lifetime()
	}
	joined := &Lifetime{source: l}
	joined.scope.Store(s.lifetime().Scope())
	return joined
}

// Unzeroed is the function of that name, for memory that lasts as long as the Lifetime that it
// returns. The caller must hold that, or one that is joined to it, while it writes.
func (s *Scope) Unzeroed(size int) ([]byte, *Lifetime, error) {
	if s == nil {
		data, err := Unzeroed(size)
		return data, nil, err
	}
	return s.take(size, false)
}

// Zeroed is [Scope.Unzeroed] for zeros.
func (s *Scope) Zeroed(size int) ([]byte, *Lifetime, error) {
	if s == nil {
		data, err := Zeroed(size)
		return data, nil, err
	}
	return s.take(size, true)
}

// noMoreBlocks ends the list of a closed scope.
var noMoreBlocks Block

func (s *Scope) take(size int, zeroed bool) ([]byte, *Lifetime, error) {
	life := s.lifetime()
	if err := life.check(); err != nil {
		return nil, nil, err
	}
	b, err := takeBlock(size, zeroed)
	if err != nil {
		return nil, nil, err
	}
	for {
		if b.next = s.newest.Load(); b.next == &noMoreBlocks {
			b.Release()
			return nil, nil, scopeClosedError{}
		}
		if s.newest.CompareAndSwap(b.next, b) {
			return b.Bytes[:size:size], life, nil
		}
	}
}

// Close waits for the holds on s, refuses new ones, hands its blocks back, and frees what it adopted.
// If any of that is on loan, it leaves it all to the last [Loan.Return].
func (s *Scope) Close() {
	if s == nil {
		return
	}
	s.life.Close()
	if s.life.endLoans() {
		s.release()
	}
}

func (s *Scope) release() {
	if s.adopted.Load() != nil {
		for a := s.adopted.Swap(nil); a != nil; a = a.next {
			a.free()
		}
	}
	for b := s.newest.Swap(&noMoreBlocks); b != nil && b != &noMoreBlocks; {
		next := b.next
		b.Release()
		b = next
	}
}
