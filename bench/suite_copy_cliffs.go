package main

import (
	"math"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/tensor"
)

var copyCliffsSuite = suite{
	name: "copy-cliffs", about: "Copies that are easy to make slow: one thread, and two for the largest",
	cases: func() []raceCase {
		const side, large = 256, 40_000_000
		plain := callRace{
			name: "Copy from", torch: "out.copy_(x)", numpy: "np.copyto(out, x)",
			ours: func(s *squares) error { return tensor.Copy(s.out, s.x) },
		}
		strict := callRace{
			name: "Strict Copy to F16", to: dtype.F16, torch: plain.torch, numpy: plain.numpy,
			ours: func(s *squares) error { return tensor.Copy(s.out, s.x, dtype.Strict) },
		}
		return []raceCase{
			plain.raceCase(broadcast, side),
			strict.raceCase(contiguous, side),
			{name: "Copy of I4, stepped, 256×256", threads: 1, elements: side * side, build: func() lineup {
				return lineup{ours: steppedCopy(dtype.I4, side), peers: []contender{{name: "U8", loop: steppedCopy(dtype.U8, side)}}}
			}},
			{name: "Cast of 40 million F64 to F16, no scope", threads: 2, elements: large, garbage: true, build: func() lineup {
				src := standardNormal.sample(dtype.F64, large)
				return lineup{
					inputs: inputs{"src": src},
					ours:   repeat(func() error { return errorOf(src.Cast(dtype.F16)) }),
					peers:  []contender{torchTo(dtype.F16), {name: "NumPy", python: torchEnv, stmt: "src.astype(np.float16)"}},
				}
			}},
		}
	},
}

func steppedCopy(dt dtype.DType, side int) loop {
	src := must(standardNormal.sample(dt, side, 2*side).Slice(1, 0, math.MaxInt, 2))
	dst := must(tensor.Zeros(dt, side, side))
	return repeat(func() error { return tensor.Copy(dst, src) })
}
