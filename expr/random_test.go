package expr_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/expr"
	"github.com/tensorbuf/tensorbuf/internal/simd/simdtest"
	"github.com/tensorbuf/tensorbuf/ops"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// A term is an expression, and what its steps gave one by one.
type term struct {
	e    expr.Expr
	t    *tensor.Tensor
	err  error
	text string
}

type (
	unary struct {
		name   string
		method func(expr.Expr) expr.Expr
		step   func(dst, x *tensor.Tensor) (*tensor.Tensor, error)
	}
	binary struct {
		name   string
		method func(x, y expr.Expr) expr.Expr
		step   func(dst, x, y *tensor.Tensor) (*tensor.Tensor, error)
	}
	ternary struct {
		name   string
		method func(x, y, z expr.Expr) expr.Expr
		step   func(dst, x, y, z *tensor.Tensor) (*tensor.Tensor, error)
	}
	alongAxis struct {
		name   string
		method func(expr.Expr, int) expr.Expr
		step   func(dst, x *tensor.Tensor, axis int) (*tensor.Tensor, error)
	}
)

var (
	unaries = []unary{
		{"Neg", expr.Expr.Neg, ops.Neg}, {"Abs", expr.Expr.Abs, ops.Abs}, {"Exp", expr.Expr.Exp, ops.Exp}, {"Tanh", expr.Expr.Tanh, ops.Tanh},
		{"Sqrt", expr.Expr.Sqrt, ops.Sqrt}, {"Floor", expr.Expr.Floor, ops.Floor}, {"Erf", expr.Expr.Erf, ops.Erf}, {"IsNaN", expr.Expr.IsNaN, ops.IsNaN},
		{"Not", expr.Expr.Not, ops.Not}, {"Sign", expr.Expr.Sign, ops.Sign}, {"GELU", expr.Expr.GELU, ops.GELU},
	}
	binaries = []binary{
		{"Add", expr.Expr.Add, ops.Add}, {"Sub", expr.Expr.Sub, ops.Sub}, {"Mul", expr.Expr.Mul, ops.Mul}, {"Div", expr.Expr.Div, ops.Div},
		{"FMax", expr.Expr.FMax, ops.FMax}, {"Less", expr.Expr.Less, ops.Less}, {"Equal", expr.Expr.Equal, ops.Equal},
		{"Pow", expr.Expr.Pow, ops.Pow}, {"Mod", expr.Expr.Mod, ops.Mod}, {"Nextafter", expr.Expr.Nextafter, ops.Nextafter},
		{"FloorDiv", expr.Expr.FloorDiv, ops.FloorDiv}, {"And", expr.Expr.And, ops.And}, {"Or", expr.Expr.Or, ops.Or}, {"Xor", expr.Expr.Xor, ops.Xor},
	}
	ternaries  = []ternary{{"FMA", expr.Expr.FMA, ops.FMA}, {"Clamp", expr.Expr.Clamp, ops.Clamp}}
	reductions = []alongAxis{
		{"Sum", expr.Expr.Sum, ops.Sum}, {"Mean", expr.Expr.Mean, ops.Mean}, {"Max", expr.Expr.Max, ops.Max}, {"ArgMin", expr.Expr.ArgMin, ops.ArgMin},
		{"Any", expr.Expr.Any, ops.Any}, {"Softmax", expr.Expr.Softmax, ops.Softmax}, {"Normalize", expr.Expr.Normalize, ops.Normalize},
		{"CumSum", expr.Expr.CumSum, ops.CumSum}, {"All", expr.Expr.All, ops.All}, {"LogSoftmax", expr.Expr.LogSoftmax, ops.LogSoftmax},
	}
	dtypes = []dtype.DType{dtype.F32, dtype.F32, dtype.F16, dtype.F16, dtype.BF16, dtype.F64, dtype.F8E4M3FN, dtype.F4E2M1, dtype.I64, dtype.I32, dtype.U8, dtype.I4, dtype.Bool}
	shapes = [][]int{{7}, {5, 3}, {2, 0, 3}, {3, 37, 70}, {40, 2, 130}, {20011}, {300, 1100}, {2500, 3}, {2, 9000}, {2, 3, 1, 4, 2, 3, 2}}
)

