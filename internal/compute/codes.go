package compute

import (
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd"
)

// These stages work on the codes of floats. They need no cast, so a signaling NaN stays one.

type code interface{ uint16 | uint32 | uint64 }

// The codes of a float dtype that has an infinity.
func signCode(dt dtype.DType) uint64 { return 1 << (dt.BitSize() - 1) }
func infCode(dt dtype.DType) uint64  { return dt.Format().MaxBits + 1 }
func nanCode(dt dtype.DType) uint64  { return infCode(dt) | 1<<(dt.Format().MantissaBits-1) }
func oneCode(dt dtype.DType) uint64  { return uint64(dt.Format().Bias) << dt.Format().MantissaBits }

func codeParams(dt dtype.DType, reverse, outcomes uint64) *simd.CodeParams {
	bits := dt.BitSize()
	return &simd.CodeParams{
		Inf: simd.Splat(bits, infCode(dt)), NaN: simd.Splat(bits, nanCode(dt)), One: simd.Splat(bits, oneCode(dt)),
		Reverse: simd.Splat(64, reverse), Outcomes: simd.Splat(64, outcomes),
	}
}

// onCodes picks between a kernel that serves both halves, and those for F32 and F64.
func onCodes(dt dtype.DType, half, single, double *simd.With[simd.CodeParams], reverse, outcomes uint64) simd.Stage {
	return withParams(byDType(dt, half, half, single, double), codeParams(dt, reverse, outcomes), nil)
}

// codeLoop picks among loops for floats of 16, 32 and 64 bits, which take simd.CodeParams.
func codeLoop(dt dtype.DType, half, single, double simd.Loop) simd.Stage {
	return simd.Portable(unsafe.Pointer(codeParams(dt, 0, 0)), byDType(dt, half, half, single, double))
}

// onCodesOrLoop is onCodes with a loop for each width, as codeLoop takes them.
func onCodesOrLoop(dt dtype.DType, half, single *simd.With[simd.CodeParams], halfLoop, singleLoop, doubleLoop simd.Loop) simd.Stage {
	if dt == dtype.F64 {
		return codeLoop(dt, nil, nil, doubleLoop)
	}
	return withParams(byDType(dt, half, half, single, nil), codeParams(dt, 0, 0), byDType(dt, halfLoop, halfLoop, singleLoop, nil))
}

// specialCodes reads what a loop needs of its parameters.
func specialCodes[Code code](params unsafe.Pointer) (sign, inf, nan, one Code) {
	p := (*simd.CodeParams)(params)
	return ^(^Code(0) >> 1), Code(p.Inf[0]), Code(p.NaN[0]), Code(p.One[0])
}

// moveSign takes 1 for each thing that is done to the sign bit of x: to clear it, to flip it, and to take that of y.
func moveSign(dt dtype.DType, drop, flip, take uint64) simd.Stage {
	bits, sign := dt.BitSize(), signCode(dt)
	params := &simd.SignParams{Clear: simd.Splat(bits, drop*sign), Flip: simd.Splat(bits, flip*sign), Take: simd.Splat(bits, take*sign)}
	return byDType(dt, &simd.SignBits16, &simd.SignBits16, &simd.SignBits32, &simd.SignBits64).Stage(params,
		byDType(dt, signCodes[uint16], signCodes[uint16], signCodes[uint32], signCodes[uint64]))
}

func signCodes[Code code](out, first, second, _, params unsafe.Pointer, n int) {
	p, results, y := (*simd.SignParams)(params), simd.Slice[Code](out, n), simd.Slice[Code](second, n)
	for i, x := range simd.Slice[Code](first, n) {
		results[i] = (x&^Code(p.Clear[0]) ^ Code(p.Flip[0])) | y[i]&Code(p.Take[0])
	}
}

// spread gives all ones if the sign bit is set, and else zero.
func spread[Code code](c Code) Code { return -(c >> (8*unsafe.Sizeof(c) - 1)) }

// rank orders the codes of numbers as their values, with the zeros equal.
func rank[Code code](c, sign Code) Code { return (c&^sign ^ spread(c) - spread(c)) ^ sign }

func stepCodes[Code code](out, first, second, _, params unsafe.Pointer, n int) {
	sign, inf, _, one := specialCodes[Code](params)
	results, edge, x := simd.Slice[Code](out, n), simd.Slice[Code](first, n), simd.Slice[Code](second, n)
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

func nextafterCodes[Code code](out, first, second, _, params unsafe.Pointer, n int) {
	sign, inf, nan, _ := specialCodes[Code](params)
	results, x, y := simd.Slice[Code](out, n), simd.Slice[Code](first, n), simd.Slice[Code](second, n)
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

func chooseCodes[Code uint8 | code](out, first, second, third, _ unsafe.Pointer, n int) {
	chosen, x, y := simd.Slice[Code](out, n), simd.Slice[Code](second, n), simd.Slice[Code](third, n)
	for i, condition := range simd.Slice[byte](first, n) {
		isSet := -Code((uint(condition) + 255) >> 8)
		chosen[i] = x[i]&isSet | y[i]&^isSet
	}
}
