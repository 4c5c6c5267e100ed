package planner

import "unsafe"

// An axis is one loop of a copy: its length, and its strides in elements.
type axis struct{ n, dst, src int }

// usualRank is the number of axes that fit on the stack.
const usualRank = 8

// A place is the address of an element, which may be inside a byte: its offset from base is at elements.
type place struct {
	base unsafe.Pointer
	at   int
}

func (p place) plus(offset int) place { return place{p.base, p.at + offset} }

// pointer returns the address of an element of whole bytes.
func (p place) pointer(size int) unsafe.Pointer { return unsafe.Add(p.base, p.at*size) }

// simplify drops axes of length 1, sorts the rest by their stride in dst, which
// must be positive, and merges those that both sides walk as one. It leaves at
// least one axis, the fastest first.
func simplify(axes []axis) []axis {
	kept := 0
	for _, a := range axes {
		if a.n == 1 {
			continue
		}
		i := kept
		for ; i > 0 && axes[i-1].dst > a.dst; i-- {
			axes[i] = axes[i-1]
		}
		axes[i] = a
		kept++
	}
	if kept == 0 {
		return append(axes[:0], axis{1, 1, 1})
	}
	last := 0
	for _, a := range axes[1:kept] {
		if inner := &axes[last]; a.dst == inner.n*inner.dst && a.src == inner.n*inner.src {
			inner.n *= a.n
		} else {
			last++
			axes[last] = a
		}
	}
	return axes[:last+1]
}

// closer reports whether stride a keeps nearer in memory than stride b. A
// stride of 0 comes last: it reads nothing new, so it needs no locality.
func closer(a, b int) bool { return uint(max(a, -a)-1) < uint(max(b, -b)-1) }

// bySource appends the indices of axes to order, the fastest in src first.
func bySource(order []int, axes []axis) []int {
	for k, a := range axes {
		order = append(order, k)
		for i := k; i > 0 && closer(a.src, axes[order[i-1]].src); i-- {
			order[i], order[i-1] = order[i-1], k
		}
	}
	return order
}