// A grower builds a random graph, and keeps its terms so that later steps can share them.
type grower struct {
	*rand.Rand
	terms []term
}

func pick[T any](g *grower, list []T) T { return list[g.IntN(len(list))] }

func leaf(t *tensor.Tensor) term {
	return term{e: expr.Of(t), t: t, text: fmt.Sprint(t.DType(), t.Shape(), t.Strides())}
}

func (g *grower) leaf(dt dtype.DType, shape []int) term {
	shape = slices.Clone(shape)
	turned := len(shape) > 1 && g.IntN(4) == 0
	if turned {
		shape[0], shape[len(shape)-1] = shape[len(shape)-1], shape[0]
	}
	t := tensor.Must(tensor.Zeros(dtype.F32, shape...))
	values, _ := tensor.Data[float32](t)
	for i := range values {
		values[i] = float32(g.IntN(2001)-1000) / 177
	}
	if len(values) > 0 && g.IntN(5) == 0 {
		values[g.IntN(len(values))] = float32(pick(g, []float64{math.NaN(), math.Inf(-1), 0}))
	}
	if t = tensor.Must(t.Cast(dt)); turned {
		t = tensor.Must(t.Transpose(0, -1))
	}
	return leaf(t)
}

// partner returns an operand that goes with x: an earlier term, a constant, or a new tensor that broadcasts.
func (g *grower) partner(x term, dt dtype.DType) term {
	shape := x.t.Shape()
	switch g.IntN(5) {
	case 0:
		v := pick(g, []float64{0.1, 2, 3, -1, 0, 1e-3, 0.7})
		return term{e: expr.Const(v), t: tensor.Must(tensor.FromSlice([]float64{v})), text: fmt.Sprint(v)}
	case 1:
		if shape = shape[g.IntN(len(shape)+1):]; len(shape) > 1 {
			shape[g.IntN(len(shape))] = 1
		}
	case 2, 3:
		for range 8 {
			if y := pick(g, g.terms); y.t.DType() == dt && slices.Equal(y.t.Shape(), shape) {
				return y
			}
		}
	}
	return g.leaf(dt, shape)
}

func (g *grower) step(x term) (r term) {
	dt, axis := x.t.DType(), g.IntN(max(x.t.Rank(), 1))
	done := func(t *tensor.Tensor, err error) { r.t, r.err = t, err }
	say := func(name string, args ...any) { r.text = fmt.Sprintf("%.300s.%s%.200v", x.text, name, args) }
	switch g.IntN(12) {
	case 0, 1:
		f := pick(g, unaries)
		r.e = f.method(x.e)
		done(f.step(nil, x.t))
		say(f.name)
	case 2, 3, 4:
		f, y := pick(g, binaries), g.partner(x, dt)
		if g.IntN(3) == 0 {
			x, y = y, x
		}
		r.e = f.method(x.e, y.e)
		done(f.step(nil, x.t, y.t))
		say(f.name, y.text)
	case 5:
		f, y, z := pick(g, ternaries), g.partner(x, dt), g.partner(x, dt)
		if g.IntN(2) == 0 {
			f, x, y = ternary{"Where", expr.Expr.Where, ops.Select}, g.partner(x, dtype.Bool), x
		}
		r.e = f.method(x.e, y.e, z.e)
		done(f.step(nil, x.t, y.t, z.t))
		say(f.name, y.text, z.text)
	case 6, 7:
		to, opts := pick(g, dtypes), pick(g, [][]dtype.Option{nil, nil, nil, {dtype.TowardZero}, {dtype.Strict}})
		r.e = x.e.Cast(to, opts...)
		done(x.t.Cast(to, opts...))
		say("Cast", to, opts)
	case 8:
		f := pick(g, reductions)
		r.e = f.method(x.e, axis)
		done(f.step(nil, x.t, axis))
		say(f.name, axis)
	case 9:
		y := g.partner(x, dt)
		name, method, step := "Dot", expr.Expr.Dot, ops.Dot
		if !dt.IsFloat() && g.IntN(2) == 0 {
			name, method, step = "Hamming", expr.Expr.Hamming, ops.Hamming
		}
		r.e = method(x.e, y.e, axis)
		done(step(nil, x.t, y.t, axis))
		say(name, y.text, axis)
	default:
		return g.view(x, axis)
	}
	return r
}

