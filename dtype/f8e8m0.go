package dtype

import "cmp"

// Float8E8M0 is a power of two from 2^-127 to 2^127, or NaN (0xFF): the scale of
// the MX block formats. It has no sign and no zero: the zero value is 2^-127.
type Float8E8M0 struct{ scalar[uint8, Float8E8M0] }

// The limits of Float8E8M0.
const (
	MaxFloat8E8M0             = 0x1p127
	SmallestNonzeroFloat8E8M0 = 0x1p-127
)

// NewFloat8E8M0 rounds f up to a power of two. Anything below the range, zero
// and negatives too, gives 2^-127, and anything above it gives 2^127.
func NewFloat8E8M0[F float32 | float64](f F) Float8E8M0 {
	return Float8E8M0FromBits(uint8(castFloat(F8E8M0, f)))
}

// Float8E8M0FromBits returns the value whose raw code is b.
func Float8E8M0FromBits(b uint8) (x Float8E8M0) {
	x.scalar.Bits = b
	return x
}

// ParseFloat8E8M0 reads a number as [ParseFloat16] does, so unlike
// [NewFloat8E8M0] it rounds to nearest. Zero and negatives give [ErrRange];
// a positive number below the range gives 2^-127.
func ParseFloat8E8M0(s string) (Float8E8M0, error) {
	code, err := parseNarrowFloat(F8E8M0, s)
	return Float8E8M0FromBits(uint8(code)), err
}

// DType returns F8E8M0.
func (Float8E8M0) DType() DType { return F8E8M0 }

// Bits returns the raw code of x.
func (x Float8E8M0) Bits() uint8 { return x.scalar.Bits }

// Equal compares values, as [Float16.Equal] does.
func (x Float8E8M0) Equal(y Float8E8M0) bool { return x.Float64() == y.Float64() }

// Less reports whether x < y, as [Float16.Less] does.
func (x Float8E8M0) Less(y Float8E8M0) bool { return x.Float64() < y.Float64() }

// Compare orders values for sorting, as [Float16.Compare] does.
func (x Float8E8M0) Compare(y Float8E8M0) int { return cmp.Compare(x.Float64(), y.Float64()) }
