package memory

import "errors"

// ErrNoRelease reports memory whose owner may free it as soon as Close returns.
var ErrNoRelease = errors.New("the buffer has no release function, so nothing can keep its memory past Close")

// A Loan keeps memory valid for code outside Go, for any length of time. Unlike
// a [Hold], it does not make Close wait: it puts off only the release of the memory.
type Loan struct{ owner *Lifetime }

// Lend starts a loan of the memory.
func (l *Lifetime) Lend() (Loan, error) {
	if l == nil {
		return Loan{}, nil
	}
	if err := l.enter(); err != nil {
		return Loan{}, err
	}
	defer l.leave()
	owner := l
	for owner.source != nil {
		owner = owner.source
	}
	if owner.release == nil && owner.Scope() == nil {
		return Loan{}, ErrNoRelease
	}
	owner.loans.Add(1)
	return Loan{owner}, nil
}

// Return ends the loan, and must be called once, on any goroutine. The last loan
// of closed memory releases it.
func (loan Loan) Return() {
	l := loan.owner
	if l == nil || l.loans.Add(-1) != closing {
		return
	}
	if s := l.Scope(); s != nil {
		s.release()
	} else {
		l.release()
	}
}

// endLoans reports whether no loan is out. It follows the last hold, so no new loan can start.
func (l *Lifetime) endLoans() bool { return l.loans.Or(closing)&^closing == 0 }
