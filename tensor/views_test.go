package tensor_test

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tensorbuf/tensorbuf/buffer"
	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// model is a view by its definition: the place in storage of each element, in row-major order.
type model struct{ shape, places []int }

// derive builds a model of the given shape, in which source says where each index is in m.
func (m model) derive(shape []int, source func(index []int) []int) model {
	count := 1
	for _, n := range shape {
		count *= n
	}
	out := model{shape: shape}
	for flat := range count {
		index := make([]int, len(shape))
		for axis := len(shape) - 1; axis >= 0; axis-- {
			index[axis], flat = flat%shape[axis], flat/shape[axis]
		}
		at := 0
		for axis, i := range source(index) {
			at = at*m.shape[axis] + i
		}
		out.places = append(out.places, m.places[at])
	}
	return out
}

// pick keeps n entries of an axis, step apart.
func (m model) pick(axis, start, n, step int) model {
	shape := slices.Clone(m.shape)
	shape[axis] = n
	return m.derive(shape, func(index []int) []int {
		index[axis] = start + index[axis]*step
		return index
	})
}

func (m model) permute(order []int) model {
	shape := make([]int, len(order))
	for i, axis := range order {
		shape[i] = m.shape[axis]
	}
	return m.derive(shape, func(index []int) []int {
		source := make([]int, len(order))
		for i, axis := range order {
			source[axis] = index[i]
		}
		return source
	})
}

// randomView takes one random step on a tensor and on its model.
func randomView(r *rand.Rand, x *tensor.Tensor, m model) (*tensor.Tensor, model) {
	rank, shape := len(m.shape), slices.Clone(m.shape)
	if rank == 0 || r.IntN(6) == 0 {
		at := r.IntN(rank + 1)
		return must(x.Unsqueeze(at - r.IntN(2)*(rank+1))), model{slices.Insert(shape, at, 1), m.places}
	}
	axis := r.IntN(rank)
	named, size := axis-r.IntN(2)*rank, shape[axis]
	start := r.IntN(max(size, 1))
	switch op := r.IntN(9); {
	case op == 0:
		order := r.Perm(rank)
		return must(x.Permute(order...)), m.permute(order)
	case op == 1:
		order := slices.Sorted(slices.Values(r.Perm(rank)))
		order[0], order[axis] = axis, 0
		return must(x.Transpose(named, 0)), m.permute(order)
	case op == 2:
		return must(x.Flip(named)), m.pick(axis, size-1, size, -1)
	case op == 3:
		return must(x.Slice(named, start, size, 2)), m.pick(axis, start, (size-start+1)/2, 2)
	case op == 4:
		return must(x.Split(named, -1, size-start))[1], m.pick(axis, start, size-start, 1)
	case op == 5 && size > 0:
		return must(x.Select(named, start-size)), model{slices.Delete(shape, axis, axis+1), m.pick(axis, start, 1, 1).places}
	case op == 6 && size == 1:
		return must(x.Squeeze(named)), model{slices.Delete(shape, axis, axis+1), m.places}
	case size == 1:
		shape[axis] = 2
		return must(x.BroadcastTo(shape...)), m.pick(axis, 0, 2, 0)
	default:
		n := r.IntN(size - start + 1)
		return must(x.Narrow(named, start, n)), m.pick(axis, start, n, 1)
	}
}

// moveBits copies element j of src to element i of dst, one bit at a time.
func moveBits(dst []byte, i int, src []byte, j, width int) {
	for b := range width {
		to, from := i*width+b, j*width+b
		dst[to/8] = dst[to/8]&^(1<<(to%8)) | src[from/8]>>(from%8)&1<<(to%8)
	}
}

func TestChainsOfViewsMatchTheirDefinitions(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 4))
	for _, dt := range dtype.All() {
		for range 40 {
			width := dt.BitSize()
			storage := make([]byte, 1+120*width/8)[1:] // Misaligned.
			for i := range storage {
				storage[i] = byte(r.Uint32())
			}
			m := model{shape: []int{2, 3, 1, 1, 4, 5}}
			for i := range 120 {
				m.places = append(m.places, i)
			}
			x := must(tensor.FromBlob(dt, storage, m.shape...))
			for range r.IntN(7) {
				x, m = randomView(r, x, m)
			}
			checkReads(t, x, m, storage)
			checkWrites(t, x, m, storage)
		}
	}
}

func checkReads(t *testing.T, x *tensor.Tensor, m model, storage []byte) {
	t.Helper()
	width := x.DType().BitSize()
	want := make([]byte, (len(m.places)*width+7)/8)
	for i, place := range m.places {
		moveBits(want, i, storage, place, width)
	}
	dirty := bytes.Repeat([]byte{0xFF}, len(want))
	clone := must(x.Clone())
	if !slices.Equal(x.Shape(), m.shape) || !bytes.Equal(must(clone.Bytes()), want) ||
		!bytes.Equal(must(x.AppendBytes(dirty[:0], binary.LittleEndian)), want) ||
		!bytes.Equal(must(must(x.Flatten()).AppendBytes(nil, binary.NativeEndian)), want) ||
		!must(tensor.Identical(x, clone)) {
		t.Fatalf("%v with strides %v: want shape %v and places %v", x, x.Strides(), m.shape, m.places)
	}
}

