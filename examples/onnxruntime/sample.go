package main

import (
	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/onnxmodel"
	"github.com/tensorbuf/tensorbuf/interop/onnxruntime"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// dynamicLength is the length of each axis that the model leaves open.
const dynamicLength = 3

// sampleInput stands for your data: float32 values from 0 to 1, cast to what the model wants.
func sampleInput(in onnxruntime.Info) (*tensor.Tensor, error) {
	shape := make([]int, len(in.Shape))
	for axis, n := range in.Shape {
		if n < 0 {
			n = dynamicLength
		}
		shape[axis] = n
	}
	floats, err := tensor.Zeros(dtype.F32, shape...)
	if err != nil {
		return nil, err
	}
	values, err := tensor.Data[float32](floats)
	if err != nil {
		return nil, err
	}
	for i := range values {
		values[i] = float32(i%16) / 16
	}
	return floats.Cast(in.DType)
}

// sampleModel gives the sum and the mean of each row of four values.
func sampleModel() []byte {
	weights := tensor.Must(tensor.FromSlice([]float32{1, 0.25, 1, 0.25, 1, 0.25, 1, 0.25}, 4, 2))
	batch := onnxmodel.Symbol("batch")
	return onnxmodel.Model{
		Inputs:       []onnxmodel.Value{onnxmodel.Tensor("x", dtype.F16, batch, onnxmodel.Fixed(4))},
		Outputs:      []onnxmodel.Value{onnxmodel.Tensor("y", dtype.F16, batch, onnxmodel.Fixed(2))},
		Initializers: map[string]*tensor.Tensor{"weights": tensor.Must(weights.Cast(dtype.F16))},
		Nodes:        []onnxmodel.Node{onnxmodel.Op("MatMul", []string{"x", "weights"}, "y")},
	}.Bytes()
}
