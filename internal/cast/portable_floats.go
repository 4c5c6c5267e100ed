package cast

import (
	"math"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
)

// floatToFloat returns the loop between two floats of 16 bits or more, or nil.
// These loops handle NaN as bits, since CPUs disagree on its payload.
func floatToFloat(to, from dtype.DType, m dtype.Mode) loop {
	switch pair := [2]dtype.DType{from, to}; {
	case pair == [2]dtype.DType{dtype.BF16, dtype.F32}:
		return bfloatToSingle
	case pair == [2]dtype.DType{dtype.F32, dtype.F64}:
		return singleToDouble
	case pair == [2]dtype.DType{dtype.F32, dtype.BF16} && m == nearest:
		return singleToBFloat
	case pair == [2]dtype.DType{dtype.F32, dtype.BF16} && m == odd:
		return singleToBFloatOdd
	case pair == [2]dtype.DType{dtype.F32, dtype.F16} && m == nearest:
		return singleToHalf
	case pair == [2]dtype.DType{dtype.F64, dtype.BF16} && m == nearest:
		return doubleToBFloat
	case pair == [2]dtype.DType{dtype.F64, dtype.F32} && m == nearest:
		return doubleToSingle
	case pair == [2]dtype.DType{dtype.F64, dtype.F32} && m == odd:
		return doubleToSingleOdd
	case pair == [2]dtype.DType{dtype.F64, dtype.F32}:
		return narrow[uint32, uint64](to, from, m)
	case from == dtype.F32 && to.BitSize() == 16:
		return narrow[uint16, uint32](to, from, m)
	}
	return nil
}

const (
	singleSign = 1 << 31
	singleInf  = 0x7f800000
)

func bfloatToSingle(dst, src unsafe.Pointer, n int) {
	// Four at a time, within 64-bit words.
	const highHalves = 0xffff0000ffff0000
	out, in := slices2[[2]uint64, [2]uint32](dst, src, n/4)
	for i := range in {
		a, b := uint64(in[i][0]), uint64(in[i][1])
		out[i][0], out[i][1] = (a<<16|a<<32)&highHalves, (b<<16|b<<32)&highHalves
	}
	rest, codes := slices2[uint32, uint16](dst, src, n)
	for i := n &^ 3; i < n; i++ {
		rest[i] = uint32(codes[i]) << 16
	}
}

func singleToDouble(dst, src unsafe.Pointer, n int) {
	out, in := slices2[uint64, uint32](dst, src, n)
	for i, x := range in {
		result := math.Float64bits(float64(math.Float32frombits(x)))
		if x&^singleSign > singleInf {
			result = uint64(x&singleSign)<<32 | 0x7ff8<<48 | uint64(x)<<29&(1<<52-1)
		}
		out[i] = result
	}
}

func doubleNaNToSingle(x uint64) uint32 {
	return uint32(x>>32)&singleSign | 0x7fc00000 | uint32(x>>29)&(1<<23-1)
}

func doubleToSingle(dst, src unsafe.Pointer, n int) {
	out, in := slices2[uint32, float64](dst, src, n)
	for i, x := range in {
		result := math.Float32bits(float32(x))
		if math.IsNaN(x) {
			result = doubleNaNToSingle(math.Float64bits(x))
		}
		out[i] = result
	}
}

func doubleToSingleOdd(dst, src unsafe.Pointer, n int) {
	const lost, leastNormal, normals = 1<<29 - 1, 1023 - 126, 254
	out, in := slices2[uint32, uint64](dst, src, n)
	for i, x := range in {
		if x<<1>>53-leastNormal < normals {
			out[i] = math.Float32bits(float32(math.Float64frombits((x | (x&lost + lost)) &^ lost)))
		} else {
			out[i] = DoubleToSingleOdd(math.Float64frombits(x))
		}
	}
}

// DoubleToSingleOdd returns the bits of x, rounded to odd in a float32.
func DoubleToSingleOdd(x float64) uint32 {
	if math.IsNaN(x) {
		return doubleNaNToSingle(math.Float64bits(x))
	}
	f := float32(x)
	before, after := math.Abs(x), math.Abs(float64(f))
	return (math.Float32bits(f) - uint32(bit(after > before))) | uint32(bit(after != before))
}

