package main

import (
	"encoding/binary"
	"fmt"
	"slices"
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
	// elements, if set, is the work of one iteration on every back end.
	elements int
	// bytewise makes an iteration take an element for each byte of a register, and at least 32.
	bytewise bool
	// auxIsShort is set when an iteration reads less than a register of aux, which then does not
	// decide the step.
	auxIsShort bool
	// streams adds non-temporal stores, taken when the caller asks for them.
	streams bool
	// ahead is added to the prefetch distance of src in a streaming call.
	ahead int
	// pitched is set when one iteration touches several rows, which lie DstPitch or SrcPitch bytes
	// apart.
	pitched  bool
	walk     walk
	hasThird bool
	// oneBlock makes the kernel use only the low 16 bytes of each register.
	oneBlock bool
	// isIdempotent is set for an accumulator that may see an element twice, as a maximum may.
	isIdempotent bool
	// foldsRows makes each row start from the accumulators in the parameters, and store them
	// to its dst, one register after another. The parameters then stay as they are.
	foldsRows bool
	// feature, if set, adds a variant for AVX-512 CPUs that have it, such as "VBMI".
	// The body is the same, and asks the back end which ops it has.
	feature string
	body    func(k *kernel)
}

// A walk is how a kernel goes through src.
type walk int

const (
	forward  walk = iota
	skipping      // forward, but it ignores some of what it reads
	backward
	down     // one pitch for each element
	indexed  // forward, from the row whose number is the next int64 of aux
	weighted // down from the row that aux names, with a weight for each; see emitWeighted
)

func (s spec) on(target isa) isa {
	if s.oneBlock {
		return target.oneBlock()
	}
	return target
}

// step is the number of elements in one iteration.
func (s spec) step(target isa) int {
	if s.elements > 0 {
		return s.elements
	}
	if s.bytewise {
		return max(target.vectorBytes(), 32)
	}
	if s.auxIsShort {
		s.bits[aux] = 0
	}
	narrowest := slices.Min(slices.DeleteFunc(s.bits[:], func(b int) bool { return b == 0 }))
	return max(s.vectors, 1) * s.on(target).vectorBytes() * 8 / narrowest
}

// A kernel is a spec being built for one back end.
type kernel struct {
	spec
	isa      isa
	pool     *pool
	step     int
	known    map[string]*node
	stores   []output
	params   *paramSet // nil until one is read
	readsDst bool
	// updates pairs each accumulator with its next value.
	updates [][2]*node

	// isFastPath is set while the fast path is being built. An algorithm may then assume ordinary
	// values, and add a guard with leaveIf. The body is built a second time without assumptions, as
	// the slow path for an iteration whose guard fails.
	isFastPath bool
	guards     [][2]*node
}

// leaveIf adds a guard: the iteration takes the slow path if any lane of v has one of the bits.
func (k *kernel) leaveIf(v vec, bits uint64) {
	k.guards = append(k.guards, [2]*node{k.intern(v.combine(vec.or).regs[0]), k.intern(v.splat(bits).regs[0])})
}

type output struct {
	value *node
	text  func(streaming bool) string
}

// A pool holds the constants of a family's kernels, each as wide as the widest register.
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
	if n.interned {
		return n
	}
	key := fmt.Sprint(n.text, n.inMemory, n.base, n.offset)
	for i, a := range n.args {
		n.args[i] = k.intern(a)
		if n.mayBeMemory == a {
			n.mayBeMemory = n.args[i]
		}
		key += fmt.Sprintf(" %p", n.args[i])
	}
	if k.known[key] == nil {
		k.known[key], n.serial, n.interned = n, len(k.known), true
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

// load reads this iteration's elements of a stream, in lanes of the given width.
func (k *kernel) load(b base, bits int) vec {
	v := vec{k: k, bits: bits}
	k.readsDst = k.readsDst || b == dst
	for offset := 0; offset < k.step*k.bits[min(b, aux)]/8; offset += k.isa.vectorBytes() {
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
		if !r.storesApart {
			k.storeAt(k.isa, operand{address: k.isa.address(b, i*k.isa.vectorBytes())}, r)
			continue
		}
		for half, part := range r.args {
			k.storeAt(k.isa.oneBlock(), operand{address: k.isa.address(b, i*k.isa.vectorBytes()+16*half)}, part)
		}
	}
}

// storeRow writes one register to a row of dst.
func (k *kernel) storeRow(r int, v vec) { k.storeAt(k.isa, k.isa.row(dst, r), v.regs[0]) }

func (k *kernel) storeAt(by isa, at operand, value *node) {
	k.stores = append(k.stores, output{k.intern(value), func(streaming bool) string {
		return at.setup + by.store(at.address, streaming)
	}})
}
