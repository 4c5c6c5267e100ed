package cast

import (
	"math"
	"math/bits"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
)

type (
	unsigned interface {
		uint8 | uint16 | uint32 | uint64
	}
	integer interface {
		unsigned | int16 | int32 | int64
	}
	float interface{ float32 | float64 }
)

// sizeIndex maps 8, 16, 32 and 64 bits to 0, 1, 2 and 3.
func sizeIndex(size int) int { return bits.TrailingZeros(uint(size / 8)) }

// portableStages returns the Go loops that do a whole cast, or nil.
func portableStages(to, from dtype.DType, m dtype.Mode) []stage {
	// Clamping and rounding to a whole number come first, in the source's own dtype.
	var first loop
	switch {
	case from.BitSize() <= 8 || !to.IsInteger():
	case from.IsInteger() && m.Saturate:
		m.Saturate = false
		return append([]stage{loopStage(nil, loopsFrom(from).clamp(to, from), from.BitSize(), from.BitSize())}, route(to, from, m)...)
	case from == dtype.F32:
		first = roundWhole[float32](m.Rounding)
	case from == dtype.F64:
		first = roundWhole[float64](m.Rounding)
	}
	last := portableLoop(to, from, m)
	if last == nil {
		return nil
	}
	stages := []stage{loopStage(nil, last, unpackedBits(to), unpackedBits(from))}
	if first != nil {
		stages = append([]stage{loopStage(nil, first, from.BitSize(), from.BitSize())}, stages...)
	}
	return stages
}

// portableLoop returns the loop that changes the dtype, or nil.
func portableLoop(to, from dtype.DType, m dtype.Mode) loop {
	size := sizeIndex(unpackedBits(to))
	switch {
	case from.BitSize() <= 8:
		return tables[uint8]()[size](to, from, m)
	case to == dtype.Bool:
		loops := [...]func(uint64) loop{nil, nonZero[uint16], nonZero[uint32], nonZero[uint64]}
		return loops[sizeIndex(from.BitSize())](nonZeroBits(from))
	case from.IsInteger() && to.IsInteger():
		return loopsFrom(from).wrap[size]
	case from.BitSize() == 16 && (size <= 1 || from.IsFloat() && (from != dtype.BF16 || to != dtype.F32)):
		return tables[uint16]()[size](to, from, m)
	case m.Saturate && isIEEE(to):
		return nil
	case from.IsInteger():
		return integerToFloat(to, from, m)
	case to.IsFloat():
		return floatToFloat(to, from, m)
	case from == dtype.F32:
		return truncators[float32]()[size](to, m)
	case from == dtype.F64:
		return truncators[float64]()[size](to, m)
	}
	return nil
}

// tabulate returns the results for the first n codes.
func tabulate[D unsigned](to, from dtype.DType, m dtype.Mode, n int) []D {
	results := make([]D, n)
	for code := range min(n, 1<<from.BitSize()) {
		result, _ := dtype.ConvertBits(to, from, uint64(code), m)
		results[code] = D(result)
	}
	return results
}

// tables lists the makers of table lookups, by the sizeIndex of the result.
func tables[S uint8 | uint16]() [4]func(to, from dtype.DType, m dtype.Mode) loop {
	return [...]func(to, from dtype.DType, m dtype.Mode) loop{table[uint8, S], table[uint16, S], table[uint32, S], table[uint64, S]}
}

func table[D unsigned, S uint8 | uint16](to, from dtype.DType, m dtype.Mode) loop {
	results := tabulate[D](to, from, m, int(^S(0))+1)
	return func(dst, src unsafe.Pointer, n int) { LookUp(slice[D](dst, n), slice[S](src, n), results) }
}

// LookUp replaces each code with its entry in results, which has one for every code.
func LookUp[D unsigned, S uint8 | uint16](out []D, in []S, results []D) {
	results = results[:int(^S(0))+1]
	i := 0
	for ; i < len(in)-7; i += 8 {
		o, c := (*[8]D)(unsafe.Pointer(&out[i])), (*[8]S)(unsafe.Pointer(&in[i]))
		o[0], o[1], o[2], o[3] = results[c[0]], results[c[1]], results[c[2]], results[c[3]]
		o[4], o[5], o[6], o[7] = results[c[4]], results[c[5]], results[c[6]], results[c[7]]
	}
	for ; i < len(in); i++ {
		out[i] = results[in[i]]
	}
}