func (g *grower) view(x term, axis int) (r term) {
	kind, n := g.IntN(8), x.t.Dim(axis)
	switch kind {
	case 0:
		r.e = x.e.Transpose(axis, -1)
		r.t, r.err = x.t.Transpose(axis, -1)
	case 1:
		r.e = x.e.Slice(axis, 1, math.MaxInt, 2)
		r.t, r.err = x.t.Slice(axis, 1, math.MaxInt, 2)
	case 2:
		r.e = x.e.Select(axis, n/2)
		r.t, r.err = x.t.Select(axis, n/2)
	case 3:
		r.e = x.e.Flip(axis)
		r.t, r.err = x.t.Flip(axis)
	case 4:
		r.e = x.e.Unsqueeze(axis)
		r.t, r.err = x.t.Unsqueeze(axis)
	case 5:
		shape := append([]int{2}, x.t.Shape()...)
		r.e = x.e.BroadcastTo(shape...)
		r.t, r.err = x.t.BroadcastTo(shape...)
	case 6:
		r.e = x.e.Reshape(-1, n)
		r.t, r.err = x.t.Reshape(-1, n)
	default:
		to := pick(g, []dtype.DType{dtype.U8, dtype.I32})
		r.e = x.e.Bitcast(to)
		r.t, r.err = x.t.Bitcast(to)
	}
	r.text = fmt.Sprintf("%.300s.view%d(%d)", x.text, kind, axis)
	return r
}

func sameBits(x, y *tensor.Tensor) bool {
	a, _ := tensor.Must(x.Clone()).Bytes()
	b, _ := tensor.Must(y.Clone()).Bytes()
	return x.DType() == y.DType() && slices.Equal(x.Shape(), y.Shape()) && bytes.Equal(a, b)
}

func TestRandomExpressionsGiveTheBitsOfTheirSteps(t *testing.T) {
	seeds := 200
	if testing.Short() {
		seeds = 25
	}
	simdtest.OnEachTier(t, func() {
		for seed := range seeds {
			g := &grower{Rand: rand.New(rand.NewPCG(14, uint64(seed)))}
			g.terms = []term{g.leaf(pick(g, dtypes), pick(g, shapes))}
			for range 1 + g.IntN(40) {
				// Most steps go on from the last, so that chains are long.
				r := g.step(g.terms[max(len(g.terms)-1-g.IntN(5)/4*g.IntN(4), 0)])
				if r.err == nil && r.t.Len() < 1<<20 {
					g.terms = append(g.terms, r)
				}
				if r.err != nil || g.IntN(6) == 0 {
					check(t, seed, r)
				}
			}
			check(t, seed, g.terms[len(g.terms)-1])
		}
	})
}

func check(t *testing.T, seed int, r term) {
	t.Helper()
	got, err := r.e.Eval()
	if (err == nil) != (r.err == nil) || err == nil && !sameBits(got, r.t) {
		t.Fatalf("seed %d: %s gives\n%v, %v\nand its steps\n%v, %v", seed, r.text, got, err, r.t, r.err)
	}
	if err != nil || got.Rank() == 0 {
		return
	}
	dst := tensor.Must(tensor.Must(tensor.Zeros(dtype.F16, got.Shape()...)).Flip(0))
	if err := r.e.EvalInto(dst); err != nil || !sameBits(dst, tensor.Must(r.t.Cast(dtype.F16))) {
		t.Fatalf("seed %d: %s into a flipped F16 tensor gives\n%v, %v\nand its steps\n%v", seed, r.text, dst, err, r.t)
	}
}
