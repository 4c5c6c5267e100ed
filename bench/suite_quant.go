package main

import (
	"fmt"
	"math"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/quant"
	"github.com/tensorbuf/tensorbuf/tensor"
)

var quantSuite = suite{
	name: "quant", about: "Quantizing and dequantizing into existing tensors, two threads",
	cases: quantCases,
}

var quantLargeSuite = suite{
	name: "quant-large", about: "Every scheme from and to BF16, F16 and F32 in memory, against a plain copy, two threads",
	cases: quantLargeCases,
}

// A quantRace is a scheme, with the same steps in PyTorch if it has them.
type quantRace struct {
	name   string
	scheme quant.Scheme
	// Python statements between x, which is [rows, blocks, side], and its
	// elements and scales. They leave out the care for NaN and zero blocks.
	quantize, dequantize string
	// odd, if it has a name, changes the values from their usual ones.
	odd oddity
}

// An oddity changes value i of a standard normal sample.
type oddity struct {
	name   string
	change func(i int, x float32) float32
}

func timesOddity(factor float32) oddity {
	return oddity{fmt.Sprint("values near ", factor), func(_ int, x float32) float32 { return x * factor }}
}

func sparseOddity(value float64, period int) oddity {
	return oddity{fmt.Sprintf("%v in each %d", value, period), func(i int, x float32) float32 {
		if i%period == 0 {
			return float32(value)
		}
		return x
	}}
}

func (o oddity) sample(dt dtype.DType, shape [2]int) *tensor.Tensor {
	if o.change == nil {
		return standardNormal.sample(dt, shape[:]...)
	}
	values := must(tensor.ToSlice[float32](standardNormal.sample(dtype.F32, shape[:]...)))
	for i, x := range values {
		values[i] = o.change(i, x)
	}
	return must(must(tensor.FromSlice(values, shape[:]...)).Cast(dt))
}

var (
	mxfp8Race = quantRace{
		name: "MXFP8", scheme: quant.MXFP8E4M3,
		quantize: `
codes = ((x.abs().amax(-1, keepdim=True).float().view(torch.int32) >> 23) - 8).clamp_(0, 254)
scales.view(torch.uint8).copy_(codes)
inverses = ((254 - codes) << 23).view(torch.float32)
elements.copy_((x * inverses.to(work)).clamp_(-448, 448))`,
		dequantize: "torch.mul(elements.to(work), scales.to(work), out=x)",
	}
	int8Race = quantRace{
		name: "I8 per row", scheme: quant.Affine(dtype.I8, quant.PerAxis(0)),
		quantize: `
torch.div(x.abs().amax(-1, keepdim=True).float(), 127, out=scales)
elements.copy_((x / scales).round_().clamp_(-128, 127))`,
		dequantize: "torch.mul(elements, scales, out=x)",
	}
	// PyTorch has no arithmetic on 4 bits, so its elements are pairs in an int8.
	int4Race = quantRace{
		name: "I4 per 32", scheme: quant.Affine(dtype.I4, quant.Runs(-1, 32)),
		quantize: `
torch.div(x.abs().amax(-1, keepdim=True).float(), 7, out=scales)
whole = (x / scales).round_().clamp_(-8, 7).to(torch.int8)
torch.bitwise_or(whole[..., 0::2] & 15, whole[..., 1::2] << 4, out=elements)`,
		dequantize: "torch.mul(torch.stack((elements << 4 >> 4, elements >> 4), -1).flatten(-2), scales, out=x)",
	}
)

func quantCases() []raceCase {
	large, middling, small := [2]int{5120, 7168}, [2]int{1152, 1536}, [2]int{128, 768}
	var cases []raceCase
	for _, r := range []quantRace{
		mxfp8Race, {name: "MXFP4", scheme: quant.MXFP4}, {name: "NVFP4", scheme: quant.NVFP4}, {name: "FP8Block", scheme: quant.FP8Block},
	} {
		for _, shape := range [][2]int{large, middling, small} {
			cases = append(cases, r.bothWays(dtype.BF16, shape)...)
		}
	}
	cases = append(cases, mxfp8Race.bothWays(dtype.F32, middling)...)
	cases = append(cases, mxfp8Race.bothWays(dtype.F16, middling)...)
	for _, r := range []quantRace{int8Race, int4Race} {
		cases = append(cases, r.bothWays(dtype.BF16, middling)...)
		cases = append(cases, r.bothWays(dtype.F32, middling)...)
	}
	for _, r := range []quantRace{
		{name: "NVFP4", scheme: quant.NVFP4, odd: sparseOddity(math.Inf(1), 1000000)},
		{name: "MXFP8", scheme: quant.MXFP8E4M3, odd: sparseOddity(math.NaN(), 1000)},
		{name: "MXINT8", scheme: quant.MXINT8, odd: timesOddity(0)},
		{name: "FP8Block", scheme: quant.FP8Block, odd: timesOddity(1e30)},
		{name: "FP8Block", scheme: quant.FP8Block, odd: timesOddity(1e-30)},
		{name: "I4 per 32", scheme: int4Race.scheme, odd: timesOddity(1e-39)},
	} {
		cases = append(cases, r.bothWays(dtype.BF16, middling)...)
	}
	return cases
}

