//go:build !race

package tensor_test

import (
	"errors"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func TestAssemblyAllocatesNothing(t *testing.T) {
	for _, dt := range []dtype.DType{dtype.F32, dtype.F16, dtype.I4} {
		zeros := func(shape ...int) *tensor.Tensor { return must(tensor.Zeros(dt, shape...)) }
		x := must(tensor.Ones(dtype.F32, 100, 100))
		turned := must(x.Transpose(0, 1))
		_, foreign := wrapped(make([]byte, 10000), nil)
		foreign = must(foreign.Reshape(100, 100))
		wide, deep, padded, taken := zeros(100, 300), zeros(100, 100, 2), zeros(102, 103), zeros(100, 50)
		indices, mask := must(tensor.Zeros(dtype.I32, 50)), zeros(100, 50)
		rows, cache := make([][]int, 100), must(tensor.NewKVCache(wide, 1))
		rows[3] = []int{1, 2, 3}
		for name, call := range map[string]func() error{
			"Concat":   func() error { return tensor.ConcatInto(wide, 1, []*tensor.Tensor{x, turned, foreign}, dtype.Strict) },
			"Stack":    func() error { return tensor.StackInto(deep, 2, []*tensor.Tensor{x, x}) },
			"Pad":      func() error { return tensor.PadInto(padded, x, []int{1, 1}, []int{1, 2}, 0) },
			"Take":     func() error { return tensor.TakeInto(taken, x, 1, indices) },
			"PadBatch": func() error { return tensor.PadBatchInto(taken, mask, rows, 0, tensor.PadLeft) },
			"Append":   func() error { return errors.Join(cache.Append(x), cache.Truncate(0)) },
		} {
			if n := testing.AllocsPerRun(10, func() { must(0, call()) }); n > 0 {
				t.Errorf("%s into %v allocates %v times", name, dt, n)
			}
		}
	}
}
