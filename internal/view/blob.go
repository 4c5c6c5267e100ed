package view

import (
	"fmt"
	"math"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/layout"
)

// BlobLen checks that data can be read as dt, and returns how many elements it
// holds. That is a range only for a sub-byte dtype, whose last byte may have spare bits.
func BlobLen[T dtype.Element](dt dtype.DType, data []T) (fewest, most int, err error) {
	if SizeOf[T]() != 1 || dtype.Of[T]() != dtype.U8 {
		return len(data), len(data), dtype.CheckElement[T](dt)
	}
	if err := CheckDType(dt); err != nil || len(data) == 0 {
		return 0, 0, err
	}
	bits, width := uint64(len(data))*8, uint64(dt.BitSize())
	if width >= 8 && bits%width != 0 {
		return 0, 0, fmt.Errorf("%w: %d bytes are not a whole number of %d-byte %v elements",
			layout.ErrShape, len(data), width/8, dt)
	}
	if bits/width > math.MaxInt {
		return 0, 0, fmt.Errorf("%w: the number of %v elements in %d bytes overflows int", layout.ErrShape, dt, len(data))
	}
	return int((bits-8)/width + 1), int(bits / width), nil
}
