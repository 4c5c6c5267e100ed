package quant

import (
	"math"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/cast"
	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/summary"
)

// float is the type that scaling works in, which is float64 only for F64 values.
type float interface{ float32 | float64 }

// A scaling is the stage between the cast that reads a tile and the cast that
// writes it. Its results are such that the second cast rounds them as it would the
// exact ones. The loop defines them in float64, and takes any scale.
type scaling struct {
	// The usual kernel needs scales that are finite and not zero, and may need them
	// in the safe range. The careful one takes any, and is slower.
	usual, careful *simd.Kernel
	loop           simd.Loop
	needsSafeRange bool
}

// factors has an entry for each group, where the kernels expect it. The scale is
// short times long, and short has so few bits that a product with it is exact.
type factors struct{ short, long, zeroPoints [maxGroups]float32 }

func (j *job) pickDivision() scaling {
	switch {
	case j.work == dtype.F64:
		return scaling{loop: divideInto[float64](j.element.IsInteger())}
	case j.element.IsInteger():
		return scaling{&simd.DivideWhole, &simd.DivideWhole, divideInto[float32](true), false}
	case j.scalesArePowers: // a quotient that this rounds is subnormal, and becomes zero anyway
		return scaling{&simd.DivideByPower, &simd.DivideAny, divideInto[float32](false), false}
	}
	return scaling{&simd.DivideSticky, &simd.DivideAny, divideInto[float32](false), true}
}

func (j *job) pickMultiplication(result dtype.DType) scaling {
	switch {
	case result == dtype.F64:
		return scaling{&simd.RescaleToDouble, &simd.RescaleAnyToDouble, multiplyInto[float64](false), false}
	case result == dtype.F32 || j.scalesArePowers: // no second rounding follows, or the product is exact
		return scaling{&simd.Rescale, &simd.RescaleAny, multiplyInto[float32](false), false}
	}
	return scaling{&simd.RescaleOdd, &simd.RescaleAnyOdd, multiplyInto[float32](true), true}
}

// isSafe reports whether a scale is far enough from the ends of float32 that the
// remainder of a product or a quotient is exact.
func isSafe(scale float64) bool { return scale >= 0x1p-80 && scale <= 0x1p80 }

// rescale takes the tile from one operand to the other: a cast, the scaling, and another cast.
func (t *tile) rescale(dst, src loop.Role) {
	scales, tensorScale := t.readScales(), float64(t.tensorScale)
	s, stage := summary.Of(scales), t.scaling.usual.Stage(t.scaling.loop)
	if s.Finite < len(scales) || s.Zero > 0 || tensorScale == 0 || !isFinite(tensorScale) ||
		t.scaling.needsSafeRange && (s.Min < 0 || !isSafe(s.Min*tensorScale) || !isSafe(s.Max*tensorScale)) {
		stage = t.scaling.careful.Stage(t.scaling.loop)
	}
	t.setFactors(scales)
	t.Run(stage, dst, src, unsafe.Pointer(&t.factors))
}

// setFactors gives each group its scale and zero point. Under a tensor's scale, a
// block's scale is the short factor. Otherwise that is the unit, a power of two.
func (t *tile) setFactors(scales []float32) {
	f, groups, each := &t.factors, t.Width/groupLen, t.Pitch/groupLen
	varying, constant, value := &f.long, &f.short, t.unit
	if t.hasTensorScale {
		varying, constant, value = &f.short, &f.long, t.tensorScale
	}
	if t.constantGroups < groups {
		t.constantGroups = groups
		spread(constant[:], []float32{value}, groups)
		clear(f.zeroPoints[:groups])
	}
	spread(varying[:], scales, each)
	if t.Has(loop.ZeroPoints) {
		spread(f.zeroPoints[:], t.zeroPoints[:t.Count], each)
	}
}

// spread repeats each block's entry for its groups.
func spread(groups, blocks []float32, each int) {
	switch each {
	case 1:
		copy(groups, blocks)
	case 2:
		pairs := unsafe.Slice((*[2]float32)(unsafe.Pointer(&groups[0])), len(blocks))
		for b, x := range blocks {
			pairs[b] = [2]float32{x, x}
		}
	default:
		for b, x := range blocks {
			own := groups[b*each:][:each]
			for ; len(own) > 4; own = own[4:] {
				*(*[4]float32)(own) = [4]float32{x, x, x, x}
			}
			for i := range own {
				own[i] = x
			}
		}
	}
}

// eachGroup returns a portable loop that calls do for each group, with its scale and zero point.
func eachGroup[D, S float](do func(out *[groupLen]D, in *[groupLen]S, scale, zero float64)) simd.Loop {
	return func(dst, x, y, _, _ unsafe.Pointer, n int) {
		f, out, in := (*factors)(y), simd.Slice[[groupLen]D](dst, n/groupLen), simd.Slice[[groupLen]S](x, n/groupLen)
		for g := range out {
			do(&out[g], &in[g], float64(f.short[g])*float64(f.long[g]), float64(f.zeroPoints[g]))
		}
	}
}

func divideInto[F float](integers bool) simd.Loop {
	return eachGroup(func(out, in *[groupLen]F, scale, zero float64) {
		for i := range in {
			switch {
			case scale != scale:
				out[i] = 0
			case integers: // ONNX rounds the quotient to the values' own precision first
				out[i] = F(math.RoundToEven(float64(in[i]/F(scale))) + zero)
			default: // a float64 quotient lands on a tie of the elements only when it is exact
				out[i] = toOdd[F](float64(in[i]) / scale)
			}
		}
	})
}

func multiplyInto[F float](roundsAgain bool) simd.Loop {
	return eachGroup(func(out *[groupLen]F, in *[groupLen]float32, scale, zero float64) {
		for i := range in {
			switch x := (float64(in[i]) - zero) * scale; {
			case x != x && (scale == 0 || !isFinite(scale)): // the sign of such a NaN would depend on the CPU
				out[i] = F(quietNaN)
			case roundsAgain:
				out[i] = toOdd[F](x)
			default:
				out[i] = F(x)
			}
		}
	})
}

var quietNaN = math.Float64frombits(0x7ff8 << 48)

func isFinite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// toOdd narrows x so that rounding the result again is like rounding x.
func toOdd[F float](x float64) F {
	if unsafe.Sizeof(F(0)) == 8 {
		return F(x)
	}
	return F(math.Float32frombits(cast.DoubleToSingleOdd(x)))
}
