package dtype

import "math"

// A float64 has more than twice the precision of a half, and two bits to spare.
// So rounding a sum, product, quotient or root first to float64 changes nothing.

// Add returns x + y, correctly rounded.
func (x Float16) Add(y Float16) Float16 { return roundF16(x.wide() + y.wide()) }

// Sub returns x - y, correctly rounded.
func (x Float16) Sub(y Float16) Float16 { return roundF16(x.wide() - y.wide()) }

// Mul returns x * y, correctly rounded.
func (x Float16) Mul(y Float16) Float16 { return roundF16(x.wide() * y.wide()) }

// Div returns x / y, correctly rounded.
func (x Float16) Div(y Float16) Float16 { return roundF16(x.wide() / y.wide()) }

// FMA returns x*y + z, correctly rounded.
func (x Float16) FMA(y, z Float16) Float16 { return roundF16(sumToOdd(x.wide()*y.wide(), z.wide())) }

// Sqrt returns the square root of x, correctly rounded.
func (x Float16) Sqrt() Float16 { return roundF16(math.Sqrt(x.wide())) }

// Neg flips the sign bit, even of a NaN.
func (x Float16) Neg() Float16 { return Float16FromBits(x.scalar.Bits ^ halfSign) }

// Abs clears the sign bit, even of a NaN.
func (x Float16) Abs() Float16 { return Float16FromBits(x.scalar.Bits &^ halfSign) }

// Nextafter returns the neighbor of x toward y, or y if they are equal.
func (x Float16) Nextafter(y Float16) Float16 {
	return Float16FromBits(nextHalf(x.scalar.Bits, x.wide(), y.wide(), quietNaNF16))
}

func (x Float16) wide() float64 { return float64(x.Float32()) }

func roundF16(f float64) Float16 {
	if math.IsNaN(f) {
		return Float16FromBits(quietNaNF16)
	}
	return NewFloat16(f)
}

// Add returns x + y, correctly rounded.
func (x BFloat16) Add(y BFloat16) BFloat16 { return roundBF16(x.wide() + y.wide()) }

// Sub returns x - y, correctly rounded.
func (x BFloat16) Sub(y BFloat16) BFloat16 { return roundBF16(x.wide() - y.wide()) }

// Mul returns x * y, correctly rounded.
func (x BFloat16) Mul(y BFloat16) BFloat16 { return roundBF16(x.wide() * y.wide()) }

// Div returns x / y, correctly rounded.
func (x BFloat16) Div(y BFloat16) BFloat16 { return roundBF16(x.wide() / y.wide()) }

// FMA returns x*y + z, correctly rounded.
func (x BFloat16) FMA(y, z BFloat16) BFloat16 {
	return roundBF16(sumToOdd(x.wide()*y.wide(), z.wide()))
}

// Sqrt returns the square root of x, correctly rounded.
func (x BFloat16) Sqrt() BFloat16 { return roundBF16(math.Sqrt(x.wide())) }

// Neg flips the sign bit, even of a NaN.
func (x BFloat16) Neg() BFloat16 { return BFloat16FromBits(x.scalar.Bits ^ halfSign) }

// Abs clears the sign bit, even of a NaN.
func (x BFloat16) Abs() BFloat16 { return BFloat16FromBits(x.scalar.Bits &^ halfSign) }

// Nextafter returns the neighbor of x toward y, or y if they are equal.
func (x BFloat16) Nextafter(y BFloat16) BFloat16 {
	return BFloat16FromBits(nextHalf(x.scalar.Bits, x.wide(), y.wide(), quietNaNBF16))
}

func (x BFloat16) wide() float64 { return float64(x.Float32()) }

func roundBF16(f float64) BFloat16 {
	if math.IsNaN(f) {
		return BFloat16FromBits(quietNaNBF16)
	}
	return NewBFloat16(f)
}

const (
	halfSign = 0x8000
	// Every NaN result has one code, since CPUs disagree on its sign.
	quietNaNF16  = 0x7E00
	quietNaNBF16 = 0x7FC0
)

// sumToOdd returns a + b, rounded to odd: an inexact sum becomes the neighbor whose last bit is 1.
// Unlike the nearest float64, that is never mistaken for a tie between two 16-bit floats.
func sumToOdd(a, b float64) float64 {
	sum := a + b
	fromB := sum - a
	lost := (a - (sum - fromB)) + (b - fromB)
	if lost == 0 || math.IsNaN(lost) || math.Float64bits(sum)&1 != 0 {
		return sum
	}
	return math.Nextafter(sum, math.Copysign(math.Inf(1), lost))
}

// nextHalf steps the code of x toward y.
func nextHalf(code uint16, x, y float64, nan uint16) uint16 {
	signOfY := uint16(math.Float64bits(y)>>48) & halfSign
	switch {
	case math.IsNaN(x) || math.IsNaN(y):
		return nan
	case x == y:
		return code&^halfSign | signOfY
	case x == 0:
		return signOfY | 1
	case (x < y) == (x > 0):
		return code + 1
	}
	return code - 1
}
