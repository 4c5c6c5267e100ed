package quant

import (
	"math"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/cast"
	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// rule holds the numbers that a scheme's Rule needs.
type rule struct {
	least, largest float64 // of an element
	// For the MX rules: adding carry to the bits of a float64 amax raises its
	// exponent just where the rule rounds up, and taking offset away gives the scale's code.
	carry  uint64
	offset int64
}

const (
	mantissaBits = 52
	mantissaMask = 1<<mantissaBits - 1
	// The limits of a TwoLevel block's scale.
	leastBlockScale   = dtype.SmallestNormalFloat8E4M3FN
	largestBlockScale = dtype.MaxFloat8E4M3FN
)

func newRule(s Scheme) rule {
	r := rule{largest: s.largest()}
	if s.Element.IsSigned() {
		r.least = -r.largest - 1
	}
	largest := math.Float64bits(r.largest)
	r.offset = int64(largest>>mantissaBits) - 127
	switch s.Rule {
	case Ceil:
		r.carry = mantissaMask
	case Even:
		precision := s.Element.Format().MantissaBits
		if s.Element.IsInteger() {
			precision = 6
		}
		r.carry = 1 << (mantissaBits - 1 - precision)
	case RCeil:
		r.carry = mantissaMask - largest&mantissaMask
	}
	return r
}

func (r rule) tensorScale(amax float64) float32 {
	return positiveScale(amax/(r.largest*largestBlockScale), dtype.F32)
}

// positiveScale rounds a scale to a value of dt that can divide. A subnormal
// scale has so few bits that rounding it down would clip the block, so it rounds up.
func positiveScale(scale float64, dt dtype.DType) float32 {
	switch {
	case !isFinite(scale):
		return float32(math.NaN())
	case scale == 0:
		return 1
	case dt == dtype.F32 && scale >= 0x1p-126:
		return float32(min(scale, math.MaxFloat32))
	}
	mode := dtype.Mode{Rounding: dtype.NearestEven, Saturate: true}
	if scale < math.Ldexp(1, 1-dt.Format().Bias) {
		mode.Rounding = dtype.TowardPositive
	}
	code, _ := dtype.ConvertBits(dt, dtype.F64, math.Float64bits(scale), mode)
	code, _ = dtype.ConvertBits(dtype.F32, dt, code, mode)
	return math.Float32frombits(uint32(code))
}

// chooseScales turns the extremes of the tile's blocks into scales and zero points.
func chooseScales[F float](j *job, t *tile[F]) {
	above, scales := t.above[:t.blocks], t.scales[:t.blocks]
	clear(t.zeroPoints[:t.blocks])
	switch r := j.rule; j.Rule {
	case AbsMax, FullRange:
		reach := r.largest
		if j.Rule == FullRange {
			reach = (r.largest - r.least) / 2
		}
		for b, amax := range above {
			scales[b] = positiveScale(float64(amax)/reach, j.Scale)
		}
	case MinMax:
		steps := r.largest - r.least
		for b, high := range above {
			low := float64(t.below[b])
			if scales[b] = positiveScale((float64(high)/2+low/2)/(steps/2), j.Scale); isFinite(scales[b]) {
				t.zeroPoints[b] = float32(min(r.least+math.RoundToEven(low/float64(scales[b])), r.largest))
			}
		}
	case TwoLevel:
		twoLevelScales(j, t)
	default:
		powersOfTwo(scales, above, r.carry, r.offset)
	}
}

func powersOfTwo[F float](scales []float32, above []F, carry uint64, offset int64) {
	const least, nan = 1 << 22, 0x7fc00000 // the first is 2^-127, a subnormal
	scales = scales[:len(above)]
	for b, amax := range above {
		bits := math.Float64bits(float64(amax)) &^ (1 << 63)
		scale := max(min(int64((bits+carry)>>mantissaBits)-offset, 254)<<23, least)
		if bits >= 0x7ff<<mantissaBits {
			scale = nan
		}
		scales[b] = math.Float32frombits(uint32(scale))
	}
}

// blockScales is the kernel for twoLevelScales, before the last rounding.
func (j *job) blockScales(scales, maxima []float32) {
	var params [4]simd.Vector
	for i, x := range [...]float32{float32(j.rule.largest), j.tensorScale, leastBlockScale, largestBlockScale} {
		params[i] = simd.Splat(32, uint64(math.Float32bits(x)))
	}
	run(&simd.DivideAndClamp.Kernel, &scales[0], &maxima[0], len(maxima), nil, unsafe.Pointer(&params))
}

// twoLevelScales rounds as torchao does: to float32 after each division, and then to the scale's dtype.
func twoLevelScales[F float](j *job, t *tile[F]) {
	largest := float32(j.rule.largest)
	if t.vectorized() {
		j.blockScales(t.scales[:], view.Reinterpret[float32](t.above[:t.blocks]))
	} else {
		for b, amax := range t.above[:t.blocks] {
			if t.scales[b] = float32(math.NaN()); isFinite(amax) {
				t.scales[b] = float32(min(max(amax/F(largest)/F(j.tensorScale), leastBlockScale), largestBlockScale))
			}
		}
	}
	scales, codes := unsafe.Pointer(&t.scales), unsafe.Pointer(&t.below)
	cast.Default(j.Scale, dtype.F32).Convert(codes, scales, t.blocks, false)
	cast.Default(dtype.F32, j.Scale).Convert(scales, codes, t.blocks, false)
}
