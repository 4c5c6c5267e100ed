package main

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/ops"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// A drawnCall is a call of ours with a statement for each peer that has it. Neither has an out.
type drawnCall struct {
	integerRace
	allocates    bool
	needsStrides bool        // it does nothing to a contiguous tensor
	to           dtype.DType // of a cast
}

// callFamilies each list their calls for a shape and an axis. A large family is listed twice.
var callFamilies = []func(random *rand.Rand, shape []int, axis int) []drawnCall{
	drawnCasts, drawnCopies, drawnAssembly, drawnIndexing, drawnSorts, drawnSummaries,
	drawnFloatBuiltins, drawnFloatBuiltins, drawnIntegerBuiltins, drawnReductions, drawnReductions,
}

var (
	drawnFloats   = []dtype.DType{dtype.F32, dtype.F16, dtype.BF16, dtype.F64}
	drawnIntegers = []dtype.DType{dtype.I64, dtype.I32, dtype.I16, dtype.I8, dtype.U8}
	drawnNumbers  = slices.Concat(drawnFloats, drawnFloats, drawnIntegers)
	onlyBool      = []dtype.DType{dtype.Bool}

	withoutOut = strings.NewReplacer(", out=out)", ")", ", out=(out, out2))", ")", "silu.out", "silu.default")
	torchCall  = regexp.MustCompile(`^torch\.(?:linalg\.)?(\w+)\((\w+)(.*)\)$`)
	// numpyNames has those that differ from PyTorch's. A method starts with a dot, and costs less to call than the function.
	numpyNames = map[string]string{
		"sub": "subtract", "mul": "multiply", "div": "divide", "neg": "negative", "round": "rint", "clamp": "clip", "clamp_min": "maximum",
		"eq": "equal", "ne": "not_equal", "lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal",
		"sum": ".sum", "mean": ".mean", "amax": ".max", "amin": ".min", "argmax": ".argmax", "argmin": ".argmin",
	}
)

// allocating takes the outs from a row of another suite.
func (r integerRace) allocating() drawnCall {
	r.stmt, r.numpy = withoutOut.Replace(r.stmt), withoutOut.Replace(r.numpy)
	return drawnCall{integerRace: r, allocates: true}
}

// alsoInNumPy translates PyTorch's statement. The set-up finds out whether NumPy has such a function.
func (r opRace) alsoInNumPy(dtypes ...dtype.DType) drawnCall {
	var stmt string
	if m := torchCall.FindStringSubmatch(r.stmt); m != nil {
		name, first, rest := cmp.Or(numpyNames[m[1]], m[1]), m[2], strings.Replace(m[3], "dim=", "axis=", 1)
		if stmt = fmt.Sprintf("np.%s(%s%s)", name, first, rest); name[0] == '.' {
			stmt = fmt.Sprintf("%s%s(%s)", first, name, strings.TrimPrefix(rest, ", "))
		}
	}
	return r.andNumPy(stmt, dtypes...).allocating()
}

// newResult is a call that allocates. A $ in its name or statements stands for the axis.
func newResult(name, operands, torch, numpy string, axis int, dtypes []dtype.DType, f func(in tensors) (*tensor.Tensor, error)) drawnCall {
	fill := strings.NewReplacer("$", fmt.Sprint(axis)).Replace
	r := opOf(fill(name), "", operands, func(_ *tensor.Tensor, in tensors) (*tensor.Tensor, error) { return f(in) })
	return r.against(fill(torch)).andNumPy(fill(numpy), dtypes...).allocating()
}

// noResult is as newResult, for a call that needs no scope.
func noResult(name, operands, torch, numpy string, axis int, dtypes []dtype.DType, f func(in tensors) error) drawnCall {
	c := newResult(name, operands, torch, numpy, axis, dtypes, func(in tensors) (*tensor.Tensor, error) { return nil, f(in) })
	c.allocates = false
	return c
}

var squareNames = regexp.MustCompile(`\b(x|y|out)\b`)

// fromCalls takes a row of the suite calls. as has pairs, of a name there and the operand that stands for it.
func fromCalls(name string, dtypes []dtype.DType, as ...string) drawnCall {
	rows := slices.Concat(makingCalls(), copyingCalls(), readingCalls())
	row := rows[slices.IndexFunc(rows, func(c callRace) bool { return c.name == name })]
	s := new(squares)
	fields := map[string]**tensor.Tensor{"x": &s.x, "y": &s.y, "out": &s.out}
	var operands []string
	var targets []**tensor.Tensor
	for pair := range slices.Chunk(as, 2) {
		targets, operands = append(targets, fields[pair[0]]), append(operands, pair[1])
	}
	rename := func(stmt string) string {
		return squareNames.ReplaceAllStringFunc(stmt, strings.NewReplacer(as...).Replace)
	}
	return noResult(name, strings.Join(operands, ", "), rename(row.torch), rename(row.numpy), 0, dtypes, func(in tensors) error {
		for i, target := range targets {
			*target = in[i]
		}
		return row.ours(s)
	})
}

