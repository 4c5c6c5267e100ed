package planner_test

import (
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// BenchmarkPlanning shows the fixed costs: for a whole copy, and for each plane.
func BenchmarkPlanning(b *testing.B) {
	for name, src := range map[string]*tensor.Tensor{
		"tiny":    tensor.Must(tensor.Must(tensor.Zeros(dtype.F32, 10, 10)).Transpose(0, 1)),
		"patches": tensor.Must(tensor.Must(tensor.Zeros(dtype.F32, 3, 7, 16, 7, 16)).Permute(1, 3, 0, 2, 4)),
	} {
		dst := tensor.Must(src.Clone())
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_ = tensor.Copy(dst, src)
			}
		})
	}
}
