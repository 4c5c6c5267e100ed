package dtype

import "cmp"

// Float8E4M3FN is an 8-bit float with 4 exponent and 3 mantissa bits. It has
// no infinities, and its NaNs are 0x7F and 0xFF.
type Float8E4M3FN struct{ scalar[uint8, Float8E4M3FN] }

// The limits of Float8E4M3FN.
const (
	MaxFloat8E4M3FN             = 448
	SmallestNormalFloat8E4M3FN  = 0x1p-6
	SmallestNonzeroFloat8E4M3FN = 0x1p-9
	EpsilonFloat8E4M3FN         = 0x1p-3 // the gap above 1
)

// NewFloat8E4M3FN rounds f once, to nearest with ties to even.
// Overflow and ±Inf give ±448.
func NewFloat8E4M3FN[F float32 | float64](f F) Float8E4M3FN {
	return Float8E4M3FNFromBits(uint8(castFloat(F8E4M3FN, f)))
}

// Float8E4M3FNFromBits returns the value whose raw code is b.
func Float8E4M3FNFromBits(b uint8) (x Float8E4M3FN) {
	x.scalar.Bits = b
	return x
}

// ParseFloat8E4M3FN reads a number as [ParseFloat16] does.
func ParseFloat8E4M3FN(s string) (Float8E4M3FN, error) {
	code, err := parseNarrowFloat(F8E4M3FN, s)
	return Float8E4M3FNFromBits(uint8(code)), err
}

// DType returns F8E4M3FN.
func (Float8E4M3FN) DType() DType { return F8E4M3FN }

// Bits returns the raw code of x.
func (x Float8E4M3FN) Bits() uint8 { return x.scalar.Bits }

// Equal compares values, as [Float16.Equal] does.
func (x Float8E4M3FN) Equal(y Float8E4M3FN) bool { return x.Float64() == y.Float64() }

// Less reports whether x < y, as [Float16.Less] does.
func (x Float8E4M3FN) Less(y Float8E4M3FN) bool { return x.Float64() < y.Float64() }

// Compare orders values for sorting, as [Float16.Compare] does.
func (x Float8E4M3FN) Compare(y Float8E4M3FN) int { return cmp.Compare(x.Float64(), y.Float64()) }
