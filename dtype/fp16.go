package dtype

import (
	"cmp"
	"math"
)

// Float16 is an IEEE 754 half-precision number: 5 exponent and 10 mantissa bits.
type Float16 struct{ scalar[uint16, Float16] }

// The limits of Float16.
const (
	MaxFloat16             = 65504
	SmallestNormalFloat16  = 0x1p-14
	SmallestNonzeroFloat16 = 0x1p-24
	EpsilonFloat16         = 0x1p-10 // the gap above 1
)

// NewFloat16 rounds f once, to nearest with ties to even.
// Overflow gives ±Inf.
func NewFloat16[F float32 | float64](f F) (x Float16) {
	x.scalar.Bits = byFloatSize(f, float32ToF16, float64ToF16)
	return
}

// Float16FromBits returns the value whose raw code is b.
func Float16FromBits(b uint16) (x Float16) {
	x.scalar.Bits = b
	return x
}

// ParseFloat16 rounds the number in s once, to nearest with ties to even. It
// takes the syntax of [strconv.ParseFloat], in at most 800 bytes; other text
// gives [strconv.ErrSyntax]. Overflow, or an infinity that the type lacks,
// gives [ErrRange].
func ParseFloat16(s string) (Float16, error) {
	code, err := parseNarrowFloat(F16, s)
	return Float16FromBits(uint16(code)), err
}

// DType returns F16.
func (Float16) DType() DType { return F16 }

// Bits returns the raw code of x.
func (x Float16) Bits() uint16 { return x.scalar.Bits }

// Equal compares values as IEEE 754 does: -0 equals +0, and a NaN equals
// nothing. The == operator compares bits.
func (x Float16) Equal(y Float16) bool { return x.Float64() == y.Float64() }

// Less reports whether x < y, which is false if either is a NaN.
func (x Float16) Less(y Float16) bool { return x.Float64() < y.Float64() }

// Compare orders values as [cmp.Compare] does, for sorting: NaNs come first,
// and -0 equals +0.
func (x Float16) Compare(y Float16) int { return cmp.Compare(x.Float64(), y.Float64()) }

// Float32 returns x exactly. A signaling NaN becomes quiet.
func (x Float16) Float32() float32 {
	// Put the sign, exponent and mantissa in place, and change the bias.
	b := uint32(int16(x.scalar.Bits))<<13&0x8FFFE000 + (127-15)<<23
	if (b+17<<23)&(30<<23) == 0 { // the exponent was 0 or 31, and is now 112 or 143
		if b&(1<<23) == 0 { // subnormal or zero
			b = b&(1<<31) | math.Float32bits(float32(b&0x7FFFFF)*0x1p-37)
		} else { // Inf, or NaN with its quiet bit
			b |= 0x7F800000 | min(b<<9, 1)<<22
		}
	}
	return math.Float32frombits(b)
}

// float32ToF16 fills the inliner's budget exactly: benchmark any change.
func float32ToF16(f float32) uint16 {
	b := math.Float32bits(f)
	a := b &^ (1 << 31)
	if a-113<<23 < 30<<23 { // 2^-14 up to 2^16: change the bias and round
		a = (a - ((127-15)<<23 - 0xFFF) + a>>13&1) >> 13
	} else if a < 113<<23 { // the last place of 0.5 is 2^-24, so the addition rounds
		a = math.Float32bits(math.Float32frombits(a) + 0.5)
	} else if a > 0x7F800000 { // NaN
		a = a>>13&0x3FF | 0x7E00
	} else {
		a = 0x7C00
	}
	return uint16(b>>16&0x8000 | a)
}

func float64ToF16(f float64) uint16 { return uint16(castFloat(F16, f)) }
