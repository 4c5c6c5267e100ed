package main

import (
	"errors"
	"fmt"
	"syscall"
	"time"
)

// A timer runs one contender's work in that contender's process.
type timer interface {
	// time makes warmUp calls, and then returns the seconds that the next calls take.
	time(warmUp, calls int) (float64, error)
	// cpuTime returns the CPU seconds that all threads of the process have used.
	cpuTime() (float64, error)
}

func (l loop) time(warmUp, calls int) (float64, error) {
	if err := l(warmUp); err != nil {
		return 0, err
	}
	start := time.Now()
	err := l(calls)
	return time.Since(start).Seconds(), err
}

func (loop) cpuTime() (float64, error) {
	var usage syscall.Rusage
	err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds(), err
}

// An entrant is a contender while it is being timed.
type entrant struct {
	name  string
	timer timer
	calls int     // per turn
	best  float64 // seconds per call in the best turn; 0 before the first
}

// A pace says how long the entrants of a case run.
type pace struct {
	rounds     int
	turn       float64 // seconds
	minGoCalls int
	settle     bool // background threads may outlast a turn
}

func (c raceCase) pace() pace {
	p := pace{rounds: 10, turn: 0.004, minGoCalls: 1, settle: c.threads > 1}
	switch {
	case c.garbage:
		// The collector runs every few calls, so each turn pays for several cycles.
		p = pace{rounds: 3, turn: 0.15, minGoCalls: 24, settle: true}
	case c.rounds > 0:
		p.rounds = c.rounds
	case c.elements >= 4<<20:
		p.rounds, p.turn = 5, 0.025
	}
	return p
}

// isFarBehind reports whether one call of e takes longer than a turn, and e is much slower than
// its group. Only the fastest is reported, so timing e further would waste most of the run.
func (p pace) isFarBehind(e *entrant, group []*entrant) bool {
	return e.best > p.turn && e.best > 3*fastest(group).seconds
}

// run gives the entrants their turns in rotation, so that a disturbance of the
// machine falls on all alike.
func (p pace) run(groups ...[]*entrant) error {
	for round := range p.rounds {
		for _, group := range groups {
			for _, e := range group {
				if round >= 2 && p.isFarBehind(e, group) {
					continue
				}
				if err := p.takeTurn(e); err != nil {
					return fmt.Errorf("%s: %w", e.name, err)
				}
			}
		}
	}
	return nil
}

func (p pace) takeTurn(e *entrant) error {
	estimate := e.best
	if estimate == 0 {
		var err error
		if estimate, err = p.estimate(e.timer); err != nil {
			return err
		}
	}
	e.calls = max(1, int(p.turn/estimate))
	// Refill the caches and wake the threads, unless one call is so long that neither matters.
	warmUp := (e.calls + 6) / 8
	if _, inGo := e.timer.(loop); inGo {
		e.calls = max(e.calls, p.minGoCalls)
	}
	seconds, err := e.timer.time(warmUp, e.calls)
	if err != nil {
		return err
	}
	if perCall := seconds / float64(e.calls); e.best == 0 || perCall < e.best {
		e.best = perCall
	}
	if p.settle {
		return settle(e.timer)
	}
	return nil
}

// estimate warms the timer up, and returns rough seconds per call.
func (p pace) estimate(t timer) (float64, error) {
	for calls := 1; ; calls *= 4 {
		seconds, err := t.time(0, calls)
		if err != nil || seconds >= p.turn/8 {
			return seconds / float64(calls), err
		}
	}
}

// settle waits until the timer's process is idle. Thread pools spin for a
// while after their work, and would take a core from the next entrant.
func settle(t timer) error {
	// Longer than a scheduler tick, at which a running thread's time is booked.
	const window = 11 * time.Millisecond
	before, err := t.cpuTime()
	if err != nil {
		return err
	}
	for start := time.Now(); time.Since(start) < 10*time.Second; {
		time.Sleep(window)
		after, err := t.cpuTime()
		if err != nil || after-before < window.Seconds()/10 {
			return err
		}
		before = after
	}
	return errors.New("its threads never went to sleep")
}

// fastest returns the best time in a group, or the zero score for an empty one.
func fastest(group []*entrant) score {
	var s score
	for _, e := range group {
		if s.seconds == 0 || e.best < s.seconds {
			s = score{e.name, e.best}
		}
	}
	return s
}