// slices2 reads a loop's arguments as two slices of one length.
func slices2[D, S any](dst, src unsafe.Pointer, n int) ([]D, []S) {
	return slice[D](dst, n), slice[S](src, n)
}

func nonZero[S unsigned](mask uint64) loop {
	return func(dst, src unsafe.Pointer, n int) {
		out, in := slices2[bool, S](dst, src, n)
		for i, x := range in {
			out[i] = x&S(mask) != 0
		}
	}
}

// convert is Go's own conversion: it wraps integers, and rounds them to the nearest float.
func convert[D integer | float, S integer](dst, src unsafe.Pointer, n int) {
	out, in := slices2[D, S](dst, src, n)
	for i, x := range in {
		out[i] = D(x)
	}
}

// integerLoops are the loops that read one integer type. Those that the router
// never asks for are nil, since every program that casts would link them.
type integerLoops struct {
	wrap           [4]loop // by the sizeIndex of the result
	nearest, toOdd [2]loop // to float32 and float64
	toBFloat       loop
	clamp          func(to, from dtype.DType) loop
}

// loopsFrom returns the loops for an integer of 16 bits or more. Narrowing ignores
// the sign, so those loops are shared. A float that holds every value needs no rounding to odd.
func loopsFrom(dt dtype.DType) integerLoops {
	switch dt {
	case dtype.I16:
		return integerLoops{
			wrap:    [4]loop{convert[uint8, uint16], nil, convert[uint32, int16], convert[uint64, int16]},
			nearest: [2]loop{convert[float32, int16], convert[float64, int16]}, clamp: clamp[int16],
		}
	case dtype.U16:
		return integerLoops{
			wrap:    [4]loop{convert[uint8, uint16], nil, convert[uint32, uint16], convert[uint64, uint16]},
			nearest: [2]loop{convert[float32, uint16], convert[float64, uint16]}, clamp: clamp[uint16],
		}
	case dtype.I32:
		return integerLoops{
			wrap:    [4]loop{convert[uint8, uint32], convert[uint16, uint32], nil, convert[uint64, int32]},
			nearest: [2]loop{convert[float32, int32], convert[float64, int32]},
			toOdd:   [2]loop{integerToOdd[float32, int32]}, toBFloat: integerToBFloat[int32], clamp: clamp[int32],
		}
	case dtype.U32:
		return integerLoops{
			wrap:    [4]loop{convert[uint8, uint32], convert[uint16, uint32], nil, convert[uint64, uint32]},
			nearest: [2]loop{convert[float32, uint32], convert[float64, uint32]},
			toOdd:   [2]loop{integerToOdd[float32, uint32]}, toBFloat: integerToBFloat[uint32], clamp: clamp[uint32],
		}
	case dtype.I64:
		return loopsFrom64[int64]()
	}
	return loopsFrom64[uint64]()
}

func loopsFrom64[S int64 | uint64]() integerLoops {
	return integerLoops{
		wrap:    [4]loop{convert[uint8, uint64], convert[uint16, uint64], convert[uint32, uint64]},
		nearest: [2]loop{integerToSingle[S], convert[float64, S]},
		toOdd:   [2]loop{integerToOdd[float32, S], integerToOdd[float64, S]}, toBFloat: integerToBFloat[S], clamp: clamp[S],
	}
}

// clamp keeps the values in their own type, and within the range of to.
func clamp[S integer](to, from dtype.DType) loop {
	toLow, toHigh := integerLimits(to)
	fromLow, fromHigh := integerLimits(from)
	low, high := S(max(toLow, fromLow)), S(min(toHigh, fromHigh))
	return func(dst, src unsafe.Pointer, n int) {
		out, in := slices2[S, S](dst, src, n)
		for i, x := range in {
			out[i] = min(max(x, low), high)
		}
	}
}

