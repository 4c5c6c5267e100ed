package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/ops"
	"github.com/tensorbuf/tensorbuf/tensor"
)

var (
	opsSuite = suite{
		name: "ops", about: "Nine common functions of 1024×1024 halves, two threads",
		cases: func() []raceCase { return opCases(commonOps(), halves, opsSide, opsSide) },
	}
	logitsSuite = suite{
		name: "logits", about: "Softmax and ArgMax over 128,000 halves, two threads",
		cases: func() []raceCase { return opCases(logitOps(1, ""), halves, 1, 128000) },
	}
	opsRestSuite = suite{
		name: "ops-rest", about: "The other functions that PyTorch has, of 1024×1024 halves, two threads",
		cases: func() []raceCase {
			return opCases(slices.Concat(otherOps(), axisOps(1, " of rows"), axisOps(0, " of columns")), halves, opsSide, opsSide)
		},
	}
	opsSingleSuite = suite{
		name: "ops-f32", about: "The functions of ops and ops-rest, of 1024×1024 F32, two threads",
		cases: func() []raceCase {
			all := slices.Concat(commonOps(), otherOps(), axisOps(1, " of rows"), axisOps(0, " of columns"))
			return opCases(all, []dtype.DType{dtype.F32}, opsSide, opsSide)
		},
	}
	halves = []dtype.DType{dtype.F16, dtype.BF16}
)

const opsSide = 1024

// tensors are the operands or the results of a function.
type tensors = []*tensor.Tensor

// An opRace is a function of ours, and PyTorch's.
type opRace struct {
	name string
	// call writes the results into out, and makes those that are nil.
	call func(out *[2]*tensor.Tensor, in tensors) error
	// operands names them, as in operand, with commas between.
	operands string
	// stmt sees the operands, and the results as out and out2.
	stmt string
}

// operand draws values of the kind that a name stands for.
func operand(name string, dt dtype.DType, rows, columns int) *tensor.Tensor {
	values := func(nth int, f func(float64) float64) *tensor.Tensor {
		t := standardNormal.sample(dtype.F64, rows, columns)
		v := elementsOf[float64](t)
		// A rotation makes them independent of the other operands.
		for i, x := range slices.Concat(v[nth*4099:], v[:nth*4099]) {
			v[i] = f(x)
		}
		return t
	}
	same := func(x float64) float64 { return x }
	switch name {
	case "x", "y", "z":
		return must(values(int(name[0]-'x'), same).Cast(dt))
	case "positive":
		return must(values(0, math.Abs).Cast(dt))
	case "unit":
		return must(values(0, math.Tanh).Cast(dt))
	case "above1":
		return must(values(0, math.Cosh).Cast(dt))
	case "n":
		return must(values(1, func(x float64) float64 { return 3 * x }).Cast(dtype.I32))
	case "mask":
		return must(values(2, func(x float64) float64 { return max(x, 0) }).Cast(dtype.Bool))
	case "bias":
		return standardNormal.sample(dt, columns)
	case "scalar":
		return must(must(tensor.FromSlice([]float64{1.5})).Cast(dt))
	}
	panic("no operand is called " + name)
}

func opCases(races []opRace, dtypes []dtype.DType, rows, columns int) []raceCase {
	var cases []raceCase
	for _, r := range races {
		for _, dt := range dtypes {
			cases = append(cases, raceCase{
				name: fmt.Sprintf("%s, %v", r.name, dt), threads: 2, elements: rows * columns,
				build: func() lineup { return r.lineup(dt, rows, columns) },
			})
		}
	}
	return cases
}

func (r opRace) lineup(dt dtype.DType, rows, columns int) lineup {
	return r.lineupOf(func(name string) *tensor.Tensor { return operand(name, dt, rows, columns) })
}

func (r opRace) lineupOf(draw func(name string) *tensor.Tensor) lineup {
	var in tensors
	var out [2]*tensor.Tensor
	l := lineup{inputs: inputs{}, ours: repeat(func() error { return r.call(&out, in) })}
	for name := range strings.SplitSeq(r.operands, ", ") {
		l.inputs[name] = draw(name)
		in = append(in, l.inputs[name])
	}
	if err := l.ours(1); err != nil {
		panic(err)
	}
	if l.inputs["out"] = out[0]; out[1] != nil {
		l.inputs["out2"] = out[1]
	}
	setup := ""
	for name := range l.inputs {
		setup += fmt.Sprintf("%s = as_torch(%[1]s)\n", name)
	}
	l.peers = []contender{{name: "PyTorch", python: torchEnv, setup: setup, stmt: r.stmt}}
	return l
}

