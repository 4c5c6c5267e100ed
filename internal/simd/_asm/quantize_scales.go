package main

import "math"

// The kernels of package quant. They work on float32 values in groups of 16,
// for each of which aux has a scale in two factors, and a zero point.

const (
	groupSize  = 16
	planeBytes = 4096 // between the arrays of aux
)

// The arrays of aux.
const (
	shortFactor = iota // has so few bits that a product with it is exact
	longFactor
	zeroPoint
)

var (
	maximaParams = newParams("Maxima", "Flip is XORed with each value.", "Mask is then ANDed with it.")
	powerParams  = newParams("Power", "Carry is added to a maximum's code, to round its exponent.", "Offset is then taken from the exponent.")
	divideParams = newParams("Divide", "First is a divisor.", "Second is another.", "Low is the least result.", "High is the largest.")
)

func scalingSpecs() []spec {
	scaled := func(name, doc string, dstBits int, f func(vec) vec) spec {
		return spec{
			name: name, doc: doc, bits: [3]int{dst: dstBits, src: 32, aux: 32 / groupSize}, elements: 2 * groupSize, streams: true,
			body: func(k *kernel) { k.store(dst, f(k.load(src, 32))) },
		}
	}
	maxima := func(name, doc string, srcBits int, f func(vec) vec) spec {
		return spec{
			name: name, doc: doc, bits: [3]int{dst: 32 / groupSize, src: srcBits},
			body: func(k *kernel) { k.store(dst, f(k.load(src, srcBits))) },
		}
	}
	return []spec{
		maxima("GroupMaxima", "gives the largest of 0 and each 16 int32s, each first flipped and masked.", 32, groupMaxima),
		maxima("BFloatGroupMaxima", "gives the largest magnitude of each 16 bfloat16s, as a float32.", 16, bfloatGroupMaxima),
		maxima("HalfGroupMaxima", "gives the largest magnitude of each 16 float16s, as a float32.", 16,
			func(h vec) vec { return foldGroups(h.widenFloat().abs()) }),
		mapping("PairMaxima", "gives the larger of each two int32s.", 32, 64,
			func(x vec) vec { return x.lowHalves().max(x.highHalves()) }),
		{
			name: "RowMaxima", doc: "gives the larger of two int32s, one from each source.", bits: [3]int{32, 32, 32},
			body: func(k *kernel) { k.store(dst, k.load(src, 32).max(k.load(aux, 32))) },
		},
		scaled("Rescale", "takes away the zero point, and multiplies by both factors.", 32,
			func(x vec) vec { return exactPart(x).floatMul(x.k.perGroup(longFactor)) }),
		scaled("RescaleOdd", "is Rescale, rounded to odd.", 32, rescaleOdd),
		scaled("RescaleToDouble", "is Rescale to float64s, which hold the products exactly.", 64,
			func(x vec) vec { return exactPart(x).widenFloat().floatMul(x.k.perGroup(longFactor).widenFloat()) }),
		scaled("DivideSticky", "divides by both factors, so that rounding to 5 bits or fewer is as if done once.", 32, divideSticky),
		scaled("DivideByPower", "divides by the long factor, which is a power of two from 2^-127 to 2^127.", 32, divideByPower),
		scaled("DivideWhole", "divides by both factors, rounds to a whole number, and adds the zero point.", 32, divideWhole),
		mapping("PowerCodes", "gives the F8E8M0 code for each maximum, from its exponent.", 8, 32,
			func(amax vec) vec {
				p := amax.k.fields(powerParams)
				code := amax.add(p("Carry")).shr(23).sub(p("Offset"))
				return finite(amax).choose(code, amax.splat(0xff)).packSigned().packUnsigned()
			}),
		mapping("DivideAndClamp", "divides by two divisors in turn, and clamps. What is not finite gives NaN.", 32, 32,
			func(x vec) vec {
				p := x.k.fields(divideParams)
				return finite(x).choose(x.floatDiv(p("First")).floatDiv(p("Second")).floatMax(p("Low")).floatMin(p("High")), x.splat(0x7fc00000))
			}),
	}
}

