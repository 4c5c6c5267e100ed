package dtype

import "cmp"

// Float8E4M3FNUZ is an 8-bit float with 4 exponent and 3 mantissa bits. It has
// no infinities and no -0, and its one NaN is 0x80.
type Float8E4M3FNUZ struct{ scalar[uint8, Float8E4M3FNUZ] }

// The limits of Float8E4M3FNUZ.
const (
	MaxFloat8E4M3FNUZ             = 240
	SmallestNormalFloat8E4M3FNUZ  = 0x1p-7
	SmallestNonzeroFloat8E4M3FNUZ = 0x1p-10
	EpsilonFloat8E4M3FNUZ         = 0x1p-3 // the gap above 1
)

// NewFloat8E4M3FNUZ rounds f once, to nearest with ties to even.
// Overflow and ±Inf give ±240.
func NewFloat8E4M3FNUZ[F float32 | float64](f F) Float8E4M3FNUZ {
	return Float8E4M3FNUZFromBits(uint8(castFloat(F8E4M3FNUZ, f)))
}

// Float8E4M3FNUZFromBits returns the value whose raw code is b.
func Float8E4M3FNUZFromBits(b uint8) (x Float8E4M3FNUZ) {
	x.scalar.Bits = b
	return x
}

// ParseFloat8E4M3FNUZ reads a number as [ParseFloat16] does.
func ParseFloat8E4M3FNUZ(s string) (Float8E4M3FNUZ, error) {
	code, err := parseNarrowFloat(F8E4M3FNUZ, s)
	return Float8E4M3FNUZFromBits(uint8(code)), err
}

// DType returns F8E4M3FNUZ.
func (Float8E4M3FNUZ) DType() DType { return F8E4M3FNUZ }

// Bits returns the raw code of x.
func (x Float8E4M3FNUZ) Bits() uint8 { return x.scalar.Bits }

// Equal compares values, as [Float16.Equal] does.
func (x Float8E4M3FNUZ) Equal(y Float8E4M3FNUZ) bool { return x.Float64() == y.Float64() }

// Less reports whether x < y, as [Float16.Less] does.
func (x Float8E4M3FNUZ) Less(y Float8E4M3FNUZ) bool { return x.Float64() < y.Float64() }

// Compare orders values for sorting, as [Float16.Compare] does.
func (x Float8E4M3FNUZ) Compare(y Float8E4M3FNUZ) int { return cmp.Compare(x.Float64(), y.Float64()) }
