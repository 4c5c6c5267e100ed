package main

// The kernels of package ops that test and choose floats by their codes. One
// kernel serves both halves, so it is told their special codes.

// The parameters of these kernels.
const (
	infParam = iota
	firstParam
	secondParam
)

func signBitsSpec() spec {
	s := elementwise("SignBits", "clears the bits of parameter 0 in src, flips those of 1, and takes those of 2 from aux.", 16, 16, 2, func(x ...vec) vec {
		p := x[0].k.param
		return x[0].clear(p(0)).xor(p(1)).or(x[1].and(p(2)))
	})
	s.vectors = 2
	return s
}

func orderSpecs(name string, bits int) []spec {
	return []spec{
		elementwise(name+"Sign", "gives parameter 1 with the sign of src, or a zero for a zero or a NaN.", bits, bits, 1, func(x ...vec) vec {
			v := x[0]
			return v.mask(v.signBit()).or(v.abs().greater(v.splat(0)).and(v.k.param(firstParam))).clear(isNaNCode(v))
		}),
		elementwise(name+"Within", "tells whether src, masked by parameter 0, less parameter 1, is at most parameter 2.", 8, bits, 1, func(x ...vec) vec {
			p := x[0].k.param
			above := x[0].and(p(0)).sub(p(firstParam))
			return byteMask(above.minU(p(secondParam)).equal(above)).mask(1)
		}),
		elementwise(name+"Compare", "looks in parameter 1 at 0 for equal, 1 for greater, 2 for less, and 4 or more for unordered.", 8, bits, 2,
			func(x ...vec) vec { return outcome(x[0], x[1]).lookup(x[0].k.param(firstParam)) }),
		elementwise(name+"Max", "is C's fmax, or with all ones in parameter 1, fmin. Parameter 2 is NaN.", bits, bits, 2,
			func(x ...vec) vec { return extreme(x[0], x[1], x[0].k.param(firstParam)) }),
		elementwise(name+"Clamp", "is fmin(fmax(src, aux), third). Parameter 2 is NaN.", bits, bits, 3, func(x ...vec) vec {
			return extreme(extreme(x[0], x[1], x[0].splat(0)), x[2], x[0].splat(1<<bits-1))
		}),
		{
			name: name + "Select", doc: "takes aux where the byte in src is not zero, and else third.",
			bits: [3]int{dst: bits, src: 8, aux: bits}, pitched: true, hasThird: true,
			body: func(k *kernel) {
				condition := k.load(src, 8).extend(bits, false)
				k.store(dst, condition.equal(condition.splat(0)).choose(k.load(third, bits), k.load(aux, bits)))
			},
		},
	}
}

func isNaNCode(v vec) vec { return v.abs().greater(v.k.param(infParam)) }

func byteMask(mask vec) vec {
	for mask.bits > 8 {
		mask = mask.packMask()
	}
	return mask
}

// outcome is the place in a Compare kernel's table.
func outcome(x, y vec) vec {
	if x.bits == 32 {
		return byteMask(x.floatAtLeast(y)).mask(1).or(byteMask(y.floatAtLeast(x)).mask(2)).lookup(x.k.bytes(4, 1, 2, 0))
	}
	// Two's complement of the magnitude: ordered as the values, with the zeros equal.
	key := func(v vec) vec { return v.abs().xor(v.negative()).sub(v.negative()) }
	a, b := key(x), key(y)
	unordered := x.abs().max(y.abs()).greater(x.k.param(infParam))
	return byteMask(a.greater(b)).mask(1).or(byteMask(b.greater(a)).mask(2)).or(byteMask(unordered).mask(4))
}

// extreme takes the larger value, or where reverse is set the smaller. -0 is below +0, and a NaN loses.
func extreme(x, y, reverse vec) vec {
	key := func(v vec) vec { return v.xor(v.negative().shr(1)) }
	takeY := key(y).greater(key(x)).xor(reverse).clear(isNaNCode(y)).or(isNaNCode(x))
	return isNaNCode(x).and(isNaNCode(y)).choose(x.k.param(secondParam), takeY.choose(y, x))
}
