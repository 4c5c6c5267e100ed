package main

import (
	"fmt"
	"math"
)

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
	powerParams  = newParams("Power", "Carry is added to a maximum's code, to round its exponent.", "Offset is then taken from the exponent.")
	divideParams = newParams("Divide", "First is a divisor.", "Second is another.", "Low is the least result.", "High is the largest.")
	checkParams  = newParams("Check", "Factor multiplies each scale.", "Mask is ANDed with a product before it is compared.",
		"Low is the least product that is in range.", "High is the largest.",
		"Found gains bit 0 for a product that is out of range, bit 1 for a NaN, and some of bits 2 to 10 for one that is tiny or has over 15 bits.")
	// These are float64s.
	spreadParams = newParams("Spread", "Steps divides a range.", "LeastNormal is the least normal scale.", "Tiniest is the least scale.",
		"Least is the least element.", "Largest is the largest.")
)

func scalingSpecs() []spec {
	scaled := func(name, doc string, dstBits int, f func(vec) vec) spec {
		return spec{
			name: name, doc: doc, bits: [3]int{dst: dstBits, src: 32, aux: 32 / groupSize}, elements: 2 * groupSize, streams: true,
			body: func(k *kernel) { k.store(dst, f(k.load(src, 32))) },
		}
	}
	return append(maximaSpecs(),
		mapping("PairMaxima", "gives the larger of each two int32s.", 32, 64,
			func(x vec) vec { return x.lowHalves().max(x.highHalves()) }),
		scaled("Rescale", "takes away the zero point, and multiplies by both factors.", 32,
			func(x vec) vec { return exactPart(x).floatMul(x.k.perGroup(longFactor)) }),
		scaled("RescaleOdd", "is Rescale, rounded to odd.", 32, rescaleOdd),
		scaled("RescaleToDouble", "is Rescale to float64s, which hold the products exactly.", 64,
			func(x vec) vec { return exactPart(x).widenFloat().floatMul(x.k.perGroup(longFactor).widenFloat()) }),
		scaled("DivideSticky", "divides by both factors, so that rounding to 5 bits or fewer is as if done once.", 32, divideSticky),
		scaled("DivideByPower", "divides by the long factor, which is a power of two from 2^-127 to 2^127.", 32, divideByPower),
		scaled("DivideWhole", "divides by both factors, rounds to a whole number, and adds the zero point.", 32, divideWhole),
		scaled("RescaleAny", "is Rescale for any scale.", 32, func(x vec) vec { return rescaleAny(x).narrowFloat() }),
		scaled("RescaleAnyOdd", "is RescaleOdd for any scale.", 32, func(x vec) vec { return doubleToSingleOdd(rescaleAny(x)) }),
		scaled("RescaleAnyToDouble", "is RescaleToDouble for any scale.", 64, rescaleAny),
		scaled("DivideAny", "divides by both factors, and rounds to odd. A scale of NaN gives zero.", 32, func(x vec) vec {
			scale := wideScale(x.k)
			return doubleToSingleOdd(x.widenFloat().floatDiv(scale).and(scale.notNaN()))
		}),
		spec{name: "CheckScales", doc: "multiplies scales by a factor, and notes the unusual ones.", bits: [3]int{dst: 32, src: 32}, body: checkScales},
		mapping("DivideValue", "divides the Value by each float32.", 32, 32, func(x vec) vec { return align(x, x.k.value())[1].floatDiv(x) }),
		spec{name: "SpreadRanges", doc: "gives float64 scales from the sums of two float32s.", bits: [3]int{64, 32, 32}, body: spreadRanges},
		spec{name: "ZeroPoints", doc: "gives the element for zero, from a block's extreme below it and its scale.", bits: [3]int{32, 32, 32}, body: zeroPoints},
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
	)
}

// maximaSpecs compare floats as integers: their magnitudes, or else their bits XORed with the Value.
func maximaSpecs() (list []spec) {
	for _, of := range []struct {
		name string
		key  func(vec) vec
	}{{"Magnitudes", vec.abs}, {"Maxima", func(x vec) vec { return x.xor(x.k.value()) }}} {
		across := func(name string, bits, size int, finish func(vec) vec) spec {
			return spec{
				name: name + of.name, doc: fmt.Sprintf("gives the largest of 0 and each %d values, as a float32.", size), bits: [3]int{dst: 32 / size, src: bits},
				body: func(k *kernel) { k.store(dst, finish(foldGroups(of.key(k.load(src, bits)), size))) },
			}
		}
		down := func(bits int) spec {
			return spec{
				name: fmt.Sprint("Column", of.name, bits), doc: "raises each value of dst to that of src.", bits: [3]int{dst: bits, src: bits}, vectors: 2,
				body: func(k *kernel) { k.store(dst, of.key(k.load(src, bits)).max(k.load(dst, bits))) },
			}
		}
		list = append(list, down(16), down(32), across("Group", 32, groupSize, func(x vec) vec { return x.max(x.splat(0)) }),
			across("BFloatGroup", 16, groupSize, largerBFloat), across("BFloatRun", 16, 2*groupSize, largerBFloat),
			across("HalfGroup", 16, groupSize, largerHalf), across("HalfRun", 16, 2*groupSize, largerHalf))
	}
	return list
}

