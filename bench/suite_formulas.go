package main

import (
	"fmt"
	"strings"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/expr"
	"github.com/tensorbuf/tensorbuf/tensor"
)

var (
	formulasSuite = formulaSuite("formulas", "in a scope, against eager PyTorch", true, eager)
	unscopedSuite = formulaSuite("formulas-unscoped", "with no scope, against eager PyTorch", false, eager)
	compiledSuite = formulaSuite("formulas-compiled", "in a scope, against torch.compile", true, func(f formula, setup string) contender {
		setup += fmt.Sprintf("torch.compiler.reset()\nf = torch.compile(f, dynamic=False)\nf(%s)", f.names())
		return contender{name: "torch.compile", python: torchEnv, setup: setup, stmt: "f(" + f.names() + ")"}
	})
	numexprSuite = formulaSuite("formulas-numexpr", "in a scope, against numexpr, with NumPy for what that lacks", true, func(f formula, _ string) contender {
		setup := "import numexpr\nnumexpr.set_num_threads(threads)\nE, f32, f16 = numexpr.evaluate, np.float32, np.float16"
		return contender{name: "numexpr", python: torchEnv, setup: setup, stmt: f.numexpr}
	})
)

func eager(f formula, setup string) contender {
	return contender{name: "PyTorch", python: torchEnv, setup: setup, stmt: "f(" + f.names() + ")"}
}

// A formula is a step from before or after a model, written the obvious way in each library.
type formula struct {
	name string
	// inputs makes about n elements of the largest. They are called x, y and z.
	inputs func(n int) tensors
	arity  int
	ours   func(x, y, z expr.Expr) expr.Expr
	// torch is the body of a function, and numexpr some statements.
	torch, numexpr string
}

func (f formula) names() string { return "x, y, z"[:3*f.arity-2] }

