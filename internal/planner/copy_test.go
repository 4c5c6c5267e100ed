package planner_test

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd/simdtest"
	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// A model is a view kept the naive way: a shape, and each element's offset in row-major order.
type model struct {
	t       *tensor.Tensor
	shape   []int
	offsets []int
}

// remap gives m another shape. origin maps a new index to an old one.
func (m model) remap(t *tensor.Tensor, err error, shape []int, origin func(index []int)) model {
	next := model{t: tensor.Must(t, err), shape: shape}
	index, old := make([]int, len(shape)), make([]int, len(shape))
	for range product(shape) {
		copy(old, index)
		origin(old)
		flat := 0
		for k, n := range m.shape {
			flat = flat*n + old[k]
		}
		next.offsets = append(next.offsets, m.offsets[flat])
		for k := len(index) - 1; k >= 0; k-- {
			if index[k]++; index[k] < shape[k] {
				break
			}
			index[k] = 0
		}
	}
	return next
}

func product(shape []int) int {
	n := 1
	for _, side := range shape {
		n *= side
	}
	return n
}

// randomView lays a chain of views that ends in the given shape over the start
// or the end of memory, and returns it with the bytes under it.
func randomView(rng *rand.Rand, memory []byte, dt dtype.DType, shape []int, mayRepeat bool) (model, []byte) {
	steps, starts, padded := make([]int, len(shape)), make([]int, len(shape)), slices.Clone(shape)
	for k, n := range shape {
		steps[k] = 1
		switch choice := rng.IntN(12); {
		case choice == 0 && mayRepeat:
			steps[k], padded[k] = 0, 1
		case choice == 1 && product(padded) < 2*product(shape):
			steps[k] = 2 + rng.IntN(4)
			padded[k] = (n-1)*steps[k] + 1
		case choice == 2:
			steps[k], starts[k] = -1, n-1
		case choice == 3 && product(padded) < 2*product(shape):
			starts[k] = rng.IntN(2)
			padded[k] += 1 + rng.IntN(2)
		}
	}
	order := rng.Perm(len(shape))
	if rng.IntN(3) == 0 {
		slices.Sort(order)
	}
	stored := make([]int, len(shape))
	for k, at := range order {
		stored[at] = padded[k]
	}
	size, _ := dt.ByteSize(product(stored))
	if rng.IntN(2) == 0 {
		memory = memory[len(memory)-size:]
	} else {
		memory = memory[rng.IntN(2)*rng.IntN(9):][:size]
	}
	m := model{t: tensor.Must(tensor.FromBlob(dt, memory, stored...)), shape: stored}
	for i := range product(stored) {
		m.offsets = append(m.offsets, i)
	}
	t, err := m.t.Permute(order...)
	for k, step := range steps {
		switch t = tensor.Must(t, err); {
		case step < 0:
			t, err = t.Flip(k)
		case step > 0:
			t, err = t.Slice(k, starts[k], starts[k]+(shape[k]-1)*step+1, step)
		}
	}
	t, err = tensor.Must(t, err).BroadcastTo(shape...)
	viewed := make([]int, len(shape))
	return m.remap(t, err, shape, func(index []int) {
		copy(viewed, index)
		for k, at := range order {
			index[at] = starts[k] + viewed[k]*steps[k]
		}
	}), memory
}

func randomShape(rng *rand.Rand, most int) []int {
	shape := make([]int, rng.IntN(5)+rng.IntN(20)/19*6)
	for _, k := range rng.Perm(len(shape)) {
		shape[k] = []int{1 + rng.IntN(4), 1 + rng.IntN(20), 1 + rng.IntN(150), 1 << rng.IntN(9), 1 + rng.IntN(most)}[rng.IntN(5)]
		if len(shape) > 5 {
			shape[k] = 2 + rng.IntN(2)
		}
		shape[k] = min(shape[k], most)
		most = max(most/shape[k], 1)
	}
	return shape
}