func drawnCasts(random *rand.Rand, _ []int, _ int) []drawnCall {
	p := pick(random, pick(random, hotPairs, commonPairs)...)
	from := []dtype.DType{p.from}
	into := noResult(fmt.Sprint("Copy to ", p.to), "src, dst", "dst.copy_(src)", "np.copyto(dst, src, 'unsafe')", 0, from,
		func(in tensors) error { return tensor.Copy(in[1], in[0]) })
	cast := newResult(fmt.Sprint("Cast to ", p.to), "src", fmt.Sprintf("src.to(TORCH_DTYPES[%q], memory_format=torch.contiguous_format)", p.to),
		fmt.Sprintf("src.astype(DTYPES[%q], 'C')", p.to), 0, from, func(in tensors) (*tensor.Tensor, error) { return in[0].Cast(p.to) })
	into.to, cast.to = p.to, p.to
	return []drawnCall{into, cast}
}

func drawnCopies(*rand.Rand, []int, int) []drawnCall {
	contiguous := fromCalls("Contiguous", drawnNumbers, "x", "x")
	contiguous.allocates, contiguous.needsStrides = true, true
	copyFrom := fromCalls("Copy from", drawnNumbers, "x", "x", "out", "dst")
	copyFrom.name = "Copy"
	return []drawnCall{contiguous, contiguous, copyFrom, copyFrom, fromCalls("Fill", drawnFloats, "x", "dst"), fromCalls("AppendBytes", drawnNumbers, "x", "x")}
}

func drawnSummaries(*rand.Rand, []int, int) []drawnCall {
	return []drawnCall{
		fromCalls("Equal", drawnNumbers, "x", "x", "y", "same"), fromCalls("Identical", drawnFloats[:1], "x", "x", "y", "same"),
		fromCalls("AllClose", drawnFloats, "x", "x", "y", "same"),
		fromCalls("Stats", drawnFloats, "x", "x"), fromCalls("Compare", drawnFloats, "x", "x", "out", "y"),
	}
}

func drawnAssembly(random *rand.Rand, shape []int, axis int) []drawnCall {
	width, newAxis := 1+random.IntN(min(shape[axis]/2, 8)), axis+random.IntN(2)
	widths := withAxis(make([]int, len(shape)), axis, width)
	return []drawnCall{
		newResult("Concat along $", "x, y", "torch.cat((x, y), $)", "np.concatenate((x, y), $)", axis, drawnNumbers,
			func(in tensors) (*tensor.Tensor, error) { return tensor.Concat(axis, in...) }),
		newResult("Stack along $", "x, y, z", "torch.stack((x, y, z), $)", "np.stack((x, y, z), $)", newAxis, drawnNumbers,
			func(in tensors) (*tensor.Tensor, error) { return tensor.Stack(newAxis, in...) }),
		newResult(fmt.Sprintf("Pad by %d along $", width), "x",
			fmt.Sprintf("torch.constant_pad_nd(x, (%s%d, %[2]d))", strings.Repeat("0, 0, ", len(shape)-1-axis), width),
			fmt.Sprintf("np.pad(x, {$: %d})", width), axis, drawnNumbers,
			func(in tensors) (*tensor.Tensor, error) { return tensor.Pad(in[0], widths, widths, 0) }),
		newResult("Take along $", "x, indices", "x.index_select($, indices)", "x.take(indices, $)", axis, drawnNumbers,
			func(in tensors) (*tensor.Tensor, error) { return tensor.Take(in[0], axis, in[1]) }),
	}
}

