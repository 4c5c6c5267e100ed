package main

import (
	"fmt"
	"slices"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// A pair is the source and target of a cast.
type pair struct{ from, to dtype.DType }

func pairOf(dst, src *tensor.Tensor) pair { return pair{src.DType(), dst.DType()} }

func (p pair) String() string { return fmt.Sprintf("%v to %v", p.from, p.to) }

func (p pair) has(dts ...dtype.DType) bool {
	return slices.Contains(dts, p.from) || slices.Contains(dts, p.to)
}

func (p pair) needsMLDtypes() bool {
	return p.has(dtype.BF16, dtype.F8E4M3FN, dtype.F8E5M2, dtype.F8E8M0)
}

// source returns n values that suit both dtypes.
func (p pair) source(n int) *tensor.Tensor { return fitting(p.from, p.to).sample(p.from, n) }

// operands returns a destination and a source of n elements.
func (p pair) operands(n int) (dst, src *tensor.Tensor) {
	return must(tensor.Zeros(p.to, n)), p.source(n)
}

func pairsAmong(dts ...dtype.DType) []pair {
	var pairs []pair
	for _, from := range dts {
		for _, to := range dts {
			if from != to {
				pairs = append(pairs, pair{from, to})
			}
		}
	}
	return pairs
}

// A castRace is tensor.Copy into an existing tensor, against peers that do the same.
type castRace struct {
	elements, threads int
	peers             []castPeer
	againstCopy       bool
}

func (r castRace) cases(pairs ...pair) []raceCase {
	var cases []raceCase
	for _, p := range pairs {
		cases = append(cases, raceCase{
			name: p.String(), threads: r.threads, elements: r.elements,
			build: func() lineup { return r.lineup(p) },
		})
	}
	return cases
}

func (r castRace) lineup(p pair) lineup {
	dst, src := p.operands(r.elements)
	l := lineup{ours: copyLoop(dst, src), inputs: inputs{"src": src}}
	for _, peer := range r.peers {
		l.peers = append(l.peers, peer(dst, src)...)
	}
	if r.againstCopy {
		l.copies = plainCopies(dst, src, r.threads)
	}
	return l
}

func copyLoop(dst, src *tensor.Tensor) loop {
	return repeat(func() error { return tensor.Copy(dst, src) })
}
