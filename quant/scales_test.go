package quant_test

import (
	"encoding/binary"
	"errors"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd/simdtest"
	"github.com/tensorbuf/tensorbuf/quant"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func TestSubnormalScalesRoundUp(t *testing.T) {
	withScale := func(s quant.Scheme, dt dtype.DType) quant.Scheme { s.Scale = dt; return s }
	i8, u8, fp8 := quant.Affine(dtype.I8, quant.PerTensor()), quant.Affine(dtype.U8, quant.PerTensor()), quant.FP8(quant.PerTensor())
	for _, c := range []struct {
		scheme             quant.Scheme
		value, scale, back float64
	}{
		{withScale(i8, dtype.F16), 1e-5, 0x2p-24, 84 * 0x2p-24},
		{withScale(u8, dtype.F16), 2e-5, 0x2p-24, 168 * 0x2p-24},
		{withScale(fp8, dtype.F16), 576 * 0x1p-24, 0x2p-24, 576 * 0x1p-24},
		{withScale(i8, dtype.BF16), 160 * 0x1p-133, 0x2p-133, 160 * 0x1p-133},
		{i8, 160 * 0x1p-149, 0x2p-149, 160 * 0x1p-149},
		{quant.NVFP4, 3456 * 0x1p-149, 0x2p-149, 3456 * 0x1p-149},
		{withScale(i8, dtype.F16), 127 * (1 + 0x1p-12), 1, 127}, // A normal scale rounds to nearest.
	} {
		simdtest.OnEachTier(t, func() {
			q := must(quant.Quantize(must(tensor.Full(dtype.F32, c.value, 1)), c.scheme))
			scale := q.Scales
			if q.TensorScale != nil {
				scale = q.TensorScale
			}
			wantSame(t, c.scheme, "scale", scale, []float64{c.scale})
			wantSame(t, c.scheme, "value", must(q.Dequantize(dtype.F64)), []float64{c.back})
		})
	}
}

func TestF16ScalesDoNotSaturate(t *testing.T) {
	for _, block := range []quant.Block{quant.PerTensor(), quant.PerAxis(0), quant.Runs(-1, 32), quant.Tiles(2, 128)} {
		s := quant.Scheme{Element: dtype.I8, Scale: dtype.F16, Block: block, Rule: quant.AbsMax}
		for scale, want := range map[float64]error{65504: nil, 65519: nil, 65520: dtype.ErrRange, 1e30: dtype.ErrRange} {
			if _, err := quant.Quantize(must(tensor.Full(dtype.F32, 127*scale, 4, 8192)), s); !errors.Is(err, want) {
				t.Errorf("%v with a scale of %v: got %v, want %v", s, scale, err, want)
			}
		}
	}
}

// The elements take every code, so they have both signs, and zeros, Infs and NaNs where the dtype does.
func TestNaNsHaveTheSameBitsOnEveryPath(t *testing.T) {
	rng := rand.New(rand.NewPCG(8, 8))
	quietNaNs := map[dtype.DType]uint64{dtype.BF16: 0x7FC0, dtype.F16: 0x7E00, dtype.F32: 0x7FC00000, dtype.F64: 0x7FF8 << 48}
	for _, s := range []quant.Scheme{
		quant.MXFP4, quant.NVFP4, quant.MXFP8E4M3, quant.MXFP8E5M2, quant.MXFP6E2M3, quant.MXINT8, quant.FP8Block,
		{Element: dtype.F8E5M2, Scale: dtype.F32, Rule: quant.AbsMax, Block: quant.Tiles(128, 128)},
		quant.Affine(dtype.U4, quant.Runs(-1, 32)),
	} {
		for _, scale := range []float64{math.NaN(), math.Copysign(math.NaN(), -1), math.Inf(1), 0, 1} {
			q := must(quant.New(s, 64, 256))
			q.Elements = randomBits(t, rng, q.Elements)
			must(0, tensor.Fill(q.Scales, scale))
			variants := []*quant.Quantized{q}
			if q.TensorScale != nil {
				must(0, tensor.Fill(q.TensorScale, 1))
				other := *q
				other.Scales, other.TensorScale = must(tensor.Ones(s.Scale, q.Scales.Shape()...)), must(tensor.Full(dtype.F32, scale))
				variants = append(variants, &other)
			}
			for _, q := range variants {
				for dt, nan := range quietNaNs {
					want := must(q.Dequantize(dt))
					if math.IsNaN(scale) {
						one := must(tensor.FromBlob(dt, binary.LittleEndian.AppendUint64(nil, nan)[:dt.BitSize()/8]))
						want = must(one.BroadcastTo(64, 256))
					}
					simdtest.OnEachTier(t, func() {
						// A reversed destination takes the general path.
						for _, out := range []*tensor.Tensor{zeros(dt, 64, 256), must(zeros(dt, 64, 256).Flip(0))} {
							if must(0, q.DequantizeInto(out)); !must(tensor.Identical(out, want)) {
								t.Errorf("%v to %v under the scale %v, strides %v: the bits differ", s, dt, scale, out.Strides())
							}
						}
					})
				}
			}
		}
	}
}
