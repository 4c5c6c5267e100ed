package expr_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/expr"
	"github.com/tensorbuf/tensorbuf/ops"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func TestScalarsOfAnotherDTypeServeAsExponentsAndInReductions(t *testing.T) {
	of := func(dt dtype.DType, values ...float64) expr.Expr { return expr.Of(vector(values...)).Cast(dt) }
	c := expr.Const
	for i, test := range []struct {
		e    expr.Expr
		dt   dtype.DType
		want []float64
	}{
		{of(dtype.F16, -2, 3).Pown(c(3)), dtype.F16, []float64{-8, 27}},
		{of(dtype.F32, -8, 27).Rootn(c(3)), dtype.F32, []float64{-2, 3}},
		{of(dtype.F32, 3).Ldexp(c(-1)), dtype.F32, []float64{1.5}},
		// F16 holds neither the scalar nor the sum.
		{of(dtype.F16, 0x1p15, 0x1p15).Dot(c(0x1p-30), 0), dtype.F16, []float64{0x1p-14}},
		// As a BF16, the scalar would be 256, and the result 768.
		{c(257).Dot(of(dtype.BF16, 1, 2), 0), dtype.BF16, []float64{772}},
		{of(dtype.F64, 1, 1).Dot(c(0.1), 0), dtype.F64, []float64{0.2}},
		{of(dtype.I8, 100, 100).Dot(c(-3), 0), dtype.I64, []float64{-600}},
		{of(dtype.U32, 1, 2).Dot(c(4e9), 0), dtype.I64, []float64{12e9}},
		{c(-1).Hamming(of(dtype.I4, 0, 7), 0), dtype.I64, []float64{5}},
		{of(dtype.Bool, 0, 1, 0).Hamming(c(1), 0), dtype.I64, []float64{2}},
	} {
		if got, err := test.e.Eval(); err != nil || got.DType() != test.dt || !slices.Equal(valuesOf(got, nil), test.want) {
			t.Errorf("case %d: got %v, %v, want %v of %v", i, got, err, test.want, test.dt)
		}
	}
	if got := valuesOf(ops.Hamming(nil, vector[uint8](1, 7), tensor.Scalar(0), 0)); got[0] != 4 {
		t.Errorf("got %v, want 4", got)
	}
	for i, e := range []expr.Expr{
		of(dtype.F32, 1).Pown(c(0.5)), of(dtype.F32, 1).Pown(of(dtype.F32, 2)),
		of(dtype.I8, 1).Dot(c(128), 0), c(0.5).Hamming(of(dtype.U8, 1), 0), of(dtype.F16, 1).Dot(of(dtype.F32, 1), 0),
	} {
		if _, err := e.Eval(); !errors.Is(err, dtype.ErrElementType) {
			t.Errorf("bad case %d: got %v", i, err)
		}
	}
}
