package main

import "math"

// The estimates of the circular functions and their inverses.

// A bracket is some float64 lanes that lie near a function's values.
type bracket struct {
	value vec
	// relative bounds the error as a share of the value. If absolute is set, it adds to that.
	relative, absolute float64
	// mayUnderflow is set if a subnormal float32 may come near a tie.
	mayUnderflow bool
	// The rest are optional, and give float32 lanes. They are functions so that they take no register until needed.
	finish finish
	// isOutside marks the lanes that are left to the definition.
	isOutside func() vec
}

// bracketed is an estimate that gives all ones where the ends of a bracket round apart. A NaN is a sure result.
func bracketed(name, doc string, operands, vectors int, f func(x ...vec) bracket) spec {
	s := elementwise("Estimate"+name, doc, 32, 32, operands, func(x ...vec) vec {
		k := x[0].k
		k.params = estimateParams // which every estimate takes
		b := f(x...)
		if b.finish == nil {
			b.finish = func(r vec) vec { return r }
		}
		if k.isFastPath && b.absolute == 0 {
			b.guard()
			return b.finish(b.value.narrowFloat())
		}
		result := b.end(-1)
		unsure := b.end(1).floatGreater(result) // which is false for NaN
		if b.absolute == 0 {
			unsure = b.end(1).abs().floatGreater(result.abs())
		}
		if b.isOutside != nil {
			unsure = unsure.or(b.isOutside())
		}
		return single.canonical(b.finish(result)).or(unsure)
	})
	s.vectors = vectors
	return s
}

// end rounds one end of the bracket.
func (b bracket) end(side float64) vec {
	v := b.value
	if b.absolute == 0 {
		return v.floatMul(v.floatSplat(1 + side*b.relative)).narrowFloat()
	}
	return v.mulAdd(v.abs().timesPlus(v.floatSplat(b.relative), v.floatSplat(b.absolute)), v.floatSplat(side)).narrowFloat()
}

// guard leaves the fast path unless narrowing the value is sure to be right.
func (b bracket) guard() {
	v := b.value
	if b.isOutside != nil {
		v.k.leaveIf(b.isOutside(), 1)
	}
	// The shift leaves the 29 bits that narrowing drops, and puts a tie at the least int32.
	reach := uint64(b.relative * (1 << 53) * 8)
	dropped := v.lowHalves().shl(3)
	nearest := dropped.add(dropped.splat(reach)).combine(vec.min)
	unusual := nearest.splat(1<<31 + 2*reach).greater(nearest)
	half := len(v.regs) / 2
	unusual = unusual.or(lanewise(opEitherNaN, v.with(v.regs[:half]), v.with(v.regs[half:])).combine(vec.or).as(32))
	if b.mayUnderflow {
		// The sum takes zero to the largest int32, and the least exponents to the least.
		size := v.highHalves().shl(1).add(nearest.splat(1<<31 - 1)).combine(vec.min)
		unusual = unusual.or(size.splat(1<<31 + (1023-126)<<21).greater(size))
	}
	v.k.leaveIf(unusual, 1)
}

func trigonometrySpecs() []spec {
	list := []spec{
		bracketed("Sin", "is the sine of src.", 1, 2, func(x ...vec) bracket { return sineOf(x[0], 0) }),
		bracketed("Cos", "is the cosine of src.", 1, 2, func(x ...vec) bracket { return sineOf(x[0], 0.5) }),
		bracketed("Tan", "is the tangent of src.", 1, 1, tangent),
		bracketed("SinPi", "is the sine of π times src.", 1, 2, func(x ...vec) bracket {
			return bracket{value: sinePi(x[0], sineFit), relative: 0x1p-35, mayUnderflow: true}
		}),
		bracketed("CosPi", "is the cosine of π times src.", 1, 2, func(x ...vec) bracket {
			return bracket{value: cosinePi(x[0]), relative: 0x1p-35}
		}),
		bracketed("TanPi", "is the tangent of π times src.", 1, 2, func(x ...vec) bracket {
			return bracket{value: sinePi(x[0], sineFit).floatDiv(cosinePi(x[0])), relative: 0x1p-34, mayUnderflow: true}
		}),
	}
	for _, u := range []angleUnit{{"", "radians", math.Pi}, {"Pi", "half turns", 1}} {
		list = append(list,
			bracketed("Asin"+u.suffix, "is the arcsine of src, in "+u.name+".", 1, 1, func(x ...vec) bracket { return u.arcsine(x[0], false) }),
			bracketed("Acos"+u.suffix, "is the arccosine of src, in "+u.name+".", 1, 1, func(x ...vec) bracket { return u.arcsine(x[0], true) }),
			bracketed("Atan"+u.suffix, "is the arctangent of src, in "+u.name+".", 1, 2, func(x ...vec) bracket { return u.arctangent(x[0], x[0].floatSplat(1)) }),
			bracketed("Atan2"+u.suffix, "is the angle of the point (aux, src), in "+u.name+".", 2, 2, func(x ...vec) bracket { return u.arctangent(x[0], x[1]) }))
	}
	return list
}

