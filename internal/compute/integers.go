package compute

import (
	"math/bits"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd"
)

// These are the stages of builtins on integers and Bool. Each has a kernel and a
// loop for each width. Both read signed elements, and their parameters make up for that.

type signed interface{ int8 | int16 | int32 | int64 }

// byWidth picks what serves a dtype of 8, 16, 32 or 64 bits.
func byWidth[T any](dt dtype.DType, choices ...T) T {
	return choices[bits.TrailingZeros(uint(dt.BitSize()))-3]
}

// onesIf returns a parameter of all ones or all zeros.
func onesIf(b bool) simd.Vector { return simd.Splat(64, -uint64(truth(b))) }

// operandsOf returns the slices of a loop with two operands.
func operandsOf[Out, T any](out, x, y unsafe.Pointer, n int) ([]Out, []T, []T) {
	return unsafe.Slice((*Out)(out), n), unsafe.Slice((*T)(x), n), unsafe.Slice((*T)(y), n)
}

// bit compiles to no branch.
func bit(b bool) uint8 {
	if b {
		return 1
	}
	return 0
}

func addIntegers(dt dtype.DType) simd.Stage {
	return byWidth(dt, &simd.IntAdd8, &simd.IntAdd16, &simd.IntAdd32, &simd.IntAdd64).Stage(
		byWidth(dt, sums[int8], sums[int16], sums[int32], sums[int64]))
}

func sums[T signed](out, first, second, _, _ unsafe.Pointer, n int) {
	results, x, y := operandsOf[T, T](out, first, second, n)
	for i := range results {
		results[i] = x[i] + y[i]
	}
}

func subtractIntegers(dt dtype.DType) simd.Stage {
	return byWidth(dt, &simd.IntSub8, &simd.IntSub16, &simd.IntSub32, &simd.IntSub64).Stage(
		byWidth(dt, differences[int8], differences[int16], differences[int32], differences[int64]))
}

func differences[T signed](out, first, second, _, _ unsafe.Pointer, n int) {
	results, x, y := operandsOf[T, T](out, first, second, n)
	for i := range results {
		results[i] = x[i] - y[i]
	}
}

func multiplyIntegers(dt dtype.DType) simd.Stage {
	return byWidth(dt, &simd.IntMul8, &simd.IntMul16, &simd.IntMul32, &simd.IntMul64).Stage(
		byWidth(dt, products[int8], products[int16], products[int32], products[int64]))
}

func products[T signed](out, first, second, _, _ unsafe.Pointer, n int) {
	results, x, y := operandsOf[T, T](out, first, second, n)
	for i := range results {
		results[i] = x[i] * y[i]
	}
}

func multiplyAddIntegers(dt dtype.DType) simd.Stage {
	return byWidth(dt, &simd.IntFMA8, &simd.IntFMA16, &simd.IntFMA32, &simd.IntFMA64).Stage(
		byWidth(dt, productSums[int8], productSums[int16], productSums[int32], productSums[int64]))
}

func productSums[T signed](out, first, second, third, _ unsafe.Pointer, n int) {
	results, x, y := operandsOf[T, T](out, first, second, n)
	for i, z := range simd.Slice[T](third, n) {
		results[i] = x[i]*y[i] + z
	}
}

// negateIntegers negates every element, or else only the negative ones.
func negateIntegers(dt dtype.DType, always bool) simd.Stage {
	return byWidth(dt, &simd.IntNegate8, &simd.IntNegate16, &simd.IntNegate32, &simd.IntNegate64).Stage(
		&simd.NegateParams{Signed: onesIf(dt.IsSigned()), Always: onesIf(always)},
		byWidth(dt, negations[int8], negations[int16], negations[int32], negations[int64]))
}

func negations[T signed](out, first, _, _, params unsafe.Pointer, n int) {
	p, results := (*simd.NegateParams)(params), simd.Slice[T](out, n)
	isSigned, always := T(p.Signed[0]), T(p.Always[0])
	for i, x := range simd.Slice[T](first, n) {
		mask := -T(bit(x < 0))&isSigned | always
		results[i] = x ^ mask - mask
	}
}

func signOfIntegers(dt dtype.DType) simd.Stage {
	return byWidth(dt, &simd.IntSign8, &simd.IntSign16, &simd.IntSign32, &simd.IntSign64).Stage(
		&simd.NegateParams{Signed: onesIf(dt.IsSigned())}, byWidth(dt, signs[int8], signs[int16], signs[int32], signs[int64]))
}

