package main

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/tensor"
)

var assemblySuite = suite{
	name: "assembly", about: "Concat, Stack, Pad and Take of F32 on two threads, and a strided copy of 100 elements",
	cases: func() []raceCase {
		return []raceCase{
			joinCase("cat", 2, 0, 4, 16), joinCase("cat", 1000, 0, 1, 64), joinCase("cat", 1000, 0, 1, 768),
			joinCase("cat", 3, 1, 197, 384), joinCase("cat", 2, 1, 100000, 3), joinCase("cat", 4, 0, 2000, 1000),
			joinCase("cat", 2, 1, 12, 1500, 200),
			joinCase("stack", 4, 0, 32), joinCase("stack", 1000, 1, 300), joinCase("stack", 3, 2, 480, 640),
			joinCase("stack", 32, 0, 3, 224, 224),
			padCase([]int{1, 1}, 8, 8), padCase([]int{0, 1, 1}, 64, 56, 56), padCase([]int{0, 1, 1}, 512, 7, 7),
			padCase([]int{0, 0, 3, 3}, 32, 3, 224, 224), padCase([]int{0, 80, 0}, 3, 480, 640),
			takeCase(0, 8, 1000, 64), takeCase(0, 512, 30522, 768), takeCase(0, 16384, 30522, 768),
			takeCase(0, 100000, 50000, 4), takeCase(0, 20000, 50000, 24), takeCase(0, 1000000, 100000),
			takeCase(1, 300, 512, 1000), takeCase(1, 3, 200000, 4),
			smallStridedCase(),
		}
	},
}

func assemblyCase(name string, build func() lineup) raceCase {
	return raceCase{name: name, threads: 2, build: build}
}

func torchPeer(setup, stmt string) []contender {
	return []contender{{name: "PyTorch", python: torchEnv, setup: setup, stmt: stmt}}
}

// joinCase races torch.cat or torch.stack on count pieces of one shape.
func joinCase(op string, count, axis int, shape ...int) raceCase {
	title, join, joinInto := "Concat", tensor.Concat, tensor.ConcatInto
	if op == "stack" {
		title, join, joinInto = "Stack", tensor.Stack, tensor.StackInto
	}
	return assemblyCase(fmt.Sprintf("%s %d of %v, axis %d", title, count, shape, axis), func() lineup {
		all := standardNormal.sample(dtype.F32, append([]int{count}, shape...)...)
		pieces := make([]*tensor.Tensor, count)
		for i := range pieces {
			pieces[i] = must(all.Select(0, i))
		}
		dst := must(join(axis, pieces...))
		return lineup{
			inputs: inputs{"src": all, "dst": dst},
			ours:   repeat(func() error { return joinInto(dst, axis, pieces) }),
			peers: torchPeer("pieces, dst = as_torch(src).unbind(), as_torch(dst)",
				fmt.Sprintf("torch.%s(pieces, %d, out=dst)", op, axis)),
		}
	})
}

// padCase also gives PyTorch a way that allocates nothing, since its pad has no out.
func padCase(widths []int, shape ...int) raceCase {
	return assemblyCase(fmt.Sprintf("Pad %v by %v", shape, widths), func() lineup {
		src := standardNormal.sample(dtype.F32, shape...)
		dst := must(tensor.Pad(src, widths, widths, 0))
		var pairs string
		var inside []string
		for axis, width := range widths {
			pairs = fmt.Sprintf("%d, %d, %s", width, width, pairs)
			inside = append(inside, fmt.Sprintf("%d:%d", width, width+shape[axis]))
		}
		return lineup{
			inputs: inputs{"src": src, "dst": dst},
			ours:   repeat(func() error { return tensor.PadInto(dst, src, widths, widths, 0) }),
			peers: append(torchPeer("src = as_torch(src)", fmt.Sprintf("torch.constant_pad_nd(src, (%s))", pairs)), contender{
				name: "PyTorch, in place", python: torchEnv,
				setup: fmt.Sprintf("src, dst = as_torch(src), as_torch(dst); inside = dst[%s]", strings.Join(inside, ", ")),
				stmt:  "dst.zero_(); inside.copy_(src)",
			}),
		}
	})
}

func takeCase(axis, count int, shape ...int) raceCase {
	return assemblyCase(fmt.Sprintf("Take %d from %v, axis %d", count, shape, axis), func() lineup {
		random, picks := rand.New(rand.NewPCG(1, 2)), make([]int64, count)
		for i := range picks {
			picks[i] = random.Int64N(int64(shape[axis]))
		}
		src, indices := standardNormal.sample(dtype.F32, shape...), must(tensor.FromSlice(picks, count))
		dst := must(tensor.Take(src, axis, indices))
		return lineup{
			inputs: inputs{"src": src, "dst": dst, "indices": indices},
			ours:   repeat(func() error { return tensor.TakeInto(dst, src, axis, indices) }),
			peers: torchPeer("src, dst, indices = as_torch(src), as_torch(dst), as_torch(indices)",
				fmt.Sprintf("torch.index_select(src, %d, indices, out=dst)", axis)),
		}
	})
}

func smallStridedCase() raceCase {
	return assemblyCase("Copy a transposed [10 10]", func() lineup {
		src, dst := standardNormal.sample(dtype.F32, 10, 10), must(tensor.Zeros(dtype.F32, 10, 10))
		transposed := must(src.Transpose(0, 1))
		return lineup{
			inputs: inputs{"src": src, "dst": dst},
			ours:   repeat(func() error { return tensor.Copy(dst, transposed) }),
			peers:  []contender{{name: "NumPy", python: torchEnv, setup: "src = src.T", stmt: "dst[...] = src"}},
		}
	})
}
