package quant_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd/simdtest"
	"github.com/tensorbuf/tensorbuf/quant"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func zeros(dt dtype.DType, shape ...int) *tensor.Tensor { return must(tensor.Zeros(dt, shape...)) }

func errorOf[T any](_ T, err error) error { return err }

func wantSame(t *testing.T, s quant.Scheme, what string, got *tensor.Tensor, want []float64) {
	t.Helper()
	for i, g := range floats(got) {
		if !same(g, want[i]) {
			t.Errorf("%v, %s %v: %s %d is %x, want %x", s, got.DType(), got.Shape(), what, i, g, want[i])
			return
		}
	}
}

func TestBadInput(t *testing.T) {
	x, square := zeros(dtype.F32, 4, 40), zeros(dtype.F8E4M3FN, 4, 4)
	q, nv := must(quant.Quantize(x, quant.MXFP4)), must(quant.New(quant.NVFP4, 4, 40))
	scalar := must(quant.New(quant.FP8(quant.PerTensor())))
	check := func(s quant.Scheme, elements, scales *tensor.Tensor) error {
		return (&quant.Quantized{Scheme: s, Elements: elements, Scales: scales}).Check()
	}
	fp8 := must(quant.New(quant.FP8(quant.PerTensor()), 4, 4))
	for i, c := range []struct {
		err, cause error
		text       string
	}{
		{check(quant.MXFP4, q.Elements, zeros(dtype.F8E8M0, 4, 1)), tensor.ErrShape, "[4 2]"},
		{check(quant.MXFP4, q.Elements, zeros(dtype.U8, 4, 2)), dtype.ErrElementType, "[4 2]"},
		{check(quant.MXFP4, q.Elements, nil), tensor.ErrNil, "scales"},
		{check(quant.MXFP4, nil, q.Scales), tensor.ErrNil, "elements"},
		{check(quant.NVFP4, nv.Elements, nv.Scales), tensor.ErrNil, "tensor's scale"},
		{check(quant.FP8(quant.PerAxis(0)), square, zeros(dtype.F32, 1, 4)), tensor.ErrShape, "[4]"},
		{check(quant.FP8(quant.PerAxis(-1)), square, zeros(dtype.F32, 4, 1)), tensor.ErrShape, "[4]"},
		{check(quant.FP8(quant.PerAxis(0)), square, zeros(dtype.F32, 4, 1)), nil, ""},
		{(*quant.Quantized)(nil).Check(), tensor.ErrNil, ""},
		{errorOf(quant.Quantize(nil, quant.MXFP4)), tensor.ErrNil, ""},
		{errorOf(quant.Quantize(zeros(dtype.I32, 4), quant.MXFP4)), dtype.ErrElementType, "floats"},
		{errorOf(quant.Quantize(x, quant.Scheme{})), quant.ErrScheme, "element"},
		{errorOf(quant.Quantize(x, quant.NVFP4.WithRule(quant.Ceil))), quant.ErrScheme, "Ceil"},
		{errorOf(quant.Quantize(x, quant.FP8(quant.Tiles(0, 8)))), quant.ErrScheme, "0×8"},
		{errorOf(quant.Quantize(x, quant.FP8(quant.PerAxis(2)))), tensor.ErrAxis, "axis 2"},
		{errorOf(quant.Quantize(zeros(dtype.F32), quant.MXFP4)), tensor.ErrAxis, "[]"},
		{errorOf(quant.New(quant.MXFP4, -1, 32)), tensor.ErrShape, "-1"},
		{errorOf(quant.New(quant.MXFP4, math.MaxInt, 32)), tensor.ErrShape, ""},
		{errorOf(q.Dequantize(dtype.I8)), dtype.ErrElementType, "floats"},
		{errorOf(q.Dequantize(dtype.F8E8M0)), dtype.ErrElementType, "signed"},
		{errorOf(q.DequantizeRows(dtype.F32, 3, 2)), tensor.ErrIndex, "2 rows from row 3"},
		{errorOf(q.DequantizeRows(dtype.F32, math.MaxInt, math.MaxInt)), tensor.ErrIndex, ""},
		{errorOf(scalar.DequantizeRows(dtype.F32, 0, 0)), tensor.ErrIndex, "[]"},
		{q.DequantizeRowsInto(zeros(dtype.F32, 2, 8), 1), tensor.ErrShape, "[2 40]"},
		{q.DequantizeInto(must(zeros(dtype.F32, 40).BroadcastTo(4, 40))), tensor.ErrOverlap, "cannot write"},
		{fp8.DequantizeInto(fp8.Elements), tensor.ErrOverlap, ""},
		{quant.QuantizeInto(q, zeros(dtype.F32, 40, 4)), tensor.ErrShape, "[4 40]"},
		{quant.QuantizeBlocksInto(nv, x), quant.ErrScheme, "positive"},
	} {
		if !errors.Is(c.err, c.cause) || c.err != nil && !strings.Contains(c.err.Error(), c.text) {
			t.Errorf("case %d: got %v, want %v with %q", i, c.err, c.cause, c.text)
		}
	}
}

