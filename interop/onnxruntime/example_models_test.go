package onnxruntime

import (
	"bytes"
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/onnx/onnxmodel"
	"github.com/tensorbuf/tensorbuf/tensor"
)

var updateModels = flag.Bool("update-models", false, "rewrite the models that the examples embed")

// The examples import nothing internal, so they embed their models. This file is the source of those.
func TestTheExamplesEmbedTheseModels(t *testing.T) {
	for example, want := range map[string][]byte{
		"classify/sample": classifyExampleModel(), "decode": decodeExampleModel(),
		"embeddings": embeddingsExampleModel(), "onnxruntime": matMulExampleModel(),
	} {
		path := filepath.Join("..", "..", "examples", example, "model.onnx")
		if *updateModels {
			if err := os.WriteFile(path, want, 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if got, err := os.ReadFile(path); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s is out of date (error: %v): run this test with -update-models", path, err)
		}
	}
}

// exampleTokens is the size of the sample models' vocabularies.
const exampleTokens = 16

func tokenInputs(names ...string) (inputs []onnxmodel.Value) {
	for _, name := range names {
		inputs = append(inputs, onnxmodel.Tensor(name, dtype.I64, onnxmodel.Unknown(), onnxmodel.Unknown()))
	}
	return inputs
}

func axisList(list ...int64) *tensor.Tensor { return tensor.Must(tensor.FromSlice(list, -1)) }

func embeddingsExampleModel() []byte {
	const dim = 64
	random, table := rand.New(rand.NewPCG(1, 2)), make([]float32, exampleTokens*dim)
	for i := range table {
		table[i] = float32(random.IntN(255)-127) / 64
	}
	return onnxmodel.Model{
		Inputs:       tokenInputs("input_ids", "attention_mask", "token_type_ids"),
		Outputs:      []onnxmodel.Value{{Name: "last_hidden_state", DType: dtype.F32, AnyRank: true}},
		Initializers: map[string]*tensor.Tensor{"table": tensor.Must(tensor.FromSlice(table, -1, dim))},
		Nodes:        []onnxmodel.Node{onnxmodel.Op("Gather", []string{"table", "input_ids"}, "last_hidden_state")},
	}.Bytes()
}

// decodeExampleModel keeps each token's votes for the next in its cache, and its logits are their sums.
func decodeExampleModel() []byte {
	var votes [exampleTokens * exampleTokens]float32
	for token := range exampleTokens {
		for ahead, vote := range []float32{-100, 5, 4} {
			votes[token*exampleTokens+(token+ahead)%exampleTokens] = vote
		}
	}
	const past, present = "past_key_values.0.key", "present.0.key"
	cache := func(name string) onnxmodel.Value {
		return onnxmodel.Tensor(name, dtype.F32, onnxmodel.Fixed(1), onnxmodel.Fixed(1), onnxmodel.Unknown(), onnxmodel.Fixed(exampleTokens))
	}
	return onnxmodel.Model{
		Inputs:       append(tokenInputs("input_ids", "attention_mask", "position_ids"), cache(past)),
		Outputs:      []onnxmodel.Value{{Name: "logits", DType: dtype.F32, AnyRank: true}, cache(present)},
		Initializers: map[string]*tensor.Tensor{"votes": tensor.Must(tensor.FromSlice(votes[:], 1, -1, exampleTokens)), "tokens": axisList(2)},
		Nodes: []onnxmodel.Node{
			onnxmodel.Op("Gather", []string{"votes", "input_ids"}, "key", onnxmodel.Int("axis", 1)),
			onnxmodel.Op("Concat", []string{past, "key"}, present, onnxmodel.Int("axis", 2)),
			onnxmodel.Op("ReduceSum", []string{present, "tokens"}, "logits", onnxmodel.Int("keepdims", 0)),
		},
	}.Bytes()
}

// classifyExampleModel has the mean of each channel for its logits.
func classifyExampleModel() []byte {
	batch, channels, side := onnxmodel.Symbol("batch"), onnxmodel.Fixed(3), onnxmodel.Fixed(32)
	return onnxmodel.Model{
		Inputs:       []onnxmodel.Value{onnxmodel.Tensor("pixel_values", dtype.F32, batch, channels, side, side)},
		Outputs:      []onnxmodel.Value{onnxmodel.Tensor("logits", dtype.F32, batch, channels)},
		Initializers: map[string]*tensor.Tensor{"plane": axisList(2, 3)},
		Nodes:        []onnxmodel.Node{onnxmodel.Op("ReduceMean", []string{"pixel_values", "plane"}, "logits", onnxmodel.Int("keepdims", 0))},
	}.Bytes()
}

func matMulExampleModel() []byte {
	weights := tensor.Must(tensor.FromSlice([]float32{1, 0.25, 1, 0.25, 1, 0.25, 1, 0.25}, 4, 2))
	batch := onnxmodel.Symbol("batch")
	return onnxmodel.Model{
		Inputs:       []onnxmodel.Value{onnxmodel.Tensor("x", dtype.F16, batch, onnxmodel.Fixed(4))},
		Outputs:      []onnxmodel.Value{onnxmodel.Tensor("y", dtype.F16, batch, onnxmodel.Fixed(2))},
		Initializers: map[string]*tensor.Tensor{"weights": tensor.Must(weights.Cast(dtype.F16))},
		Nodes:        []onnxmodel.Node{onnxmodel.Op("MatMul", []string{"x", "weights"}, "y")},
	}.Bytes()
}