func getBits(data []byte, first, n int) (code uint64) {
	for i := 0; i < n; {
		take := min(8-(first+i)%8, n-i)
		code |= uint64(data[(first+i)/8]>>((first+i)%8)&(1<<take-1)) << i
		i += take
	}
	return code
}

func setBits(data []byte, first, n int, code uint64) {
	for i := 0; i < n; {
		shift := (first + i) % 8
		take := min(8-shift, n-i)
		mask := byte(1<<take-1) << shift
		data[(first+i)/8] = data[(first+i)/8]&^mask | byte(code>>i)<<shift&mask
		i += take
	}
}

// naiveCopy returns the index of the first element that fails a strict cast, or -1.
func naiveCopy(dst model, dstData []byte, src model, srcData []byte, mode dtype.Mode) int {
	to, from := dst.t.DType(), src.t.DType()
	toBits, fromBits := to.Real().BitSize(), from.Real().BitSize()
	for i := range dst.offsets {
		for part := range to.BitSize() / toBits {
			var code uint64
			if part == 0 || from.IsComplex() {
				var fits bool
				code = getBits(srcData, src.offsets[i]*from.BitSize()+part*fromBits, fromBits)
				if code, fits = dtype.ConvertBits(to.Real(), from.Real(), code, mode); !fits && mode.Strict {
					return i
				}
			}
			setBits(dstData, dst.offsets[i]*to.BitSize()+part*toBits, toBits, code)
		}
	}
	return -1
}

func checkRandomCopies(t *testing.T, seed uint64, rounds, most int) {
	rng := rand.New(rand.NewPCG(seed, 4))
	arenas := [2][]byte{simdtest.Guarded(t, 16*16*most), simdtest.Guarded(t, 16*16*most)}
	for round := range rounds {
		all, shape := dtype.All(), randomShape(rng, most)
		to, from := all[rng.IntN(len(all))], all[rng.IntN(len(all))]
		if rng.IntN(2) == 0 || from.IsComplex() && !to.IsComplex() {
			to = from
		}
		opts := [][]dtype.Option{nil, nil, nil, {dtype.TowardNegative, dtype.NoSaturate}, {dtype.Strict}}[rng.IntN(5)]
		mode, _ := dtype.Resolve(to, from, opts...)
		dst, dstData := randomView(rng, arenas[0], to, shape, false)
		src, srcData := randomView(rng, arenas[min(rng.IntN(4), 1)], from, shape, true)
		noise := rand.NewChaCha8([32]byte{byte(round)})
		_, _ = noise.Read(dstData)
		_, _ = noise.Read(srcData)
		before, want := slices.Clone(dstData), slices.Clone(dstData)
		firstBad := naiveCopy(dst, want, src, srcData, mode)
		simdtest.OnEachTier(t, func() {
			err := tensor.Copy(dst.t, src.t, opts...)
			rangeErr, _ := errors.AsType[*dtype.RangeError](err)
			if firstBad >= 0 && (rangeErr == nil || rangeErr.Index != firstBad) || firstBad < 0 && (err != nil || !bytes.Equal(dstData, want)) {
				t.Fatalf("round %d: %v %v to %v %v, shape %v, options %v: error %v, first range error %d",
					round, from, src.t.Strides(), to, dst.t.Strides(), shape, opts, err, firstBad)
			}
			copy(dstData, before)
		})
	}
}

func TestRandomCopiesMatchAnIndexLoop(t *testing.T) {
	if testing.Short() {
		checkRandomCopies(t, 1, 500, 3000)
		return
	}
	checkRandomCopies(t, 1, 3000, 8000)
}

func TestRandomCopiesOnThreads(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	if testing.Short() {
		checkRandomCopies(t, 2, 12, 200_000)
		return
	}
	checkRandomCopies(t, 2, 60, 600_000)
}

