// Package llm generates text with a decoder that has the inputs and outputs of Optimum's exports.
package llm

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/interop/onnxruntime"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// Generate yields the tokens that follow a prompt, until the caller stops or an error comes.
// Each step's outputs are the next one's cache, and Go copies none of them.
func Generate(ctx context.Context, model *onnxruntime.Session, prompt []int64, sampler Sampler) iter.Seq2[int64, error] {
	return func(yield func(int64, error) bool) {
		d := decoder{model: model, inputs: map[string]*tensor.Tensor{}, presents: map[string]string{}}
		defer func() { d.scope.Close() }()
		if err := d.emptyCache(); err != nil {
			yield(0, err)
			return
		}
		for tokens := prompt; ; {
			next, err := d.step(ctx, tokens, sampler)
			if !yield(next, err) || err != nil {
				return
			}
			tokens = []int64{next}
		}
	}
}

type decoder struct {
	model    *onnxruntime.Session
	inputs   map[string]*tensor.Tensor
	presents map[string]string // For each input of the cache, the output that replaces it.
	scope    *tensor.Scope     // It holds the cache.
	past     int               // The number of tokens in the cache.
}

func (d *decoder) emptyCache() (err error) {
	for _, in := range d.model.Inputs() {
		if layer, ok := strings.CutPrefix(in.Name, "past_key_values."); ok && len(in.Shape) == 4 {
			d.presents[in.Name] = "present." + layer
			if d.inputs[in.Name], err = tensor.Zeros(in.DType, 1, in.Shape[1], 0, in.Shape[3]); err != nil {
				return fmt.Errorf("%v: %w", in, err)
			}
		}
	}
	if len(d.presents) == 0 {
		return errors.New("the model has no past_key_values, so it was exported without a cache")
	}
	return nil
}

func (d *decoder) step(ctx context.Context, tokens []int64, sampler Sampler) (int64, error) {
	// The last step's scope holds the past, so it stays open until this step has run.
	defer d.scope.Close()
	d.scope = tensor.NewScope()
	if err := SetTokens(d.inputs, d.scope, tokens, d.past); err != nil {
		return 0, err
	}
	// The outputs go into the scope of the model's first input, which is input_ids.
	outputs, err := d.model.Run(ctx, d.inputs)
	if err != nil {
		return 0, err
	}
	for past, present := range d.presents {
		d.inputs[past] = outputs[present]
	}
	d.past += len(tokens)
	return sampler.Next(outputs["logits"])
}

// SetTokens sets the inputs for some tokens that come after past others.
func SetTokens(inputs map[string]*tensor.Tensor, scope *tensor.Scope, tokens []int64, past int) error {
	n := len(tokens)
	if n == 0 {
		return errors.New("the prompt is empty")
	}
	inputs["input_ids"] = scope.Use(tensor.Must(tensor.FromSlice(tokens, 1, n)))
	inputs["attention_mask"] = tensor.Must(scope.Full(dtype.I64, 1, 1, past+n))
	inputs["position_ids"] = tensor.Must(tensor.Must(tensor.Arange(dtype.I64, past, past+n, 1)).Unsqueeze(0))
	return nil
}