func quantLargeCases() (cases []raceCase) {
	races := []quantRace{
		{name: "MXFP8E4M3", scheme: quant.MXFP8E4M3}, {name: "MXFP8E5M2", scheme: quant.MXFP8E5M2},
		{name: "MXFP6E2M3", scheme: quant.MXFP6E2M3}, {name: "MXFP6E3M2", scheme: quant.MXFP6E3M2},
		{name: "MXFP4", scheme: quant.MXFP4}, {name: "MXINT8", scheme: quant.MXINT8}, {name: "NVFP4", scheme: quant.NVFP4},
		{name: "FP8Block", scheme: quant.FP8Block}, {name: "FP8 per row", scheme: quant.FP8(quant.PerAxis(0))},
		{name: "FP8 per tensor", scheme: quant.FP8(quant.PerTensor())}, {name: int8Race.name, scheme: int8Race.scheme},
	}
	for _, element := range []dtype.DType{dtype.I4, dtype.U4} {
		for _, run := range []int{32, 128} {
			races = append(races, quantRace{name: fmt.Sprint(element, " per ", run), scheme: quant.Affine(element, quant.Runs(-1, run))})
		}
	}
	for _, r := range races {
		for _, dt := range []dtype.DType{dtype.BF16, dtype.F16, dtype.F32} {
			cases = append(cases, r.bothWays(dt, [2]int{5120, 7168})...)
		}
	}
	return cases
}

const quantThreads = 2

func (r quantRace) bothWays(dt dtype.DType, shape [2]int) []raceCase {
	oneWay := func(from, to string, quantizing bool) raceCase {
		name := fmt.Sprintf("%s to %s, %d×%d", from, to, shape[0], shape[1])
		if r.odd.name != "" {
			name += ", " + r.odd.name
		}
		return raceCase{
			name: name, threads: quantThreads, elements: shape[0] * shape[1],
			build: func() lineup { return r.lineup(r.odd.sample(dt, shape), quantizing) },
		}
	}
	return []raceCase{oneWay(dt.String(), r.name, true), oneWay(r.name, dt.String(), false)}
}

func (r quantRace) lineup(values *tensor.Tensor, quantizing bool) lineup {
	q := must(quant.Quantize(values, r.scheme))
	l := lineup{ours: repeat(func() error { return quant.QuantizeInto(q, values) })}
	if !quantizing {
		values = must(q.Dequantize(values.DType()))
		l.ours = repeat(func() error { return q.DequantizeInto(values) })
	}
	if r.quantize == "" {
		stored := must(tensor.Zeros(dtype.U8, len(bytesOf(q.Elements))+len(bytesOf(q.Scales))))
		l.copies = plainCopies(stored, values, quantThreads)
		return l
	}
	l.inputs = inputs{"x": values, "elements": q.Elements, "scales": q.Scales}
	if r.scheme.Element.BitSize() < 8 {
		l.inputs["elements"] = must(q.Elements.Bitcast(dtype.I8))
	}
	l.peers = []contender{r.torchSteps("PyTorch", "float32", quantizing)}
	if r.scheme.Scale == dtype.F8E8M0 && values.DType() == dtype.BF16 {
		// BF16 holds a product with a power of two, so PyTorch need not widen.
		l.peers = append(l.peers, r.torchSteps("PyTorch in BF16", "bfloat16", quantizing))
	}
	return l
}

// torchSteps returns a peer that scales in the dtype work. Its inputs hold our
// results, so its set-up can check that its steps give the same bits.
func (r quantRace) torchSteps(name, work string, quantizing bool) contender {
	stmt, outputs := r.dequantize, "[x]"
	if quantizing {
		stmt, outputs = r.quantize, "[elements, scales]"
	}
	return contender{name: name, python: torchEnv, stmt: stmt, setup: fmt.Sprintf(`
work = torch.%s
rows, blocks = len(x), scales.size // len(x)
x, elements, scales = (as_torch(a).view(rows, blocks, -1) for a in (x, elements, scales))
outputs = [t.view(torch.uint8) for t in %s]
ours = [t.clone() for t in outputs]
for t in outputs: t.zero_()
%s
assert all(map(torch.equal, outputs, ours)), "the results differ from tensorbuf's"
del ours`, work, outputs, stmt)}
}
