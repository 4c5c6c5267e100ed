package onnxruntime

import (
	"bytes"
	"runtime"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/onnx/onnxmodel"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func TestOutputsAreInTheScopeOfAnInput(t *testing.T) {
	session := open(t, negation())
	for _, n := range []int{0, 3, plainCopyLimit} {
		want := must(must(tensor.Full(dtype.F32, -2, n)).Bytes())
		for _, x := range []*tensor.Tensor{must(tensor.Full(dtype.F32, 2, n)), must(floats(2).BroadcastTo(n))} {
			s := tensor.NewScope()
			inputs := tensors{"x": s.Use(x)}
			y := must(session.Run(t.Context(), inputs))["y"]
			if !bytes.Equal(must(y.Bytes()), want) {
				t.Errorf("the output is %v", y)
			}
			s.Close()
			wantError(t, failure(y.Bytes()), tensor.ErrClosed, "scope")
			wantError(t, failure(session.Run(t.Context(), inputs)), tensor.ErrClosed, `"x"`)
		}
	}
}

func TestAScopeTakesOutputsWithNoCopy(t *testing.T) {
	model := negation()
	model.Initializers = tensors{"weight": floats(7, -8)}
	model.Nodes = append(model.Nodes, onnxmodel.Op("Abs", []string{"weight"}, "folded"))
	model.Outputs = anyShape(dtype.F32, "x", "y", "folded")
	session, scope, x := open(t, model), tensor.NewScope(), must(tensor.Full(dtype.F32, 2, 1<<18))
	defer scope.Close()
	inputs := tensors{"x": scope.Use(x)}

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range 8 {
		must(session.Run(t.Context(), inputs, "y"))
	}
	runtime.ReadMemStats(&after)
	if grown := after.TotalAlloc - before.TotalAlloc; grown > 1<<20 {
		t.Errorf("the runs allocated %d bytes", grown)
	}

	// No output shares memory with an input or a weight, and each outlasts the session.
	wantError(t, tensor.Set(must(session.Run(t.Context(), inputs))["folded"], float32(0), 0), nil)
	outputs := must(session.Run(t.Context(), inputs))
	wantError(t, tensor.Set(x, float32(5), 0), nil)
	session.Close()
	wantIdentical(t, outputs["folded"], floats(7, 8))
	wantIdentical(t, outputs["x"], must(tensor.Full(dtype.F32, 2, 1<<18)))
	wantIdentical(t, outputs["y"], must(tensor.Full(dtype.F32, -2, 1<<18)))
}
