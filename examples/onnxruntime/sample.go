package main

import (
	_ "embed"

	"github.com/tensorbuf/tensorbuf/dtype"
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

// sampleModel gives the sum and the mean of each row of four values. Its one
// node, MatMul, takes the F16 input x [batch 4] to the output y [batch 2].
//
//go:embed model.onnx
var sampleModel []byte
