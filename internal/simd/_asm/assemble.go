package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A loop is a kernel's fast path, and the slow path that an iteration takes when a guard fails.
type loop struct{ fast, slow *kernel }

// A layout says how a loop spends its registers.
type layout struct {
	hoisted []*node // constants that stay in registers
	inTurn  bool    // see scheduler.computeInTurn
	// slowInTurn is inTurn for the slow path. It needs fewer registers where a long chain ends in many choices.
	slowInTurn bool
}

// assemble returns the body of a kernel, in the best layout that fits the registers.
func assemble(s spec, target isa, constants *pool) (string, *kernel) {
	known := map[string]*node{}
	build := func(isFastPath bool) *kernel {
		k := &kernel{spec: s, isa: s.on(target), pool: constants, step: s.step(target), known: known, isFastPath: isFastPath}
		s.body(k)
		return k
	}
	l := loop{fast: build(target.leaveIfAny() != "")}
	if len(l.fast.guards) > 0 {
		l.slow = build(false)
		l.fast.params = cmp.Or(l.fast.params, l.slow.params)
	}
	candidates := invariants(l.fast.roots())
	for _, inTurn := range []bool{true, false} {
		for n := len(candidates); n >= 0; n-- {
			lines, fits := l.emit(layout{candidates[:n], inTurn, false})
			if !fits && l.slow != nil {
				lines, fits = l.emit(layout{candidates[:n], inTurn, true})
			}
			if fits {
				return strings.Join(lines, "\n\t"), l.fast
			}
		}
	}
	panic(fmt.Sprintf("%s needs too many %s registers", s.name, target.name()))
}

// results lists the values that an iteration stores or accumulates.
func (k *kernel) results() (list []*node) {
	for _, u := range k.updates {
		list = append(list, u[1])
	}
	for _, o := range k.stores {
		list = append(list, o.value)
	}
	return list
}

func (k *kernel) roots() []*node {
	list := k.results()
	for _, d := range k.guards {
		list = append(list, d[:]...)
	}
	return list
}

func (l loop) emit(how layout) (lines []string, fits bool) {
	k := l.fast
	s := newScheduler(k.isa, k.roots())
	for _, u := range k.updates {
		s.hoist(u[0])
	}
	for _, n := range how.hoisted {
		s.hoist(n)
	}
	var slow *scheduler
	if l.slow != nil {
		slow = newScheduler(k.isa, l.slow.roots())
		slow.register, slow.resident, slow.taken = maps.Clone(s.register), maps.Clone(s.resident), slices.Clone(s.taken)
	}

	if k.pitched {
		s.line("PITCHES")
	}
	if k.walk == weighted {
		k.emitWeighted(s)
		return s.lines, !s.full
	}
	s.line("%s(%d)", map[bool]string{false: "LOOP", true: "LOOP_INDEXED"}[k.walk == indexed], k.step)
	if k.hasThird {
		s.line("THIRD")
	}
	k.emitBody(s, how.inTurn)
	streams := k.streams && k.isa.canStream()
	if streams {
		s.line("UNLESS_STREAMING")
	}
	k.emitStores(s, false)
	s.line("%s", k.advance())
	k.emitAccumulators(s)
	s.line("DONE")
	if streams {
		s.line("STREAMING")
		for offset := 0; offset < k.step*k.bits[src]/8; offset += 64 {
			s.line("FETCH(%d)", k.ahead+offset)
		}
		k.emitStores(s, true)
		s.line("JMP next")
	}
	if slow == nil {
		return s.lines, !s.full
	}
	slow.line("SLOW_PATH")
	l.slow.emitBody(slow, how.slowInTurn)
	l.slow.emitStores(slow, false)
	slow.line("JMP next")
	return append(s.lines, slow.lines...), !s.full && !slow.full
}

// emitBody computes every result. All loads thus come before the first store,
// and dst may be a source.
func (k *kernel) emitBody(s *scheduler, inTurn bool) {
	for _, d := range k.guards {
		if inTurn {
			s.computeInTurn(d[0])
		}
		s.emit(k.isa.leaveIfAny(), 0, []int{s.compute(d[0]), s.compute(d[1])}, "")
		s.release(d[0])
		s.release(d[1])
	}
	if inTurn {
		s.computeInTurn(k.results()...)
	}
	for _, u := range k.updates {
		s.emit(k.isa.move(), s.register[u[0]], []int{s.compute(u[1])}, "")
		s.release(u[1])
	}
	for _, o := range k.stores {
		s.compute(o.value)
	}
}

func (k *kernel) emitStores(s *scheduler, streaming bool) {
	for _, o := range k.stores {
		s.emit(o.text(streaming), 0, []int{s.register[o.value]}, "")
	}
}

// emitAccumulators stores them after each row, or else after the last.
func (k *kernel) emitAccumulators(s *scheduler) {
	for i, u := range k.updates {
		home, r := k.isa.address(params, u[0].offset), s.register[u[0]]
		if !k.foldsRows {
			s.emit(k.isa.store(home, false), 0, []int{r}, "")
			continue
		}
		s.emit(k.isa.store(k.isa.address(dst, i*k.isa.vectorBytes()), false), 0, []int{r}, "")
		s.emit(k.isa.load(home), r, nil, "")
	}
	if k.foldsRows {
		s.line("NEXT_ROW")
	}
}

// advance is the macro call that ends an iteration.
func (k *kernel) advance() string {
	switch {
	case k.foldsRows:
		return fmt.Sprintf("NEXT_IN_ROW(%d, 0, %d, %d)", k.step, k.bits[src], k.bits[aux])
	case k.walk == down:
		return fmt.Sprintf("NEXT_DOWN(%d, %d)", k.step, k.bits[dst])
	case k.walk == backward:
		return fmt.Sprintf("NEXT_BACKWARD(%d)", k.step)
	case k.bits[aux] == 0:
		return fmt.Sprintf("NEXT(%d, %d, %d)", k.step, k.bits[dst], k.bits[src])
	}
	return fmt.Sprintf("NEXT_AUX(%d, %d, %d, %d)", k.step, k.bits[dst], k.bits[src], k.bits[aux])
}
