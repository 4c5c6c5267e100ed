package container

import (
	"fmt"
	"math"
	"math/bits"
	"unicode/utf8"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// Size checks a dtype and a shape, and returns the bytes that the packed elements take.
func Size(dt dtype.DType, shape []int) (int64, error) {
	if err := view.CheckDType(dt); err != nil {
		return 0, err
	}
	n, err := layout.Count(shape)
	if err != nil {
		return 0, err
	}
	high, low := bits.Mul64(uint64(n), uint64(dt.BitSize()))
	if high != 0 || low > math.MaxUint64-7 {
		return 0, fmt.Errorf("%w: the size in bytes of %v %v overflows", tensor.ErrShape, dt, shape)
	}
	return int64((low + 7) / 8), nil
}

// Check refuses contents that cannot be written, in a format that has the dtypes that supports accepts.
func Check(c archive.Contents, supports func(dtype.DType) bool) error {
	seen := make(map[string]bool, len(c.Items))
	var total int64
	for _, item := range c.Items {
		size, err := checkItem(item, supports)
		if err != nil {
			return fmt.Errorf("tensor %q: %w", item.Name, err)
		}
		if seen[item.Name] {
			return fmt.Errorf("%w: two tensors are named %q", archive.ErrUnsupported, item.Name)
		}
		seen[item.Name] = true
		if total += size; total < 0 {
			return fmt.Errorf("%w: the total size overflows at tensor %q", tensor.ErrTooLarge, item.Name)
		}
	}
	for key, value := range c.Metadata {
		if !utf8.ValidString(key) || !utf8.ValidString(value) {
			return fmt.Errorf("%w: metadata %q is not UTF-8", archive.ErrUnsupported, key)
		}
	}
	return nil
}

func checkItem(item archive.Item, supports func(dtype.DType) bool) (size int64, err error) {
	if size, err = Size(item.DType, item.Shape); err != nil {
		return 0, err
	}
	switch {
	case !supports(item.DType):
		return 0, fmt.Errorf("%w: this format has no %v", archive.ErrUnsupported, item.DType)
	case !utf8.ValidString(item.Name):
		return 0, fmt.Errorf("%w: the name is not UTF-8", archive.ErrUnsupported)
	case item.Produce == nil:
		return 0, fmt.Errorf("%w: the item has no Produce", tensor.ErrNil)
	}
	return size, nil
}
