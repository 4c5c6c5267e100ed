package compute

import (
	"math"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// A sortKey is less than another if its value comes first. The same type holds the value's code, and its index.
type sortKey interface{ int32 | int64 }

// A sortKeying says how values become keys.
type sortKeying struct {
	// codes is the dtype in which the values are read. It holds each of them exactly.
	codes  dtype.DType
	params simd.SortKeyParams
}

// setKeying serves n values of dt at once.
func (y *sortKeying) setKeying(dt dtype.DType, n int, descending bool) {
	bits, float, integer := 32, dtype.F32, dtype.I32
	if dt.BitSize() == 64 || n > math.MaxInt32 {
		bits, float, integer = 64, dtype.F64, dtype.I64
	}
	top := uint64(1) << (bits - 1)
	var sign, largest, nan, flip uint64
	switch {
	case dt.IsFloat():
		f := float.Format()
		y.codes, sign, largest = float, top, f.MaxBits+1
		nan = largest | 1<<(f.MantissaBits-1)
	case dt.BitSize() == bits && !dt.IsSigned():
		y.codes, largest, flip = dt, top-1, top
	default:
		y.codes, largest = integer, top-1
	}
	if descending {
		flip = ^flip
	}
	y.params = simd.SortKeyParams{
		Sign: simd.Splat(bits, sign), Largest: simd.Splat(bits, largest), NaN: simd.Splat(bits, nan), Flip: simd.Splat(bits, flip),
	}
}

// A nanRule gives every NaN one code, as other functions do. It leaves integers alone.
type nanRule[K sortKey] struct{ sign, largest, nan K }

func nanRuleOf[K sortKey](p *simd.SortKeyParams) nanRule[K] {
	return nanRule[K]{K(p.Sign[0]), K(p.Largest[0]), K(p.NaN[0])}
}

func (r nanRule[K]) canonical(code K) K {
	if code&^r.sign > r.largest {
		return r.nan
	}
	return code
}

func isWideKey[K sortKey]() bool { return unsafe.Sizeof(K(0)) == 8 }

func makeSortKeys[K sortKey](y *sortKeying, keys, codes []K) {
	const step = simd.MaxCallBytes / 8
	stage := simd.SortKeys32.Stage(&y.params, sortKeysLoop[int32])
	if isWideKey[K]() {
		stage = simd.SortKeys64.Stage(&y.params, sortKeysLoop[int64])
	}
	for first := 0; first < len(codes); first += step {
		stage.Run(view.Pointer(keys[first:]), view.Pointer(codes[first:]), nil, nil, min(step, len(codes)-first))
	}
}

// sortKeysLoop negates the magnitude of a negative float. That keeps the low zero bits of a widened half, which then need no sorting.
func sortKeysLoop[K sortKey](dst, x, _, _, params unsafe.Pointer, n int) {
	p, keys := (*simd.SortKeyParams)(params), simd.Slice[K](dst, n)
	nans, flip := nanRuleOf[K](p), K(p.Flip[0])
	for i, code := range simd.Slice[K](x, n) {
		code = nans.canonical(code)
		negative := K(int64(code&nans.sign) >> 63)
		keys[i] = (code&^nans.sign ^ negative - negative) ^ flip
	}
}
