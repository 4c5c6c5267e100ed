package main

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A node is the value of one register: an instruction and the nodes it reads.
type node struct {
	// text has {d} for the result and {0}, {1}, ... for args. A suffix, as in
	// {0:16}, names the low bytes of the register.
	text string
	args []*node
	// tied is set when the instruction overwrites args[0].
	tied bool
	// mayBeMemory is the arg that can be a memory operand, or nil.
	mayBeMemory *node

	// inMemory is set for a value that is read from base and offset.
	inMemory bool
	base     base
	offset   int
	// serial is the order in which the algorithm asked for the node.
	serial   int
	interned bool
	// pinned is set for an accumulator, which owns a register for the whole call.
	pinned bool
	// storesApart is set on a node that concatenates two 16-byte args. Storing the two separately is
	// faster than concatenating them first.
	storesApart bool
}

func (n *node) invariant() bool { return n.inMemory && n.base >= params && !n.pinned }

// A scheduler orders a loop body and gives it registers.
type scheduler struct {
	isa      isa
	lines    []string
	uses     map[*node]int
	register map[*node]int
	resident map[*node]bool // in its register throughout the loop
	taken    []bool
	full     bool // ran out of registers
}

func newScheduler(target isa, roots []*node) *scheduler {
	return &scheduler{
		isa:      target,
		uses:     countUses(roots),
		register: map[*node]int{},
		resident: map[*node]bool{},
		taken:    make([]bool, target.registers()),
	}
}

// postorder visits each node once, after its args.
func postorder(roots []*node, visit func(*node)) {
	seen := map[*node]bool{}
	var descend func(*node)
	descend = func(n *node) {
		if seen[n] {
			return
		}
		seen[n] = true
		for _, a := range n.args {
			descend(a)
		}
		visit(n)
	}
	for _, r := range roots {
		descend(r)
	}
}

func countUses(roots []*node) map[*node]int {
	uses := map[*node]int{}
	for _, r := range roots {
		uses[r]++
	}
	postorder(roots, func(n *node) {
		for _, a := range n.args {
			uses[a]++
		}
	})
	return uses
}

// invariants lists the constants and parameters that roots read, most used first.
func invariants(roots []*node) []*node {
	var list []*node
	postorder(roots, func(n *node) {
		if n.invariant() {
			list = append(list, n)
		}
	})
	uses := countUses(roots)
	slices.SortStableFunc(list, func(a, b *node) int { return uses[b] - uses[a] })
	return list
}

func (s *scheduler) take() int {
	r := slices.Index(s.taken, false)
	if r < 0 {
		s.full = true
		return 0
	}
	s.taken[r] = true
	return r
}

var placeholder = regexp.MustCompile(`\{(\w)(?::(\d+))?\}`)

// emit writes text with its placeholders filled in. An operand of -1 is in
// memory, at the given address.
func (s *scheduler) emit(text string, result int, operands []int, address string) {
	text = placeholder.ReplaceAllStringFunc(text, func(match string) string {
		parts := placeholder.FindStringSubmatch(match)
		r := result
		if i, err := strconv.Atoi(parts[1]); err == nil {
			r = operands[i]
		}
		if r < 0 {
			return address
		}
		bytes, err := strconv.Atoi(parts[2])
		if err != nil {
			bytes = s.isa.vectorBytes()
		}
		return s.isa.register(r, bytes)
	})
	s.lines = append(s.lines, strings.Split(text, "\n")...)
}

func (s *scheduler) line(format string, args ...any) {
	s.lines = append(s.lines, fmt.Sprintf(format, args...))
}

func (s *scheduler) fetch(n *node) int {
	r := s.take()
	s.emit(s.isa.load(s.isa.address(n.base, n.offset)), r, nil, "")
	return r
}

// hoist loads n ahead of the loop.
func (s *scheduler) hoist(n *node) {
	s.register[n], s.resident[n] = s.fetch(n), true
}

// release ends one use of n.
func (s *scheduler) release(n *node) {
	s.uses[n]--
	if r, ok := s.register[n]; ok && s.uses[n] == 0 && !s.resident[n] {
		s.taken[r] = false
	}
}

// staysInMemory reports whether user should read n from memory at the moment it runs.
func (s *scheduler) staysInMemory(n, user *node) bool {
	if _, loaded := s.register[n]; loaded || !n.inMemory {
		return false
	}
	return n.invariant() || (user.mayBeMemory == n && s.uses[n] == 1)
}

// computeInTurn emits what roots need in the order in which the algorithm asked for it. That
// applies each step to all registers, which gives the CPU independent work. In contrast, compute
// goes depth first, which needs the fewest registers.
func (s *scheduler) computeInTurn(roots ...*node) {
	var list []*node
	postorder(roots, func(n *node) {
		if !n.inMemory {
			list = append(list, n)
		}
	})
	slices.SortFunc(list, func(a, b *node) int { return a.serial - b.serial })
	for _, n := range list {
		s.compute(n)
	}
}

// compute emits whatever n needs, then n, and returns its register.
func (s *scheduler) compute(n *node) int {
	if r, done := s.register[n]; done {
		return r
	}
	if n.inMemory {
		s.register[n] = s.fetch(n)
		return s.register[n]
	}
	operands := make([]int, len(n.args))
	for i, a := range n.args {
		if !s.staysInMemory(a, n) {
			operands[i] = s.compute(a)
		}
	}
	var address string
	var borrowed []int
	for i, a := range n.args {
		switch {
		case !s.staysInMemory(a, n):
		case n.mayBeMemory == a && address == "":
			operands[i], address = -1, s.isa.address(a.base, a.offset)
		default:
			operands[i] = s.fetch(a)
			borrowed = append(borrowed, operands[i])
		}
	}

	result := -1
	if n.tied && (s.resident[n.args[0]] || s.uses[n.args[0]] > 1) {
		result = s.take()
		s.emit(s.isa.move(), result, operands, "")
	}
	for _, a := range n.args {
		s.release(a)
	}
	for _, r := range borrowed {
		s.taken[r] = false
	}
	switch {
	case result >= 0:
	case n.tied:
		result = operands[0]
		s.taken[result] = true
	default:
		result = s.take()
	}
	s.emit(n.text, result, operands, address)
	s.register[n] = result
	return result
}
