package main

import (
	"fmt"

	"github.com/tensorbuf/tensorbuf/dtype"
)

var allocSuite = suite{
	name: "alloc", about: "The hot casts into a new tensor, garbage collection counted: 32 Mi elements, two threads",
	cases: func() []raceCase {
		var cases []raceCase
		for _, p := range hotPairs {
			cases = append(cases, raceCase{
				name: p.String(), threads: 2, elements: inMemory, garbage: true,
				build: func() lineup { return allocLineup(p) },
			})
		}
		return cases
	},
}

func allocLineup(p pair) lineup {
	src := p.source(inMemory)
	return lineup{
		inputs: inputs{"src": src},
		ours: repeat(func() error {
			_, err := src.Cast(p.to)
			return err
		}),
		peers: []contender{torchTo(p.to)},
	}
}

// torchTo casts the input src into a new tensor.
func torchTo(dt dtype.DType) contender {
	return contender{
		name: "PyTorch", python: torchEnv,
		setup: fmt.Sprintf("src, to = as_torch(src), torch_dtype(DTYPES[%q])", dt),
		stmt:  "src.to(to)",
	}
}
