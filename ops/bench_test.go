package ops_test

import (
	"math/rand/v2"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/ops"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func BenchmarkAlongAnAxis(b *testing.B) {
	x := tensor.Must(randomOperand(rand.New(rand.NewPCG(1, 1)), dtype.F16, []int{1000, 1000}, false).Clone())
	for name, f := range map[string]func(dst, x *tensor.Tensor, axis int) (*tensor.Tensor, error){
		"Sum": ops.Sum, "Max": ops.Max, "Softmax": ops.Softmax, "Normalize": ops.Normalize,
	} {
		for axis, along := range []string{"/columns", "/rows"} {
			dst := tensor.Must(f(nil, x, axis))
			b.Run(name+along, func(b *testing.B) {
				for b.Loop() {
					tensor.Must(f(dst, x, axis))
				}
			})
		}
	}
}
