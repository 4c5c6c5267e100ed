package main

import "fmt"

// No back end divides integers. These kernels divide magnitudes as floats, or
// multiply by a reciprocal where the divisor is the same throughout.

var divisionParams = newParams("Division", "Signed is all ones if the top bit counts as a sign.", "Floors is all ones to round down, not toward zero.",
	"Divisor is the one divisor of the kernels that have no aux. The fields from here on are for those.",
	"Sign is all ones if it is negative.", "Bias is its magnitude less 1 if Floors is set, and else 0.",
	"Magic is the reciprocal of that magnitude for elements of up to 32 bits, in lanes twice as wide.", "Shift goes with it, in lanes of at least 32 bits.",
	"LongMagic is the reciprocal for 64 bits.", "LongShifts[2] go with it.")

func divisionSpecs() (list []spec) {
	for _, bits := range integerWidths {
		list = append(list,
			elementwise(fmt.Sprint("IntDiv", bits), "divides src by aux, which has no zero.", bits, bits, 2, func(x ...vec) vec { return divide(x[0], x[1]) }),
			elementwise(fmt.Sprint("IntMod", bits), "is what that division leaves.", bits, bits, 2, func(x ...vec) vec { return x[0].sub(divide(x[0], x[1]).times(x[1])) }),
			elementwise(fmt.Sprint("IntDivBy", bits), "divides src by the Divisor.", bits, bits, 1, func(x ...vec) vec { return divideByParam(x[0]) }),
			elementwise(fmt.Sprint("IntModBy", bits), "is what that division leaves.", bits, bits, 1, func(x ...vec) vec {
				return x[0].sub(divideByParam(x[0]).times(x[0].k.param(divisionParams, "Divisor")))
			}))
	}
	return append(list, floorDivSpec(single, 0x1p21), floorDivSpec(double, 0x1p50))
}

var floorDivParams = newParams("FloorDiv", "Unusual gets bits set if any result is NaN.")

// floorDivSpec is exact. Below the limit, so is NumPy's floor_divide, whose steps round twice.
func floorDivSpec(f floatType, limit float64) spec {
	const doc = "is the floor of src / aux, or NaN if that is long or an operand is not finite."
	s := elementwise("FloorDiv"+f.name, doc, f.bits, f.bits, 2, func(x ...vec) vec {
		k, q := x[0].k, lanewise(opFloor, x[0].floatDiv(x[1]))
		// The quotient was rounded up to q if that leaves a rest whose sign is not the divisor's.
		rest := x[0].mulSub(q, x[1]).xor(x[1].mask(q.signBit()))
		isUsual := q.floatSplat(limit).floatGreater(q.abs()).and(rest.notNaN())
		unusual := isUsual.xor(q.splat(^uint64(0)))
		k.accumulate(k.param(floorDivParams, "Unusual"), unusual, vec.or)
		return q.floatSub(q.splat(0).floatGreater(rest).and(q.floatSplat(1))).or(unusual)
	})
	s.isIdempotent = true
	return s
}

func signOf(v vec) vec { return v.negative().and(v.k.param(divisionParams, "Signed")) }

// withSigns divides the magnitude of x. Adding the bias to it rounds a negative quotient down, and cannot overflow.
func withSigns(x, divisorSign, bias vec, quotient func(magnitude vec) vec) vec {
	isNegative := signOf(x).xor(divisorSign)
	return quotient(x.negateIf(signOf(x)).add(isNegative.and(bias))).negateIf(isNegative)
}

func divide(x, y vec) vec {
	b := y.negateIf(signOf(y))
	return withSigns(x, signOf(y), b.sub(b.splat(1)).and(x.k.param(divisionParams, "Floors")), func(a vec) vec {
		switch {
		case a.bits < 32:
			return byParts(32, []vec{a, b}, func(x ...vec) vec { return lanewise(opFloatToInt, x[0].toFloat(true).floatDiv(x[1].toFloat(true))) })
		case a.bits == 32:
			return byParts(64, []vec{a, b}, func(x ...vec) vec { return shortQuotient(x[0], x[1]) })
		case a.k.isFastPath:
			a.k.leaveIf(a.or(b), 0xfff<<52)
			return shortQuotient(a, b)
		}
		return longQuotient(a, b)
	})
}

