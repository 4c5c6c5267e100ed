package expr_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/tensorbuf/tensorbuf/buffer"
	"github.com/tensorbuf/tensorbuf/expr"
	"github.com/tensorbuf/tensorbuf/ops"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func TestTooDeepAnExpressionIsAnError(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs a large stack")
	}
	e := expr.Of(vector[float32](3))
	for range 50_000 {
		e = e.Neg()
	}
	if got := valuesOf(e.Eval()); got[0] != 3 {
		t.Errorf("got %v, want 3", got)
	}
	if _, err := e.Abs().Neg().Eval(); !errors.Is(err, buffer.ErrTooLarge) || !strings.HasPrefix(err.Error(), "Abs: ") {
		t.Errorf("got %v", err)
	}
}

func TestOneElementOfAHugeResultIsComputedAlone(t *testing.T) {
	defer buffer.SetAllocationLimit(buffer.SetAllocationLimit(1 << 20))
	if got := valuesOf(expr.Of(vector[float32](3)).BroadcastTo(1<<30).Neg().Select(0, 5).Eval()); got[0] != -3 {
		t.Errorf("got %v, want -3", got)
	}
}

func TestABroadcastDivisorIsReadOnce(t *testing.T) {
	divisor := tensor.Must(tensor.Must(tensor.FromSlice([]int8{1, 2, 0}, 3, 1)).BroadcastTo(2, 3, 1<<28))
	if _, err := ops.Div(nil, divisor, divisor); !errors.Is(err, ops.ErrDivideByZero) || !strings.HasSuffix(err.Error(), "[0 2 0]") {
		t.Errorf("got %v", err)
	}
}
