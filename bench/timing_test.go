package main

import (
	"math"
	"strings"
	"testing"
)

// A scriptedTimer takes a set time per call, doubled in all but its third turn.
type scriptedTimer struct {
	name    string
	perCall float64
	log     *strings.Builder
}

func (s scriptedTimer) time(_, calls int) (float64, error) {
	s.log.WriteString(s.name)
	if strings.Count(s.log.String(), s.name) == 3 {
		return s.perCall * float64(calls), nil
	}
	return 2 * s.perCall * float64(calls), nil
}

func (scriptedTimer) cpuTime() (float64, error) { return 0, nil }

func TestRoundsInterleaveAndKeepTheBest(t *testing.T) {
	var log strings.Builder
	enter := func(name string, perCall float64) *entrant {
		return &entrant{name: name, timer: scriptedTimer{name, perCall, &log}}
	}
	ours, peers := enter("o", 50), []*entrant{enter("s", 40), enter("f", 0.1)}
	if err := (pace{rounds: 4, turn: 1}).run([]*entrant{ours}, peers); err != nil {
		t.Fatal(err)
	}
	// An estimate precedes each first turn. The slow peer is dropped, but never our side.
	if got, want := log.String(), "oossff"+"osf"+"of"+"of"; got != want {
		t.Errorf("the order was %s, want %s", got, want)
	}
	if best := fastest(peers); ours.best != 50 || best.name != "f" || math.Abs(best.seconds-0.1) > 1e-12 {
		t.Errorf("ours %v and fastest peer %v, want 50 and {f 0.1}", ours.best, best)
	}
}
