package dtype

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
	x.bits = b
	return x
}

// ParseFloat8E5M2 reads a number as [ParseFloat16] does.
func ParseFloat8E5M2(s string) (Float8E5M2, error) {
	code, err := parseBits(F8E5M2, s)
	return Float8E5M2FromBits(uint8(code)), err
}

// DType returns F8E5M2.
func (Float8E5M2) DType() DType { return F8E5M2 }
