package dtype

import "cmp"

// Float8E5M2FNUZ is an 8-bit float with 5 exponent and 2 mantissa bits. It has
// no infinities and no -0, and its one NaN is 0x80.
type Float8E5M2FNUZ struct{ scalar[uint8, Float8E5M2FNUZ] }

// The limits of Float8E5M2FNUZ.
const (
	MaxFloat8E5M2FNUZ             = 57344
	SmallestNormalFloat8E5M2FNUZ  = 0x1p-15
	SmallestNonzeroFloat8E5M2FNUZ = 0x1p-17
	EpsilonFloat8E5M2FNUZ         = 0x1p-2 // the gap above 1
)

// NewFloat8E5M2FNUZ rounds f once, to nearest with ties to even.
// Overflow and ±Inf give ±57344.
func NewFloat8E5M2FNUZ[F float32 | float64](f F) Float8E5M2FNUZ {
	return Float8E5M2FNUZFromBits(uint8(castFloat(F8E5M2FNUZ, f)))
}

// Float8E5M2FNUZFromBits returns the value whose raw code is b.
func Float8E5M2FNUZFromBits(b uint8) (x Float8E5M2FNUZ) {
	x.scalar.Bits = b
	return x
}

// ParseFloat8E5M2FNUZ reads a number as [ParseFloat16] does.
func ParseFloat8E5M2FNUZ(s string) (Float8E5M2FNUZ, error) {
	code, err := parseNarrowFloat(F8E5M2FNUZ, s)
	return Float8E5M2FNUZFromBits(uint8(code)), err
}

// DType returns F8E5M2FNUZ.
func (Float8E5M2FNUZ) DType() DType { return F8E5M2FNUZ }

// Bits returns the raw code of x.
func (x Float8E5M2FNUZ) Bits() uint8 { return x.scalar.Bits }

// Equal compares values, as [Float16.Equal] does.
func (x Float8E5M2FNUZ) Equal(y Float8E5M2FNUZ) bool { return x.Float64() == y.Float64() }

// Less reports whether x < y, as [Float16.Less] does.
func (x Float8E5M2FNUZ) Less(y Float8E5M2FNUZ) bool { return x.Float64() < y.Float64() }

// Compare orders values for sorting, as [Float16.Compare] does.
func (x Float8E5M2FNUZ) Compare(y Float8E5M2FNUZ) int { return cmp.Compare(x.Float64(), y.Float64()) }
