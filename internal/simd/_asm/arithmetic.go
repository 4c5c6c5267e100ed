package main

import "slices"

// The kernels of package ops. Operands are in src, aux and third. Arithmetic
// is done in float32, which has more than twice the bits of either half, so
// that rounding twice is as good as rounding once.

// A floatType is a dtype as the arithmetic sees it.
type floatType struct {
	name          string
	bits          int
	inf, nan      uint64
	widen, narrow func(vec) vec
}

var (
	half   = floatType{"F16", 16, 0x7c00, 0x7e00, vec.widenFloat, vec.narrowFloat}
	single = floatType{"F32", 32, 0x7f800000, 0x7fc00000, func(v vec) vec { return v }, func(v vec) vec { return v }}
	double = floatType{"F64", 64, 0x7ff << 52, 0x7ff8 << 48, single.widen, single.narrow}
	// A NaN made from bfloat16 operands has no low bits to carry out of it.
	bfloat = floatType{"BF16", 16, 0x7f80, 0x7fc0, bfloatForNarrowing, func(v vec) vec { return singleToBFloat(v.asNumber()) }}
)

// canonical gives every NaN one code, since CPUs disagree on its sign.
func (f floatType) canonical(v vec) vec {
	return v.abs().greater(v.splat(f.inf)).choose(v.splat(f.nan), v)
}

// finish narrows a result of at least two registers, and gives every NaN one code.
func (f floatType) finish(result vec) vec {
	if !result.k.isFastPath {
		return f.canonical(f.narrow(result))
	}
	assumeNumbers(result)
	return f.narrow(result)
}

// elementwise is a kernel of up to three operands of one width.
func elementwise(name, doc string, dstBits, bits, operands int, f func(x ...vec) vec) spec {
	s := spec{name: name, doc: doc, bits: [3]int{dst: dstBits, src: bits}, pitched: operands == 3, hasThird: operands == 3}
	if operands > 1 {
		s.bits[aux] = bits
	}
	s.body = func(k *kernel) {
		var x []vec
		for _, b := range []base{src, aux, third}[:operands] {
			x = append(x, k.load(b, bits))
		}
		k.store(dst, f(x...))
	}
	return s
}

func (f floatType) arithmetic(name string, operands int, compute func(x ...vec) vec) spec {
	s := elementwise(name+f.name, "is "+name+" on "+f.name+".", f.bits, f.bits, operands, func(x ...vec) vec {
		for i := range x {
			x[i] = f.widen(x[i])
		}
		return f.finish(compute(x...))
	})
	if f.bits > 16 {
		s.vectors = 4 // One guard then serves them all.
	}
	return s
}

