package main

import (
	"fmt"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/ops"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// requestSizes are the sizes of the tensors that one request makes.
var requestSizes = []int{4 << 10, 16 << 10, 64 << 10, 256 << 10, 1 << 20, 4 << 20}

var scopeSuite = suite{
	name: "scope", about: "The hot casts through Cast, each in a scope of its own: 4 Ki to 4 Mi elements, two threads",
	cases: func() []raceCase {
		var cases []raceCase
		for _, p := range hotPairs {
			for _, n := range requestSizes {
				cases = append(cases, raceCase{
					name: fmt.Sprintf("%v, %s", p, formatCount(n)), threads: 2, elements: n,
					build: func() lineup { return scopeLineup(p, n) },
				})
			}
		}
		return cases
	},
}

func scopeLineup(p pair, n int) lineup {
	src := p.source(n)
	return lineup{
		inputs: inputs{"src": src},
		ours:   inScope(func(s *tensor.Scope) (*tensor.Tensor, error) { return s.Use(src).Cast(p.to) }),
		peers:  []contender{torchTo(p.to)},
	}
}

// inScope makes a loop in which each call opens and closes a scope.
func inScope(call func(s *tensor.Scope) (*tensor.Tensor, error)) loop {
	return repeat(func() error {
		s := tensor.NewScope()
		defer s.Close()
		_, err := call(s)
		return err
	})
}

// A scopedCall is one call on a square x in two forms, both of which give a result like x.
type scopedCall struct {
	name  string
	forms func(dst, x *tensor.Tensor) (scoped, into loop)
}

var scopedCalls = []scopedCall{
	{"Zeros", func(dst, x *tensor.Tensor) (scoped, into loop) {
		shape := x.Shape()
		return inScope(func(s *tensor.Scope) (*tensor.Tensor, error) { return s.Zeros(x.DType(), shape...) }),
			repeat(func() error { return tensor.Fill(dst, float32(0)) })
	}},
	{"Contiguous", func(dst, x *tensor.Tensor) (scoped, into loop) {
		x = must(x.Transpose(0, 1))
		return inScope(func(s *tensor.Scope) (*tensor.Tensor, error) { return s.Use(x).Contiguous() }), copyLoop(dst, x)
	}},
	{"Concat", func(dst, x *tensor.Tensor) (scoped, into loop) {
		halves := must(x.Split(0, x.Dim(0)/2, -1))
		return inScope(func(s *tensor.Scope) (*tensor.Tensor, error) { return tensor.Concat(0, s.Use(halves[0]), halves[1]) }),
			repeat(func() error { return tensor.ConcatInto(dst, 0, halves) })
	}},
	{"Add", func(dst, x *tensor.Tensor) (scoped, into loop) {
		y := must(x.Clone())
		return inScope(func(s *tensor.Scope) (*tensor.Tensor, error) { return ops.Add(nil, s.Use(x), y) }),
			repeat(func() error {
				_, err := ops.Add(dst, x, y)
				return err
			})
	}},
}

var scopeOverheadSuite = suite{
	name: "scope-overhead", about: "Calls that allocate, each in a scope of its own, against their Into forms: F32, two threads",
	keepOrder: true,
	cases: func() []raceCase {
		var cases []raceCase
		for _, call := range scopedCalls {
			for side := 64; side <= 2048; side *= 2 {
				cases = append(cases, raceCase{
					name: call.name + ", " + formatCount(side*side), threads: 2, elements: side * side,
					build: func() lineup {
						scoped, into := call.forms(must(tensor.Zeros(dtype.F32, side, side)), standardNormal.sample(dtype.F32, side, side))
						return lineup{ours: scoped, peers: []contender{{name: "Into", loop: into}}}
					},
				})
			}
		}
		return cases
	},
}
