package dtype

import (
	"encoding/binary"
	"fmt"
	"math"
	"unsafe"
)

// scalar holds the bits and the shared methods of T, the narrow float type
// that embeds it. Naming T also gives each type its own underlying type, so
// that a conversion such as Float16(someBFloat16) does not compile.
// A method whose signature names B or T is declared on each type instead, as
// go doc would show the placeholders.
type scalar[B uint8 | uint16, T narrowFloat] struct {
	// Bits is exported because binary.Read can set only exported fields. Each
	// type's Bits method hides it, so the types stay opaque to other packages.
	Bits B
}

type narrowFloat interface {
	DType() DType
	Float64() float64
}

func (scalar[B, T]) dtype() DType {
	var t T
	return t.DType()
}

func (x scalar[B, T]) decode() value { return x.dtype().describe().decode(uint64(x.Bits)) }

// Float32 returns x exactly.
func (x scalar[B, T]) Float32() float32 {
	wide, _ := ConvertBits(F32, x.dtype(), uint64(x.Bits), Mode{})
	return math.Float32frombits(uint32(wide))
}

// Float64 returns x exactly.
func (x scalar[B, T]) Float64() float64 { return toFloat64(x.dtype(), uint64(x.Bits)) }

// IsNaN reports whether x is not a number.
func (x scalar[B, T]) IsNaN() bool { return x.decode().class == classNaN }

// IsInf reports whether x is +Inf (if sign > 0), -Inf (if sign < 0), or either (if sign is 0).
func (x scalar[B, T]) IsInf(sign int) bool { return math.IsInf(x.Float64(), sign) }

// IsFinite reports whether x is neither infinite nor NaN.
func (x scalar[B, T]) IsFinite() bool { return x.decode().class <= classFinite }

// IsZero reports whether x is +0 or -0.
func (x scalar[B, T]) IsZero() bool { return x.decode().class == classZero }

// IsNormal reports whether x is finite, and neither zero nor subnormal.
func (x scalar[B, T]) IsNormal() bool { return x.decode().class == classFinite && !x.IsSubnormal() }

// IsSubnormal reports whether x lies between zero and the smallest normal magnitude.
func (x scalar[B, T]) IsSubnormal() bool {
	d, v := x.dtype().describe(), x.decode()
	return v.class == classFinite && v.exponent+d.Bias < 1 && !d.isScale()
}

// Signbit reports whether x is negative, -0, or a NaN with a negative sign.
func (x scalar[B, T]) Signbit() bool { return x.decode().negative }

// String returns the shortest decimal that parses back to x. See [FormatBits].
func (x scalar[B, T]) String() string { return FormatBits(x.dtype(), uint64(x.Bits)) }

// Format lets fmt print x as it prints a float. Without a precision, %v and %g
// give the digits of String; every other form starts from the exact value.
func (x scalar[B, T]) Format(state fmt.State, verb rune) {
	format := fmt.FormatString(state, verb)
	_, hasPrecision := state.Precision()
	f := x.Float64()
	switch {
	case verb == 's' || verb == 'q':
		fmt.Fprintf(state, format, x.String())
		return
	case !hasPrecision && (verb == 'v' || verb == 'g' || verb == 'G'):
		f = shortest(x.dtype(), uint64(x.Bits))
	}
	fmt.Fprintf(state, format, f)
}

// MarshalText returns the text of String.
func (x scalar[B, T]) MarshalText() ([]byte, error) { return []byte(x.String()), nil }

// UnmarshalText reads a number as [ParseFloat16] does, for x's own dtype.
func (x *scalar[B, T]) UnmarshalText(text []byte) error {
	code, err := parseNarrowFloat(x.dtype(), string(text))
	if err == nil {
		x.Bits = B(code)
	}
	return err
}

// MarshalJSON returns x as a JSON number. As for a float32, a NaN or an
// infinity is an error, which wraps [ErrRange].
func (x scalar[B, T]) MarshalJSON() ([]byte, error) {
	if !x.IsFinite() {
		return nil, fmt.Errorf("%w: JSON has no number for the %v value %v", ErrRange, x.dtype(), x)
	}
	return x.MarshalText()
}

// UnmarshalJSON reads a JSON number. As for a float32, null leaves x as it is.
func (x *scalar[B, T]) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	return x.UnmarshalText(data)
}

// AppendBinary appends the raw code of x to dst, in little-endian order.
func (x scalar[B, T]) AppendBinary(dst []byte) ([]byte, error) {
	return binary.Append(dst, binary.LittleEndian, x.Bits)
}

// MarshalBinary returns the bytes of AppendBinary. Package gob uses it.
func (x scalar[B, T]) MarshalBinary() ([]byte, error) { return x.AppendBinary(nil) }

// UnmarshalBinary reads the bytes of MarshalBinary. Any other length gives [ErrElementType].
func (x *scalar[B, T]) UnmarshalBinary(data []byte) error {
	if size := x.dtype().BitSize() / 8; len(data) != size {
		return fmt.Errorf("%w: one %v takes %d bytes, not %d", ErrElementType, x.dtype(), size, len(data))
	}
	_, err := binary.Decode(data, binary.LittleEndian, &x.Bits)
	return err
}

// castFloat casts f to dt with the default options.
func castFloat[F float32 | float64](dt DType, f F) uint64 {
	from, bits := F64, math.Float64bits(float64(f))
	if unsafe.Sizeof(f) == 4 {
		from, bits = F32, uint64(math.Float32bits(float32(f)))
	}
	code, _ := ConvertBits(dt, from, bits, defaultMode(dt, from))
	return code
}

// byFloatSize calls the function for F's size. The inliner charges little for
// a call to a parameter, and later inlines the argument too: that is what lets
// a generic constructor compile to its float32 path alone, with no call.
func byFloatSize[F float32 | float64](f F, from32 func(float32) uint16, from64 func(float64) uint16) uint16 {
	if unsafe.Sizeof(f) == 4 {
		return from32(float32(f))
	}
	return from64(float64(f))
}
