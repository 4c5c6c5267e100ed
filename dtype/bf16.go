package dtype

import (
	"cmp"
	"math"
)

// BFloat16 is the top half of a float32: 8 exponent and 7 mantissa bits.
type BFloat16 struct{ scalar[uint16, BFloat16] }

// The limits of BFloat16.
const (
	MaxBFloat16             = 0x1.FEp127
	SmallestNormalBFloat16  = 0x1p-126
	SmallestNonzeroBFloat16 = 0x1p-133
	EpsilonBFloat16         = 0x1p-7 // the gap above 1
)

// NewBFloat16 rounds f once, to nearest with ties to even.
// Overflow gives ±Inf.
func NewBFloat16[F float32 | float64](f F) (x BFloat16) {
	x.scalar.Bits = byFloatSize(f, float32ToBF16, float64ToBF16)
	return
}

// BFloat16FromBits returns the value whose raw code is b.
func BFloat16FromBits(b uint16) (x BFloat16) {
	x.scalar.Bits = b
	return x
}

// ParseBFloat16 reads a number as [ParseFloat16] does.
func ParseBFloat16(s string) (BFloat16, error) {
	code, err := parseNarrowFloat(BF16, s)
	return BFloat16FromBits(uint16(code)), err
}

// DType returns BF16.
func (BFloat16) DType() DType { return BF16 }

// Bits returns the raw code of x.
func (x BFloat16) Bits() uint16 { return x.scalar.Bits }

// Equal compares values, as [Float16.Equal] does.
func (x BFloat16) Equal(y BFloat16) bool { return x.Float64() == y.Float64() }

// Less reports whether x < y, as [Float16.Less] does.
func (x BFloat16) Less(y BFloat16) bool { return x.Float64() < y.Float64() }

// Compare orders values for sorting, as [Float16.Compare] does.
func (x BFloat16) Compare(y BFloat16) int { return cmp.Compare(x.Float64(), y.Float64()) }

// Float32 returns x exactly.
func (x BFloat16) Float32() float32 { return math.Float32frombits(uint32(x.scalar.Bits) << 16) }

func float32ToBF16(f float32) uint16 {
	b := math.Float32bits(f)
	if b&^(1<<31) > 0x7F800000 { // NaN
		return uint16(b>>16) | 0x40
	}
	return uint16((b + 0x7FFF + b>>16&1) >> 16)
}

func float64ToBF16(f float64) uint16 { return uint16(castFloat(BF16, f)) }
