package dtype

import mathbits "math/bits"

// ConvertBits casts one element. It defines what every cast gives: faster
// paths match it bit for bit. Both bits and result are raw codes, zero-extended.
//
// Whatever m.Strict says, fits is false exactly where a [Strict] cast fails.
// Both dtypes must be real (cast a complex number part by part); if one is
// complex or invalid, the result is 0, false.
//
// A NaN keeps its sign where both dtypes have signed NaNs. Between formats
// with infinities it also keeps the top bits of its payload and becomes quiet,
// except that BF16 to F32 is a plain shift.
func ConvertBits(to, from DType, bits uint64, m Mode) (result uint64, fits bool) {
	target, source := to.describe(), from.describe()
	if !target.isReal() || !source.isReal() {
		return 0, false
	}
	bits &= source.mask()
	if to == from {
		return bits, true
	}
	v := source.decode(bits)
	switch {
	case target.kind == kindBool:
		return oneIf(v.class != classZero), true
	case target.kind == kindInteger:
		return target.encodeInteger(v, m)
	case v.class == classNaN && from == BF16 && to == F32:
		return bits << 16, true
	case v.class == classNaN:
		return target.nan(v.negative, v.significand), target.HasNaN
	case target.isScale():
		return target.encodeScale(v, m)
	}
	return target.encodeFloat(v, m)
}

func (d *descriptor) isReal() bool { return d.kind >= kindBool && d.kind <= kindFloat }

type class uint8

const (
	classZero class = iota
	classFinite
	classInf
	classNaN
)

// value is an element of any real dtype, exactly. A classFinite value is
// ±significand × 2^(exponent-63), with the significand's top bit set. A NaN
// has its payload at the top of the significand.
type value struct {
	significand uint64
	exponent    int
	negative    bool
	class       class
}

// scaled returns the value ±n × 2^exponent.
func scaled(negative bool, n uint64, exponent int) value {
	if n == 0 {
		return value{negative: negative}
	}
	zeros := mathbits.LeadingZeros64(n)
	return value{n << (zeros & 63), exponent + 63 - zeros, negative, classFinite}
}

func (d *descriptor) decode(code uint64) value {
	negative := code&d.signBit != 0
	switch d.kind {
	case kindBool:
		return scaled(false, oneIf(code != 0), 0)
	case kindInteger:
		if negative {
			code = -code & d.mask()
		}
		return scaled(negative, code, 0)
	}

	magnitude, width := code&^d.signBit, d.MantissaBits&63
	switch {
	case magnitude > d.MaxBits && !d.HasInf:
		return value{negative: negative, class: classNaN}
	case magnitude == d.MaxBits+1:
		return value{negative: negative, class: classInf}
	case magnitude > d.MaxBits:
		return value{significand: magnitude << (64 - width), negative: negative, class: classNaN}
	case d.signBit == 0:
		return scaled(false, 1, int(code)-d.Bias)
	case code == d.signBit && !d.HasNegativeZero:
		return value{class: classNaN}
	}
	// Subnormals share the first normal exponent, and lack the implied one.
	field := max(magnitude>>width, 1)
	return scaled(negative, magnitude-(field-1)<<width, int(field)-d.Bias-width)
}

// round returns the magnitude of v in units of 2^unit, rounded to an integer.
// The unit must be coarser than the significand's last bit.
func (v value) round(unit int, rounding Option) uint64 {
	const half = 1 << 63
	whole, fraction := uint64(0), uint64(1) // far below half a unit, but not zero
	if drop := uint(unit - v.exponent + 63); drop <= 64 {
		whole, fraction = v.significand>>drop, v.significand<<((64-drop)&63)
	}
	switch rounding {
	case NearestAway:
		return whole + fraction/half
	case TowardZero, TowardPositive, TowardNegative:
		return whole + oneIf(fraction != 0 && !truncates(rounding, v.negative))
	}
	return whole + oneIf(fraction > half-whole&1)
}

// truncates reports whether rounding never enlarges a magnitude of this sign.
func truncates(rounding Option, negative bool) bool {
	return rounding == TowardZero || rounding == TowardPositive && negative || rounding == TowardNegative && !negative
}

// encodeFloat takes anything but a NaN.
func (d *descriptor) encodeFloat(v value, m Mode) (code uint64, fits bool) {
	sign := d.signBit * oneIf(v.negative)
	if v.class == classFinite {
		// The implied one, and any carry from rounding, add to the exponent field.
		field := max(v.exponent+d.Bias, 1)
		code = uint64(field-1)<<(d.MantissaBits&63) + v.round(field-d.Bias-d.MantissaBits, m.Rounding)
	}
	infinite := v.class == classInf
	if !infinite && code <= d.MaxBits {
		if code == 0 && !d.HasNegativeZero {
			return 0, true
		}
		return sign | code, true
	}

	fits = infinite && d.HasInf
	if m.Saturate || !d.HasNaN || !infinite && truncates(m.Rounding, v.negative) {
		return sign | d.MaxBits, fits
	}
	return sign | (d.MaxBits + 1), fits // Inf, or NaN in a format without one
}

// nan returns the code that stands for a NaN: +max in a format without one.
func (d *descriptor) nan(negative bool, payload uint64) uint64 {
	if !d.HasNaN {
		return d.MaxBits
	}
	code := d.signBit*oneIf(negative) | (d.MaxBits + 1)
	if d.HasInf {
		const quiet = 1 << 63
		code |= (payload | quiet) >> (64 - d.MantissaBits)
	}
	return code
}

// encodeScale takes anything but a NaN. It tests the range before it rounds.
func (d *descriptor) encodeScale(v value, m Mode) (code uint64, fits bool) {
	field, top := v.exponent+d.Bias, int(d.MaxBits)
	switch {
	case v.negative || v.class == classZero || field < 0:
		code = 0
	case v.class == classInf || field > top || field == top && v.significand<<1 != 0:
		code = d.MaxBits
	default:
		// The significand rounds to 1 or 2, so a tie goes up in both nearest modes.
		return uint64(field) + v.round(v.exponent, m.Rounding) - 1, true
	}
	if !m.Saturate {
		code = d.nan(false, 0)
	}
	return code, false
}

func (d *descriptor) encodeInteger(v value, m Mode) (code uint64, fits bool) {
	var magnitude uint64 // modulo 2^64
	switch {
	case v.class == classZero || v.class == classNaN:
		return 0, v.class == classZero
	case v.class == classInf:
	case v.exponent >= 63:
		magnitude = v.significand << (v.exponent - 63)
	default:
		magnitude = v.round(0, m.Rounding)
	}

	limit := d.MaxBits
	if v.negative {
		limit = d.signBit
	}
	fits = v.class == classFinite && v.exponent < 64 && magnitude <= limit
	if !fits && m.Saturate {
		magnitude = limit
	}
	if v.negative {
		magnitude = -magnitude
	}
	return magnitude & d.mask(), fits
}

func oneIf(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}