// perGroup gives each lane its group's entry in one array of aux.
func (k *kernel) perGroup(array int) vec {
	var regs []*node
	for first := 0; first < k.step; first += k.isa.vectorBytes() / 4 {
		regs = append(regs, k.isa.broadcast(k.isa.address(aux, array*planeBytes+first/groupSize*4)))
	}
	return vec{k: k, bits: 32}.with(regs)
}

// largerBFloat gives the largest of 0 and the two halves of each lane, in its high half.
func largerBFloat(pairs vec) vec {
	return pairs.as(16).max(pairs.shl(16)).max(pairs.splat(0)).as(32).mask(0xffff0000)
}

// largerHalf gives Inf for a NaN too.
func largerHalf(pairs vec) vec {
	h := largerBFloat(pairs)
	return h.greater(h.splat(0x7bff<<16)).choose(h.splat(0x7f800000), h.shr(3).floatMul(h.floatSplat(0x1p112)))
}

func checkScales(k *kernel) {
	p := k.fields(checkParams)
	x := k.load(src, 32).floatMul(p("Factor"))
	size := x.and(p("Mask"))
	outside := size.floatGreater(p("High")).or(p("Low").floatGreater(size))
	k.accumulate(p("Found"), outside.mask(1).or(x.splat(2).clear(x.notNaN())).or(x.or(x.floatSplat(0x1p-100).floatGreater(size)).mask(0x1ff).shl(2)), vec.or)
	k.store(dst, x)
}

// spreadRanges gives 1 for a range of zero, and NaN for one that is not finite. It rounds a subnormal scale up.
func spreadRanges(k *kernel) {
	p := k.fields(spreadParams)
	scale := k.load(src, 32).widenFloat().floatAdd(k.load(aux, 32).widenFloat()).floatDiv(p("Steps"))
	// Dividing by a power of two is multiplying by the one whose exponent is negated.
	tiny := lanewise(opCeil, scale.floatMul(scale.splat(2046<<52).sub(align(scale, p("Tiniest"))[1]))).floatMul(p("Tiniest"))
	usable := scale.floatEqual(scale.splat(0)).choose(scale.floatSplat(1), p("LeastNormal").floatGreater(scale).choose(tiny, scale))
	k.store(dst, scale.floatSplat(math.Inf(1)).floatGreater(scale).choose(usable, scale.splat(0x7ff8<<48)))
}

func zeroPoints(k *kernel) {
	p, scale := k.fields(spreadParams), k.load(aux, 32).widenFloat()
	steps := lanewise(opRoundEven, k.load(src, 32).widenFloat().floatDiv(scale))
	k.store(dst, steps.floatAdd(p("Least")).floatMin(p("Largest")).and(scale.notNaN()).narrowFloat())
}

func wideScale(k *kernel) vec {
	return k.perGroup(shortFactor).widenFloat().floatMul(k.perGroup(longFactor).widenFloat())
}

// rescaleAny gives the positive quiet NaN for any NaN under a scale of NaN, Inf or zero.
func rescaleAny(x vec) vec {
	scale := wideScale(x.k)
	product := x.floatSub(x.k.perGroup(zeroPoint)).widenFloat().floatMul(scale)
	isUsual := scale.abs().floatGreater(scale.splat(0)).and(scale.floatSplat(math.Inf(1)).floatGreater(scale.abs()))
	return isUsual.or(product.notNaN()).choose(product, product.splat(0x7ff8<<48))
}

// foldGroups takes maxima until each run of so many lanes is down to 32 bits.
func foldGroups(x vec, size int) vec {
	var regs []*node
	for each, i := max(len(x.regs)*size/x.k.step, 1), 0; i < len(x.regs); i += each {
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

// towardExact takes a quotient of 8 bits, where every tie of the target lies, and moves
// it by one last place toward the exact quotient. The sign of the remainder says which way.
func towardExact(near, remainder vec) vec {
	return near.add(remainder.max(near.splat(math.MaxUint32)).min(near.splat(1)))
}

// divideSticky passes on a quotient that is huge or NaN. One fused step gives the remainder exactly.
func divideSticky(x vec) vec {
	short, long := x.k.perGroup(shortFactor), x.k.perGroup(longFactor)
	plain := x.abs().floatDiv(long.floatMul(short))
	near := plain.add(x.splat(0x8000)).mask(0xffff0000)
	return x.floatSplat(0x1p30).floatGreater(plain).choose(towardExact(near, x.abs().mulSub(near.floatMul(short), long)), plain).or(x.mask(x.signBit()))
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