func singleToBFloat(dst, src unsafe.Pointer, n int) {
	// Two at a time. Without a NaN, no carry leaves its half of the word.
	const both = 1<<32 | 1
	out, in := slices2[uint32, uint64](dst, src, n/2)
	for i, x := range in {
		rounded := (x + x>>16&both + 0x7fff*both) >> 16 & (0xffff * both)
		if (x&((singleSign-1)*both)+(singleSign-1-singleInf)*both)&(singleSign*both) != 0 {
			rounded = uint64(oneBFloat(uint32(x))) | uint64(oneBFloat(uint32(x>>32)))<<32
		}
		out[i] = uint32(rounded | rounded>>16)
	}
	if n%2 != 0 {
		slice[uint16](dst, n)[n-1] = oneBFloat(slice[uint32](src, n)[n-1])
	}
}

func oneBFloat(x uint32) uint16 {
	if x&^singleSign > singleInf {
		return uint16(x>>16) | 0x40
	}
	return roundBFloat(x)
}

func roundBFloat(x uint32) uint16 { return uint16((x + x>>16&1 + 0x7fff) >> 16) }

func doubleToBFloat(dst, src unsafe.Pointer, n int) {
	out, in := slices2[uint16, float64](dst, src, n)
	for i, x := range in {
		// Rounding twice is harmless, unless the first result is a tie for the second.
		raised := math.Float32bits(float32(x)) + 0x8000
		if out[i] = uint16(raised >> 16); uint16(raised) == 0 || math.IsNaN(x) {
			out[i] = oneBFloat(DoubleToSingleOdd(x))
		}
	}
}

func singleToBFloatOdd(dst, src unsafe.Pointer, n int) {
	out, in := slices2[uint16, uint32](dst, src, n)
	for i, x := range in {
		out[i] = uint16((x | (x&0xffff + 0xffff)) >> 16)
	}
}

// singleToHalf lets the FPU do the rounding, by adding a magic bias: a power of two so large that
// the last bit of the sum has the weight of the last bit of the result. The low bits of the sum
// are then the mantissa.
func singleToHalf(dst, src unsafe.Pointer, n int) {
	const leastNormal, overflow, magicBias = (127 - 14) << 23, (127 + 16) << 23, 13 << 23
	out, in := slices2[uint16, uint32](dst, src, n)
	for i, x := range in {
		magnitude := min(x&^singleSign, overflow)
		binade := max(magnitude&singleInf, leastNormal)
		sum := math.Float32bits(math.Float32frombits(magnitude) + math.Float32frombits(binade+magicBias))
		code := sum + (binade-leastNormal)>>13
		if x&^singleSign > singleInf {
			code = 0x7e00 | x>>13&0x3ff
		}
		out[i] = uint16(code | x>>16&0x8000)
	}
}

// narrow rounds to a shorter IEEE 754 format in any mode.
func narrow[D uint16 | uint32, S uint32 | uint64](to, from dtype.DType, m dtype.Mode) loop {
	source, target := from.Format(), to.Format()
	mantissa, dropped := uint64(source.MantissaBits), uint64(source.MantissaBits-target.MantissaBits)
	leastNormal := uint64(source.Bias + 1 - target.Bias)
	largest, _ := dtype.ConvertBits(from, to, target.MaxBits, nearest)
	thresholds, tiesToEven := roundUpAbove(m.Rounding), uint64(bit(m.Rounding == dtype.NearestEven))
	return func(dst, src unsafe.Pointer, n int) {
		out, in := slices2[D, S](dst, src, n)
		for i, x := range in {
			sign, magnitude := x>>(8*unsafe.Sizeof(x)-1), uint64(x<<1>>1)
			if magnitude > largest {
				result, _ := dtype.ConvertBits(to, from, uint64(x), m)
				out[i] = D(result)
				continue
			}
			exponent := min(max(magnitude>>mantissa, 1), leastNormal)
			fixed, shift := magnitude-(exponent-1)<<mantissa, min(dropped+leastNormal-exponent, mantissa+2)
			code, fraction := fixed>>shift, fixed<<(64-shift)
			code += uint64(bit(fraction|code&tiesToEven > thresholds[sign&1]))
			out[i] = D(code) | D(sign)<<(8*unsafe.Sizeof(D(0))-1)
		}
	}
}

// saturate replaces each infinity with the largest finite value, one code below.
func saturate[T unsigned](inf uint64) loop {
	return func(dst, src unsafe.Pointer, n int) {
		out, in := slices2[T, T](dst, src, n)
		for i, x := range in {
			out[i] = x - T(bit(x<<1>>1 == T(inf)))
		}
	}
}
