package dtype

import "cmp"

// Float8E5M2 is the top half of a [Float16]: 5 exponent and 2 mantissa bits.
type Float8E5M2 struct{ scalar[uint8, Float8E5M2] }

// The limits of Float8E5M2.
const (
	MaxFloat8E5M2             = 57344
	SmallestNormalFloat8E5M2  = 0x1p-14
	SmallestNonzeroFloat8E5M2 = 0x1p-16
	EpsilonFloat8E5M2         = 0x1p-2 // the gap above 1
)

// NewFloat8E5M2 rounds f once, to nearest with ties to even.
// Overflow and ±Inf give ±57344.
func NewFloat8E5M2[F float32 | float64](f F) Float8E5M2 {
	return Float8E5M2FromBits(uint8(castFloat(F8E5M2, f)))
}

// Float8E5M2FromBits returns the value whose raw code is b.
func Float8E5M2FromBits(b uint8) (x Float8E5M2) {
	x.scalar.Bits = b
	return x
}

// ParseFloat8E5M2 reads a number as [ParseFloat16] does.
func ParseFloat8E5M2(s string) (Float8E5M2, error) {
	code, err := parseNarrowFloat(F8E5M2, s)
	return Float8E5M2FromBits(uint8(code)), err
}

// DType returns F8E5M2.
func (Float8E5M2) DType() DType { return F8E5M2 }

// Bits returns the raw code of x.
func (x Float8E5M2) Bits() uint8 { return x.scalar.Bits }

// Equal compares values, as [Float16.Equal] does.
func (x Float8E5M2) Equal(y Float8E5M2) bool { return x.Float64() == y.Float64() }

// Less reports whether x < y, as [Float16.Less] does.
func (x Float8E5M2) Less(y Float8E5M2) bool { return x.Float64() < y.Float64() }

// Compare orders values for sorting, as [Float16.Compare] does.
func (x Float8E5M2) Compare(y Float8E5M2) int { return cmp.Compare(x.Float64(), y.Float64()) }
