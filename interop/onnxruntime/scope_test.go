package onnxruntime

import (
	"bytes"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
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