func integerToFloat(to, from dtype.DType, m dtype.Mode) loop {
	switch i := to.BitSize() / 64; {
	case to == dtype.BF16 && m == nearest:
		return loopsFrom(from).toBFloat
	case to.BitSize() < 32:
		return nil
	case m.Rounding == dtype.NearestEven:
		return loopsFrom(from).nearest[i]
	case m.Rounding == toOdd:
		return loopsFrom(from).toOdd[i]
	case to == dtype.F64:
		// A directed rounding of a 64-bit integer is too rare for a loop of its own.
		return func(dst, src unsafe.Pointer, n int) {
			out, in := slices2[uint64, uint64](dst, src, n)
			for i, x := range in {
				out[i], _ = dtype.ConvertBits(to, from, x, m)
			}
		}
	}
	return nil
}

// fitsPrecision reports whether x fits a float's precision.
func fitsPrecision[S integer](x S, precision uint) bool {
	if signed := ^S(0) < 0; signed {
		return (uint64(x)+1<<precision)>>precision < 2
	}
	return uint64(x)>>precision == 0
}

// sticky rounds to odd an integer that has more significant bits than precision.
func sticky[S integer](x S, precision uint) S {
	size := uint64(x)
	if x < 0 {
		size = ^size
	}
	lost := S(1)<<(uint(bits.Len64(size))-precision) - 1
	return (x | (x&lost + lost)) &^ lost
}

func integerToOdd[D float, S integer](dst, src unsafe.Pointer, n int) {
	out, in := slices2[D, S](dst, src, n)
	precision := uint(24)
	if unsafe.Sizeof(D(0)) == 8 {
		precision = 53
	}
	for i, x := range in {
		if !fitsPrecision(x, precision) {
			x = sticky(x, precision)
		}
		out[i] = D(x)
	}
}

// integerToSingle avoids the routine that Go uses on 32-bit systems, which
// rounds some 64-bit integers from 2^46 to 2^48 the wrong way.
func integerToSingle[S int64 | uint64](dst, src unsafe.Pointer, n int) {
	if bits.UintSize == 64 {
		convert[float32, S](dst, src, n)
		return
	}
	out, in := slices2[float32, S](dst, src, n)
	for i, x := range in {
		if !fitsPrecision(x, 53) {
			x = sticky(x, 53)
		}
		out[i] = float32(float64(x))
	}
}

func integerToBFloat[S integer](dst, src unsafe.Pointer, n int) {
	out, in := slices2[uint16, S](dst, src, n)
	for i, x := range in {
		if !fitsPrecision(x, 24) {
			x = sticky(x, 24)
		}
		out[i] = roundBFloat(math.Float32bits(float32(x)))
	}
}

// roundWhole rounds floats to whole numbers. Truncation needs no such stage.
func roundWhole[F float](rounding dtype.Option) loop {
	round := map[dtype.Option]func(float64) float64{
		dtype.NearestEven: math.RoundToEven, dtype.NearestAway: math.Round,
		dtype.TowardPositive: math.Ceil, dtype.TowardNegative: math.Floor,
	}[rounding]
	if round == nil {
		return nil
	}
	return func(dst, src unsafe.Pointer, n int) {
		out, in := slices2[F, F](dst, src, n)
		for i, x := range in {
			out[i] = F(round(float64(x)))
		}
	}
}

func truncators[S float]() [4]func(dtype.DType, dtype.Mode) loop {
	return [...]func(dtype.DType, dtype.Mode) loop{truncate[uint8, S], truncate[uint16, S], truncate[uint32, S], truncate[uint64, S]}
}

func truncate[D unsigned, S float](to dtype.DType, m dtype.Mode) loop {
	low, high := int64(math.MinInt64), int64(math.MaxInt64)
	if least, most := integerLimits(to); m.Saturate {
		low, high = least, int64(min(most, math.MaxInt64))
	}
	return func(dst, src unsafe.Pointer, n int) {
		out, in := slices2[D, S](dst, src, n)
		for i, x := range in {
			if x > -0x1p63 && x < 0x1p63 {
				out[i] = D(min(max(int64(x), low), high))
			} else { // Go's conversion of these depends on the CPU
				result, _ := dtype.ConvertBits(to, dtype.F64, math.Float64bits(float64(x)), m)
				out[i] = D(result)
			}
		}
	}
}

func addImaginary(dst, src unsafe.Pointer, n int) {
	out, in := slices2[[2]uint64, uint64](dst, src, n)
	for i, x := range in {
		out[i] = [2]uint64{x, 0}
	}
}
