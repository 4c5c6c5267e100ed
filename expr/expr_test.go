package expr_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/expr"
	"github.com/tensorbuf/tensorbuf/ops"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func Example() {
	logits := tensor.Must(tensor.FromSlice([]float32{1, 2, 3, 8, 0, 0}, 2, 3))
	probabilities := expr.Of(logits).Div(expr.Const(2)).Softmax(-1)
	best, err := probabilities.Max(-1).Mul(expr.Const(100)).RoundToEven().Cast(dtype.U8).Eval()
	fmt.Println(best, err)

	_, err = probabilities.Add(expr.Of(best)).Sum(0).Eval()
	fmt.Println(err)
	// Output:
	// tensor([51, 96], shape=(2,), dtype=U8) <nil>
	// Add: wrong element type: the operands are F32 and U8; cast one to the other's dtype
}

func vector[T dtype.Element](values ...T) *tensor.Tensor {
	return tensor.Must(tensor.FromSlice(values, len(values)))
}

func valuesOf(t *tensor.Tensor, err error) []float64 {
	values, _ := tensor.ToSlice[float64](tensor.Must(t, err))
	return values
}

func TestTheFirstErrorNamesItsStepAndLeavesDst(t *testing.T) {
	x, ids := expr.Of(vector[float32](1, 2, 300)), expr.Of(vector[int32](4, 0, 6))
	for _, c := range []struct {
		e    expr.Expr
		want error
		text string
	}{
		{expr.Of(nil).Exp(), tensor.ErrNil, "Of: "},
		{x.Add(expr.Expr{}), tensor.ErrNil, "Of or Const"},
		{x.Add(ids).Sum(9), dtype.ErrElementType, "Add: "},
		{x.Exp().Mul(x.Narrow(0, 0, 2)).Neg(), tensor.ErrShape, "Mul: "},
		{x.Exp().Permute(1, 0).Neg(), tensor.ErrAxis, "Permute: "},
		{x.Exp().Reshape(2).Neg(), tensor.ErrShape, "Reshape: "},
		{x.Softmax(1), tensor.ErrAxis, "Softmax: "},
		{x.Cast(dtype.U8, dtype.Strict).Select(0, 0).Cast(dtype.F32), dtype.ErrRange, "Cast: "},
		{ids.Add(expr.Const(0.5)), dtype.ErrElementType, "Add: "},
		{ids.Div(ids.Abs()).Narrow(0, 0, 1), ops.ErrDivideByZero, "Div: "},
		{x.Unsqueeze(1).Add(x), tensor.ErrShape, "dst: "},
	} {
		dst := vector[float32](7, 7, 7)
		if err := c.e.EvalInto(dst); !errors.Is(err, c.want) || !strings.Contains(err.Error(), c.text) || !slices.Equal(valuesOf(dst, nil), []float64{7, 7, 7}) {
			t.Errorf("got %v and %v, want %v with %q", dst, err, c.want, c.text)
		}
	}
}

func TestDstMayBeAnOperand(t *testing.T) {
	x := tensor.Must(tensor.Arange(dtype.F32, 0, 300_000, 1))
	e := expr.Of(x)
	if err := e.Flip(0).Add(e.Mul(expr.Const(2))).Sub(e.Max(0)).EvalInto(x); err != nil {
		t.Fatal(err)
	}
	for i, got := range valuesOf(x, nil) {
		if got != float64(i) {
			t.Fatalf("element %d is %v", i, got)
		}
	}
}

// Without sharing, these would take 2^200 steps. They also outgrow one program.
func TestAPartThatIsUsedTwiceIsComputedOnce(t *testing.T) {
	fused, stored := expr.Of(vector(1.0, 3)), expr.Of(vector(1.0, 3))
	for range 200 {
		fused, stored = fused.Add(fused), stored.Add(stored.Flip(0))
	}
	if got := valuesOf(fused.Eval()); got[0] != 0x1p200 || got[1] != 0x3p200 {
		t.Errorf("got %v", got)
	}
	if got := valuesOf(stored.Eval()); got[0] != 0x1p201 || got[1] != 0x1p201 {
		t.Errorf("got %v", got)
	}
}

