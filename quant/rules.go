package quant

import (
	"fmt"
	"math"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd"
)

// Rule says how a block's scale is chosen. Below, amax is the block's largest
// magnitude, max is the element's, and emax is the exponent of max. Under every
// rule, a run or tile with a NaN or an Inf gets a scale of NaN and elements of zero; see [Quantize].
type Rule uint8

// The rules. The first four give powers of two from 2^-127 to 2^127.
const (
	// Floor is OCP's rule, 2^(floor(log2 amax) - emax). The largest values may saturate.
	Floor Rule = iota + 1
	// Ceil is 2^(ceil(log2 amax) - emax).
	Ceil
	// Even is Floor, after amax is rounded to the element's precision, with ties away from zero.
	Even
	// RCeil is the least power of two under which nothing saturates: 2^ceil(log2(amax/max)).
	RCeil
	// TwoLevel is NVFP4's. The tensor's scale is its largest finite magnitude
	// over max×448, and a block's is amax/max over that, kept in [2^-6, 448].
	TwoLevel
	// AbsMax is amax/max, or 1 for a block of zeros.
	AbsMax
	// MinMax spreads the block's range, with 0 in it, over all the integers, and
	// gives each block a zero point.
	MinMax
	// FullRange is amax/(max + 1/2) for signed integers, as compressed-tensors has
	// it. It uses the least integer too, so its steps are finer than those of AbsMax.
	FullRange
)

// A rule is all that the package knows of one [Rule].
type rule struct {
	name string
	// scales and takes say which dtypes of scales and of elements the rule serves.
	scales []dtype.DType
	takes  func(element dtype.DType) bool
	// choose turns the extremes of a tile's blocks into scales, and reports whether their dtype holds them.
	choose func(t *tile) bool
	// A rule with zero points gets the extremes of both signs, and any other the largest magnitude.
	hasZeroPoints, hasTensorScale bool
}

var (
	powerScales = []dtype.DType{dtype.F8E8M0}
	floatScales = []dtype.DType{dtype.F32, dtype.F16, dtype.BF16}
)

var rules = [...]rule{
	Floor:     {name: "Floor", scales: powerScales, takes: isMX, choose: powerOfTwo(func(*storage) uint64 { return 0 })},
	Ceil:      {name: "Ceil", scales: powerScales, takes: isMX, choose: powerOfTwo(func(*storage) uint64 { return mantissaMask })},
	Even:      {name: "Even", scales: powerScales, takes: isMX, choose: powerOfTwo(halfLastPlace)},
	RCeil:     {name: "RCeil", scales: powerScales, takes: isMX, choose: powerOfTwo(gapAboveLargest)},
	TwoLevel:  {name: "TwoLevel", scales: []dtype.DType{dtype.F8E4M3FN}, takes: dtype.DType.IsFloat, choose: twoLevel, hasTensorScale: true},
	AbsMax:    {name: "AbsMax", scales: floatScales, takes: func(dtype.DType) bool { return true }, choose: symmetric(0)},
	MinMax:    {name: "MinMax", scales: floatScales, takes: dtype.DType.IsInteger, choose: minMax, hasZeroPoints: true},
	FullRange: {name: "FullRange", scales: floatScales, takes: isSignedInteger, choose: symmetric(0.5)},
}

func isMX(e dtype.DType) bool            { return e.IsFloat() || e == dtype.I8 }
func isSignedInteger(e dtype.DType) bool { return e.IsInteger() && e.IsSigned() }

// row gives an unknown rule the empty row, which serves no scales.
func (r Rule) row() *rule {
	if int(r) >= len(rules) {
		r = 0
	}
	return &rules[r]
}

func (r Rule) String() string {
	if name := r.row().name; name != "" {
		return name
	}
	return fmt.Sprintf("Rule(%d)", uint8(r))
}

const (
	mantissaBits = 52
	mantissaMask = 1<<mantissaBits - 1
)

