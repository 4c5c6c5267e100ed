package onnxruntime

import (
	"bytes"
	"flag"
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
	for example, want := range map[string][]byte{"decode": decodeExampleModel(), "onnxruntime": matMulExampleModel()} {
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

func decodeExampleModel() []byte {
	const heads, features = 2, 3
	keys := func(name string, tokens onnxmodel.Dim) onnxmodel.Value {
		return onnxmodel.Tensor(name, dtype.BF16, onnxmodel.Fixed(1), onnxmodel.Fixed(heads), tokens, onnxmodel.Fixed(features))
	}
	return onnxmodel.Model{
		Inputs:  []onnxmodel.Value{keys("past", onnxmodel.Symbol("before")), keys("key", onnxmodel.Fixed(1))},
		Outputs: []onnxmodel.Value{keys("present", onnxmodel.Symbol("after"))},
		Nodes:   []onnxmodel.Node{onnxmodel.Op("Concat", []string{"past", "key"}, "present", onnxmodel.Int("axis", 2))},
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