func TestLongAndWideExpressions(t *testing.T) {
	const n = 20_000
	left, right := expr.Of(vector[float32](0, 1)), expr.Of(vector[float32](0, 1))
	for i := range n {
		term := expr.Of(vector(dtype.NewFloat16(float64(i%2)), dtype.NewFloat16(-1.0))).Cast(dtype.F32)
		left, right = left.Add(term), term.Hypot(expr.Const(0)).Add(right)
	}
	if got := valuesOf(left.Eval()); got[0] != n/2 || got[1] != 1-n {
		t.Errorf("got %v", got)
	}
	if got := valuesOf(right.Dot(left, 0).Eval()); got[0] != float64(float32(n/2*n/2+(1+n)*(1-n))) {
		t.Errorf("got %v", got)
	}
}

func TestGoroutinesShareAnExpression(t *testing.T) {
	e := expr.Of(tensor.Must(tensor.Ones(dtype.F16, 300, 700))).Cast(dtype.F32).Mul(expr.Const(3)).Sum(0).Sqrt()
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			for range 20 {
				if got := valuesOf(e.Eval()); slices.Min(got) != 30 || slices.Max(got) != 30 {
					t.Errorf("got %v", got)
				}
			}
		})
	}
	all.Wait()
}

func TestTheResultIsInItsOperandsScope(t *testing.T) {
	scope := tensor.NewScope()
	e := expr.Const(1).Add(expr.Of(scope.Use(vector[float32](1, 2)))).Sum(0)
	sum := tensor.Must(e.Eval())
	scope.Close()
	_, errOfResult := tensor.At[float32](sum)
	if _, err := e.Eval(); !errors.Is(err, tensor.ErrClosed) || !errors.Is(errOfResult, tensor.ErrClosed) {
		t.Errorf("got %v and %v", err, errOfResult)
	}
}

// A scalar counts as its float32 value, so the exact result is that of float64 arithmetic on it.
func TestAScalarIsNotRoundedToTheOperandsDType(t *testing.T) {
	codes := make([]uint16, 1<<16)
	for i := range codes {
		codes[i] = uint16(i)
	}
	for _, dt := range []dtype.DType{dtype.F16, dtype.BF16} {
		x := tensor.Must(tensor.FromBlob(dt, codes, -1))
		for _, scalar := range []float64{0.1, 3, -1e5, 1 + 0x1p-11 + 0x1p-40, 1e-9, math.Inf(-1), math.NaN()} {
			for _, f := range binaries {
				if !slices.Contains([]string{"Mul", "Div", "FMax", "Less", "Equal", "Mod"}, f.name) {
					continue
				}
				got := tensor.Must(f.step(nil, x, tensor.Scalar(scalar)))
				wide := tensor.Must(f.step(nil, tensor.Must(x.Cast(dtype.F64)), tensor.Scalar(float64(float32(scalar)))))
				if got.DType() != dt && got.DType() != dtype.Bool || !sameBits(got, tensor.Must(wide.Cast(got.DType()))) {
					t.Errorf("%s of every %v and %v is wrong", f.name, dt, scalar)
				}
			}
		}
	}
}

// One kernel does both steps here, and must still round each product to F32.
func TestASumOfProductsKeepsTheirOverflowAndUnderflow(t *testing.T) {
	for _, scale := range []float64{1, 1e19, 1e-23, 0} {
		for _, shape := range [][]int{{3, 50}, {40, 70}, {1, 16400}} {
			ramp := expr.Of(tensor.Must(tensor.Arange(dtype.F32, 0, shape[0]*shape[1], 1)))
			x := tensor.Must(ramp.Sin().Mul(expr.Const(2 * scale)).Reshape(shape...).Eval())
			y := tensor.Must(ramp.Cos().Mul(expr.Const(2 * scale)).Reshape(shape...).Eval())
			for axis := range 2 {
				got := tensor.Must(expr.Of(x).Mul(expr.Of(y)).Mean(axis).Eval())
				if want := tensor.Must(ops.Mean(nil, tensor.Must(ops.Mul(nil, x, y)), axis)); !sameBits(got, want) {
					t.Errorf("scale %v, shape %v, axis %d: got %v, want %v", scale, shape, axis, got, want)
				}
			}
		}
	}
}