// halfLastPlace and gapAboveLargest are the carries of Even and RCeil: see [powerOfTwo].
func halfLastPlace(s *storage) uint64 {
	precision := s.element.Format().MantissaBits
	if s.element.IsInteger() {
		precision = 6 // MXINT8 has this many bits after the point
	}
	return 1 << (mantissaBits - 1 - precision)
}

func gapAboveLargest(s *storage) uint64 { return mantissaMask &^ math.Float64bits(s.largest) }

// powerParams has the kernel's parameters, and then those of its loop, which works in float64.
type powerParams struct {
	simd.PowerParams
	carry uint64
	emax  int
}

// powerOfTwo returns an MX rule. Adding its carry to the bits of a float64 amax
// raises the exponent just where the rule rounds up.
func powerOfTwo(carry func(*storage) uint64) func(*tile) bool {
	return func(t *tile) bool {
		p := powerParams{carry: carry(&t.storage), emax: int(math.Float64bits(t.largest)>>mantissaBits) - 1023}
		p.Carry, p.Offset = simd.Splat(32, p.carry>>(mantissaBits-23)), simd.Splat(32, uint64(p.emax))
		stage := simd.PowerCodes.Stage(&p.PowerParams, powerCodes[float32])
		if t.Work == dtype.F64 {
			stage = simd.Portable(unsafe.Pointer(&p), powerCodes[float64])
		} else if p.emax == 0 { // the kernel relies on emax to keep codes from both ends of their range
			stage = simd.Portable(unsafe.Pointer(&p), powerCodes[float32])
		}
		stage.Run(t.Stored, unsafe.Pointer(&t.above), nil, nil, t.Count)
		return true
	}
}

func powerCodes[F float](dst, x, _, _, params unsafe.Pointer, n int) {
	p, codes := (*powerParams)(params), simd.Slice[byte](dst, n)
	for b, amax := range simd.Slice[F](x, n) {
		exponent := int((math.Float64bits(float64(amax))+p.carry)>>mantissaBits) - 1023
		if codes[b] = byte(min(max(exponent-p.emax+127, 0), 254)); !isFinite(float64(amax)) {
			codes[b] = 0xff
		}
	}
}

// The limits of a TwoLevel block's scale.
const (
	leastBlockScale   = dtype.SmallestNormalFloat8E4M3FN
	largestBlockScale = dtype.MaxFloat8E4M3FN
)

func tensorScaleFor(amax, largest float64) float32 {
	return float32(usableScale(amax/(largest*largestBlockScale), dtype.F32))
}

// twoLevel rounds as torchao does: to float32 after each division, and then to the scale's dtype.
func twoLevel(t *tile) bool {
	p := simd.DivideParams{
		First: simd.SplatFloat32(float32(t.largest)), Second: simd.SplatFloat32(t.tensorScale),
		Low: simd.SplatFloat32(leastBlockScale), High: simd.SplatFloat32(largestBlockScale),
	}
	stage := simd.DivideAndClamp.Stage(&p, divideAndClamp[float32])
	if t.Work == dtype.F64 {
		stage = simd.Portable(unsafe.Pointer(&p), divideAndClamp[float64])
	}
	stage.Run(unsafe.Pointer(&t.scales), unsafe.Pointer(&t.above), nil, nil, t.Count)
	convert(t.Stored, t.scale, unsafe.Pointer(&t.scales), dtype.F32, t.Count)
	return true
}

func divideAndClamp[F float](dst, x, _, _, params unsafe.Pointer, n int) {
	p, scales := (*simd.DivideParams)(params), simd.Slice[float32](dst, n)
	first, second := F(math.Float32frombits(uint32(p.First[0]))), F(math.Float32frombits(uint32(p.Second[0])))
	for b, amax := range simd.Slice[F](x, n) {
		if scales[b] = float32(quietNaN); isFinite(float64(amax)) {
			scales[b] = float32(min(max(amax/first/second, leastBlockScale), largestBlockScale))
		}
	}
}

// symmetric returns the rule whose scale is amax/(max + more).
func symmetric(more float64) func(*tile) bool {
	return func(t *tile) bool {
		return t.spreadRanges(unsafe.Pointer(&t.zeros), t.largest+more) || t.divideRanges(t.widen(&t.spare, &t.above), t.largest+more)
	}
}

