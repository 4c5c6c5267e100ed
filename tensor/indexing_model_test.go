package tensor_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// These tests hold the indexing calls to plain loops, on the random dtypes, layouts and overlaps of a trial.

// eachIndexingTrial is eachTrial with more large trials, since each axis and density takes another path.
func eachIndexingTrial(t *testing.T, run func(t *testing.T, r trial)) {
	eachTrial(t, run)
	if testing.Short() {
		return
	}
	for seed := range uint64(12) {
		run(t, trial{Rand: rand.New(rand.NewPCG(seed, 5)), large: true})
	}
}

func (r trial) dtypeThat(is func(dtype.DType) bool) dtype.DType {
	for {
		if dt := r.dtype(); is(dt) {
			return dt
		}
	}
}

// coordinatesOf turns a row-major index into one for each axis.
func coordinatesOf(index int, shape []int) []int {
	at := make([]int, len(shape))
	for axis, size := range slices.Backward(shape) {
		at[axis], index = index%size, index/size
	}
	return at
}

// indexIn is the reverse of coordinatesOf, for a shape that is broadcast.
func indexIn(at, shape []int) (index int) {
	for axis, size := range shape {
		index = index*size + at[len(at)-len(shape)+axis]%size
	}
	return index
}

func resized(shape []int, axis, size int) []int {
	shape = slices.Clone(shape)
	shape[axis] = size
	return shape
}

// squashed sets some axes to 1, but not the one that it is to keep.
func (r trial) squashed(shape []int, keep int) []int {
	shape = slices.Clone(shape)
	for axis := range shape {
		if axis != keep && r.IntN(6) == 0 {
			shape[axis] = 1
		}
	}
	return shape
}

// goodIndices returns indices for an axis of some size, and the entries that they name.
func (r trial) goodIndices(shape []int, size int) (*laidOut, []int) {
	dt := dtype.I64
	if r.IntN(2) == 0 {
		dt = r.dtypeThat(dtype.DType.IsInteger)
	}
	x, entries, most := r.tensor(dt, shape), make([]int, volumeOf(shape)), 1<<min(dt.BitSize()-1, 30)
	for i := range entries {
		index := r.IntN(min(size, most))
		if entries[i] = index; dt.IsSigned() && r.IntN(3) == 0 {
			index, entries[i] = ^index, size+^index
		}
		putCode(x.store, x.places[i]*dt.BitSize(), dt.BitSize(), uint64(index))
	}
	return x, entries
}

// sparse zeroes a random share of the elements.
func (r trial) sparse(x *laidOut) *laidOut {
	share, width := []float64{0, 0.02, 0.5, 0.99, 1}[r.IntN(5)], x.DType().BitSize()
	for _, place := range x.places {
		if r.Float64() < share {
			putCode(x.store, place*width, width, 0)
		}
	}
	return x
}

func (x *laidOut) isTrue(index int) bool {
	dt := x.DType()
	for part := range dt.BitSize() / dt.Real().BitSize() {
		wide, _ := dtype.ConvertBits(dtype.F64, dt.Real(), x.code(index, part), must(dtype.Resolve(dtype.F64, dt.Real())))
		if wide<<1 != 0 {
			return true
		}
	}
	return false
}

// originsAmong returns origins for values that the test has computed.
func originsAmong[T dtype.Element](values []T) []origin {
	t := must(tensor.FromSlice(values, len(values)))
	from, origins := &laidOut{Tensor: t, store: must(t.Bytes())}, make([]origin, len(values))
	for i := range values {
		from.places, origins[i] = append(from.places, i), origin{from, i}
	}
	return origins
}

// prefix returns the first n entries of an axis.
func (x *laidOut) prefix(axis, n int) *laidOut {
	part := &laidOut{Tensor: must(x.Narrow(axis, 0, n)), store: x.store}
	for i := range part.Len() {
		part.places = append(part.places, x.places[indexIn(coordinatesOf(i, part.Shape()), x.Shape())])
	}
	return part
}