func formulas() []formula {
	c := expr.Const
	rows := func(name string, dt dtype.DType, n, width int) *tensor.Tensor {
		return operand(name, dt, max(n/width, 1), width)
	}
	vector := func(values ...float32) *tensor.Tensor { return must(tensor.FromSlice(values, len(values))) }
	// padded gives each text of 64 tokens some padding at its end.
	padded := func(texts int) *tensor.Tensor {
		mask := make([]int64, texts*64)
		for i := range mask {
			if i%64 < 8+i/64*37%57 {
				mask[i] = 1
			}
		}
		return must(tensor.FromSlice(mask, texts, 64))
	}
	return []formula{{
		name: "Normalize an image", arity: 3,
		inputs: func(n int) tensors {
			pixels := expr.Of(rows("unit", dtype.F32, n, 448*3)).Mul(c(127)).Add(c(128)).Cast(dtype.U8).Reshape(-1, 448, 3)
			return tensors{must(pixels.Eval()), vector(0.485, 0.456, 0.406), vector(0.229, 0.224, 0.225)}
		},
		ours: func(x, mean, std expr.Expr) expr.Expr {
			return x.Cast(dtype.F32).Div(c(255)).Sub(mean).Div(std).Permute(2, 0, 1).Cast(dtype.F16)
		},
		torch:   "return ((x.float() / 255 - y) / z).permute(2, 0, 1).to(torch.float16, memory_format=torch.contiguous_format)",
		numexpr: "E('(a / s - y) / z', {'a': x.astype(f32), 's': f32(255), 'y': y, 'z': z}).transpose(2, 0, 1).astype(f16, order='C')",
	}, {
		name: "Turn a decoder's output into pixels", arity: 1,
		inputs: func(n int) tensors { return tensors{rows("x", dtype.F32, n, 512)} },
		ours: func(x, _, _ expr.Expr) expr.Expr {
			return x.Mul(c(0.5)).Add(c(0.5)).Clamp(c(0), c(1)).Mul(c(255)).RoundToEven().Cast(dtype.U8)
		},
		torch:   "return ((x * 0.5 + 0.5).clamp(0, 1) * 255).round().to(torch.uint8)",
		numexpr: "E('round(minimum(maximum(x * h + h, 0), 1) * 255)', {'x': x, 'h': f32(0.5)}).astype(np.uint8)",
	}, {
		name: "Whisper's log-mel scaling", arity: 1,
		inputs: func(n int) tensors { return tensors{rows("positive", dtype.F32, n, 3000)} },
		ours: func(x, _, _ expr.Expr) expr.Expr {
			log := x.FMax(c(1e-10)).Log10()
			return log.FMax(log.Flatten().Max(0).Sub(c(8))).Add(c(4)).Div(c(4))
		},
		torch:   "log = x.clamp(min=1e-10).log10(); return (torch.maximum(log, log.max() - 8) + 4) / 4",
		numexpr: "log = E('log10(maximum(x, e))', {'x': x, 'e': f32(1e-10)}); E('(maximum(a, m) + 4) / 4', {'a': log, 'm': log.max() - 8})",
	}, {
		name: "Make an additive attention mask", arity: 1,
		inputs:  func(n int) tensors { return tensors{padded(n / 64)} },
		ours:    func(x, _, _ expr.Expr) expr.Expr { return c(1).Sub(x.Cast(dtype.F16)).Mul(c(-65504)) },
		torch:   "return (1 - x.half()) * -65504",
		numexpr: "E('(1 - x) * m', {'x': x, 'm': f32(-65504)}).astype(f16)",
	}, {
		name: "Mean pooling", arity: 2,
		inputs: func(n int) tensors {
			texts := n / (64 * 384)
			return tensors{must(operand("x", dtype.F16, texts*64, 384).Reshape(texts, 64, 384)), padded(texts)}
		},
		ours: func(hidden, mask, _ expr.Expr) expr.Expr {
			keep := mask.Cast(dtype.Bool).Unsqueeze(-1)
			sum := keep.Where(hidden, c(0)).Cast(dtype.F32).Sum(1)
			return sum.Div(keep.Cast(dtype.F32).Sum(1).FMax(c(1))).Normalize(-1).Cast(dtype.F16)
		},
		torch: "keep = y.bool().unsqueeze(-1); " +
			"return torch.nn.functional.normalize(torch.where(keep, x, 0).float().sum(1) / keep.float().sum(1).clamp(min=1)).half()",
		numexpr: "keep = y.astype(bool)[..., None]; m = E('where(k, a, 0)', {'k': keep, 'a': x.astype(f32)}).sum(1) / np.maximum(keep.sum(1, dtype=f32), 1); " +
			"(m / np.linalg.norm(m, axis=1, keepdims=True)).astype(f16)",
	}, {
		name: "Cosine similarity", arity: 2,
		inputs: func(n int) tensors { return tensors{rows("x", dtype.F32, n, 768), rows("y", dtype.F32, n, 768)} },
		ours: func(x, y, _ expr.Expr) expr.Expr {
			return x.Mul(y).Sum(1).Div(x.Mul(x).Sum(1).Mul(y.Mul(y).Sum(1)).Sqrt())
		},
		torch:   "return (x * y).sum(1) / ((x * x).sum(1) * (y * y).sum(1)).sqrt()",
		numexpr: "v = {'x': x, 'y': y}; E('x * y', v).sum(1) / np.sqrt(E('x * x', v).sum(1) * E('y * y', v).sum(1))",
	}, {
		name: "Quantize embeddings to I8", arity: 1,
		inputs: func(n int) tensors { return tensors{rows("x", dtype.F32, n, 1024)} },
		ours: func(x, _, _ expr.Expr) expr.Expr {
			return x.Mul(c(127).Div(x.Abs().Max(1)).Unsqueeze(1)).RoundToEven().Cast(dtype.I8)
		},
		torch:   "return (x * (127 / x.abs().amax(1, keepdim=True))).round().to(torch.int8)",
		numexpr: "E('round(x * s)', {'x': x, 's': 127 / E('abs(x)', {'x': x}).max(1, keepdims=True)}).astype(np.int8)",
	}, {
		name: "RMS norm", arity: 2,
		inputs: func(n int) tensors {
			return tensors{rows("x", dtype.BF16, n, 2048), operand("bias", dtype.BF16, 1, 2048)}
		},
		ours: func(x, weight, _ expr.Expr) expr.Expr {
			h := x.Cast(dtype.F32)
			return h.Mul(h.Mul(h).Mean(1).Add(c(1e-6)).RSqrt().Unsqueeze(1)).Cast(dtype.BF16).Mul(weight)
		},
		torch: "h = x.float(); return (h * ((h * h).mean(1, keepdim=True) + 1e-6).rsqrt()).bfloat16() * y",
		numexpr: "h = x.astype(f32); r = 1 / np.sqrt(E('h * h', {'h': h}).mean(1, keepdims=True) + f32(1e-6)); " +
			"E('h * r * w', {'h': h, 'r': r, 'w': y.astype(f32)}).astype(x.dtype)",
	}, {
		name: "Repetition penalty", arity: 2,
		inputs: func(n int) tensors { return tensors{rows("x", dtype.F32, n, 32000), rows("mask", dtype.F32, n, 32000)} },
		ours: func(x, seen, _ expr.Expr) expr.Expr {
			return seen.Where(x.Less(c(0)).Where(x.Mul(c(1.3)), x.Div(c(1.3))), x)
		},
		torch:   "return torch.where(y, torch.where(x < 0, x * 1.3, x / 1.3), x)",
		numexpr: "E('where(y, where(x < 0, x * p, x / p), x)', {'x': x, 'y': y, 'p': f32(1.3)})",
	}, {
		name: "Softmax at a temperature", arity: 1,
		inputs:  func(n int) tensors { return tensors{rows("x", dtype.F16, n, 50257)} },
		ours:    func(x, _, _ expr.Expr) expr.Expr { return x.Cast(dtype.F32).Div(c(0.7)).Softmax(-1) },
		torch:   "return (x.float() / 0.7).softmax(-1)",
		numexpr: "a = x.astype(f32); e = E('exp((a - m) / t)', {'a': a, 'm': a.max(1, keepdims=True), 't': f32(0.7)}); E('e / s', {'e': e, 's': e.sum(1, keepdims=True)})",
	}}
}