// byParts applies f to each unsigned element that a wider lane holds, and puts the results in their places.
func byParts(laneBits int, operands []vec, f func(x ...vec) vec) (all vec) {
	bits := operands[0].bits
	for shift := 0; shift < laneBits; shift += bits {
		var parts []vec
		for _, v := range operands {
			if v = v.as(laneBits); shift > 0 {
				v = v.shr(shift)
			}
			if shift+bits < laneBits {
				v = v.mask(1<<bits - 1)
			}
			parts = append(parts, v)
		}
		if shift == 0 {
			all = f(parts...)
		} else {
			all = all.or(f(parts...).shl(shift))
		}
	}
	return all.as(bits)
}

// shortQuotient divides numbers under 2^52. Their float64 quotient never rounds up to a whole number.
func shortQuotient(a, b vec) vec {
	magicBias := a.floatSplat(0x1p52)
	q := a.or(magicBias).floatSub(magicBias).floatDiv(b.or(magicBias).floatSub(magicBias))
	return lanewise(opTrunc, q).floatAdd(magicBias).xor(magicBias)
}

// longQuotient takes two estimates that are never too high: of the quotient, and
// of that of what the first leaves. Their sum is then short by at most 1.
func longQuotient(a, b vec) vec {
	reciprocal := b.floatSplat(1 - 0x1p-50).floatDiv(b.toFloat(false))
	estimate := func(v vec) vec {
		q := v.toFloat(false).floatMul(reciprocal)
		if v.k.isa.saturates() {
			return lanewise(opFloatToUint, q)
		}
		return wholePart(q)
	}
	first := estimate(a)
	a = a.sub(first.times(b))
	second := estimate(a)
	a = a.sub(second.times(b))
	top := a.splat(1 << 63)
	return first.add(second).add(a.splat(1)).add(b.xor(top).greater(a.xor(top)))
}

// divideByParam is figure 4.1 of Granlund and Montgomery's "Division by Invariant Integers using Multiplication".
func divideByParam(x vec) vec {
	k, p := x.k, x.k.fields(divisionParams)
	// inWideLanes has room for the sum, and so needs only one shift.
	inWideLanes := func(x ...vec) vec {
		a := x[0]
		sum := a.mulLowHalves(p("Magic")).shr(a.bits / 2).add(a)
		q := lanewise(opShiftRightBy, sum.as(max(a.bits, 32)), p("Shift")).as(a.bits)
		if a.bits == 16 { // AVX2 lacks that shift, and the wider one lets in bits of a neighbor.
			return q.mask(0xff)
		}
		return q
	}
	return withSigns(x, p("Sign"), p("Bias"), func(a vec) vec {
		switch {
		case a.bits < 64:
			return byParts(2*a.bits, []vec{a}, inWideLanes)
		case k.isFastPath:
			k.leaveIf(a, 0xffffffff<<32)
			return inWideLanes(a)
		}
		high := highProduct(a, p("LongMagic").as(64))
		sum := lanewise(opShiftRightBy, a.sub(high), p("LongShifts")).add(high)
		return lanewise(opShiftRightBy, sum, k.paramAt(divisionParams, "LongShifts", 64))
	})
}

// highProduct is the top 64 bits of a × b.
func highProduct(a, b vec) vec {
	inner := a.shr(32).mulLowHalves(b).add(a.mulLowHalves(b).shr(32))
	outer := a.mulLowHalves(b.shr(32)).add(inner.mask(1<<32 - 1))
	return a.shr(32).mulLowHalves(b.shr(32)).add(inner.shr(32)).add(outer.shr(32))
}