// opOf races a function with one result against the call torch.NAME(operands, out=out).
func opOf(name, torchName, operands string, f func(dst *tensor.Tensor, in tensors) (*tensor.Tensor, error)) opRace {
	return opRace{
		name: name, operands: operands, stmt: fmt.Sprintf("torch.%s(%s, out=out)", torchName, operands),
		call: func(out *[2]*tensor.Tensor, in tensors) (err error) {
			out[0], err = f(out[0], in)
			return err
		},
	}
}

// against replaces PyTorch's statement.
func (r opRace) against(stmt string) opRace {
	r.stmt = stmt
	return r
}

func op1(name, torchName, operands string, f func(dst, x *tensor.Tensor) (*tensor.Tensor, error)) opRace {
	return opOf(name, torchName, operands, func(dst *tensor.Tensor, in tensors) (*tensor.Tensor, error) { return f(dst, in[0]) })
}

func op2(name, torchName, operands string, f func(dst, x, y *tensor.Tensor) (*tensor.Tensor, error)) opRace {
	return opOf(name, torchName, operands, func(dst *tensor.Tensor, in tensors) (*tensor.Tensor, error) { return f(dst, in[0], in[1]) })
}

func op3(name, torchName, operands string, f func(dst, x, y, z *tensor.Tensor) (*tensor.Tensor, error)) opRace {
	return opOf(name, torchName, operands, func(dst *tensor.Tensor, in tensors) (*tensor.Tensor, error) { return f(dst, in[0], in[1], in[2]) })
}

func opAlong(name, torchName, operand string, axis int, f func(dst, x *tensor.Tensor, axis int) (*tensor.Tensor, error)) opRace {
	r := opOf(name, torchName, operand, func(dst *tensor.Tensor, in tensors) (*tensor.Tensor, error) { return f(dst, in[0], axis) })
	return r.against(fmt.Sprintf("torch.%s(%s, dim=%d, out=out)", torchName, operand, axis))
}

func commonOps() []opRace {
	return []opRace{
		op1("Exp", "exp", "x", ops.Exp), op1("Log", "log", "positive", ops.Log), op1("Sqrt", "sqrt", "positive", ops.Sqrt),
		op1("Tanh", "tanh", "x", ops.Tanh), op1("Erf", "erf", "x", ops.Erf), op1("Sin", "sin", "x", ops.Sin),
		op2("Add", "add", "x, y", ops.Add), op2("Mul", "mul", "x, y", ops.Mul), op2("Div", "div", "x, y", ops.Div),
	}
}

func logitOps(axis int, suffix string) []opRace {
	return []opRace{opAlong("Softmax"+suffix, "softmax", "x", axis, ops.Softmax), opAlong("ArgMax"+suffix, "argmax", "x", axis, ops.ArgMax)}
}

func axisOps(axis int, suffix string) []opRace {
	const k = 10
	return append(logitOps(axis, suffix),
		opAlong("Sum"+suffix, "sum", "x", axis, ops.Sum), opAlong("Mean"+suffix, "mean", "x", axis, ops.Mean),
		opAlong("Max"+suffix, "amax", "x", axis, ops.Max), opAlong("Min"+suffix, "amin", "x", axis, ops.Min),
		opAlong("LogSoftmax"+suffix, "log_softmax", "x", axis, ops.LogSoftmax),
		opAlong("ArgMin"+suffix, "argmin", "x", axis, ops.ArgMin),
		opAlong("Any"+suffix, "any", "mask", axis, ops.Any), opAlong("All"+suffix, "all", "mask", axis, ops.All),
		opAlong("Normalize"+suffix, "nn.functional.normalize", "x", axis, ops.Normalize),
		opOf("Dot"+suffix, "", "x, y", func(dst *tensor.Tensor, in tensors) (*tensor.Tensor, error) {
			return ops.Dot(dst, in[0], in[1], axis)
		}).against(fmt.Sprintf("torch.linalg.vecdot(x, y, dim=%d, out=out)", axis)),
		opRace{
			name: "TopK" + suffix, operands: "x", stmt: fmt.Sprintf("torch.topk(x, %d, dim=%d, out=(out, out2))", k, axis),
			call: func(out *[2]*tensor.Tensor, in tensors) (err error) {
				out[0], out[1], err = ops.TopK(out[0], out[1], in[0], axis, k)
				return err
			},
		})
}

