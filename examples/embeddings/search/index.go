package search

import (
	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/expr"
	"github.com/tensorbuf/tensorbuf/ops"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// A Format is a way to store vectors, and to compare them. A higher score is nearer.
type Format struct {
	Name   string
	Encode func(vectors *tensor.Tensor) (*tensor.Tensor, error)
	Score  func(table, query expr.Expr) expr.Expr
}

// Formats take a half, a quarter and a thirty-second of the memory of F32.
var Formats = []Format{{
	Name:   "F16",
	Encode: func(vectors *tensor.Tensor) (*tensor.Tensor, error) { return vectors.Cast(dtype.F16) },
	// F16 scores would tie where the vectors do not.
	Score: func(table, query expr.Expr) expr.Expr { return table.Cast(dtype.F32).Dot(query.Cast(dtype.F32), -1) },
}, {
	Name: "I8",
	// The whole table shares one scale, and the query has another. Neither changes the order of the scores.
	Encode: func(vectors *tensor.Tensor) (*tensor.Tensor, error) {
		x := expr.Of(vectors)
		return x.Div(x.Flatten().Abs().Max(0)).Mul(expr.Const(127)).RoundToEven().Cast(dtype.I8).Eval()
	},
	Score: func(table, query expr.Expr) expr.Expr { return table.Dot(query, -1) },
}, {
	Name: "binary",
	Encode: func(vectors *tensor.Tensor) (*tensor.Tensor, error) {
		signs, err := ops.Greater(nil, vectors, tensor.Scalar(0))
		if err != nil {
			return nil, err
		}
		return tensor.PackBits(signs, -1)
	},
	Score: func(table, query expr.Expr) expr.Expr { return table.Hamming(query, -1).Neg() },
}}

// Nearest lists the k rows of an encoded table that are nearest to a float vector, the nearest first.
func (f Format) Nearest(table, vector *tensor.Tensor, k int) ([]int64, error) {
	scope := tensor.NewScope()
	defer scope.Close()
	query, err := f.Encode(scope.Use(vector))
	if err != nil {
		return nil, err
	}
	scores, err := f.Score(expr.Of(table), expr.Of(query)).Eval()
	if err != nil {
		return nil, err
	}
	_, rows, err := ops.TopK(nil, nil, scores, 0, min(k, scores.Len()))
	if err != nil {
		return nil, err
	}
	return tensor.ToSlice[int64](rows)
}