// spreadRanges is divideRanges by a kernel, for the sums of above and the float32s
// at below. It declines float64s, and a scale near the largest of its dtype.
func (t *tile) spreadRanges(below unsafe.Pointer, steps float64) bool {
	if t.Work == dtype.F64 || !simd.Enabled() {
		return false
	}
	f, p := t.scale.Format(), &t.spread
	if !t.hasSpread {
		t.hasSpread, *p = true, simd.SpreadParams{
			Steps: simd.SplatFloat64(steps), Least: simd.SplatFloat64(t.least), Largest: simd.SplatFloat64(t.largest),
			LeastNormal: simd.SplatFloat64(power(1 - f.Bias)), Tiniest: simd.SplatFloat64(power(1 - f.Bias - f.MantissaBits)),
		}
	}
	simd.SpreadRanges.Stage(p, nil).Run(unsafe.Pointer(&t.spare), unsafe.Pointer(&t.above), below, nil, roomFor(t.Count))
	convert(t.Stored, t.scale, unsafe.Pointer(&t.spare), dtype.F64, t.Count)
	if t.scale == dtype.F32 && steps > 2 { // no quotient is too large
		return true
	}
	limits := newLimits(1, 0, power(f.Bias), false)
	return t.checkScales(&t.scales, &limits)&outOfRange == 0
}

func power(exponent int) float64 { return math.Float64frombits(uint64(1023+exponent) << mantissaBits) }

func minMax(t *tile) bool {
	if t.spreadRanges(unsafe.Pointer(&t.below), t.largest-t.least) {
		t.readScales()
		simd.ZeroPoints.Stage(&t.spread, nil).Run(unsafe.Pointer(&t.zeroPoints), unsafe.Pointer(&t.below), unsafe.Pointer(&t.scales), nil, roomFor(t.Count))
		return true
	}
	// The ranges are halved, so that the sum of two float64s cannot overflow.
	ranges, lows := t.widen(&t.spare, &t.above), t.widen(&t.above, &t.below)
	for b, low := range lows {
		ranges[b] = ranges[b]/2 + low/2
	}
	ok := t.divideRanges(ranges, (t.largest-t.least)/2)
	for b, scale := range t.readScales() {
		if !math.IsNaN(float64(scale)) {
			t.zeroPoints[b] = float32(min(t.least+math.RoundToEven(lows[b]/float64(scale)), t.largest))
		}
	}
	return ok
}

// divideRanges stores each range divided by steps as a scale. It reports false if one is too large for F16 scales.
func (t *tile) divideRanges(ranges []float64, steps float64) bool {
	const roundsToHalfInf = 65520
	// Scales between these limits are normal numbers of their dtype, and need only the cast.
	ok, low, high := true, 0x1p-126, 0x1p127
	if t.scale == dtype.F16 {
		low, high = 0x1p-14, 65504
	}
	for b, r := range ranges {
		scale := r / steps
		if isNormal := scale >= low && scale <= high; !isNormal {
			ok = ok && (t.scale != dtype.F16 || scale < roundsToHalfInf || !isFinite(scale))
			scale = usableScale(scale, t.scale)
		}
		ranges[b] = scale
	}
	convert(t.Stored, t.scale, unsafe.Pointer(&ranges[0]), dtype.F64, len(ranges))
	return ok
}

// usableScale rounds a scale to a value of dt that can divide. A subnormal
// scale has so few bits that rounding it down would clip the block, so it rounds up.
func usableScale(scale float64, dt dtype.DType) float64 {
	switch {
	case !isFinite(scale):
		return quietNaN
	case scale == 0:
		return 1
	}
	mode := dtype.Mode{Rounding: dtype.NearestEven, Saturate: true}
	if scale < math.Ldexp(1, 1-dt.Format().Bias) {
		mode.Rounding = dtype.TowardPositive
	}
	code, _ := dtype.ConvertBits(dt, dtype.F64, math.Float64bits(scale), mode)
	return valueOf(dt, code)
}