func formulaSuite(name, about string, scoped bool, peer func(f formula, setup string) contender) suite {
	return suite{name: name, about: "Ten formulas through package expr " + about + ", two threads", cases: func() (cases []raceCase) {
		for _, f := range formulas() {
			for _, size := range []struct {
				name string
				n    int
			}{{"64 Ki", 64 << 10}, {"1 Mi", 1 << 20}, {"16 Mi", 16 << 20}} {
				cases = append(cases, raceCase{
					name: f.name + ", " + size.name, threads: 2, elements: size.n, garbage: !scoped,
					build: func() lineup { return f.lineup(size.n, scoped, peer) },
				})
			}
		}
		return cases
	}}
}

// lineup times the building of the expression too.
func (f formula) lineup(n int, scoped bool, peer func(f formula, setup string) contender) lineup {
	in := f.inputs(n)
	l := lineup{inputs: inputs{}, ours: repeat(func() error {
		var args [3]expr.Expr
		for i, t := range in {
			args[i] = expr.Of(t)
		}
		if scoped {
			scope := tensor.NewScope()
			defer scope.Close()
			args[0] = expr.Of(scope.Use(in[0]))
		}
		_, err := f.ours(args[0], args[1], args[2]).Eval()
		return err
	})}
	setup := fmt.Sprintf("def f(%s): %s\n", f.names(), f.torch)
	for i, name := range strings.Split(f.names(), ", ") {
		l.inputs[name] = in[i]
		setup += fmt.Sprintf("%s = as_torch(%[1]s)\n", name)
	}
	l.peers = []contender{peer(f, setup)}
	return l
}