func drawnIndexing(_ *rand.Rand, shape []int, axis int) []drawnCall {
	n := product(shape)
	return []drawnCall{
		newResult("TakeAlong $", "x, picks", "x.gather($, picks)", "np.take_along_axis(x, picks, $)", axis, drawnNumbers,
			func(in tensors) (*tensor.Tensor, error) { return tensor.TakeAlong(in[0], axis, in[1]) }),
		noResult("PutAlong $", "dst, picks, x", "dst.scatter_($, picks, x)", "np.put_along_axis(dst, picks, x, $)", axis, drawnNumbers,
			func(in tensors) error { return tensor.PutAlong(in[0], axis, in[1], in[2]) }),
		newResult("Compress along $", "x, keep", "x["+strings.Repeat(":, ", axis)+"keep]", "x.compress(keep, $)", axis, drawnNumbers,
			func(in tensors) (*tensor.Tensor, error) { return tensor.Compress(in[0], axis, in[1]) }),
		newResult("NonZero", "mask", "mask.nonzero()", "mask.nonzero()", axis, onlyBool,
			func(in tensors) (*tensor.Tensor, error) { return tensor.NonZero(in[0]) }),
		newResult("PackBits along $", "mask", "", "np.packbits(mask, $)", axis, onlyBool,
			func(in tensors) (*tensor.Tensor, error) { return tensor.PackBits(in[0], axis) }),
		newResult("UnpackBits along $", "x", "", "np.unpackbits(x, $)", axis, []dtype.DType{dtype.U8},
			func(in tensors) (*tensor.Tensor, error) { return tensor.UnpackBits(in[0], axis, tensor.AllBits) }),
		noResult("Arange", "line", "torch.arange($, out=line)", "np.arange($, dtype=line.dtype)", n, []dtype.DType{dtype.I64, dtype.I32, dtype.F32},
			func(in tensors) error { return tensor.ArangeInto(in[0], 0, n, 1) }),
	}
}

func drawnSorts(random *rand.Rand, shape []int, axis int) []drawnCall {
	k := int(math.Pow(float64(min(shape[axis], 1000)), random.Float64()))
	first := func(values, _ *tensor.Tensor, err error) (*tensor.Tensor, error) { return values, err }
	return []drawnCall{
		newResult("Sort along $", "x", "x.sort(dim=$, stable=True)", "x.argsort($)", axis, drawnNumbers,
			func(in tensors) (*tensor.Tensor, error) { return first(ops.Sort(nil, nil, in[0], axis, false)) }),
		newResult(fmt.Sprintf("Top %d along $", k), "x", fmt.Sprintf("x.topk(%d, $)", k), "", axis, drawnNumbers,
			func(in tensors) (*tensor.Tensor, error) { return first(ops.TopK(nil, nil, in[0], axis, k)) }),
	}
}

// drawnFloatBuiltins draws from the common ones a third of the time.
func drawnFloatBuiltins(random *rand.Rand, _ []int, _ int) (calls []drawnCall) {
	for _, r := range pick(random, commonOps, otherOps, otherOps)() {
		calls = append(calls, r.alsoInNumPy(drawnFloats...))
	}
	return calls
}

// onEveryDType widens the dtypes of the suite integers to all of their kinds.
func onEveryDType(rows []integerRace) (calls []drawnCall) {
	for _, r := range rows {
		if r.dtypes = slices.Clone(r.dtypes); slices.Contains(r.dtypes, dtype.F32) {
			r.dtypes = append(r.dtypes, drawnFloats[1:]...)
		}
		if r.dtypes[0] != dtype.Bool && !strings.HasPrefix(r.operands, "hash") {
			r.dtypes = append(r.dtypes, drawnIntegers...)
		}
		calls = append(calls, r.allocating())
	}
	return calls
}

func drawnIntegerBuiltins(*rand.Rand, []int, int) []drawnCall {
	calls := onEveryDType(integerBuiltins())
	for _, r := range append(otherOps(), op2("Or", "bitwise_or", "x, y", ops.Or), op2("Xor", "bitwise_xor", "x, y", ops.Xor)) {
		if slices.Contains([]string{"Sub", "Neg", "Sign", "FMin", "NotEqual", "GreaterEqual", "Add a bias", "Or", "Xor"}, r.name) {
			calls = append(calls, r.alsoInNumPy(drawnIntegers...))
		}
	}
	return calls
}

func drawnReductions(random *rand.Rand, _ []int, axis int) (calls []drawnCall) {
	along := fmt.Sprint(" along ", axis)
	if random.IntN(3) == 0 {
		return append(onEveryDType(integerReductions(axis, along)),
			newResult("Dot along $", "x, y", "(x.long() * y).sum($)", "np.vecdot(x, y, axis=$, dtype=np.int64)", axis, drawnIntegers,
				func(in tensors) (*tensor.Tensor, error) { return ops.Dot(nil, in[0], in[1], axis) }),
			newResult("Hamming along $", "x, y", "", "np.bitwise_count(x ^ y).sum($)", axis, []dtype.DType{dtype.U8},
				func(in tensors) (*tensor.Tensor, error) { return ops.Hamming(nil, in[0], in[1], axis) }))
	}
	for _, r := range axisOps(axis, along) {
		if r.operands != "mask" && !strings.HasPrefix(r.name, "TopK") { // Other families have those.
			calls = append(calls, r.alsoInNumPy(drawnFloats...))
		}
	}
	return calls
}
