package dtype

import (
	"fmt"
	"math/bits"
	"reflect"

	"github.com/x448/float16"
)

// Element lists the Go types that a slice of tensor elements may have. A named
// type, such as "type TokenID int32", counts as its underlying type. The exception
// is float16.Float16, a named uint16 whose dtype is F16.
type Element interface {
	~bool | ~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 |
		~float32 | ~float64 | ~complex64 | ~complex128 |
		Float16 | BFloat16 | Float8E4M3FN | Float8E4M3FNUZ | Float8E5M2 | Float8E5M2FNUZ | Float8E8M0
}

// Of returns the dtype whose Go type is T. For int and uint, that depends on
// the platform's word size.
func Of[T Element]() DType {
	switch any((*T)(nil)).(type) {
	case *bool:
		return Bool
	case *int8:
		return I8
	case *int16:
		return I16
	case *int32:
		return I32
	case *int64:
		return I64
	case *int:
		return byWordSize(I32, I64)
	case *uint8:
		return U8
	case *uint16:
		return U16
	case *uint32:
		return U32
	case *uint64:
		return U64
	case *uint:
		return byWordSize(U32, U64)
	case *Float8E4M3FN:
		return F8E4M3FN
	case *Float8E4M3FNUZ:
		return F8E4M3FNUZ
	case *Float8E5M2:
		return F8E5M2
	case *Float8E5M2FNUZ:
		return F8E5M2FNUZ
	case *Float8E8M0:
		return F8E8M0
	case *Float16, *float16.Float16:
		return F16
	case *BFloat16:
		return BF16
	case *float32:
		return F32
	case *float64:
		return F64
	case *complex64:
		return C64
	case *complex128:
		return C128
	}
	// A type switch is twice as fast as this, but cannot see through a named type.
	return ofKind[reflect.TypeFor[T]().Kind()]
}

var ofKind = [...]DType{
	reflect.Bool: Bool, reflect.Int: byWordSize(I32, I64), reflect.Uint: byWordSize(U32, U64),
	reflect.Int8: I8, reflect.Int16: I16, reflect.Int32: I32, reflect.Int64: I64,
	reflect.Uint8: U8, reflect.Uint16: U16, reflect.Uint32: U32, reflect.Uint64: U64,
	reflect.Float32: F32, reflect.Float64: F64, reflect.Complex64: C64, reflect.Complex128: C128,
}

func byWordSize(on32, on64 DType) DType {
	if bits.UintSize == 32 {
		return on32
	}
	return on64
}

// CheckElement returns nil if a T can be read as one element of dt: T is dt's
// own Go type, the unsigned integer of dt's width, or int16 for the bits of
// F16 and BF16. Otherwise the error wraps [ErrElementType], or [ErrInvalid].
func CheckElement[T Element](dt DType) error {
	if holds(Of[T](), dt) {
		return nil
	}
	if !dt.IsValid() {
		return invalidDType(dt)
	}
	var element T
	return fmt.Errorf("%w: %T cannot be read as %v; %s", ErrElementType, element, dt, elementAdvice(dt))
}

func holds(element, dt DType) bool {
	return element == dt ||
		element.IsInteger() && !element.IsSigned() && element.BitSize() == dt.BitSize() ||
		element == I16 && (dt == F16 || dt == BF16)
}

func elementAdvice(dt DType) string {
	switch size := dt.BitSize(); {
	case size < 8:
		return fmt.Sprintf("its %d-bit elements are packed into bytes", size)
	case size > 64:
		return "use its own Go type, or cast to convert the values"
	default:
		return fmt.Sprintf("use its own Go type or uint%d for the bits, or cast to convert the values", size)
	}
}
