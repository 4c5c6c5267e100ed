package cast_test

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/cast"
	"github.com/tensorbuf/tensorbuf/internal/simd/simdtest"
)

// One value among ones, near the end of the target's range, decides a strict cast wherever it lies.
func TestQuickChecksMissNothing(t *testing.T) {
	rng := rand.New(rand.NewPCG(7, 8))
	for _, from := range []dtype.DType{dtype.F64, dtype.F32, dtype.BF16, dtype.I64, dtype.U32, dtype.I16, dtype.I8} {
		for _, to := range []dtype.DType{dtype.F32, dtype.F16, dtype.BF16, dtype.F8E4M3FN, dtype.I32, dtype.U16, dtype.I8, dtype.U8} {
			mode, _ := dtype.Resolve(to, from, dtype.Strict)
			size, sign := from.BitSize()/8, uint64(1)<<(from.BitSize()-1)
			convert := func(dt dtype.DType, code uint64) uint64 {
				code, _ = dtype.ConvertBits(from, dt, code, dtype.Mode{Rounding: dtype.TowardZero, Saturate: true})
				return code
			}
			one, most := convert(dtype.U8, 1), convert(to, to.Format().MaxBits)
			for _, code := range []uint64{most, most + 1, most + sign>>12, most + sign>>8, most | sign, ^most, ^most - 1, one | sign, sign - 1, 2*sign - 1} {
				code &= 2*sign - 1
				n := 256 + rng.IntN(100)
				at := []int{0, rng.IntN(n), n - 1}[rng.IntN(3)]
				src := bytes.Repeat(binary.LittleEndian.AppendUint64(nil, one)[:size], n)
				copy(src[at*size:], binary.LittleEndian.AppendUint64(nil, code)[:size])
				_, want := dtype.ConvertBits(to, from, code, mode)
				simdtest.OnEachTier(t, func() {
					strict, _ := cast.Lookup(to, from, dtype.Strict)
					got, plain := make([]byte, n*to.BitSize()/8), make([]byte, n*to.BitSize()/8)
					cast.Default(to, from).Convert(unsafe.Pointer(&plain[0]), unsafe.Pointer(&src[0]), n, false)
					if fits := strict.Convert(unsafe.Pointer(&got[0]), unsafe.Pointer(&src[0]), n, false); fits != want || fits && !bytes.Equal(got, plain) {
						t.Fatalf("%v %#x to %v, at %d of %d: fits is %v, want %v", from, code, to, at, n, fits, want)
					}
				})
			}
		}
	}
}
