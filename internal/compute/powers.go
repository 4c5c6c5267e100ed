package compute

import (
	"bytes"
	"math"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd"
)

// withWholePowers multiplies where a strip has one small, whole exponent. That is quicker than a
// logarithm, and leaves no exact tie to the fix-up.
func withWholePowers(general simd.Stage) simd.Stage {
	square, whole := simd.MulF32.Stage(nil), estimate{kernel: &simd.EstimatePown}.stage()
	return simd.Portable(nil, func(out, x, y, _, _ unsafe.Pointer, n int) {
		first, codes := float64(*(*float32)(y)), simd.Slice[byte](y, 4*n)
		switch {
		case first != math.Trunc(first) || math.Abs(first) >= 16 || !bytes.Equal(codes[4:], codes[:4*n-4]):
			general.Run(out, x, y, nil, n)
		case first == 2:
			square.Run(out, x, x, nil, n)
		default:
			whole.Run(out, x, y, nil, n)
		}
	})
}

// estimateWithInteger gives the kernel n as a float32, and the fix-up n itself.
func (p *builder) estimateWithInteger(b *Builtin, to dtype.DType, x, n value) value {
	if n.dt.BitSize() < 8 {
		n = p.cast(n, dtype.I8)
	}
	f := newFixUp(b, dtype.F32, to)
	f.integer = n.dt
	return p.emit(step{stage: b.estimate.stage(), fixUp: f}, dtype.F32, estimateCost, p.cast(x, dtype.F32), p.cast(n, dtype.F32), n)
}

// withIntegerAt is withInteger for an integer in memory, of a byte or more.
func withIntegerAt(two func(x, n float64) float64, x float64, dt dtype.DType, at unsafe.Pointer) float64 {
	var code uint64
	copy(simd.Slice[byte](unsafe.Pointer(&code), 8), simd.Slice[byte](at, dt.BitSize()/8))
	if dt == dtype.U64 {
		return withInteger(two, x, code)
	}
	code, _ = dtype.ConvertBits(dtype.I64, dt, code, dtype.Mode{}) // which every integer has
	return withInteger(two, x, int64(code))
}