// Each move kernel runs at every size of element and near every multiple of its tile.
func TestEveryTransposeShape(t *testing.T) {
	sides := []int{1, 2, 3, 4, 5, 8, 9, 15, 16, 17, 33, 64, 67, 140}
	in, out := simdtest.Guarded(t, 140*140*16), simdtest.Guarded(t, 140*140*16)
	_, _ = rand.NewChaCha8([32]byte{}).Read(in)
	simdtest.EachTier(t, func(t *testing.T) {
		for _, dt := range []dtype.DType{dtype.U8, dtype.F16, dtype.F32, dtype.I64, dtype.C128} {
			size := dt.BitSize() / 8
			for _, rows := range sides {
				for _, columns := range sides {
					from, to := in[len(in)-rows*columns*size:], out[len(out)-rows*columns*size:]
					src := tensor.Must(tensor.Must(tensor.FromBlob(dt, from, rows, columns)).Transpose(0, 1))
					if err := tensor.Copy(tensor.Must(tensor.FromBlob(dt, to, columns, rows)), src); err != nil {
						t.Fatal(err)
					}
					for i := range rows * columns {
						if !bytes.Equal(to[i*size:][:size], from[(i%rows*columns+i/rows)*size:][:size]) {
							t.Fatalf("%v %d by %d: element %d is wrong", dt, rows, columns, i)
						}
					}
				}
			}
		}
	})
}

func TestLargeCopiesStream(t *testing.T) {
	if testing.Short() {
		t.Skip("moves 100 MB")
	}
	for _, shape := range [][2]int{{2560, 2048}, {2501, 2003}} {
		rows, columns := shape[0], shape[1]
		values := make([]int32, rows*columns)
		for i := range values {
			values[i] = int32(i)
		}
		src := tensor.Must(tensor.FromSlice(values, rows, columns))
		for _, dt := range []dtype.DType{dtype.I32, dtype.U16} {
			for _, c := range []struct {
				view *tensor.Tensor
				want func(i int) int
			}{
				{src, func(i int) int { return i }},
				{tensor.Must(src.Transpose(0, 1)), func(i int) int { return i%rows*columns + i/rows }},
				{tensor.Must(src.Slice(0, math.MaxInt, math.MinInt, -1)), func(i int) int { return (rows-1-i/columns)*columns + i%columns }},
				{tensor.Must(tensor.Must(src.Narrow(1, 3, 1)).BroadcastTo(rows, columns)), func(i int) int { return i/columns*columns + 3 }},
			} {
				data, _ := tensor.Must(c.view.Cast(dt)).Bytes()
				halves, width := view.Reinterpret[uint16](data), dt.BitSize()/16
				for i := 0; i < len(values); i += 3 {
					if want := c.want(i); halves[i*width] != uint16(want) || width == 2 && halves[2*i+1] != uint16(want>>16) {
						t.Fatalf("%v with strides %v to %v: element %d is wrong", shape, c.view.Strides(), dt, i)
					}
				}
			}
		}
	}
}

func TestSmallCopiesAllocateNothing(t *testing.T) {
	if simdtest.Race {
		t.Skip("the race detector makes pools drop what they hold")
	}
	for _, pair := range [][2]dtype.DType{{dtype.F32, dtype.F32}, {dtype.F32, dtype.F16}, {dtype.I4, dtype.F4E2M1}, {dtype.U8, dtype.F8E5M2}} {
		for _, side := range []int{3, 100} {
			src := tensor.Must(tensor.Must(tensor.Zeros(pair[0], side, 5, side)).Permute(2, 1, 0))
			dst := tensor.Must(tensor.Zeros(pair[1], side, 5, side))
			if n := testing.AllocsPerRun(5, func() { _ = tensor.Copy(dst, src) }); n != 0 {
				t.Errorf("%v with sides of %d: %v allocations", pair, side, n)
			}
		}
	}
}
