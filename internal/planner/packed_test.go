package planner_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd/simdtest"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// steppedRows lays rows with any step, or with one value each, over noise that ends where memory does.
func steppedRows(rng *rand.Rand, memory []byte, dt dtype.DType, rows, n, step int) (model, []byte) {
	reach := (n - 1) * max(step, -step)
	first := rng.IntN(2) * rng.IntN(3)
	pitch := first + reach + 1
	if rng.IntN(2) == 0 {
		pitch = (pitch + 3) &^ 3
	}
	size, _ := dt.ByteSize(rows * pitch)
	memory = memory[len(memory)-size:]
	_, _ = rand.NewChaCha8([32]byte{byte(rng.Uint32())}).Read(memory)
	t := tensor.Must(tensor.Must(tensor.FromBlob(dt, memory, rows, pitch)).Slice(1, first, first+reach+1, max(step, -step, 1)))
	if step < 0 {
		t, first = tensor.Must(t.Flip(1)), first+reach
	}
	m := model{t: tensor.Must(t.BroadcastTo(rows, n)), shape: []int{rows, n}}
	for i := range rows * n {
		m.offsets = append(m.offsets, i/n*pitch+first+i%n*step)
	}
	return m, memory
}

var packedAndWhole = []dtype.DType{dtype.I4, dtype.I4, dtype.I4, dtype.U2, dtype.F6E2M3, dtype.Bool, dtype.F16, dtype.F32, dtype.I64, dtype.C128}

func TestSteppedAndBroadcastRows(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	in, out := simdtest.Guarded(t, 16<<20), simdtest.Guarded(t, 4<<20)
	rounds := 2000
	if testing.Short() {
		rounds = 300
	}
	for round := range rounds {
		from := packedAndWhole[rng.IntN(len(packedAndWhole))]
		to, rows, n := from, 1+rng.IntN(5), 1+rng.IntN([]int{20, 600}[rng.IntN(2)])
		if rng.IntN(4) == 0 && !from.IsComplex() {
			to = packedAndWhole[rng.IntN(len(packedAndWhole))]
		}
		if round%100 == 0 && !testing.Short() && max(to.BitSize(), from.BitSize()) <= 32 { // several boxes, the last a narrow one
			rows, n = 2, 1<<17+rng.IntN(3)
		}
		dst, dstData := steppedRows(rng, out, to, rows, n, []int{1, 1, 1, 1, 3}[rng.IntN(5)])
		src, srcData := steppedRows(rng, in, from, rows, n, []int{0, 0, 1, -1, -1, 2, 2, -2, 3, 4, 7}[rng.IntN(11)])
		before, want := slices.Clone(dstData), slices.Clone(dstData)
		mode, _ := dtype.Resolve(to, from)
		naiveCopy(dst, want, src, srcData, mode)
		simdtest.OnEachTier(t, func() {
			if err := tensor.Copy(dst.t, src.t); err != nil || !bytes.Equal(dstData, want) {
				t.Fatalf("round %d: %v %v to %v %v, shape %v: error %v", round, from, src.t.Strides(), to, dst.t.Strides(), dst.shape, err)
			}
			copy(dstData, before)
		})
	}
}

func TestTakeOfPackedElements(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	in, out := simdtest.Guarded(t, 1<<20), simdtest.Guarded(t, 1<<20)
	for round := range 100 {
		dt, axis := []dtype.DType{dtype.I4, dtype.U2, dtype.F6E2M3}[round%3], rng.IntN(2)
		src, srcData := steppedRows(rng, in, dt, 1+rng.IntN(6), 1+rng.IntN(400), []int{1, 1, 1, -1, 0, 2}[rng.IntN(6)])
		shape := slices.Clone(src.shape)
		shape[axis] = 1 + rng.IntN([]int{4, 4 + 100*axis}[rng.IntN(2)])
		indices := make([]int64, shape[axis])
		for i := range indices {
			indices[i] = int64(rng.IntN(src.shape[axis]))
		}
		dst, dstData := steppedRows(rng, out, dt, shape[0], shape[1], 1)
		before, want := slices.Clone(dstData), slices.Clone(dstData)
		mode, _ := dtype.Resolve(dt, dt)
		naiveCopy(dst, want, src.remap(src.t, nil, shape, func(index []int) { index[axis] = int(indices[index[axis]]) }), srcData, mode)
		simdtest.OnEachTier(t, func() {
			err := tensor.TakeInto(dst.t, src.t, axis, tensor.Must(tensor.FromSlice(indices, -1)))
			if err != nil || !bytes.Equal(dstData, want) {
				t.Fatalf("round %d: %v %v %v along axis %d: error %v", round, dt, src.shape, src.t.Strides(), axis, err)
			}
			copy(dstData, before)
		})
	}
}
