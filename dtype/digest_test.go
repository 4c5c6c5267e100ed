package dtype_test

import (
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/cast/casttest"
)

func TestDigests(t *testing.T) {
	t.Parallel()
	var results []uint64
	casttest.Digests(t, func(to, from dtype.DType, codes []uint64, opts ...dtype.Option) []uint64 {
		mode := resolve(t, to, from, opts...)
		results = results[:0]
		for _, code := range codes {
			result, _ := dtype.ConvertBits(to, from, code, mode)
			results = append(results, result)
		}
		return results
	})
}

func resolve(t *testing.T, to, from dtype.DType, opts ...dtype.Option) dtype.Mode {
	t.Helper()
	mode, err := dtype.Resolve(to, from, opts...)
	if err != nil {
		t.Fatal(err)
	}
	return mode
}
