package main

import (
	"fmt"
	"strings"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// A permutation is a copy of src.Permute(axes...) into a row-major tensor.
type permutation struct {
	name     string
	from, to dtype.DType
	shape    []int
	axes     []int
}

var (
	swap    = []int{1, 0}
	toNCHW  = []int{0, 3, 1, 2}
	toNHWC  = []int{0, 2, 3, 1}
	toHeads = []int{0, 2, 1, 3}
	patches = []int{0, 2, 4, 1, 3, 5}
)

var permuteSuite = permutationSuite("permute", "Layout changes from real models, against PyTorch: two threads", []permutation{
	{"Weight", dtype.F32, dtype.F32, []int{768, 3072}, swap},
	{"Weight", dtype.F32, dtype.F16, []int{4096, 4096}, swap},
	{"Weight", dtype.F16, dtype.F16, []int{1280, 5120}, swap},
	{"Weight", dtype.F16, dtype.F32, []int{384, 1536}, swap},
	{"Weight", dtype.BF16, dtype.F8E4M3FN, []int{2880, 2880}, swap},
	{"Weight", dtype.U8, dtype.U8, []int{3584, 3584}, swap},
	{"Weight", dtype.U8, dtype.F16, []int{896, 4864}, swap},
	{"Vocabulary", dtype.F32, dtype.F32, []int{30522, 768}, swap},
	{"Spectrogram", dtype.F32, dtype.F32, []int{80, 3000}, swap},
	{"Keys", dtype.F16, dtype.F16, []int{197, 384}, swap},
	{"To NCHW", dtype.U8, dtype.F32, []int{1, 224, 224, 3}, toNCHW},
	{"To NCHW", dtype.U8, dtype.F16, []int{8, 640, 640, 3}, toNCHW},
	{"To NCHW", dtype.F32, dtype.F32, []int{16, 299, 299, 3}, toNCHW},
	{"To NHWC", dtype.F32, dtype.F16, []int{4, 3, 384, 384}, toNHWC},
	{"To NHWC", dtype.U8, dtype.U8, []int{1, 3, 1080, 1920}, toNHWC},
	{"To NCHW", dtype.F32, dtype.F32, []int{8, 56, 56, 96}, toNCHW},
	{"To NHWC", dtype.F16, dtype.F16, []int{2, 320, 96, 96}, toNHWC},
	{"To NHWC", dtype.F32, dtype.F16, []int{1, 1280, 7, 7}, toNHWC},
	{"Heads", dtype.F16, dtype.F16, []int{8, 197, 12, 64}, toHeads},
	{"Heads", dtype.F32, dtype.BF16, []int{1, 1500, 20, 64}, toHeads},
	{"Heads", dtype.BF16, dtype.F16, []int{2, 3000, 28, 128}, toHeads},
	{"Patches", dtype.F32, dtype.F32, []int{8, 3, 14, 16, 14, 16}, patches},
	{"Patches", dtype.F32, dtype.F16, []int{4, 3, 24, 14, 24, 14}, patches},
	{"Filters to OHWI", dtype.F32, dtype.F16, []int{640, 320, 3, 3}, toNHWC},
	{"Filters to HWIO", dtype.F32, dtype.F32, []int{512, 512, 3, 3}, []int{2, 3, 1, 0}},
	{"Filters to OIHW", dtype.F16, dtype.F16, []int{3, 3, 192, 384}, []int{3, 2, 0, 1}},
})

func permutationSuite(name, about string, list []permutation) suite {
	return suite{name: name, about: about, cases: func() (cases []raceCase) {
		for _, p := range list {
			elements := 1
			for _, n := range p.shape {
				elements *= n
			}
			shape := strings.ReplaceAll(strings.Trim(fmt.Sprint(p.shape), "[]"), " ", "×")
			cases = append(cases, raceCase{
				name: fmt.Sprintf("%s, %s, %v", p.name, shape, pair{p.from, p.to}), threads: 2, elements: elements, build: p.lineup,
			})
		}
		return cases
	}}
}

func (p permutation) lineup() lineup {
	src := fitting(p.from, p.to).sample(p.from, p.shape...)
	dst := must(tensor.Zeros(p.to, must(src.Permute(p.axes...)).Shape()...))
	axes := strings.ReplaceAll(fmt.Sprint(p.axes), " ", ",")
	return lineup{
		inputs: inputs{"src": src},
		ours:   repeat(func() error { return tensor.Copy(dst, must(src.Permute(p.axes...))) }),
		peers: []contender{{
			name: "PyTorch", python: torchEnv,
			setup: fmt.Sprintf("src = as_torch(src); dst = as_torch(zeros(src.permute(%s).shape, %q))", axes, p.to),
			stmt:  fmt.Sprintf("dst.copy_(src.permute(%s))", axes),
		}},
	}
}

var oddPermuteSuite = permutationSuite("permute-odd", "Awkward layout changes, against PyTorch: two threads", []permutation{
	{"Weight", dtype.F64, dtype.F64, []int{1001, 733}, swap},
	{"Weight", dtype.F64, dtype.F32, []int{2048, 2048}, swap},
	{"Weight", dtype.BF16, dtype.BF16, []int{1024, 1024}, swap},
	{"Weight", dtype.I8, dtype.F32, []int{5000, 5001}, swap},
	{"Low rank", dtype.BF16, dtype.F32, []int{16, 11008}, swap},
	{"Boxes", dtype.F32, dtype.F32, []int{85, 25200}, swap},
	{"Points", dtype.F32, dtype.F16, []int{120000, 6}, swap},
	{"Points", dtype.F16, dtype.F16, []int{5, 300000}, swap},
	{"Sensors", dtype.U8, dtype.U8, []int{400000, 7}, swap},
	{"Sensors", dtype.U8, dtype.U8, []int{12, 250000}, swap},
	{"Stereo", dtype.F32, dtype.F32, []int{480000, 2}, swap},
	{"Video", dtype.U8, dtype.F16, []int{16, 224, 224, 3}, []int{3, 0, 1, 2}},
	{"Pixel shuffle", dtype.F32, dtype.F32, []int{1, 3, 2, 2, 360, 640}, []int{0, 1, 4, 2, 5, 3}},
	{"Windows", dtype.F16, dtype.F16, []int{4, 8, 7, 8, 7, 96}, []int{0, 1, 3, 2, 4, 5}},
	{"Keys", dtype.F16, dtype.F16, []int{4, 577, 16, 80}, []int{0, 2, 3, 1}},
	{"Rotary", dtype.BF16, dtype.F16, []int{32, 2, 64, 1000}, toHeads},
	{"Pairs", dtype.F32, dtype.F32, []int{4096, 2, 64}, []int{0, 2, 1}},
	{"Filters", dtype.F32, dtype.F32, []int{20000, 3, 3}, []int{0, 2, 1}},
	{"Filters", dtype.F32, dtype.F16, []int{384, 3, 7, 7}, toNHWC},
	{"Reversed axes", dtype.F32, dtype.F32, []int{11, 12, 13, 14, 15, 6}, []int{5, 4, 3, 2, 1, 0}},
})