func TestScalarsAndEmptyTensors(t *testing.T) {
	s := quant.FP8(quant.PerTensor())
	q := must(quant.Quantize(must(tensor.Full(dtype.F32, float32(-896))), s))
	wantSame(t, s, "value", must(q.Dequantize(dtype.F32)), []float64{-896})
	for s, scale := range map[quant.Scheme]float64{
		s: 1, quant.Affine(dtype.U4, quant.PerAxis(0)): 1, quant.NVFP4: 0, quant.FP8Block: 0, quant.MXFP4.WithBlock(quant.PerTensor()): 0x1p-127,
	} {
		q := must(quant.Quantize(zeros(dtype.BF16, 3, 0), s))
		wantSame(t, s, "scale", q.Scales, []float64{scale, scale, scale})
		if q.TensorScale != nil {
			wantSame(t, s, "tensor's scale", q.TensorScale, []float64{1})
		}
		if got := must(q.DequantizeRows(dtype.F32, 1, 2)).Shape(); !slices.Equal(got, []int{2, 0}) {
			t.Errorf("%v: got shape %v", s, got)
		}
	}
}

// randomBits returns a misaligned tensor that ends near an unreadable page.
func randomBits(t *testing.T, rng *rand.Rand, like *tensor.Tensor) *tensor.Tensor {
	size, _ := like.DType().ByteSize(like.Len())
	data := simdtest.Guarded(t, size+1)
	data = data[len(data)-size-1:][:size]
	for i := range data {
		data[i] = byte(rng.Uint32())
	}
	return must(tensor.FromBlob(like.DType(), data, like.Shape()...))
}

// A file may hold any scale: negative, zero, infinite or NaN.
func TestGivenScales(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 3))
	odd := []float32{-0.3, 0, 1e-42, 3e38, float32(math.Inf(1)), float32(math.NaN()), 0.7}
	if testing.Short() {
		odd = odd[:1]
	}
	for _, c := range []testCase{
		{quant.MXFP4, []int{70, 288}, []int{1, 32}},
		{quant.MXFP8E5M2, []int{70, 288}, []int{1, 32}},
		{quant.NVFP4, []int{70, 272}, []int{1, 16}},
		{quant.FP8Block, []int{70, 272}, []int{128, 128}},
		{quant.Affine(dtype.I4, quant.Runs(1, 7)), []int{9, 45}, []int{1, 7}},
	} {
		for _, scale := range odd {
			q, tensorScale := must(quant.New(c.scheme, c.shape...)), 1.0
			q.Elements, q.Scales = randomBits(t, rng, q.Elements), randomBits(t, rng, q.Scales)
			if q.TensorScale != nil {
				tensorScale = float64(scale)
				must(0, tensor.Fill(q.TensorScale, scale))
			} else if c.scheme.Scale == dtype.F32 {
				must(0, tensor.Fill(q.Scales, scale))
			}
			x := must(randomValues(rng, c.shape).Cast(dtype.F32))
			values, encoded, scales := floats(q.Elements), floats(x), floats(q.Scales)
			for i := range values {
				s := scales[c.blockOf(i)]
				values[i] = roundTo(dtype.BF16, values[i]*(s*tensorScale))
				if encoded[i] /= s * tensorScale; math.IsNaN(s) {
					encoded[i] = 0
				} else if c.scheme.Element.IsInteger() {
					encoded[i] = math.RoundToEven(roundTo(dtype.F32, encoded[i]))
				}
				encoded[i] = roundTo(c.scheme.Element, encoded[i])
			}
			simdtest.OnEachTier(t, func() {
				out := randomBits(t, rng, zeros(dtype.BF16, c.shape...))
				must(0, q.DequantizeInto(out))
				wantSame(t, c.scheme, "value", out, values)
				other := *q
				other.Elements = must(q.Elements.Clone())
				if err := quant.EncodeInto(&other, x); tensorScale > 0 && !math.IsInf(tensorScale, 0) {
					must(0, err)
					wantSame(t, c.scheme, "element", other.Elements, encoded)
				} else if !errors.Is(err, quant.ErrScheme) {
					t.Errorf("tensor's scale %v: got error %v", tensorScale, err)
				}
			})
		}
	}
}

