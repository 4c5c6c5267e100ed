package main

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
)

// A spec describes a kernel for every back end.
type spec struct {
	name string
	doc  string // completes "name ..." in the Go file
	// bits is how far each of dst, src and aux advances for one element.
	bits [3]int
	// vectors is the work of one iteration, in registers of the narrowest
	// stream. It is 1 when unset.
	vectors int
	// streams adds non-temporal stores, taken when the caller asks for them.
	streams bool
	body    func(k *kernel)
}

// step is the number of elements in one iteration.
func (s spec) step(target isa) int {
	narrowest := slices.Min(slices.DeleteFunc(s.bits[:], func(b int) bool { return b == 0 }))
	return max(s.vectors, 1) * target.vectorBytes() * 8 / narrowest
}

// A kernel is a spec being built for one back end.
type kernel struct {
	spec
	isa    isa
	pool   *pool
	step   int
	known  map[string]*node
	stores []output
	// updates pairs each accumulator with its next value.
	updates [][2]*node
}

type output struct {
	value   *node
	address string
}

// A pool holds the constants of all kernels, each as wide as the widest register.
type pool [][64]byte

func (p *pool) offset(pattern []byte) int {
	var v [64]byte
	for i := range v {
		v[i] = pattern[i%len(pattern)]
	}
	if !slices.Contains(*p, v) {
		*p = append(*p, v)
	}
	return slices.Index(*p, v) * len(v)
}

// intern returns the first node that was built like n, so that a value which
// an algorithm asks for twice is computed once.
func (k *kernel) intern(n *node) *node {
	key := fmt.Sprint(n.text, n.inMemory, n.base, n.offset)
	for i, a := range n.args {
		n.args[i] = k.intern(a)
		if n.mayBeMemory == a {
			n.mayBeMemory = n.args[i]
		}
		key += fmt.Sprintf(" %p", n.args[i])
	}
	if k.known[key] == nil {
		k.known[key] = n
	}
	return k.known[key]
}

func memory(b base, offset int) *node { return &node{inMemory: true, base: b, offset: offset} }

// bytes is a constant that repeats pattern.
func (k *kernel) bytes(pattern ...byte) vec {
	return vec{k: k, bits: 8, uniform: true, regs: []*node{memory(constants, k.pool.offset(pattern))}}
}

// splat is a constant with value in each lane.
func (k *kernel) splat(bits int, value uint64) vec {
	return k.bytes(binary.LittleEndian.AppendUint64(nil, value)[:bits/8]...).as(bits)
}

// param is the caller's i-th parameter vector.
func (k *kernel) param(i int) vec {
	return vec{k: k, uniform: true, regs: []*node{memory(params, 64*i)}}
}

// load reads this iteration's elements of a stream, in lanes of the given width.
func (k *kernel) load(b base, bits int) vec {
	v := vec{k: k, bits: bits}
	for offset := 0; offset < k.step*k.bits[b]/8; offset += k.isa.vectorBytes() {
		v.regs = append(v.regs, memory(b, offset))
	}
	return v
}

// store writes this iteration's elements of a stream.
func (k *kernel) store(b base, v vec) {
	if got, want := len(v.regs)*k.isa.vectorBytes()*8, k.step*k.bits[b]; got != want {
		panic(fmt.Sprintf("%s stores %d bits, not %d", k.name, got, want))
	}
	for i, r := range v.ordered().regs {
		k.stores = append(k.stores, output{k.intern(r), k.isa.address(b, i*k.isa.vectorBytes())})
	}
}

// accumulate folds v into parameter vector i, which stays in a register during
// the call and is written back at its end.
func (k *kernel) accumulate(i int, v vec, fold func(total, v vec) vec) {
	start := k.intern(k.param(i).regs[0])
	start.pinned = true
	total := vec{k: k, bits: v.bits, regs: []*node{start}}
	for _, r := range v.regs {
		total = fold(total, vec{k: k, bits: v.bits, regs: []*node{r}})
	}
	k.updates = append(k.updates, [2]*node{start, k.intern(total.regs[0])})
}

// assemble returns the kernel's text, with as many constants in registers as fit.
func assemble(s spec, target isa, constants *pool) string {
	k := &kernel{spec: s, isa: target, pool: constants, step: s.step(target), known: map[string]*node{}}
	s.body(k)
	var roots []*node
	for _, o := range k.stores {
		roots = append(roots, o.value)
	}
	for _, u := range k.updates {
		roots = append(roots, u[1])
	}
	for hoisted := invariants(roots); ; hoisted = hoisted[:len(hoisted)-1] {
		sched := newScheduler(target, roots)
		k.emit(sched, hoisted)
		if !sched.full {
			return fmt.Sprintf("TEXT %s<>(SB), NOSPLIT|NOFRAME, $0\n\t%s\n", s.name, strings.Join(sched.lines, "\n\t"))
		}
		if len(hoisted) == 0 {
			panic(fmt.Sprintf("%s needs too many %s registers", s.name, target.name()))
		}
	}
}

func (k *kernel) emit(s *scheduler, hoisted []*node) {
	for _, u := range k.updates {
		s.hoist(u[0])
	}
	for _, n := range hoisted {
		s.hoist(n)
	}
	s.line("LOOP(%d)", k.step)
	for _, u := range k.updates {
		s.emit(k.isa.move(), s.register[u[0]], []int{s.compute(u[1])}, "")
		s.release(u[1])
	}
	// Every load comes before the first store, so dst may be a source.
	for _, o := range k.stores {
		s.compute(o.value)
	}
	storeAll := func(streaming bool) {
		for _, o := range k.stores {
			s.emit(k.isa.store(o.address, streaming), 0, []int{s.register[o.value]}, "")
		}
	}
	streams := k.streams && k.isa.canStream()
	if streams {
		s.line("UNLESS_STREAMING")
	}
	storeAll(false)
	if k.bits[aux] == 0 {
		s.line("NEXT(%d, %d, %d)", k.step, k.bits[dst], k.bits[src])
	} else {
		s.line("NEXT_AUX(%d, %d, %d, %d)", k.step, k.bits[dst], k.bits[src], k.bits[aux])
	}
	for _, u := range k.updates {
		s.emit(k.isa.store(k.isa.address(params, u[0].offset), false), 0, []int{s.register[u[0]]}, "")
	}
	s.line("DONE")
	if streams {
		s.line("STREAMING")
		for offset := 0; offset < k.step*k.bits[src]/8; offset += 64 {
			s.line("FETCH(%d)", offset)
		}
		storeAll(true)
		s.line("JMP next")
	}
}