// perGroup gives each lane its group's entry in one array of aux.
func (k *kernel) perGroup(array int) vec {
	var regs []*node
	for first := 0; first < k.step; first += k.isa.vectorBytes() / 4 {
		regs = append(regs, k.isa.broadcast(k.isa.address(aux, array*planeBytes+first/groupSize*4)))
	}
	return vec{k: k, bits: 32}.with(regs)
}

func groupMaxima(x vec) vec {
	p := x.k.fields(maximaParams)
	return foldGroups(x.xor(p("Flip")).and(p("Mask"))).max(x.splat(0))
}

func bfloatGroupMaxima(h vec) vec {
	pairs := foldGroups(h.abs())
	return pairs.as(16).max(pairs.shl(16)).as(32).mask(0xffff0000)
}

// foldGroups takes maxima until each group is down to 32 bits.
func foldGroups(x vec) vec {
	var regs []*node
	for each, i := max(len(x.regs)*groupSize/x.k.step, 1), 0; i < len(x.regs); i += each {
		regs = append(regs, x.with(x.regs[i : i+each]).combine(vec.max).regs[0])
	}
	bits := x.bits
	for x = x.with(regs); len(x.regs) > 1; {
		x = x.as(64).lowHalves().as(bits).max(x.as(64).highHalves())
	}
	return x.as(32)
}

func exactPart(x vec) vec {
	return x.floatSub(x.k.perGroup(zeroPoint)).floatMul(x.k.perGroup(shortFactor))
}

// toOdd turns a result that was rounded to nearest into one rounded to odd,
// given the true value less the result. A NaN there leaves the result alone.
func toOdd(nearest, rest vec) vec {
	outwards := rest.xor(nearest.mask(nearest.signBit()))
	grew := rest.splat(0).floatGreater(outwards)
	return nearest.add(grew).or(grew.or(outwards.floatGreater(rest.splat(0))).shr(rest.bits - 1))
}

// multiplyOdd needs a product that is far from the subnormals.
func multiplyOdd(a, b vec) vec {
	product := a.floatMul(b)
	return toOdd(product, product.xor(product.splat(product.signBit())).mulAdd(a, b))
}

func rescaleOdd(x vec) vec { return multiplyOdd(exactPart(x), x.k.perGroup(longFactor)) }

// stickyQuotient rounds the quotient to 8 bits, where every tie of the target
// lies, and then moves it by one last place towards the exact quotient. The
// sign of the remainder says which way, and one fused step gives that exactly.
// The divisor is long, times short if there is one.
func stickyQuotient(magnitude, long vec, short *vec) vec {
	timesShort := func(v vec) vec {
		if short == nil {
			return v
		}
		return v.floatMul(*short)
	}
	near := magnitude.floatDiv(timesShort(long)).add(long.splat(0x8000)).mask(0xffff0000)
	remainder := magnitude.mulSub(timesShort(near), long)
	return near.add(remainder.max(long.splat(math.MaxUint32)).min(long.splat(1)))
}

// divideSticky passes on a quotient that is huge or NaN.
func divideSticky(x vec) vec {
	short, long := x.k.perGroup(shortFactor), x.k.perGroup(longFactor)
	plain := x.abs().floatDiv(long.floatMul(short))
	return x.floatSplat(0x1p30).floatGreater(plain).choose(stickyQuotient(x.abs(), long, &short), plain).or(x.mask(x.signBit()))
}

// divideByPower multiplies by the reciprocal, which has the exponent negated.
// The mask and the maximum serve 2^-127, a subnormal, as divisor and as reciprocal.
func divideByPower(x vec) vec {
	exponent := x.k.perGroup(longFactor).mask(0x7f800000)
	return x.floatMul(x.splat(254 << 23).sub(exponent).max(x.splat(1 << 22)))
}

// divideWhole rounds by adding a number whose last place is 1. A quotient that
// is too large for that stays too large for the elements.
func divideWhole(x vec) vec {
	magicBias := x.floatSplat(0x1.8p23)
	divisor := x.k.perGroup(longFactor).floatMul(x.k.perGroup(shortFactor))
	return x.floatDiv(divisor).floatAdd(magicBias).floatSub(magicBias).floatAdd(x.k.perGroup(zeroPoint))
}
