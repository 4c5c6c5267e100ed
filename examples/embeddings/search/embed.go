// Package search embeds texts with a sentence-transformers model, and finds the nearest ones.
package search

import (
	"context"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/expr"
	"github.com/tensorbuf/tensorbuf/interop/onnxruntime"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// Embed gives one F32 unit vector for each text, which is a list of token ids.
func Embed(ctx context.Context, model *onnxruntime.Session, texts ...[]int64) (*tensor.Tensor, error) {
	scope := tensor.NewScope()
	defer scope.Close()
	inputs, err := Inputs(scope, texts)
	if err != nil {
		return nil, err
	}
	outputs, err := model.Run(ctx, inputs, "last_hidden_state")
	if err != nil {
		return nil, err
	}
	vectors, err := Pool(outputs["last_hidden_state"], inputs["attention_mask"])
	if err != nil {
		return nil, err
	}
	return vectors.Clone() // A clone outlives the scope.
}

// Inputs pads texts into the batch that a BERT model takes.
func Inputs(scope *tensor.Scope, texts [][]int64) (map[string]*tensor.Tensor, error) {
	ids, mask, err := scope.PadBatch(texts, 0, tensor.PadRight)
	if err != nil {
		return nil, err
	}
	types, err := scope.Zeros(dtype.I64, ids.Shape()...)
	return map[string]*tensor.Tensor{"input_ids": ids, "attention_mask": mask, "token_type_ids": types}, err
}

// Pool averages hidden [texts, tokens, dim] where mask [texts, tokens] is not zero, and normalizes
// the means. It selects rather than multiplies, which would let a NaN in the padding through.
func Pool(hidden, mask *tensor.Tensor) (*tensor.Tensor, error) {
	keep := expr.Of(mask).Cast(dtype.Bool).Unsqueeze(-1)
	// A sum points the same way as its mean, so there is no need to divide.
	return keep.Where(expr.Of(hidden), expr.Const(0)).Cast(dtype.F32).Sum(1).Normalize(-1).Eval()
}
