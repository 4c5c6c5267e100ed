package main

import (
	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/kernels"
)

var (
	toHalf   = pair{dtype.F32, dtype.F16}
	fromHalf = pair{dtype.F16, dtype.F32}
)

var shortSuite = suite{
	name: "short", about: "Kernels on one embedding, against tphakala/simd: 768 elements",
	cases: func() []raceCase {
		return []raceCase{
			sliceCase(toHalf, 768, func(d []uint16, s []float32) { kernels.F32ToF16(d, s) }, tphakalaCast),
			sliceCase(fromHalf, 768, func(d []float32, s []uint16) { kernels.F16ToF32(d, s) }, tphakalaCast),
		}
	},
}

var scalarSuite = suite{
	name: "scalar", about: "One value at a time, against x448/float16: a loop over 64 Ki normal values",
	cases: func() []raceCase {
		return []raceCase{
			sliceCase(toHalf, inCache, narrowEach, x448Cast),
			sliceCase(fromHalf, inCache, widenEach, x448Cast),
		}
	},
}

func narrowEach(dst []dtype.Float16, src []float32) {
	dst = dst[:len(src)]
	for i, f := range src {
		dst[i] = dtype.NewFloat16(f)
	}
}

func widenEach(dst []float32, src []dtype.Float16) {
	dst = dst[:len(src)]
	for i, h := range src {
		dst[i] = h.Float32()
	}
}

// sliceCase races a function on plain slices against one Go peer.
func sliceCase[D, S dtype.Element](p pair, n int, ours func([]D, []S), peer castPeer) raceCase {
	return raceCase{name: p.String(), threads: 1, elements: n, build: func() lineup {
		dst, src := p.operands(n)
		return lineup{ours: onSlices(ours, dst, src), peers: peer(dst, src)}
	}}
}