// checkResult holds a call that allocates to its origins.
func checkResult(t *testing.T, got *tensor.Tensor, dt dtype.DType, shape []int, origins []origin) {
	t.Helper()
	width := dt.Real().BitSize()
	want := make([]byte, (len(origins)*dt.BitSize()+7)/8)
	for i, o := range origins {
		for part := range dt.BitSize() / width {
			putCode(want, i*dt.BitSize()+part*width, width, o.from.code(o.index, part))
		}
	}
	if got.DType() != dt || !slices.Equal(got.Shape(), shape) || !bytes.Equal(must(got.Bytes()), want) {
		t.Fatalf("got %v, want %v %v", got, dt, shape)
	}
}

// checkPlain is check for a call that takes no options. The origins are cast by default, and later ones win.
func checkPlain(t *testing.T, dst *laidOut, targets []int, origins []origin, call func() error) {
	t.Helper()
	want, to := slices.Clone(dst.store), dst.DType()
	width := to.Real().BitSize()
	for i, o := range origins {
		target, from := i, o.from.DType()
		if targets != nil {
			target = targets[i]
		}
		for part := range to.BitSize() / width {
			var code uint64
			if part == 0 || from.IsComplex() {
				code = o.from.code(o.index, part)
			}
			if from != to {
				code, _ = dtype.ConvertBits(to.Real(), from.Real(), code, must(dtype.Resolve(to, from)))
			}
			putCode(want, dst.places[target]*to.BitSize()+part*width, width, code)
		}
	}
	if err := call(); err != nil || !bytes.Equal(dst.store, want) {
		t.Fatalf("into %v %v, strides %v: error %v, right bits %v", to, dst.Shape(), dst.Strides(), err, bytes.Equal(dst.store, want))
	}
}

// alongTrial draws a tensor and indices. For each index, once they are broadcast to shape, it returns the element named.
func (r trial) alongTrial(dt dtype.DType) (x, indices *laidOut, axis int, shape, named []int) {
	shape = r.shape(1)
	axis = r.IntN(len(shape))
	size := []int{1, 2, 5, 9, max(shape[axis], 1)}[r.IntN(5)]
	x = r.tensor(dt, r.squashed(resized(shape, axis, size), axis))
	indices, entries := r.goodIndices(r.squashed(shape, axis), size)
	for i := range shape {
		if i != axis && x.Dim(i) == 1 {
			shape[i] = indices.Dim(i)
		}
	}
	for i, own, theirs := 0, x.Shape(), indices.Shape(); i < volumeOf(shape); i++ {
		at := coordinatesOf(i, shape)
		at[axis] = entries[indexIn(at, theirs)]
		named = append(named, indexIn(at, own))
	}
	return x, indices, axis, shape, named
}

func TestTakeAlongMatchesAPlainLoop(t *testing.T) {
	eachIndexingTrial(t, func(t *testing.T, r trial) {
		dt := r.dtype()
		x, indices, axis, shape, named := r.alongTrial(r.sourceFor(dt))
		var origins []origin
		for _, i := range named {
			origins = append(origins, origin{x, i})
		}
		checkResult(t, must(tensor.TakeAlong(x.Tensor, axis-len(shape), indices.Tensor)), x.DType(), shape, origins)
		dst := r.tensor(dt, shape)
		r.check(t, dst, origins, func(opts ...dtype.Option) error {
			return tensor.TakeAlongInto(dst.Tensor, x.Tensor, axis, indices.Tensor, opts...)
		})
	})
}

