package dtype_test

import (
	"math"
	"math/big"

	"github.com/tensorbuf/tensorbuf/dtype"
)

// This file restates the rules of a cast on math/big values. It shares neither
// code nor tables with the package.

// exact is a number, with signed zeros and infinities. Nil is NaN.
type exact = *big.Float

// number returns n × 2^exponent, with room for exact sums.
func number(n uint64, exponent int) exact {
	x := new(big.Float).SetPrec(2200).SetUint64(n)
	return x.SetMantExp(x, exponent)
}

func withSign(negative bool, x exact) exact {
	if negative {
		return new(big.Float).Neg(x)
	}
	return x
}

type floatSpec struct {
	exponentBits, mantissaBits, bias int
	max                              float64
	specials                         specials
}

type specials int

const (
	noSpecials specials = iota
	ieee
	topCodeNaN
	negativeZeroNaN
)

var floatSpecs = map[dtype.DType]floatSpec{
	dtype.F64:        {11, 52, 1023, math.MaxFloat64, ieee},
	dtype.F32:        {8, 23, 127, math.MaxFloat32, ieee},
	dtype.F16:        {5, 10, 15, 65504, ieee},
	dtype.BF16:       {8, 7, 127, 255 * 0x1p120, ieee},
	dtype.F8E4M3FN:   {4, 3, 7, 448, topCodeNaN},
	dtype.F8E4M3FNUZ: {4, 3, 8, 240, negativeZeroNaN},
	dtype.F8E5M2:     {5, 2, 15, 57344, ieee},
	dtype.F8E5M2FNUZ: {5, 2, 16, 57344, negativeZeroNaN},
	dtype.F8E8M0:     {8, 0, 127, 0x1p127, topCodeNaN},
	dtype.F6E2M3:     {2, 3, 1, 7.5, noSpecials},
	dtype.F6E3M2:     {3, 2, 3, 28, noSpecials},
	dtype.F4E2M1:     {2, 1, 1, 6, noSpecials},
}

func isSignedInteger(dt dtype.DType) bool { return dt.String()[0] == 'I' }

func valueOf(dt dtype.DType, code uint64) exact {
	width := dt.BitSize()
	negative := code>>(width-1) != 0
	spec, isFloat := floatSpecs[dt]
	switch {
	case dt == dtype.Bool:
		return number(min(code, 1), 0)
	case isSignedInteger(dt) && negative:
		return new(big.Float).Sub(number(code, 0), number(1, width))
	case !isFloat:
		return number(code, 0)
	}
	topField, topMantissa := uint64(1)<<spec.exponentBits-1, uint64(1)<<spec.mantissaBits-1
	field, mantissa := code>>spec.mantissaBits&topField, code&topMantissa
	switch {
	case spec.specials == ieee && field == topField && mantissa == 0:
		return new(big.Float).SetInf(negative)
	case spec.specials == ieee && field == topField,
		spec.specials == topCodeNaN && field == topField && mantissa == topMantissa,
		spec.specials == negativeZeroNaN && code == 0x80:
		return nil
	case dt == dtype.F8E8M0:
		return number(1, int(code)-spec.bias)
	case field == 0:
		return withSign(negative, number(mantissa, 1-spec.bias-spec.mantissaBits))
	}
	return withSign(negative, number(topMantissa+1+mantissa, int(field)-spec.bias-spec.mantissaBits))
}

// roundTo rounds a finite x to a multiple of 2^unit, keeping its sign.
func roundTo(x exact, unit int, rounding dtype.Option) exact {
	units := new(big.Float).SetMantExp(x, -unit)
	units.Abs(units)
	if units.IsInt() {
		return x
	}
	whole, _ := units.Int(nil)
	rounded := new(big.Float).SetInt(whole)
	side := units.Sub(units, rounded).Cmp(big.NewFloat(0.5))
	if rounding == dtype.NearestEven && (side > 0 || side == 0 && whole.Bit(0) == 1) ||
		rounding == dtype.NearestAway && side >= 0 || directedAway(rounding, x) {
		rounded.Add(rounded, big.NewFloat(1))
	}
	return withSign(x.Signbit(), rounded.SetMantExp(rounded, unit))
}

func directedAway(rounding dtype.Option, x exact) bool {
	return rounding == dtype.TowardPositive && x.Sign() > 0 || rounding == dtype.TowardNegative && x.Sign() < 0
}

func oracle(to dtype.DType, x exact, rounding dtype.Option, saturate bool) (want exact, fits bool) {
	spec, isFloat := floatSpecs[to]
	switch {
	case to == dtype.Bool && (x == nil || x.Sign() != 0):
		return number(1, 0), true
	case to == dtype.Bool:
		return number(0, 0), true
	case to == dtype.F8E8M0:
		return scaleOracle(x, rounding, saturate)
	case isFloat:
		return floatOracle(spec, x, rounding, saturate)
	}
	return integerOracle(to, x, rounding, saturate)
}

func floatOracle(spec floatSpec, x exact, rounding dtype.Option, saturate bool) (exact, bool) {
	largest := big.NewFloat(spec.max)
	if x == nil {
		if spec.specials == noSpecials {
			return largest, false
		}
		return nil, true
	}
	if !x.IsInf() {
		rounded := roundTo(x, max(x.MantExp(nil)-1, 1-spec.bias)-spec.mantissaBits, rounding)
		if rounded.Sign() == 0 && spec.specials == negativeZeroNaN {
			return number(0, 0), true
		}
		if new(big.Float).Abs(rounded).Cmp(largest) <= 0 {
			return rounded, true
		}
		nearest := rounding == dtype.NearestEven || rounding == dtype.NearestAway
		saturate = saturate || !nearest && !directedAway(rounding, x)
	}
	fits := x.IsInf() && spec.specials == ieee
	switch {
	case saturate || spec.specials == noSpecials:
		return withSign(x.Signbit(), largest), fits
	case spec.specials == ieee:
		return new(big.Float).SetInf(x.Signbit()), fits
	}
	return nil, false
}

func scaleOracle(x exact, rounding dtype.Option, saturate bool) (exact, bool) {
	if x == nil {
		return nil, true
	}
	clamped := clamp(x, number(1, -127), number(1, 127))
	switch {
	case clamped == x:
		return roundTo(x, x.MantExp(nil)-1, rounding), true
	case saturate:
		return clamped, false
	}
	return nil, false
}

func integerOracle(to dtype.DType, x exact, rounding dtype.Option, saturate bool) (exact, bool) {
	if x == nil || x.IsInf() && !saturate {
		return number(0, 0), false
	}
	low, end := number(0, 0), number(1, to.BitSize())
	if isSignedInteger(to) {
		low, end = withSign(true, number(1, to.BitSize()-1)), number(1, to.BitSize()-1)
	}
	if !x.IsInf() {
		x = roundTo(x, 0, rounding)
	}
	clamped := clamp(x, low, end.Sub(end, number(1, 0)))
	fits := clamped == x
	if saturate {
		x = clamped
	}
	n, _ := x.Int(nil)
	return valueOf(to, n.Mod(n, new(big.Int).Lsh(big.NewInt(1), uint(to.BitSize()))).Uint64()), fits
}

// clamp returns x itself if it is in range.
func clamp(x, low, high exact) exact {
	switch {
	case x.Cmp(low) < 0:
		return low
	case x.Cmp(high) > 0:
		return high
	}
	return x
}

func identical(x, y exact) bool {
	if x == nil || y == nil {
		return x == y
	}
	return x.Cmp(y) == 0 && x.Signbit() == y.Signbit()
}