func arithmeticSpecs() (list []spec) {
	for _, f := range []floatType{half, bfloat, single, double} {
		list = append(list,
			f.arithmetic("Add", 2, func(x ...vec) vec { return x[0].floatAdd(x[1]) }),
			f.arithmetic("Sub", 2, func(x ...vec) vec { return x[0].floatSub(x[1]) }),
			f.arithmetic("Mul", 2, func(x ...vec) vec { return x[0].floatMul(x[1]) }),
			f.arithmetic("Div", 2, func(x ...vec) vec { return x[0].floatDiv(x[1]) }),
			f.squareRoot(),
			f.arithmetic("Reciprocal", 1, func(x ...vec) vec { return x[0].floatSplat(1).floatDiv(x[0]) }))
		switch f.bits {
		case 64:
			list = append(list,
				f.arithmetic("FMA", 3, func(x ...vec) vec { return x[2].mulAdd(x[0], x[1]) }),
				f.arithmetic("Times", 1, func(x ...vec) vec { return x[0].floatMul(x[0].k.value()) }),
				f.arithmetic("RSqrt", 1, func(x ...vec) vec { return reciprocalRoot(x[0]) }))
		case 32:
			list = append(list,
				f.arithmetic("FMA", 3, func(x ...vec) vec { return x[2].mulAdd(x[0], x[1]) }),
				f.arithmetic("RSqrt", 1, func(x ...vec) vec {
					if x[0].k.isFastPath {
						return quickReciprocalRoot(x[0])
					}
					return reciprocalRoot(x[0].widenFloat()).narrowFloat()
				}))
		default:
			list = append(list,
				f.arithmetic("FMA", 3, func(x ...vec) vec { return fusedOdd(x[0], x[1], x[2], f.name == "BF16") }),
				f.arithmetic("RSqrt", 1, func(x ...vec) vec { return reciprocalRoot(x[0]) }),
				f.arithmetic("Mix", 3, func(x ...vec) vec { return interpolate(x[0], x[1], x[2], f.name == "BF16") }),
				f.arithmetic("Times", 1, func(x ...vec) vec { return x[0].floatMul(x[0].k.value()) }))
		}
		if f.name == "BF16" {
			f.narrow = vec.highHalves // a whole number near a bfloat16 is one
		}
		for i, name := range []string{"RoundToEven", "Floor", "Ceil", "Trunc"} {
			list = append(list, f.arithmetic(name, 1, func(x ...vec) vec { return lanewise(opRoundEven+op(i), x[0]) }))
		}
	}
	return slices.Concat(list, oddSpecs(), []spec{signBitsSpec(16), signBitsSpec(32), signBitsSpec(64)}, orderSpecs("Half", 16), orderSpecs("Single", 32), orderSpecs("Double", 64))
}

func (f floatType) squareRoot() spec {
	s := f.arithmetic("Sqrt", 1, func(x ...vec) vec {
		if f.name == "F16" && x[0].k.isFastPath {
			return quickHalfRoot(x[0])
		}
		return lanewise(opFloatSqrt, x[0])
	})
	s.vectors = max(s.vectors, 2)
	return s
}

func reciprocalRoot(x vec) vec { return x.floatSplat(1).floatDiv(lanewise(opFloatSqrt, x)) }

// fusedOdd is x*y + z for a second rounding. That goes wrong only if the first
// gives a tie, and then one of two orders finds the rest exactly.
func fusedOdd(x, y, z vec, isBFloat bool) vec {
	sum := z.mulAdd(x, y)
	if x.k.isFastPath {
		beyondTie := sum.shl(20) // a float16 may be subnormal, so its tie has no one place
		if isBFloat {
			beyondTie = sum.shl(16).xor(sum.splat(1 << 31))
		}
		// Ties are common among exact sums, and harmless there.
		product := x.floatMul(y)
		isExact := sum.floatSub(z).floatEqual(product).and(sum.floatSub(product).floatEqual(z))
		x.k.leaveIf(beyondTie.or(isExact).combine(vec.minU).equal(sum.splat(0)), 1)
		return sum
	}
	gap := z.floatSub(sum)
	zIsNear := sum.abs().floatAtLeast(gap.floatAdd(gap).abs())
	return toOdd(sum, zIsNear.choose(gap.mulAdd(x, y), sum.xor(sum.splat(1<<31)).mulAdd(x, y).floatAdd(z)))
}

// interpolate is x + (y-x)*a. A second step adds what y-x lost to rounding, unless that
// gives NaN or loses the sign of a zero. Bfloats are halved, lest y-x overflow.
func interpolate(x, y, a vec, isBFloat bool) vec {
	if isBFloat {
		x, y = x.floatMul(x.floatSplat(0.5)), y.floatMul(x.floatSplat(0.5))
	}
	gap := y.floatSub(x)
	xPart := y.floatSub(gap)
	lost := y.floatSub(gap.floatAdd(xPart)).floatAdd(xPart.floatSub(x))
	r := x.mulAdd(gap, a)
	better := r.mulAdd(lost, a)
	if r = better.abs().floatGreater(r.splat(0)).choose(better, r); isBFloat {
		return r.floatAdd(r)
	}
	return r
}
