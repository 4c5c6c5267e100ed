// Package dtype says what a tensor element is: the 27 data types, their bit
// formats, Go types for the narrow floats, and the one routine, [ConvertBits],
// that defines every cast.
//
// A cast takes the exact value of the source and rounds it once into the
// target. The defaults are those of ONNX Cast; an [Option] changes them.
//
// The narrow float types, such as [Float16], share their methods. In those
// signatures, T is the type itself and B is the unsigned integer of its width.
package dtype

import (
	"fmt"
	"math"
	"math/bits"
)

// DType names a data type. The zero value is invalid.
type DType uint8

// The data types, numbered from 1 without gaps. In a float's name, ExMy means
// x exponent and y mantissa bits, FN means no infinities, and UZ means no
// negative zero.
const (
	Bool DType = iota + 1
	I2
	U2
	I4
	U4
	I8
	U8
	I16
	U16
	I32
	U32
	I64
	U64
	F4E2M1
	F6E2M3
	F6E3M2
	F8E4M3FN
	F8E4M3FNUZ
	F8E5M2
	F8E5M2FNUZ
	F8E8M0
	F16
	BF16
	F32
	F64
	C64
	C128

	numDTypes = iota
)

// All returns every valid dtype, in ascending order, in a new slice.
func All() []DType {
	all := make([]DType, numDTypes)
	for i := range all {
		all[i] = DType(i + 1)
	}
	return all
}

// IsValid reports whether d is one of the constants.
func (d DType) IsValid() bool { return d-1 < numDTypes }

// IsFloat reports whether d is a real floating-point type.
func (d DType) IsFloat() bool { return d.describe().kind == kindFloat }

// IsInteger reports whether d is a signed or unsigned integer type. Bool is not.
func (d DType) IsInteger() bool { return d.describe().kind == kindInteger }

// IsComplex reports whether d is C64 or C128.
func (d DType) IsComplex() bool { return d.describe().kind == kindComplex }

// IsSigned reports whether d holds negative values. It is false for Bool, the
// unsigned integers and F8E8M0.
func (d DType) IsSigned() bool { return d.describe().signBit != 0 }

// BitSize returns the bits that one element occupies, or 0 if d is invalid.
func (d DType) BitSize() int { return int(d.describe().bits) }

// ByteSize returns the bytes that n packed elements occupy. It reports false
// if d is invalid, n is negative, or the size does not fit an int.
func (d DType) ByteSize(n int) (int, bool) {
	hi, lo := bits.Mul64(uint64(n), uint64(d.describe().bits))
	size := hi<<61 | lo>>3 + (lo&7+7)>>3
	if n < 0 || hi > 3 || size > math.MaxInt || !d.IsValid() {
		return 0, false
	}
	return int(size), true
}

// Real returns the type of one part of a complex dtype, and any other dtype as it is.
func (d DType) Real() DType {
	switch d {
	case C64:
		return F32
	case C128:
		return F64
	}
	return d
}

// String returns the name of d's constant, such as "BF16".
func (d DType) String() string {
	if !d.IsValid() {
		return fmt.Sprintf("DType(%d)", uint8(d))
	}
	return d.describe().name
}

// MarshalText returns the name of d, or an error if d is invalid.
func (d DType) MarshalText() ([]byte, error) {
	if !d.IsValid() {
		return nil, invalidDType(d)
	}
	return []byte(d.String()), nil
}

// UnmarshalText accepts every name that [Parse] does.
func (d *DType) UnmarshalText(text []byte) error {
	parsed, err := Parse(string(text))
	if err == nil {
		*d = parsed
	}
	return err
}
