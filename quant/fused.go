package quant

import (
	"cmp"
	"math"
	"slices"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/cast"
	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/internal/simd"
)

// A fused kernel does the scaling and both casts in one stage. It gives the same
// bits as [tile.rescale], which takes any tile that it declines.

// fusedNames has the names under which the generator lists the kernels that decode and encode an element.
var fusedNames = map[dtype.DType]struct{ decoder, encoder string }{
	dtype.F8E4M3FN: {"Float8", "Float8"}, dtype.F8E5M2: {"Float8", "Float8"},
	dtype.F6E2M3: {"Float6", "Float6"}, dtype.F6E3M2: {"Float6", "Float6"}, dtype.F4E2M1: {"Float4", "Float4"},
	dtype.I8: {"I8", "Integer8"}, dtype.U8: {"U8", "Integer8"}, dtype.I4: {"I4", "Integer4"}, dtype.U4: {"U4", "Integer4"},
}

// pickFused sets the kernels for a call, if there are any.
func (j *job) pickFused(values dtype.DType) {
	// Within these limits, a tensor's scale keeps the remainder of a quotient exact.
	const leastTensorScale, largestTensorScale = 0x1p-114, 0x1p118
	names, ok := fusedNames[j.element]
	isNibble := j.element == dtype.F4E2M1 // only its kernels take a tensor's scale
	if !ok || !simd.Enabled() || j.hasTensorScale && (!isNibble || j.tensorScale < leastTensorScale || !(j.tensorScale <= largestTensorScale)) {
		return
	}
	find := func(from, variant, to string) *simd.Kernel { return simd.FusedScaling(from + variant + " " + to) }
	switch name := values.String(); {
	case j.direction != decoding && j.scalesArePowers:
		j.fused = find(name, "", names.encoder+"Exact")
	case j.direction != decoding:
		if !isNibble || j.hasTensorScale { // its kernel needs block scales of few bits
			j.fused = find(name, "", names.encoder)
		}
	case j.scalesArePowers:
		j.fused = cmp.Or(find(names.decoder, "Power", name), find(names.decoder, "Exact", name))
	case j.productsAreExact() || values == dtype.F32:
		j.fused = find(names.decoder, "Exact", name)
	default:
		j.fused, j.fusedExact = find(names.decoder, "", name), find(names.decoder, "Exact", name)
	}
}

// productsAreExact reports whether an element of 8 bits times its scales has few enough bits for a float32.
func (s *storage) productsAreExact() bool { return s.scale != dtype.F32 && !s.hasTensorScale }

// tables is what a thread keeps for the kernels, from one tile and call to the next.
type tables struct {
	table table
	fused fusedTable
}

// A fusedTable starts with what a fused kernel reads through its parameters.
type fusedTable struct {
	params                       [15]simd.Vector
	tensorScale                  simd.Vector
	scales, zeroPoints, inverses [maxGroups]float32
	// indices has each group's block. A padded step reads beyond the tile's, which are stale but in range.
	indices [maxGroups + 16]uint16
	limits  simd.CheckParams
	// dividend gives the inverses, when divided by the scales.
	dividend simd.ValueParams

	// These say what the table holds.
	key           tableKey
	pitch, width  int
	hasZeroPoints bool
}

// runFused takes the tile from one operand to the other by the job's fused kernel, and reports whether it could.
func (t *tile) runFused(dst, src loop.Role) bool {
	if t.fused == nil {
		return false
	}
	tab := &loop.Kept[tables](t.Iter, tableTile).fused
	if key := (tableKey{t.direction, t.Views[loop.Values].DType(), t.element, t.scale, math.Float32bits(t.tensorScale)}); tab.key != key {
		tab.key = key
		t.fillFused(tab)
	}
	found := t.checkScales(&tab.scales, &tab.limits)
	if found&outOfRange != 0 || t.direction == encoding && t.element.IsFloat() && !t.valuesAreFinite() {
		return false
	}
	if t.direction != decoding && (t.element.IsFloat() || t.scalesArePowers) {
		simd.DivideValue.Stage(&tab.dividend, nil).Run(unsafe.Pointer(&tab.inverses), unsafe.Pointer(&tab.scales), nil, nil, roomFor(t.Count))
	}
	if t.Has(loop.ZeroPoints) {
		copy(tab.zeroPoints[:], t.zeroPoints[:t.Count])
	} else if tab.hasZeroPoints {
		clear(tab.zeroPoints[:])
	}
	if tab.hasZeroPoints = t.Has(loop.ZeroPoints); tab.pitch != t.Pitch || tab.width < t.Width {
		tab.pitch, tab.width = t.Pitch, t.Width
		for g := range t.Width / groupLen {
			tab.indices[g] = uint16(g * groupLen / t.Pitch)
		}
	}
	kernel := t.fused
	if t.fusedExact != nil && found&hasLongScale == 0 { // such scales make many ties, which would leave the fast path
		kernel = t.fusedExact
	}
	t.RunInPlace(kernel.StageWith(unsafe.Pointer(tab), nil), dst, src, unsafe.Pointer(&tab.indices))
	if found&hasNaN != 0 {
		t.fillNaNBlocks(dst)
	}
	return true
}

