package main

import "fmt"

// The elementwise kernels of package ops on integers and Bool. There is one for
// each width, and its parameters choose the signedness and among related operations.

var (
	orderParams = newParams("Order", "Flip is XORed with each element, so that the wanted order is that of signed integers.",
		"Invert has 1 in each byte to turn a comparison's result around.")
	negateParams  = newParams("Negate", "Signed is all ones if the top bit counts as a sign.", "Always is all ones to negate every element.")
	bitwiseParams = newParams("Bitwise", "Both is all ones to set the bits that both operands have.", "One is that for the bits that just one has.",
		"Flip is XORed with the result.")
)

var integerWidths = []int{8, 16, 32, 64}

// onIntegers is an elementwise kernel that is named for its width. Wide lanes take two registers a step.
func onIntegers(name, doc string, dstBits, bits, operands int, f func(x ...vec) vec) spec {
	s := elementwise(fmt.Sprint(name, bits), doc, dstBits, bits, operands, f)
	if dstBits >= 32 {
		s.vectors = 2
	}
	return s
}

func integerSpecs() (list []spec) {
	for _, bits := range integerWidths {
		list = append(list,
			onIntegers("IntAdd", "adds, and wraps.", bits, bits, 2, func(x ...vec) vec { return x[0].add(x[1]) }),
			onIntegers("IntSub", "subtracts, and wraps.", bits, bits, 2, func(x ...vec) vec { return x[0].sub(x[1]) }),
			onIntegers("IntMul", "multiplies, and wraps.", bits, bits, 2, func(x ...vec) vec { return x[0].times(x[1]) }),
			onIntegers("IntFMA", "is src × aux + third, and wraps.", bits, bits, 3, func(x ...vec) vec { return x[0].times(x[1]).add(x[2]) }),
			onIntegers("IntNegate", "negates the negative elements, or all, or none.", bits, bits, 1, func(x ...vec) vec {
				p := x[0].k.fields(negateParams)
				return x[0].negateIf(x[0].negative().and(p("Signed")).or(p("Always")))
			}),
			onIntegers("IntSign", "gives -1, 0 or 1.", bits, bits, 1, func(x ...vec) vec {
				v := x[0]
				return v.equal(v.splat(0)).add(v.splat(1)).or(v.negative().and(v.k.param(negateParams, "Signed")))
			}),
			onIntegers("IntMax", "takes the larger element, in the order that Flip makes.", bits, bits, 2, func(x ...vec) vec {
				return flipOrder(flipOrder(x[0]).larger(flipOrder(x[1])))
			}),
			onIntegers("IntClamp", "is min(max(src, aux), third), in the order that Flip makes.", bits, bits, 3, func(x ...vec) vec {
				return flipOrder(flipOrder(x[0]).larger(flipOrder(x[1])).smaller(flipOrder(x[2])))
			}),
			onIntegers("IntEqual", "tells whether src equals aux.", 8, bits, 2, func(x ...vec) vec { return comparison(x[0].equal(x[1])) }),
			onIntegers("IntGreater", "tells whether src is above aux, in the order that Flip makes.", 8, bits, 2, func(x ...vec) vec {
				return comparison(flipOrder(x[0]).greater(flipOrder(x[1])))
			}),
			onIntegers("Bitwise", "is any symmetric function of two bits.", bits, bits, 2, func(x ...vec) vec { return bitwise(x[0], x[1]) }))
	}
	return append(list,
		elementwise("Logical", "is Bitwise8 on bytes that count as 1 unless they are 0.", 8, 8, 2, func(x ...vec) vec { return bitwise(x[0].truth(), x[1].truth()) }),
		elementwise("ByteSelect", "takes aux where the byte in src is not zero, and else third.", 8, 8, 3, selectBytes),
		elementwise("BoolSelect", "is ByteSelect that gives 0 or 1.", 8, 8, 3, func(x ...vec) vec { return selectBytes(x...).truth() }),
		selectSpec("Double", 64))
}

// times multiplies lanes of any width, and keeps the low bits.
func (v vec) times(w vec) vec {
	switch {
	case v.k.isa.has(opMul, v.bits):
		return v.mul(w)
	case v.bits == 8:
		a, b := v.as(16), w.as(16)
		return a.mul(b).mask(0xff).or(a.shr(8).mul(b.mask(0xff00))).as(8)
	}
	w = w.as(64)
	return v.shr(32).mulLowHalves(w).add(v.mulLowHalves(w.shr(32))).shl(32).add(v.mulLowHalves(w))
}

// mulLowHalves is the whole product of the low halves. In lanes of under 64 bits, the high halves must be zero.
func (v vec) mulLowHalves(w vec) vec {
	if v.bits < 64 {
		return v.mul(w)
	}
	return lanewise(opMulLowHalves, v, w)
}

// larger is max for lanes of any width.
func (v vec) larger(w vec) vec {
	if v.k.isa.has(opMax, v.bits) {
		return v.max(w)
	}
	return v.greater(w).choose(v, w)
}

// smaller is min for lanes of any width.
func (v vec) smaller(w vec) vec {
	if v.k.isa.has(opMin, v.bits) {
		return v.min(w)
	}
	return v.greater(w).choose(w, v)
}

func (v vec) negateIf(mask vec) vec { return v.xor(mask).sub(mask) }

// truth makes 1 of each byte that is not 0.
func (v vec) truth() vec { return v.minU(v.splat(1)) }

func flipOrder(v vec) vec { return v.xor(v.k.param(orderParams, "Flip")) }

func comparison(mask vec) vec { return byteMask(mask).mask(1).xor(mask.k.param(orderParams, "Invert")) }

func bitwise(x, y vec) vec {
	p := x.k.fields(bitwiseParams)
	return x.and(y).and(p("Both")).or(x.xor(y).and(p("One"))).xor(p("Flip"))
}

func selectBytes(x ...vec) vec { return x[0].equal(x[0].splat(0)).choose(x[2], x[1]) }
