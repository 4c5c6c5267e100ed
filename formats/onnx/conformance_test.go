package onnx_test

import (
	"math"
	"slices"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/onnx/onnxtest"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func TestCastCases(t *testing.T) {
	roundings := map[string]dtype.Option{"up": dtype.TowardPositive, "down": dtype.TowardZero, "nearest": dtype.NearestAway}
	onnxtest.Run(t, "test_cast_*", 60, func(t *testing.T, c onnxtest.Case) {
		to := c.DType("to")
		var opts []dtype.Option
		if to.IsInteger() || c.Int("saturate", 1) == 0 { // the cases wrap integers
			opts = append(opts, dtype.NoSaturate)
		}
		if mode := c.Text("round_mode", ""); mode != "" {
			opts = append(opts, roundings[mode])
		}
		result := must(c.Inputs[0].Cast(to, opts...))
		if want := c.Outputs[0]; result.DType() != want.DType() || !slices.Equal(result.Shape(), want.Shape()) {
			t.Fatalf("got %v, want %v", result, want)
		}
		in, got, want := floats(c.Inputs[0]), floats(result), floats(c.Outputs[0])
		for i := range want {
			if to == dtype.F4E2M1 && math.IsNaN(in[i]) {
				want[i] = 6 // as the text of Cast says; these two cases hold -0
			}
			if math.Float64bits(got[i]) != math.Float64bits(want[i]) && (!math.IsNaN(got[i]) || !math.IsNaN(want[i])) {
				t.Errorf("element %d: %v gave %v, want %v", i, in[i], got[i], want[i])
			}
		}
	})
}

func TestShapeCases(t *testing.T) {
	for _, op := range []struct {
		name  string
		count int
		apply func(onnxtest.Case) (*tensor.Tensor, error)
	}{
		{"concat", 12, func(c onnxtest.Case) (*tensor.Tensor, error) { return tensor.Concat(c.Int("axis", 0), c.Inputs...) }},
		{"squeeze", 2, func(c onnxtest.Case) (*tensor.Tensor, error) { return c.Inputs[0].Squeeze(ints(c.Input(1))...) }},
		{"expand", 2, expand}, {"reshape", 10, reshape}, {"slice", 8, slice}, {"transpose", 7, transpose}, {"unsqueeze", 7, unsqueeze},
	} {
		onnxtest.Run(t, "test_"+op.name+"*", op.count, func(t *testing.T, c onnxtest.Case) {
			identical(t, c.Op, must(op.apply(c)), c.Outputs[0])
		})
	}
}

// Expand broadcasts both ways: a 1 in the shape keeps the input's size.
func expand(c onnxtest.Case) (*tensor.Tensor, error) {
	shape := ints(c.Inputs[1])
	for i := 1; i <= c.Inputs[0].Rank(); i++ {
		shape[len(shape)-i] = max(shape[len(shape)-i], c.Inputs[0].Dim(-i))
	}
	return c.Inputs[0].BroadcastTo(shape...)
}

func reshape(c onnxtest.Case) (*tensor.Tensor, error) {
	shape := ints(c.Inputs[1])
	for i, n := range shape {
		if n == 0 && c.Int("allowzero", 0) == 0 {
			shape[i] = c.Inputs[0].Dim(i)
		}
	}
	return c.Inputs[0].Reshape(shape...)
}

func slice(c onnxtest.Case) (*tensor.Tensor, error) {
	x, ends, axes, steps := c.Inputs[0], ints(c.Inputs[2]), ints(c.Input(3)), ints(c.Input(4))
	for i, start := range ints(c.Inputs[1]) {
		axis, step := i, 1
		if axes != nil {
			axis = axes[i]
		}
		if steps != nil {
			step = steps[i]
		}
		x = must(x.Slice(axis, start, ends[i], step))
	}
	return x, nil
}

func transpose(c onnxtest.Case) (*tensor.Tensor, error) {
	axes := c.Ints("perm")
	if axes == nil {
		for i := range c.Inputs[0].Rank() {
			axes = append(axes, -1-i)
		}
	}
	return c.Inputs[0].Permute(axes...)
}

func unsqueeze(c onnxtest.Case) (*tensor.Tensor, error) {
	x, axes := c.Inputs[0], ints(c.Inputs[1])
	rank := x.Rank() + len(axes)
	for axis := range rank {
		if slices.Contains(axes, axis) || slices.Contains(axes, axis-rank) {
			x = must(x.Unsqueeze(axis))
		}
	}
	return x, nil
}

func ints(t *tensor.Tensor) (values []int) {
	if t == nil {
		return nil
	}
	for _, v := range must(tensor.ToSlice[int64](t)) {
		values = append(values, int(v))
	}
	return values
}
