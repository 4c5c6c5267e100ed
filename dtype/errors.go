package dtype

import (
	"errors"
	"fmt"
)

var (
	// ErrInvalid reports a dtype, dtype name or option that does not exist.
	ErrInvalid = errors.New("invalid dtype or option")
	// ErrElementType reports a Go type that cannot hold a dtype's elements, or a dtype that a call does not take.
	ErrElementType = errors.New("wrong element type")
	// ErrUnsupportedCast reports a cast from a complex dtype to a real one.
	ErrUnsupportedCast = errors.New("unsupported cast")
	// ErrRange reports a value that the target dtype cannot hold.
	ErrRange = errors.New("value out of range")
)

// RangeError names the first element that failed a [Strict] cast.
type RangeError struct {
	Index    int // in row-major order
	From, To DType
	Bits     uint64 // the source's code; for a complex source, that of the part that failed
}

func (e *RangeError) Error() string {
	return fmt.Sprintf("%v: element %d (row-major) is the %v value %s, which %v cannot hold",
		ErrRange, e.Index, e.From, FormatBits(e.From.Real(), e.Bits), e.To)
}

// Is reports whether target is [ErrRange].
func (e *RangeError) Is(target error) bool { return target == ErrRange }

func invalidDType(d DType) error {
	return fmt.Errorf("%w: %v is not a dtype", ErrInvalid, d)
}
