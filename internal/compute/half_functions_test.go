package compute

import (
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/simd/simdtest"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// A kernel must give the table's result for every code. Each code fills a whole step, so that no
// neighbor sends it to the slow path. Then they all come in order, which tells the lanes apart.
func TestHalfKernelsMatchTheTables(t *testing.T) {
	const longestStep = 64
	defer func(tier simd.Tier) { computesHalves = tier }(computesHalves)
	computesHalves = simd.Generic
	stride := 1
	if testing.Short() {
		stride = 251
	}
	var codes, inOrder []uint16
	for code := 0; code < 1<<16; code += stride {
		for range longestStep {
			codes = append(codes, uint16(code))
		}
		inOrder = append(inOrder, uint16(code), uint16(0x3c00+code%0x500))
	}
	codes = append(codes, inOrder[1:]...)
	for _, dt := range []dtype.DType{dtype.F16, dtype.BF16} {
		x := tensor.Must(tensor.Must(tensor.FromSlice(codes, len(codes))).Bitcast(dt))
		for _, b := range []*Builtin{{name: "Exp", one: exp, withTable: Exp.withTable}, &Sqrt, &Tanh} {
			checkHalvesOnEachTier(t, b, x)
		}
	}
}

func TestWholePowersOfHalvesMatchOnEachTier(t *testing.T) {
	stride := 1
	if testing.Short() {
		stride = 1021
	}
	var codes []uint16
	for code := 0; code < 1<<16; code += stride {
		codes = append(codes, uint16(code))
	}
	for _, dt := range []dtype.DType{dtype.F16, dtype.BF16} {
		x := tensor.Must(tensor.Must(tensor.FromSlice(codes, len(codes))).Bitcast(dt))
		for n := -16; n <= 16; n++ {
			checkHalvesOnEachTier(t, &Pow, x, tensor.Must(tensor.Full(dt, float64(n))))
		}
	}
}

// checkHalvesOnEachTier compares each tier with plain Go.
func checkHalvesOnEachTier(t *testing.T, b *Builtin, operands ...*tensor.Tensor) {
	results := func() []uint16 {
		data, _ := tensor.Data[uint16](tensor.Must(tensor.Must(b.Apply(nil, operands...)).Bitcast(dtype.U16)))
		return data
	}
	best := simd.Current()
	simd.SetTier(simd.Generic)
	want := results()
	simd.SetTier(best)
	simdtest.OnEachTier(t, func() {
		for i, got := range results() {
			if got != want[i] {
				t.Errorf("%v: %s of %v differs in element %d: %#x, want %#x", simd.Current(), b.name, operands, i, got, want[i])
				break
			}
		}
	})
}