func (v vec) sign() vec { return v.mask(v.signBit()) }

// atMost and atLeast keep a NaN: x86 gives the second operand, and NEON gives any NaN.
func (v vec) atMost(limit float64) vec  { return v.floatSplat(limit).floatMin(v) }
func (v vec) atLeast(limit float64) vec { return v.floatSplat(limit).floatMax(v) }

// oneByOne applies f to one register of each operand at a time, which needs fewer registers.
func oneByOne(f func(x ...vec) vec, operands ...vec) (result vec) {
	var regs []*node
	for i := range operands[0].regs {
		var parts []vec
		for _, v := range operands {
			parts = append(parts, v.with(v.regs[i:i+1]))
		}
		result = f(parts...)
		regs = append(regs, result.regs...)
	}
	return result.with(regs)
}

// reduceAngle takes from x the nearest multiple of π × period, less phase periods. The low bit of biased is that of the multiple.
func reduceAngle(x vec, period, phase float64) (rest, biased vec) {
	const piHigh = 0x1.921fb54442d18p1
	wide := x.widenFloat()
	bias, frequency := wide.floatSplat(wholeBias), wide.floatSplat(1/math.Pi/period)
	if biased = bias.mulAdd(wide, frequency); phase != 0 {
		biased = wide.floatSplat(phase).mulAdd(wide, frequency).floatAdd(bias)
	}
	turns := biased.floatSub(bias)
	if phase != 0 {
		turns = turns.floatSub(wide.floatSplat(phase))
	}
	return wide.mulSub(turns, wide.floatSplat(piHigh*period)).mulSub(turns, wide.floatSplat((math.Pi-piHigh)*period)), biased
}

// isHugeAngle marks the finite angles that need more bits of π.
func isHugeAngle(x vec) func() vec {
	return func() vec { // The sum makes Inf and NaN negative.
		return x.abs().add(x.splat(1 << 23)).greater(x.floatSplat(0x1p29))
	}
}

func sineOf(x vec, phase float64) bracket {
	rest, biased := reduceAngle(x, 1, phase)
	rest = rest.xor(biased.shl(63))
	return bracket{value: sineFit.at(rest.floatMul(rest)).floatMul(rest), relative: 0x1p-35, isOutside: isHugeAngle(x)}
}

// tangent gives minus the cotangent of the rest after an odd count of quarter turns.
func tangent(x ...vec) bracket {
	rest, biased := reduceAngle(x[0], 0.5, 0)
	square := rest.floatMul(rest)
	above, below := tangentFit.above.at(square).floatMul(rest), tangentFit.below.at(square)
	isOdd := biased.mask(1).equal(biased.splat(1))
	swap := above.xor(below).and(isOdd)
	return bracket{value: above.xor(swap).floatDiv(below.xor(swap)).xor(isOdd.sign()), relative: 0x1p-35, isOutside: isHugeAngle(x[0])}
}

// lessWholeTurns is x less the nearest even number, which is exact.
func lessWholeTurns(x vec) vec {
	return x.mulSub(lanewise(opRoundEven, x.floatMul(x.floatSplat(0.5))), x.floatSplat(2))
}

// sineOfHalfTurns takes float64s of at most a half.
func sineOfHalfTurns(x vec, f fit) vec {
	return f.scaled(math.Pi, math.Pi*math.Pi).at(x.floatMul(x)).floatMul(x)
}