func otherOps() []opRace {
	return []opRace{
		op1("Abs", "abs", "x", ops.Abs), op1("Neg", "neg", "x", ops.Neg), op1("Sign", "sign", "x", ops.Sign),
		op1("Floor", "floor", "x", ops.Floor), op1("Ceil", "ceil", "x", ops.Ceil), op1("Trunc", "trunc", "x", ops.Trunc),
		op1("RoundToEven", "round", "x", ops.RoundToEven),
		op1("RSqrt", "rsqrt", "positive", ops.RSqrt), op1("Reciprocal", "reciprocal", "x", ops.Reciprocal),
		op1("Degrees", "rad2deg", "x", ops.Degrees), op1("Radians", "deg2rad", "x", ops.Radians),
		op1("Exp2", "exp2", "x", ops.Exp2), op1("Expm1", "expm1", "x", ops.Expm1), op1("Sigmoid", "sigmoid", "x", ops.Sigmoid),
		op1("Log2", "log2", "positive", ops.Log2), op1("Log10", "log10", "positive", ops.Log10), op1("Log1p", "log1p", "positive", ops.Log1p),
		op1("Cos", "cos", "x", ops.Cos), op1("Tan", "tan", "x", ops.Tan),
		op1("Asin", "asin", "unit", ops.Asin), op1("Acos", "acos", "unit", ops.Acos), op1("Atan", "atan", "x", ops.Atan),
		op1("Sinh", "sinh", "x", ops.Sinh), op1("Cosh", "cosh", "x", ops.Cosh),
		op1("Asinh", "asinh", "x", ops.Asinh), op1("Acosh", "acosh", "above1", ops.Acosh), op1("Atanh", "atanh", "unit", ops.Atanh),
		op1("Erfc", "erfc", "x", ops.Erfc), op1("Lgamma", "lgamma", "x", ops.Lgamma),
		op1("ReLU", "", "x", ops.ReLU).against("torch.clamp_min(x, 0, out=out)"),
		op1("SiLU", "ops.aten.silu.out", "x", ops.SiLU), op1("GELU", "_C._nn.gelu", "x", ops.GELU),
		op1("GELUTanh", "", "x", ops.GELUTanh).against("torch._C._nn.gelu(x, approximate='tanh', out=out)"),
		op1("Signbit", "signbit", "x", ops.Signbit),
		// These three have no out=.
		op1("IsNaN", "", "x", ops.IsNaN).against("torch.isnan(x)"),
		op1("IsInf", "", "x", ops.IsInf).against("torch.isinf(x)"),
		op1("IsFinite", "", "x", ops.IsFinite).against("torch.isfinite(x)"),

		op2("Sub", "sub", "x, y", ops.Sub), op2("Add a bias", "add", "x, bias", ops.Add), op2("Mul by a scalar", "mul", "x, scalar", ops.Mul),
		op2("Pow", "pow", "positive, y", ops.Pow), op2("Pown", "pow", "x, n", ops.Pown), op2("Ldexp", "ldexp", "x, n", ops.Ldexp),
		op2("Atan2", "atan2", "y, x", ops.Atan2), op2("Hypot", "hypot", "x, y", ops.Hypot), op2("Mod", "fmod", "x, y", ops.Mod),
		// PyTorch's rounds the quotient down, not to nearest, and is the closest that it has.
		op2("Remainder", "remainder", "x, y", ops.Remainder),
		op2("Copysign", "copysign", "x, y", ops.Copysign), op2("Nextafter", "nextafter", "x, y", ops.Nextafter),
		op2("FMax", "fmax", "x, y", ops.FMax), op2("FMin", "fmin", "x, y", ops.FMin),
		op2("Step", "", "y, x", ops.Step).against("torch.heaviside(x, y, out=out)"),
		op2("Equal", "eq", "x, y", ops.Equal), op2("NotEqual", "ne", "x, y", ops.NotEqual),
		op2("Less", "lt", "x, y", ops.Less), op2("LessEqual", "le", "x, y", ops.LessEqual),
		op2("Greater", "gt", "x, y", ops.Greater), op2("GreaterEqual", "ge", "x, y", ops.GreaterEqual),

		op3("FMA", "", "x, y, z", ops.FMA).against("torch.addcmul(z, x, y, out=out)"),
		op3("Mix", "lerp", "y, z, unit", ops.Mix), op3("Clamp", "clamp", "x, y, z", ops.Clamp), op3("Select", "where", "mask, x, y", ops.Select),
		{
			name: "Frexp", operands: "x", stmt: "torch.frexp(x, out=(out, out2))",
			call: func(out *[2]*tensor.Tensor, in tensors) (err error) {
				out[0], out[1], err = ops.Frexp(out[0], out[1], in[0])
				return err
			},
		},
	}
}