func checkWrites(t *testing.T, x *tensor.Tensor, m model, storage []byte) {
	t.Helper()
	one := must(must(tensor.Ones(x.DType())).Bytes())
	want := slices.Clone(storage)
	repeats := len(slices.Compact(slices.Sorted(slices.Values(m.places)))) < len(m.places)
	if !repeats {
		for _, place := range m.places {
			moveBits(want, place, one, 0, x.DType().BitSize())
		}
	}
	if err := tensor.Fill(x, 1.0); (err != nil) != repeats || !bytes.Equal(storage, want) {
		t.Fatalf("Fill of %v %v with strides %v: %v, got %x, want %x", x.DType(), m.shape, x.Strides(), err, storage, want)
	}
}

func TestReshapeCopiesOnlyWhenItMust(t *testing.T) {
	data := []int8{0, 1, 2, 3, 4, 5, 6, 7}
	columns := must(must(tensor.FromSlice(data, 4, -1)).Transpose(0, 1))
	shared, copied := must(columns.Reshape(2, 2, 2)), must(columns.Reshape(4, 2))
	data[0] = 9
	wantValues(t, shared, []int8{9, 2, 4, 6, 1, 3, 5, 7}, 2, 2, 2)
	wantValues(t, copied, []int8{0, 2, 4, 6, 1, 3, 5, 7}, 4, 2)
	wantValues(t, must(must(shared.Flip()).View(2, 4)), []int8{7, 5, 3, 1, 6, 4, 2, 9}, 2, 4)
	wantValues(t, must(must(tensor.FromSlice(data, 1, 8, 1)).Squeeze()), data, 8)
	if must(copied.Contiguous()) != copied || !must(columns.Contiguous()).IsContiguous() {
		t.Error("Contiguous copied a contiguous tensor, or did not pack a view")
	}
}

func TestBitcast(t *testing.T) {
	x := must(tensor.FromSlice([]uint8{0x10, 0x32, 0x54, 0x76, 0x98, 0xBA, 0xDC, 0xFE}, 2, 4))
	middle := must(must(x.Narrow(1, 1, 2)).Flip(0))
	wantValues(t, must(middle.Bitcast(dtype.U16)), []uint16{0xDCBA, 0x5432}, 2, 1)
	wantValues(t, must(middle.Bitcast(dtype.U4)), []uint8{0xA, 0xB, 0xC, 0xD, 2, 3, 4, 5}, 2, 4)
	wantValues(t, must(must(middle.Transpose(0, 1)).Bitcast(dtype.I8)), []int8{-70, 50, -36, 84}, 2, 2)
	wantValues(t, must(must(x.Narrow(0, 0, 0)).Bitcast(dtype.U32)), []uint32{}, 0, 1)
	nibbles := must(must(must(x.Flatten()).Bitcast(dtype.U4)).Narrow(0, 3, 1))
	wantValues(t, must(nibbles.Bitcast(dtype.U2)), []uint8{3, 0}, 2)
	sixes := must(must(must(x.Select(0, 1)).Narrow(0, 0, 3)).Bitcast(dtype.F6E2M3))
	wantValues(t, sixes, []float32{4, -1.25, 1.375, -3.75}, 4) // 0xDCBA98 is 18, 2A, 0B, 37.
}

func TestFromBuffer(t *testing.T) {
	b := must(buffer.FromBlob(dtype.I8, []int8{0, 1, 2, 3, 4, 5, 6, 7}))
	wantValues(t, must(tensor.FromBuffer(b, 2, []int{2, 2}, nil)), []int8{2, 3, 4, 5}, 2, 2)
	wantValues(t, must(tensor.FromBuffer(b, 7, []int{2, 2}, []int{-7, 0})), []int8{7, 7, 0, 0}, 2, 2)
	wantValues(t, must(tensor.FromBuffer(b, 8, []int{0}, nil)), []int8{}, 0)
	// These strides interleave, but no two indices meet, so a write is allowed.
	woven := must(tensor.FromBuffer(b, 0, []int{3, 2}, []int{2, 3}))
	if err := tensor.Fill(woven, 9); err != nil || !bytes.Equal(must(b.Bytes()), []byte{9, 1, 9, 9, 9, 9, 6, 9}) {
		t.Errorf("got %v, %v", must(b.Bytes()), err)
	}
}

func wantValues[T dtype.Element](t *testing.T, x *tensor.Tensor, want []T, shape ...int) {
	t.Helper()
	if got := must(tensor.ToSlice[T](x)); !slices.Equal(got, want) || !slices.Equal(x.Shape(), shape) {
		t.Errorf("got %v of shape %v, want %v of shape %v", got, x.Shape(), want, shape)
	}
}
