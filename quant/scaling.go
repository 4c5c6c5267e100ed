package quant

import (
	"math"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/cast"
	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/summary"
)

// These functions scale a tile in place, to values that the cast which follows
// rounds as it would the exact ones. The Go loops define the results, in
// float64, which holds every product exactly. The kernels match them while
// scales are tame.

// tame reports whether every scale of the tile is far enough from the ends of
// float32 that the remainder of a product or a quotient is exact.
func tame[F float](j *job, t *tile[F]) bool {
	s := summary.Of(t.scales[:t.blocks])
	return s.Finite == t.blocks && s.Min > 0 && isTame(s.Min*float64(j.tensorScale)) && isTame(s.Max*float64(j.tensorScale))
}

func isTame(scale float64) bool { return scale >= 0x1p-80 && scale <= 0x1p80 }

// setFactors gives the kernels the scales, with a short factor of 4 bits at most.
func setFactors[F float](j *job, t *tile[F], zeroPoints bool) {
	if f := &t.factors; j.Rule == TwoLevel {
		t.spread(&f.short, t.scales[:t.blocks])
		t.setAll(&f.long, j.tensorScale)
	} else {
		t.setAll(&f.short, j.unit())
		t.spread(&f.long, t.scales[:t.blocks])
	}
	if zeroPoints {
		t.spread(&t.factors.zeroPoints, t.zeroPoints[:t.blocks])
	} else {
		clear(t.factors.zeroPoints[:t.blocks*t.pitch/groupLen])
	}
}

func divide[F float](j *job, t *tile[F], zeroPoints bool) {
	scales := t.scales[:t.blocks]
	for b, scale := range scales {
		if scale != scale {
			clear(t.block(b))
			scales[b], t.zeroPoints[b] = 1, 0
		}
	}
	if unit := j.unit(); unit != 1 {
		for b := range scales {
			scales[b] *= unit
		}
	}
	var k *simd.Kernel
	switch {
	case !t.vectorized():
	case j.Element.IsInteger():
		k = &simd.DivideWhole
	case j.Scale == dtype.F8E8M0:
		// A quotient that this rounds, as a subnormal, becomes zero anyway.
		for b, scale := range scales {
			scales[b] = 1 / scale
		}
		k = &simd.Rescale
	case tame(j, t):
		k = &simd.DivideSticky
	}
	if k != nil {
		setFactors(j, t, zeroPoints)
		t.scale(k)
		return
	}
	for b, scale := range scales {
		block, divisor := t.block(b), float64(scale)*float64(j.tensorScale)
		if j.Element.IsFloat() {
			// A float64 quotient lands on a tie of the elements only when it is exact.
			for i, x := range block {
				block[i] = toOdd[F](float64(x) / divisor)
			}
			continue
		}
		for i, x := range block { // ONNX rounds the quotient to the values' own precision first
			block[i] = F(math.RoundToEven(float64(x/F(scale))) + t.zeroPoint(b, zeroPoints))
		}
	}
}

func (t *tile[F]) zeroPoint(b int, present bool) float64 {
	if present {
		return float64(t.zeroPoints[b])
	}
	return 0
}

func multiply[F float](j *job, t *tile[F], zeroPoints bool) {
	// A product with a power of two is exact, unless it overflows a float32 and the result too.
	final := j.valueType == dtype.Of[F]() || j.Scale == dtype.F8E8M0
	if t.vectorized() && (final || tame(j, t)) {
		setFactors(j, t, zeroPoints)
		if final {
			t.scale(&simd.Rescale)
		} else {
			t.scale(&simd.RescaleOdd)
		}
		return
	}
	for b, scale := range t.scales[:t.blocks] {
		factor, zero := float64(scale)*float64(j.tensorScale)*float64(j.unit()), t.zeroPoint(b, zeroPoints)
		block := t.block(b)
		for i, x := range block {
			if value := (float64(x) - zero) * factor; final {
				block[i] = F(value)
			} else {
				block[i] = toOdd[F](value)
			}
		}
	}
}

// canonicalizeNaNs gives the positive quiet NaN wherever a scale of NaN, Inf or zero
// has made one. The sign of such a product depends on the CPU and the order of the operands.
func canonicalizeNaNs[F float](j *job, t *tile[F]) {
	if tame(j, t) {
		return
	}
	nan := F(math.Float32frombits(0x7fc00000))
	for b, scale := range t.scales[:t.blocks] {
		if factor := float64(scale) * float64(j.tensorScale); factor != 0 && isFinite(factor) {
			continue
		}
		block := t.block(b)
		for i, x := range block {
			if x != x {
				block[i] = nan
			}
		}
	}
}

// toOdd narrows x so that rounding the result again is like rounding x.
func toOdd[F float](x float64) F {
	if unsafe.Sizeof(F(0)) == 8 {
		return F(x)
	}
	return F(math.Float32frombits(cast.DoubleToSingleOdd(x)))
}