func TestPutAlongMatchesAPlainLoop(t *testing.T) {
	eachIndexingTrial(t, func(t *testing.T, r trial) {
		dst, indices, axis, shape, named := r.alongTrial(r.dtype())
		values := r.tensor(r.sourceFor(dst.DType()), r.squashed(shape, -1)[r.IntN(2)*r.IntN(len(shape)+1):])
		var origins []origin
		for i := range named {
			origins = append(origins, origin{values, indexIn(coordinatesOf(i, shape), values.Shape())})
		}
		checkPlain(t, dst, named, origins, func() error { return tensor.PutAlong(dst.Tensor, axis, indices.Tensor, values.Tensor) })
	})
}

func TestNonZeroMatchesAPlainLoop(t *testing.T) {
	eachIndexingTrial(t, func(t *testing.T, r trial) {
		shape := r.shape(0)
		x, n := r.sparse(r.tensor([]dtype.DType{dtype.Bool, r.dtype()}[r.IntN(2)], shape)), 0
		var want []int64
		for i := range x.Len() {
			if x.isTrue(i) {
				n++
				for _, index := range coordinatesOf(i, shape) {
					want = append(want, int64(index))
				}
			}
		}
		checkResult(t, must(tensor.NonZero(x.Tensor)), dtype.I64, []int{n, len(shape)}, originsAmong(want))
		dst := r.tensor([]dtype.DType{dtype.I64, dtype.I32, dtype.U16}[r.IntN(3)], []int{n + r.IntN(3), len(shape)})
		checkPlain(t, dst.prefix(0, n), nil, originsAmong(want), func() error {
			got, err := tensor.NonZeroInto(dst.Tensor, x.Tensor)
			if got != n {
				t.Errorf("counted %d, want %d", got, n)
			}
			return err
		})
	})
}

func TestCompressMatchesAPlainLoop(t *testing.T) {
	eachIndexingTrial(t, func(t *testing.T, r trial) {
		dt, shape := r.dtype(), r.shape(1)
		x, axis := r.tensor(r.sourceFor(dt), shape), r.IntN(len(shape))
		mask := r.sparse(r.tensor([]dtype.DType{dtype.Bool, r.dtype()}[r.IntN(2)], []int{max(shape[axis]-r.IntN(2)*r.IntN(3), 0)}))
		var kept []int
		for i := range mask.Len() {
			if mask.isTrue(i) {
				kept = append(kept, i)
			}
		}
		var origins []origin
		result := resized(shape, axis, len(kept))
		for i := range volumeOf(result) {
			at := coordinatesOf(i, result)
			at[axis] = kept[at[axis]]
			origins = append(origins, origin{x, indexIn(at, shape)})
		}
		checkResult(t, must(tensor.Compress(x.Tensor, axis-len(shape), mask.Tensor)), x.DType(), result, origins)
		dst := r.tensor(dt, resized(shape, axis, len(kept)+r.IntN(3)))
		r.check(t, dst.prefix(axis, len(kept)), origins, func(opts ...dtype.Option) error {
			got, err := tensor.CompressInto(dst.Tensor, x.Tensor, axis, mask.Tensor, opts...)
			if got != len(kept) {
				t.Errorf("counted %d, want %d", got, len(kept))
			}
			return err
		})
	})
}

// bitOrder returns an order, and what to XOR with an element's place among eight to get its bit.
func (r trial) bitOrder() (_ []tensor.BitOrder, flip int) {
	i := r.IntN(3)
	return [][]tensor.BitOrder{nil, {tensor.BigBitOrder}, {tensor.LittleBitOrder}}[i], []int{7, 7, 0}[i]
}

