package onnxruntime_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/onnx/onnxmodel"
	"github.com/tensorbuf/tensorbuf/internal/testenv"
	"github.com/tensorbuf/tensorbuf/interop/onnxruntime"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// sumAndMeanModel gives the sum and the mean of each row of four values.
func sumAndMeanModel() []byte {
	weights := tensor.Must(tensor.FromSlice([]float32{1, 0.25, 1, 0.25, 1, 0.25, 1, 0.25}, 4, 2))
	return onnxmodel.Model{
		Inputs:       []onnxmodel.Value{{Name: "x", DType: dtype.F16, AnyRank: true}},
		Outputs:      []onnxmodel.Value{{Name: "y", DType: dtype.F16, AnyRank: true}},
		Initializers: map[string]*tensor.Tensor{"w": tensor.Must(weights.Cast(dtype.F16))},
		Nodes:        []onnxmodel.Node{onnxmodel.Op("MatMul", []string{"x", "w"}, "y")},
	}.Bytes()
}

// An Output comment would fail wherever the library is missing, as an Example cannot skip.
func TestExampleOutput(t *testing.T) {
	onnxruntime.LoadOrSkip(t)
	t.Setenv("ONNXRUNTIME_LIB", testenv.ONNXRuntime(t))
	file, err := os.Create(filepath.Join(t.TempDir(), "stdout"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	stdout := os.Stdout
	os.Stdout = file
	Example()
	os.Stdout = stdout
	if got, err := os.ReadFile(file.Name()); err != nil || string(got) != "[10 2.5 26 6.5]\n" {
		t.Errorf("it printed %q (%v)", got, err)
	}
}
