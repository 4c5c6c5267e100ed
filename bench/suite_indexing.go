package main

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/tensor"
)

var indexingSuite = suite{
	name: "indexing", about: "Arange, TakeAlong, PutAlong, NonZero, Compress, PackBits and UnpackBits, on two threads",
	cases: func() (cases []raceCase) {
		for _, n := range []int{16, 4096, 4 << 20} {
			cases = append(cases, arangeCase(dtype.I64, n), arangeCase(dtype.F32, n))
		}
		for _, c := range []struct {
			axis, count int
			shape       []int
		}{
			{1, 4, []int{4, 16}}, {1, 1, []int{512, 32000}}, {1, 50, []int{32, 128000}}, {0, 150000, []int{150000}},
			{1, 1000, []int{1000, 1000}}, {0, 1000, []int{1000, 1000}}, {1, 100, []int{32, 200, 96}}, {1, 2, []int{200000, 8}},
		} {
			cases = append(cases, alongCases(c.axis, c.count, c.shape)...)
		}
		for _, density := range []float64{0.01, 0.5, 0.99} {
			for _, shape := range [][]int{{64}, {4096}, {4 << 20}, {8, 8}, {1000, 1000}, {100000, 3, 4}} {
				cases = append(cases, nonZeroCase(density, shape))
			}
			cases = append(cases, compressCase(density, 0, 64), compressCase(density, 0, 4096), compressCase(density, 0, 4<<20),
				compressCase(density, 0, 8400, 84), compressCase(density, 1, 84, 8400), compressCase(density, 0, 200000, 4))
		}
		for _, shape := range [][]int{{1, 384}, {32, 1024}, {16384, 1024}, {50000, 100}, {200000, 5}} {
			cases = append(cases, bitCases(1, shape)...)
		}
		return slices.Concat(cases, bitCases(0, []int{2048, 2048}), bitCases(0, []int{100000, 3}))
	},
}

// bothPeers gives NumPy the inputs, and PyTorch the same under names that end in _t. An empty statement is left out.
func bothPeers(in inputs, numpy, torch string, moreNumPy ...string) (peers []contender) {
	for i, stmt := range append([]string{numpy}, moreNumPy...) {
		peers = append(peers, contender{name: []string{"NumPy", "NumPy, another way"}[i], python: torchEnv, stmt: stmt})
	}
	if torch == "" {
		return peers
	}
	var setup string
	for name := range in {
		setup += fmt.Sprintf("%s_t = as_torch(%[1]s)\n", name)
	}
	return append(peers, torchPeer(setup, torch)...)
}

func randomMask(density float64, shape ...int) *tensor.Tensor {
	mask, random := must(tensor.Zeros(dtype.Bool, shape...)), rand.New(rand.NewPCG(1, 2))
	values := elementsOf[bool](mask)
	for i := range values {
		values[i] = random.Float64() < density
	}
	return mask
}

func arangeCase(dt dtype.DType, n int) raceCase {
	return assemblyCase(fmt.Sprintf("Arange of %d %v", n, dt), func() lineup {
		in := inputs{"dst": must(tensor.Zeros(dt, n))}
		dst := in["dst"]
		return lineup{
			inputs: in, ours: repeat(func() error { return tensor.ArangeInto(dst, 0, n, 1) }),
			peers: bothPeers(in, fmt.Sprintf("np.arange(%d, dtype=dst.dtype)", n), fmt.Sprintf("torch.arange(%d, out=dst_t)", n)),
		}
	})
}

func alongCases(axis, count int, shape []int) []raceCase {
	build := func() (in inputs, x, indices, picked *tensor.Tensor) {
		picks := slices.Clone(shape)
		picks[axis] = count
		x, indices = standardNormal.sample(dtype.F32, shape...), must(tensor.Zeros(dtype.I64, picks...))
		random, values := rand.New(rand.NewPCG(1, 2)), elementsOf[int64](indices)
		for i := range values {
			values[i] = random.Int64N(int64(shape[axis]))
		}
		picked = must(tensor.TakeAlong(x, axis, indices))
		return inputs{"x": x, "indices": indices, "picked": picked}, x, indices, picked
	}
	what := fmt.Sprintf("%d of %v, axis %d", count, shape, axis)
	return []raceCase{
		assemblyCase("TakeAlong "+what, func() lineup {
			in, x, indices, picked := build()
			return lineup{
				inputs: in, ours: repeat(func() error { return tensor.TakeAlongInto(picked, x, axis, indices) }),
				peers: bothPeers(in, fmt.Sprintf("np.take_along_axis(x, indices, %d)", axis), fmt.Sprintf("torch.gather(x_t, %d, indices_t, out=picked_t)", axis)),
			}
		}),
		assemblyCase("PutAlong "+what, func() lineup {
			in, x, indices, picked := build()
			return lineup{
				inputs: in, ours: repeat(func() error { return tensor.PutAlong(x, axis, indices, picked) }),
				peers: bothPeers(in, fmt.Sprintf("np.put_along_axis(x, indices, picked, %d)", axis), fmt.Sprintf("x_t.scatter_(%d, indices_t, picked_t)", axis)),
			}
		}),
	}
}

func nonZeroCase(density float64, shape []int) raceCase {
	return assemblyCase(fmt.Sprintf("NonZero of %v, %.0f%% true", shape, 100*density), func() lineup {
		mask := randomMask(density, shape...)
		dst := must(tensor.NonZero(mask))
		in := inputs{"mask": mask}
		peers := bothPeers(in, "mask.nonzero()", "torch.nonzero(mask_t, out=dst_t)")
		peers[1].setup += "dst_t = torch.nonzero(mask_t)"
		return lineup{inputs: in, ours: repeat(func() error { return errorOf(tensor.NonZeroInto(dst, mask)) }), peers: peers}
	})
}

func compressCase(density float64, axis int, shape ...int) raceCase {
	return assemblyCase(fmt.Sprintf("Compress %v, axis %d, %.0f%% true", shape, axis, 100*density), func() lineup {
		x, mask := standardNormal.sample(dtype.F32, shape...), randomMask(density, shape[axis])
		dst, in, index := must(tensor.Compress(x, axis, mask)), inputs{"x": x, "mask": mask}, []string{"", ":, "}[axis]
		return lineup{
			inputs: in, ours: repeat(func() error { return errorOf(tensor.CompressInto(dst, x, axis, mask)) }),
			peers: bothPeers(in, fmt.Sprintf("x.compress(mask, %d)", axis), "x_t["+index+"mask_t]", "x["+index+"mask]"),
		}
	})
}

func bitCases(axis int, shape []int) []raceCase {
	what := fmt.Sprintf("%v, axis %d", shape, axis)
	return []raceCase{
		assemblyCase("PackBits "+what, func() lineup {
			mask := randomMask(0.5, shape...)
			packed := must(tensor.PackBits(mask, axis))
			return lineup{
				inputs: inputs{"mask": mask}, ours: repeat(func() error { return tensor.PackBitsInto(packed, mask, axis) }),
				peers: bothPeers(nil, fmt.Sprintf("np.packbits(mask, %d)", axis), ""),
			}
		}),
		assemblyCase("UnpackBits "+what, func() lineup {
			mask := randomMask(0.5, shape...)
			packed := must(tensor.PackBits(mask, axis))
			return lineup{
				inputs: inputs{"packed": packed}, ours: repeat(func() error { return tensor.UnpackBitsInto(mask, packed, axis) }),
				peers: bothPeers(nil, fmt.Sprintf("np.unpackbits(packed, %d, %d)", axis, shape[axis]), ""),
			}
		}),
	}
}