func signs[T signed](out, first, _, _, params unsafe.Pointer, n int) {
	results, isSigned := simd.Slice[T](out, n), T((*simd.NegateParams)(params).Signed[0])
	for i, x := range simd.Slice[T](first, n) {
		results[i] = -T(bit(x < 0))&isSigned | T(bit(x != 0))
	}
}

// orderFlip returns what to XOR with elements of dt so that they compare as signed ones, or in the reverse order.
func orderFlip(dt dtype.DType, reverse bool) int64 {
	return int64(bit(!dt.IsSigned()))*-1<<(dt.BitSize()-1) ^ -int64(bit(reverse))
}

func orderParams(dt dtype.DType, reverse, invert bool) *simd.OrderParams {
	return &simd.OrderParams{Flip: simd.Splat(dt.BitSize(), uint64(orderFlip(dt, reverse))), Invert: simd.Splat(8, uint64(bit(invert)))}
}

// largerInteger gives the larger operand, in the order that its parameters make.
func largerInteger(dt dtype.DType, params *simd.OrderParams) simd.Stage {
	return byWidth(dt, &simd.IntMax8, &simd.IntMax16, &simd.IntMax32, &simd.IntMax64).Stage(params,
		byWidth(dt, maxima[int8], maxima[int16], maxima[int32], maxima[int64]))
}

func maxima[T signed](out, first, second, _, params unsafe.Pointer, n int) {
	results, x, y := operandsOf[T, T](out, first, second, n)
	flip := T((*simd.OrderParams)(params).Flip[0])
	for i := range results {
		results[i] = T(max(int64(x[i]^flip), int64(y[i]^flip))) ^ flip // x86 has no conditional move of bytes
	}
}

func clampIntegers(dt dtype.DType) simd.Stage {
	return byWidth(dt, &simd.IntClamp8, &simd.IntClamp16, &simd.IntClamp32, &simd.IntClamp64).Stage(orderParams(dt, false, false),
		byWidth(dt, clamps[int8], clamps[int16], clamps[int32], clamps[int64]))
}

func clamps[T signed](out, first, second, third, params unsafe.Pointer, n int) {
	results, x, low := operandsOf[T, T](out, first, second, n)
	flip := T((*simd.OrderParams)(params).Flip[0])
	for i, high := range simd.Slice[T](third, n) {
		results[i] = T(min(max(int64(x[i]^flip), int64(low[i]^flip)), int64(high^flip))) ^ flip
	}
}

// compareIntegers tells where a comparison has one of the outcomes. Two of the three are the opposite of the third.
func compareIntegers(dt dtype.DType, outcomes uint64) simd.Stage {
	invert := bits.OnesCount64(outcomes) == 2
	if invert {
		outcomes ^= less | equal | greater
	}
	params := orderParams(dt, outcomes == less, invert)
	if outcomes == equal {
		return byWidth(dt, &simd.IntEqual8, &simd.IntEqual16, &simd.IntEqual32, &simd.IntEqual64).Stage(params,
			byWidth(dt, areEqual[int8], areEqual[int16], areEqual[int32], areEqual[int64]))
	}
	return byWidth(dt, &simd.IntGreater8, &simd.IntGreater16, &simd.IntGreater32, &simd.IntGreater64).Stage(params,
		byWidth(dt, areGreater[int8], areGreater[int16], areGreater[int32], areGreater[int64]))
}

func areEqual[T signed](out, first, second, _, params unsafe.Pointer, n int) {
	results, x, y := operandsOf[uint8, T](out, first, second, n)
	invert := uint8((*simd.OrderParams)(params).Invert[0])
	for i := range results {
		results[i] = bit(x[i] == y[i]) ^ invert
	}
}

func areGreater[T signed](out, first, second, _, params unsafe.Pointer, n int) {
	results, x, y := operandsOf[uint8, T](out, first, second, n)
	p := (*simd.OrderParams)(params)
	flip, invert := T(p.Flip[0]), uint8(p.Invert[0])
	for i := range results {
		results[i] = bit(x[i]^flip > y[i]^flip) ^ invert
	}
}

func selectIntegers(dt dtype.DType) simd.Stage {
	return byWidth(dt, &simd.ByteSelect, &simd.HalfSelect, &simd.SingleSelect, &simd.DoubleSelect).Stage(
		byWidth(dt, chooseCodes[uint8], chooseCodes[uint16], chooseCodes[uint32], chooseCodes[uint64]))
}

func selectBools() simd.Stage {
	return simd.BoolSelect.Stage(func(out, condition, x, y, _ unsafe.Pointer, n int) {
		chooseCodes[uint8](out, condition, x, y, nil, n)
		results := simd.Slice[uint8](out, n)
		for i, chosen := range results {
			results[i] = bit(chosen != 0)
		}
	})
}
