package ops

import (
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
)

// Loops on the codes of floats, which need no cast. So chooseCodes leaves a signalling NaN as it is.

type code interface{ uint16 | uint32 | uint64 }

// codeLoops has one loop for floats of 16, 32 and 64 bits.
type codeLoops [3]func(dt dtype.DType, out unsafe.Pointer, in [3]unsafe.Pointer, n int)

// spread gives all ones if the sign bit is set, and else zero.
func spread[Code code](c Code) Code { return -(c >> (8*unsafe.Sizeof(c) - 1)) }

// rank orders the codes of numbers as their values, with the zeros equal.
func rank[Code code](c, sign Code) Code { return (c&^sign ^ spread(c) - spread(c)) ^ sign }

func stepCodes[Code code](dt dtype.DType, out unsafe.Pointer, in [3]unsafe.Pointer, n int) {
	sign, inf, one := Code(signCode(dt)), Code(infCode(dt)), Code(oneCode(dt))
	results, edge, x := slice[Code](out, n), slice[Code](in[0], n), slice[Code](in[1], n)
	for i := range results {
		result := one
		if rank(x[i], sign) < rank(edge[i], sign) {
			result = 0
		}
		if max(x[i]&^sign, edge[i]&^sign) > inf {
			result = one
		}
		results[i] = result
	}
}

func nextafterCodes[Code code](dt dtype.DType, out unsafe.Pointer, in [3]unsafe.Pointer, n int) {
	sign, inf, nan := Code(signCode(dt)), Code(infCode(dt)), Code(nanCode(dt))
	results, x, y := slice[Code](out, n), slice[Code](in[0], n), slice[Code](in[1], n)
	for i := range results {
		from, to := x[i], y[i]
		var inward Code // the code shrinks on the way to zero
		if to&^spread(from^to) < from {
			inward = 2
		}
		switch {
		case max(from&^sign, to&^sign) > inf:
			results[i] = nan
		case from == to || (from|to)&^sign == 0:
			results[i] = to
		case from&^sign == 0:
			results[i] = to&sign | 1
		default:
			results[i] = from + 1 - inward
		}
	}
}

func chooseCodes[Code code](_ dtype.DType, out unsafe.Pointer, in [3]unsafe.Pointer, n int) {
	chosen, x, y := slice[Code](out, n), slice[Code](in[1], n), slice[Code](in[2], n)
	for i, condition := range slice[byte](in[0], n) {
		isSet := -Code((uint(condition) + 255) >> 8)
		chosen[i] = x[i]&isSet | y[i]&^isSet
	}
}