func TestPackBitsMatchesAPlainLoop(t *testing.T) {
	eachIndexingTrial(t, func(t *testing.T, r trial) {
		shape := r.shape(1)
		axis := r.IntN(len(shape))
		shape[axis] += r.IntN(2) * r.IntN(20)
		x := r.sparse(r.tensor([]dtype.DType{dtype.Bool, r.dtypeThat(dtype.DType.IsInteger)}[r.IntN(2)], shape))
		order, flip := r.bitOrder()
		packed := resized(shape, axis, (shape[axis]+7)/8)
		want := make([]uint8, volumeOf(packed))
		for i := range x.Len() {
			if at := coordinatesOf(i, shape); x.isTrue(i) {
				bit := at[axis]%8 ^ flip
				at[axis] /= 8
				want[indexIn(at, packed)] |= 1 << bit
			}
		}
		checkResult(t, must(tensor.PackBits(x.Tensor, axis-len(shape), order...)), dtype.U8, packed, originsAmong(want))
		dst := r.tensor([]dtype.DType{dtype.U8, dtype.I8}[r.IntN(2)], packed)
		checkPlain(t, dst, nil, originsAmong(want), func() error { return tensor.PackBitsInto(dst.Tensor, x.Tensor, axis, order...) })
	})
}

func TestUnpackBitsMatchesAPlainLoop(t *testing.T) {
	eachIndexingTrial(t, func(t *testing.T, r trial) {
		shape := r.shape(1)
		axis := r.IntN(len(shape))
		packed := resized(shape, axis, max(shape[axis]/8+r.IntN(3)-r.IntN(2), 0))
		x := r.tensor([]dtype.DType{dtype.U8, dtype.I8}[r.IntN(2)], packed)
		order, flip := r.bitOrder()
		want := make([]bool, volumeOf(shape))
		for i := range want {
			at := coordinatesOf(i, shape)
			bit := at[axis]%8 ^ flip
			at[axis] /= 8
			want[i] = at[axis] < packed[axis] && x.code(indexIn(at, packed), 0)>>bit&1 != 0
		}
		count := shape[axis]
		if spare := 8*packed[axis] - count; spare >= 0 && r.IntN(2) == 0 {
			count = []int{tensor.AllBits, -spare}[min(spare, 1)]
		}
		checkResult(t, must(tensor.UnpackBits(x.Tensor, axis-len(shape), count, order...)), dtype.Bool, shape, originsAmong(want))
		dst := r.tensor([]dtype.DType{dtype.Bool, r.dtype()}[r.IntN(2)], shape)
		checkPlain(t, dst, nil, originsAmong(want), func() error { return tensor.UnpackBitsInto(dst.Tensor, x.Tensor, axis, order...) })
	})
}

func TestArangeMatchesAPlainLoop(t *testing.T) {
	eachIndexingTrial(t, func(t *testing.T, r trial) {
		dt, n := r.dtype(), volumeOf(r.shape(0))
		draw := func() int { return int(r.Uint64()) >> (2 + r.IntN(62)) }
		start, step := draw(), draw()/(n+1)|1
		want, fits := make([]int64, n), true
		for i := range want {
			want[i] = int64(start + i*step)
			if dt.IsInteger() || dt == dtype.Bool {
				code, _ := dtype.ConvertBits(dt, dtype.I64, uint64(want[i]), must(dtype.Resolve(dt, dtype.I64)))
				back, _ := dtype.ConvertBits(dtype.I64, dt, code, must(dtype.Resolve(dtype.I64, dt)))
				fits = fits && int64(back) == want[i] && (want[i] >= 0 || dt.IsSigned())
			}
		}
		dst, stop := r.tensor(dt, []int{n}), start+n*step-step/2
		got, err := tensor.Arange(dt, start, stop, step)
		if !fits {
			wantRefusal(t, dst.Tensor, dtype.ErrRange, "cannot hold", func() error { return err })
			wantRefusal(t, dst.Tensor, dtype.ErrRange, "cannot hold", func() error { return tensor.ArangeInto(dst.Tensor, start, stop, step) })
			return
		}
		checkPlain(t, dst, nil, originsAmong(want), func() error { return tensor.ArangeInto(dst.Tensor, start, stop, step) })
		if err != nil || !must(tensor.Identical(got, dst.Tensor)) {
			t.Fatalf("from %d to %d by %d: got %v, %v", start, stop, step, got, err)
		}
	})
}
