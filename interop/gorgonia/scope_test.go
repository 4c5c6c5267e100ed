package gorgonia_test

import (
	"slices"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/interop/gorgonia"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func TestToDenseOutlivesAScope(t *testing.T) {
	s, next := tensor.NewScope(), tensor.NewScope()
	defer next.Close()
	dense, err := gorgonia.ToDense(tensor.Must(s.Full(dtype.F32, 1, 2)))
	s.Close()
	for range 2 {
		tensor.Must(next.Full(dtype.F32, 9, 2))
	}
	if err != nil || !slices.Equal(dense.Float32s(), []float32{1, 1}) {
		t.Errorf("got %v, %v", dense, err)
	}
}