// sinePi gives a zero the sign of x.
func sinePi(x vec, f fit) vec {
	rest := lessWholeTurns(x)
	folded := rest.abs().floatMin(x.floatSplat(1).floatSub(rest.abs()))
	return sineOfHalfTurns(folded.or(folded.equal(x.splat(0)).choose(x, rest).sign()).widenFloat(), f)
}

func cosinePi(x vec) vec {
	rest := lessWholeTurns(x).abs().widenFloat()
	return sineOfHalfTurns(rest.floatSplat(0.5).floatSub(rest), sineFit)
}

type angleUnit struct {
	suffix, name string
	halfTurn     float64
}

// arcsine is π/2 - 2 asin(√((1-|x|)/2)) beyond a half. That doubles the error of the fit.
func (u angleUnit) arcsine(x vec, isCosine bool) bracket {
	wide := x.abs().widenFloat()
	half := wide.floatSplat(0.5)
	square := wide.floatMul(wide).floatMin(half.mulAdd(wide, wide.floatSplat(-0.5)))
	root := lanewise(opFloatSqrt, square)
	near := arcsineFit.scaled(u.halfTurn/math.Pi, 1).at(square).floatMul(root)
	isFar := x.abs().floatGreater(x.floatSplat(0.5))
	factor := isFar.choose(x.floatSplat(-2), x.floatSplat(1))
	if !isCosine {
		// The offset is a quarter turn for a factor of -2, and zero for 1.
		f := factor.widenFloat()
		value := f.negative().and(wide.floatSplat(u.halfTurn/2)).mulAdd(near, f)
		return bracket{value: value, relative: 0x1.2p-35, mayUnderflow: u.halfTurn == 1, finish: func(r vec) vec { return r.or(x.sign()) }}
	}
	turns := x.floatSplat(0.5).floatSub(isFar.and(x.floatSplat(0.5)).or(x.sign()))
	near = near.floatMul(factor.xor(negated(x).sign()).widenFloat())
	return bracket{value: near.mulAdd(turns.widenFloat(), wide.floatSplat(u.halfTurn)), relative: 0x1p-35}
}

// arctangent turns the point by a multiple of π/4, to within π/8 of the x axis. It takes a uniform x to be 1.
func (u angleUnit) arctangent(y, x vec) bracket {
	one, inf := y.floatSplat(1), y.splat(single.inf)
	var small, large, turns, flip vec
	if x.uniform {
		flip = y.abs().greater(one)
		// Every result beyond the limit rounds to the same float32.
		small, large, turns = y.abs().min(one), y.abs().atMost(0x1p100).max(one), flip.and(y.floatSplat(0.5))
	} else {
		// As codes, NaN is the largest. The point moves off the origin, and in from infinity.
		isSteep := y.abs().greater(x.abs())
		small, large = y.abs().min(x.abs()), y.abs().max(x.abs()).max(y.splat(1))
		isInf := large.equal(inf)
		small, large = isInf.choose(small.equal(inf).and(one), small), isInf.choose(one, large)
		turns, flip = isSteep.choose(y.floatSplat(0.5), x.negative().and(one)), isSteep.xor(x)
	}
	// A difference that underflows still has its sign.
	diagonal := one.clear(small.mulSub(large, y.floatSplat(math.Sqrt2-1)).negative()).or(flip.sign())
	turns = turns.mulAdd(diagonal, y.floatSplat(0.25)).or(y.sign()) // Carrying the sign of y frees a register.
	t := oneByOne(func(v ...vec) vec {
		a, b, slope := v[0].widenFloat(), v[1].widenFloat(), v[2].widenFloat()
		return a.mulSub(slope, b).floatDiv(b.mulAdd(slope, a))
	}, small.or(flip.sign()), large, diagonal)
	near := arctangentFit.scaled(u.halfTurn/math.Pi, 1).at(t.floatMul(t)).floatMul(t)
	return bracket{
		value: near.mulAdd(turns.abs().widenFloat(), t.floatSplat(u.halfTurn)), relative: 0x1p-35,
		mayUnderflow: !x.uniform || u.halfTurn == 1, finish: func(r vec) vec { return r.or(turns.sign()) },
	}
}
