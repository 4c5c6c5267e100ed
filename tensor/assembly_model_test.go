package tensor_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/buffer"
	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd/simdtest"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// A laidOut is a tensor on wrapped memory, with the place of each element there.
type laidOut struct {
	*tensor.Tensor
	store  []byte
	places []int
}

// An origin is where one element of a result comes from.
type origin struct {
	from  *laidOut
	index int
}

// A trial draws the operands of one call. With a store, they all overlap.
type trial struct {
	*rand.Rand
	store []byte
	large bool
}

func volumeOf(shape []int) int {
	n := 1
	for _, size := range shape {
		n *= size
	}
	return n
}

func (r trial) noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(r.Uint32()), byte(r.Uint32())}).Read(data)
	return data
}

func (r trial) dtype() dtype.DType { return dtype.All()[r.IntN(len(dtype.All()))] }

// sourceFor returns a dtype that can be cast to dt: often dt itself.
func (r trial) sourceFor(dt dtype.DType) dtype.DType {
	if from := r.dtype(); !dt.IsComplex() && !from.IsComplex() && r.IntN(2) == 0 {
		return from
	}
	return dt
}

func (r trial) shape(least int) []int {
	shape := make([]int, least+r.IntN(4-least))
	for i := range shape {
		shape[i] = []int{0, 1, 1, 2, 2, 3, 3, 4, 5, 8, 8}[r.IntN(11)]
	}
	if len(shape) > 0 && r.IntN(4) == 0 {
		shape[len(shape)-1] = []int{16, 37, 264}[r.IntN(3)]
	}
	if r.large {
		shape = [][]int{{40000}, {5000, 8}, {3, 13001}, {24, 5, 304}}[r.IntN(4)]
	}
	return shape
}

// tensor returns random bits, often row-major, and otherwise permuted, flipped and with gaps.
func (r trial) tensor(dt dtype.DType, shape []int) *laidOut {
	strides, offset, room, wild := make([]int, len(shape)), r.IntN(2)*r.IntN(9), 1, r.IntN(3)-1
	order := r.Perm(len(shape))
	if wild < 1 {
		slices.SortFunc(order, func(a, b int) int { return b - a })
	}
	odd := r.IntN(2) == 0
	for _, axis := range order {
		if odd && r.IntN(3) == 0 {
			room += 1 + r.IntN(2)
		}
		strides[axis], room = room, room*max(shape[axis], 1)
		if odd && r.IntN(5) == 0 {
			offset, strides[axis] = offset+room-strides[axis], -strides[axis]
		}
	}
	x := &laidOut{store: r.store, places: []int{offset}}
	if size := ((room+9)*dt.BitSize() + 7) / 8; size > len(x.store) {
		x.store = r.noise(size + 1)[r.IntN(2):]
	}
	b := must(buffer.Wrap(dt, unsafe.Pointer(&x.store[0]), room+9, nil))
	x.Tensor = must(tensor.FromBuffer(b, offset, shape, strides))
	for axis, size := range shape {
		next := make([]int, 0, len(x.places)*size)
		for _, place := range x.places {
			for i := range size {
				next = append(next, place+i*strides[axis])
			}
		}
		x.places = next
	}
	return x
}

// code returns one real part of an element.
func (x *laidOut) code(index, part int) (code uint64) {
	width := x.DType().Real().BitSize()
	for b := 0; b < width; b += 2 {
		at := x.places[index]*x.DType().BitSize() + part*width + b
		code |= uint64(x.store[at/8]>>(at%8)&3) << b
	}
	return code
}

func putCode(store []byte, at, width int, code uint64) {
	for b := 0; b < width; b, at = b+2, at+2 {
		store[at/8] = store[at/8]&^(3<<(at%8)) | byte(code>>b&3)<<(at%8)
	}
}

// check holds a call to its origins, and to every bit around dst.
func (r trial) check(t *testing.T, dst *laidOut, origins []origin, call func(opts ...dtype.Option) error) {
	t.Helper()
	opts := [][]dtype.Option{nil, nil, nil, {dtype.TowardNegative}, {dtype.Strict}}[r.IntN(5)]
	want, to, firstBad := slices.Clone(dst.store), dst.DType(), -1
	for i, o := range origins {
		from, width := o.from.DType(), to.Real().BitSize()
		for part := range to.BitSize() / width {
			code, fits := o.from.code(o.index, part), true
			if from != to {
				mode := must(dtype.Resolve(to, from, opts...))
				code, fits = dtype.ConvertBits(to, from, code, mode)
				fits = fits || !mode.Strict
			}
			if !fits && firstBad < 0 {
				firstBad = i
			}
			putCode(want, dst.places[i]*to.BitSize()+part*width, width, code)
		}
	}
	err := call(opts...)
	if e, is := errors.AsType[*dtype.RangeError](err); is && e.Index == firstBad {
		return
	}
	if err != nil || firstBad >= 0 || !bytes.Equal(dst.store, want) {
		t.Fatalf("into %v %v, strides %v, options %v: error %v, first range error %d, right bits %v",
			to, dst.Shape(), dst.Strides(), opts, err, firstBad, bytes.Equal(dst.store, want))
	}
}

// eachTrial runs many small trials, and a few that are large enough for threads.
func eachTrial(t *testing.T, run func(t *testing.T, r trial)) {
	seed, small, large := uint64(0), 400, 3
	if testing.Short() {
		small, large = 60, 1
	}
	simdtest.EachTier(t, func(t *testing.T) {
		for i := range small + large {
			seed++
			r := trial{Rand: rand.New(rand.NewPCG(seed, 4)), large: i >= small}
			if r.IntN(5) == 0 {
				r.store = r.noise(4096)
			}
			run(t, r)
		}
	})
}
