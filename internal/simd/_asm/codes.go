package main

import "fmt"

// The kernels of package ops that test and choose floats by their codes. One
// kernel serves both halves, so it is told their special codes.

var (
	signParams = newParams("Sign", "Clear has the bits of src to clear.", "Flip has those to flip next.", "Take has those to take from aux.")
	codeParams = newParams("Code", "Inf is the code of infinity.", "NaN is that of the usual NaN.", "One is that of 1.",
		"Reverse is all ones to turn a maximum into a minimum.",
		"Outcomes has the results of a comparison: at byte 0 for equal, 1 for greater, 2 for less, and 4 to 7 for unordered.")
	withinParams = newParams("Within", "Mask selects the bits of a code.", "Low is the least that they may be.", "Span is how far above that they may be.")
)

func signBitsSpec(bits int) spec {
	s := elementwise(fmt.Sprint("SignBits", bits), "clears, flips and copies sign bits.", bits, bits, 2, func(x ...vec) vec {
		p := x[0].k.fields(signParams)
		return x[0].clear(p("Clear")).xor(p("Flip")).or(x[1].and(p("Take")))
	})
	s.vectors = 2
	return s
}

func orderSpecs(name string, bits int) []spec {
	twice := func(s spec) spec {
		s.vectors = 2
		return s
	}
	list := []spec{
		elementwise(name+"Sign", "gives 1 with the sign of src, or a zero for a zero or a NaN.", bits, bits, 1, func(x ...vec) vec {
			v := x[0]
			return v.mask(v.signBit()).or(v.abs().greater(v.splat(0)).and(v.k.param(codeParams, "One"))).clear(isNaNCode(v))
		}),
		elementwise(name+"Within", "tells whether a code lies in a range.", 8, bits, 1, func(x ...vec) vec {
			p := x[0].k.fields(withinParams)
			above := x[0].and(p("Mask")).sub(p("Low"))
			if bits == 64 { // which has no unsigned minimum
				top := above.splat(above.signBit())
				return byteMask(above.xor(top).greater(p("Span").xor(top))).add(above.k.splat(8, 1))
			}
			return byteMask(above.minU(p("Span")).equal(above)).mask(1)
		}),
		elementwise(name+"Compare", "gives one of the Outcomes.", 8, bits, 2,
			func(x ...vec) vec { return outcome(x[0], x[1]).lookup(x[0].k.param(codeParams, "Outcomes")) }),
		twice(elementwise(name+"Max", "is C's fmax, or with Reverse, fmin.", bits, bits, 2,
			func(x ...vec) vec { return extreme(x[0], x[1], x[0].k.param(codeParams, "Reverse")) })),
		twice(elementwise(name+"Clamp", "is fmin(fmax(src, aux), third).", bits, bits, 3, func(x ...vec) vec {
			if k := x[0].k; k.isFastPath && bits >= 32 {
				k.leaveIf(lanewise(opEitherNaN, x[0], x[1]).or(lanewise(opEitherNaN, x[0], x[2])), 1)
				raised := x[0].floatMax(x[1]).and(x[1].floatMax(x[0]))
				return raised.floatMin(x[2]).or(x[2].floatMin(raised))
			}
			return extreme(extreme(x[0], x[1], x[0].splat(0)), x[2], x[0].splat(1<<bits-1))
		})),
	}
	if bits < 64 { // The integers have one for 64 bits.
		list = append(list, selectSpec(name, bits))
	}
	return list
}

func selectSpec(name string, bits int) spec {
	return spec{
		name: name + "Select", doc: "takes aux where the byte in src is not zero, and else third.",
		bits: [3]int{dst: bits, src: 8, aux: bits}, pitched: true, hasThird: true,
		body: func(k *kernel) {
			condition := k.load(src, 8).extend(bits, false)
			k.store(dst, condition.equal(condition.splat(0)).choose(k.load(third, bits), k.load(aux, bits)))
		},
	}
}

func isNaNCode(v vec) vec { return v.abs().greater(v.k.param(codeParams, "Inf")) }

func byteMask(mask vec) vec {
	for mask.bits > 8 {
		mask = mask.packMask()
	}
	return mask
}

// outcome is the place in a Compare kernel's table.
func outcome(x, y vec) vec {
	if x.bits >= 32 {
		return byteMask(x.floatAtLeast(y).mask(1).or(y.floatAtLeast(x).mask(2))).lookup(x.k.bytes(4, 1, 2, 0))
	}
	a, b, unordered := codeRank(x), codeRank(y), eitherNaNCode(x, y)
	return byteMask(a.greater(b)).mask(1).or(byteMask(b.greater(a)).mask(2)).or(byteMask(unordered).mask(4))
}

// extreme takes the larger value, or where reverse is set the smaller. -0 is below +0, and a NaN loses.
func extreme(x, y, reverse vec) vec {
	key := func(v vec) vec { return v.xor(v.negative().shr(1)) }
	if x.k.isFastPath && x.bits == 16 {
		x.k.leaveIf(x.abs().max(y.abs()).combine(vec.max).greater(x.k.param(codeParams, "Inf")), 1)
		return key(y).greater(key(x)).xor(reverse).choose(y, x)
	}
	if x.k.isFastPath {
		x.k.leaveIf(lanewise(opEitherNaN, x, y), 1)
		// Of two zeros, x86 takes the second, so both orders together give -0 only if both are.
		flip := reverse.as(x.bits).mask(x.signBit())
		a, b := x.xor(flip), y.xor(flip)
		return a.floatMax(b).and(b.floatMax(a)).xor(flip)
	}
	takeY := key(y).greater(key(x)).xor(reverse).clear(isNaNCode(y)).or(isNaNCode(x))
	return isNaNCode(x).and(isNaNCode(y)).choose(x.k.param(codeParams, "NaN"), takeY.choose(y, x))
}