func normalValues(rng *rand.Rand, dt dtype.DType, shape ...int) *tensor.Tensor {
	x := zeros(dtype.F32, shape...)
	values := must(tensor.Data[float32](x))
	for i := range values {
		values[i] = float32(rng.NormFloat64())
	}
	return must(x.Cast(dt))
}

func TestBatchesAndOddTiles(t *testing.T) {
	rng := rand.New(rand.NewPCG(4, 4))
	cases := []testCase{
		{shape: []int{8, 11, 304}, sides: []int{1, 4, 48}},
		{shape: []int{13, 2064}, sides: []int{3, 1008}},
		{shape: []int{4, 2, 3, 2032}, sides: []int{1, 1, 128, 16}},
	}
	if testing.Short() {
		cases = cases[:1]
	}
	for _, c := range cases {
		c.scheme = quant.FP8(quant.Tiles(c.sides[len(c.sides)-2], c.sides[len(c.sides)-1]))
		c.check(t, normalValues(rng, dtype.BF16, c.shape...), dtype.BF16, rng)
	}
}

// Threads must not share a byte, whether it holds elements or values. The race detector sees it if they do.
func TestSubByteThreads(t *testing.T) {
	if testing.Short() && !simdtest.Race {
		t.Skip("large")
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	x := normalValues(rand.New(rand.NewPCG(5, 5)), dtype.F32, 301, 1001)
	for _, block := range []quant.Block{quant.Runs(0, 3), quant.PerAxis(1)} {
		q := must(quant.Quantize(x, quant.MXFP4.WithBlock(block)))
		if !must(tensor.Identical(must(q.Dequantize(dtype.F6E2M3)), must(must(q.Dequantize(dtype.F32)).Cast(dtype.F6E2M3)))) {
			t.Errorf("scales %v: the values differ", block)
		}
	}
}

func TestRowsUnderAGivenTensorScale(t *testing.T) {
	x := normalValues(rand.New(rand.NewPCG(6, 6)), dtype.BF16, 70, 256)
	values := floats(x)
	amax := max(slices.Max(values), -slices.Min(values))
	simdtest.OnEachTier(t, func() {
		whole := must(quant.Quantize(x, quant.NVFP4))
		for _, rows := range [][2]int{{0, 3}, {3, 67}} {
			piece, q := must(x.Narrow(0, rows[0], rows[1])), must(quant.New(quant.NVFP4, rows[1], 256))
			must(0, tensor.Fill(q.TensorScale, quant.NVFP4.TensorScale(amax)))
			must(0, quant.QuantizeBlocksInto(q, piece))
			wantSame(t, q.Scheme, "scale", q.Scales, floats(whole.Scales)[rows[0]*16:])
			wantSame(t, q.Scheme, "element", q.Elements, floats(whole.Elements)[rows[0]*256:])

			// Under a scale that is far too small, everything saturates.
			must(0, tensor.Fill(q.TensorScale, float32(1e-44)))
			must(0, quant.QuantizeBlocksInto(q, piece))
			wantSame(t, q.Scheme, "saturated scale", q.Scales, slices.Repeat([]float64{448}, q.Scales.Len()))
		}
	})
}

func TestAnEmptyTensorIgnoresTheTensorScale(t *testing.T) {
	q := must(quant.New(quant.NVFP4.WithBlock(quant.PerTensor()), 0, 16)) // its TensorScale is zero
	if err := quant.QuantizeBlocksInto(q, zeros(dtype.F32, 0, 16)); err != nil {
		t.Fatal(err)
	}
	wantSame(t, q.Scheme, "scale", q.Scales, []float64{0x1p-6})
}

// An odd count of blocks in each row makes neighboring tiles share a byte of zero points.
func TestThreadsShareBytesOfZeroPoints(t *testing.T) {
	x, s := normalValues(rand.New(rand.NewPCG(3, 3)), dtype.F32, 128, 3*1024), quant.Affine(dtype.U4, quant.Runs(-1, 1024))
	defer tensor.SetMaxThreads(tensor.SetMaxThreads(1))
	want := must(quant.Quantize(x, s))
	tensor.SetMaxThreads(4)
	for range 20 {
		wantEqual(t, "zero points", must(quant.Quantize(x, s)).ZeroPoints, want.ZeroPoints)
	}
}