// valuesAreFinite is for scales that were given. One that was chosen is NaN where they are not.
func (t *tile) valuesAreFinite() bool {
	t.findExtremes()
	return !slices.ContainsFunc(t.widen(&t.spare, &t.above), func(amax float64) bool { return !isFinite(amax) })
}

// fillFused sets the kernel's parameters, and the limits of the scales that it takes.
func (t *tile) fillFused(tab *fusedTable) {
	const quotientBias = 1 << 14 // as in the generator
	f, params := t.element.Format(), unsafe.Pointer(&tab.params)
	bias, mantissa := f.Bias, f.MantissaBits
	// Rounding a product takes 17 more binades, and a difference of integers has 8 bits.
	high := 0x1p127
	if t.direction == decoding && !t.productsAreExact() && t.Views[loop.Values].DType() != dtype.F32 {
		high = 0x1p109 / max(t.largest, 256)
	}
	tab.tensorScale, tab.dividend.Value = simd.SplatFloat32(t.tensorScale), simd.SplatFloat32(1)
	switch {
	case t.element.IsInteger():
		low, top := int64(0), int64(f.MaxBits)
		if t.element.IsSigned() {
			low = -top - 1
		}
		*(*simd.SmallIntegerParams)(params) = simd.SmallIntegerParams{
			Origin: simd.Splat(16, uint64(quotientBias+low)), Span: simd.Splat(8, uint64(top-low)), Least: simd.Splat(8, uint64(low)),
		}
		tab.limits = newLimits(float64(t.unit), 0, high, true)
		if t.scalesArePowers && t.direction != decoding { // the inverse of a scale times the unit might overflow
			tab.limits.Factor, tab.tensorScale = simd.SplatFloat32(1), simd.SplatFloat32(1/t.unit)
		}
	case t.direction == decoding:
		p := simd.SmallFloatParams{
			Shift: simd.Splat(16, 1<<(10-mantissa)), Mask: simd.Splat(16, 0x8000|(1<<(t.element.BitSize()-1)-1)<<(10-mantissa)),
			NaNCode: simd.Splat(16, 0x7f),
		}
		nan, _ := dtype.ConvertBits(dtype.F16, t.element, 0x7f, dtype.Mode{Rounding: dtype.NearestEven})
		p.NaN = simd.Splat(16, nan)
		*(*simd.SmallFloatParams)(params) = p
		factor := power(15 - bias)
		tab.limits = newLimits(factor, 0x1p-149, min(high*factor, 0x1p127), true)
	default:
		*(*simd.EncodeParams)(params) = *cast.EncodeParams(t.element)
		// From this scale up, the remainder of a product with any tie between two elements is exact.
		least := power(-125 + bias + mantissa)
		if t.scalesArePowers || t.hasTensorScale {
			least = 0x1p-127
		}
		tab.limits = newLimits(1, least, high, false)
		if !t.scalesArePowers { // the kernel needs inverses that are too large, even after their rounding
			tab.dividend.Value = simd.SplatFloat32((1 + 0x1p-18) / t.tensorScale)
		}
	}
}

// What [tile.checkScales] may find.
const (
	outOfRange = 1 << iota
	hasNaN
	hasLongScale = 0x1ff << 2 // a product with an element may not be exact in a float32
)

// newLimits bounds the scales times factor, or their magnitudes if they may be negative.
func newLimits(factor, low, high float64, mayBeNegative bool) simd.CheckParams {
	mask := uint64(1<<32 - 1)
	if mayBeNegative {
		mask >>= 1
	}
	return simd.CheckParams{
		Factor: simd.SplatFloat32(float32(factor)), Mask: simd.Splat(32, mask), Low: simd.SplatFloat32(float32(low)), High: simd.SplatFloat32(float32(high)),
	}
}

// checkScales puts the stored scales in out, as float32s times the limits' factor.
func (t *tile) checkScales(out *[maxGroups]float32, limits *simd.CheckParams) (found uint64) {
	n := roomFor(t.Count)
	t.readScales()
	for b := t.Count; b < n; b++ {
		t.scales[b] = t.scales[0]
	}
	limits.Found = simd.Vector{}
	simd.CheckScales.Stage(limits, nil).Run(unsafe.Pointer(out), unsafe.Pointer(&t.scales), nil, nil, n)
	for _, lanes := range &limits.Found {
		found |= lanes | lanes>>32
	}
	return found
}

// fillNaNBlocks gives each block whose scale is NaN values of NaN, or elements of zero.
func (t *tile) fillNaNBlocks(dst loop.Role) {
	dt := t.Views[dst].DType()
	var pattern [256]byte
	if dst == loop.Values {
		nan := math.Float32frombits(0x7fc00000)
		convert(unsafe.Pointer(&pattern), dt, unsafe.Pointer(&nan), dtype.F32, 1)
		for n := dt.BitSize() / 8; n < len(pattern); n *= 2 {
			copy(pattern[n:], pattern[:n])
		}
	}
	scales, blockBytes := t.readScales(), t.Pitch*dt.BitSize()/8
	for b := 0; b < len(scales); b++ {
		first := b
		for b < len(scales) && scales[b] != scales[b] {
			b++
		}
		for row := 0; row < t.Rows && b > first; row++ {
			for rest := simd.Slice[byte](t.Row(dst, row), b*blockBytes)[first*blockBytes:]; len(rest) > 0; {
				rest = rest[copy(rest, pattern[:]):]
			}
		}
	}
}
