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
	Score  func(table, query *tensor.Tensor) (*tensor.Tensor, error)
}

// Formats take a half, a quarter and a thirty-second of the memory of F32.
var Formats = []Format{{
	Name:   "F16",
	Encode: func(vectors *tensor.Tensor) (*tensor.Tensor, error) { return vectors.Cast(dtype.F16) },
	// The scores are F32, since in F16 many would tie.
	Score: func(table, query *tensor.Tensor) (*tensor.Tensor, error) {
		return ops.Dot(tensor.Must(tensor.Zeros(dtype.F32, table.Dim(0))), table, query, -1)
	},
}, {
	Name: "I8",
	// The whole table shares one scale, and the query has another. Neither changes the order of the scores.
	Encode: func(vectors *tensor.Tensor) (*tensor.Tensor, error) {
		x := expr.Of(vectors)
		return x.Div(x.Flatten().Abs().Max(0)).Mul(expr.Const(127)).RoundToEven().Cast(dtype.I8).Eval()
	},
	Score: func(table, query *tensor.Tensor) (*tensor.Tensor, error) { return ops.Dot(nil, table, query, -1) },
}, {
	Name: "binary",
	Encode: func(vectors *tensor.Tensor) (*tensor.Tensor, error) {
		signs, err := ops.Greater(nil, vectors, tensor.Scalar(0))
		if err != nil {
			return nil, err
		}
		return tensor.PackBits(signs, -1)
	},
	Score: func(table, query *tensor.Tensor) (*tensor.Tensor, error) {
		return expr.Of(table).Hamming(expr.Of(query), -1).Neg().Eval()
	},
}}

// Nearest lists the k rows of an encoded table that are nearest to a float vector, the nearest first.
func (f Format) Nearest(table, vector *tensor.Tensor, k int) ([]int64, error) {
	scope := tensor.NewScope()
	defer scope.Close()
	query, err := f.Encode(scope.Use(vector))
	if err != nil {
		return nil, err
	}
	scores, err := f.Score(table, query)
	if err != nil {
		return nil, err
	}
	_, rows, err := ops.TopK(nil, nil, scores, 0, min(k, scores.Len()))
	if err != nil {
		return nil, err
	}
	return tensor.ToSlice[int64](rows)
}
