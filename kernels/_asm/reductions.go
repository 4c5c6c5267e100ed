package main

import "math"

// The reductions of package ops. Each keeps 16 lanes in its first parameters,
// on every back end, so that all add in the same order. The lanes are those of
// one row, or, with a step to each row, 16 columns.

const reductionLanes = 16

func reductionSpecs() (list []spec) {
	inOrder := bfloat
	inOrder.widen = bfloatToSingle
	for _, f := range []floatType{half, inOrder, single} {
		reduction := func(name, doc string, auxBits int, body func(k *kernel, load func(base) vec)) spec {
			return spec{
				name: name + f.name, doc: doc, bits: [3]int{src: f.bits, aux: auxBits}, elements: reductionLanes,
				body: func(k *kernel) { body(k, func(b base) vec { return f.singles(k, b) }) },
			}
		}
		list = append(list,
			reduction("SumLanes", "adds to 16 float64s.", 0, func(k *kernel, load func(base) vec) {
				k.accumulateLanes(load(src).widenFloat(), vec.floatAdd)
			}),
			reduction("DotLanes", "adds products to 16 float64s.", f.bits, func(k *kernel, load func(base) vec) {
				x, y := load(src).widenFloat(), load(aux).widenFloat()
				k.accumulateLanes(x, func(total, _ vec) vec { return total.mulAdd(x, y) })
			}))
	}
	// These two take 64 bytes a step, which is 16 or 32 lanes.
	for _, bits := range []int{16, 32} {
		list = append(list, spec{
			name: map[int]string{16: "MaxLanes16", 32: "MaxLanes32"}[bits], bits: [3]int{src: bits}, elements: 512 / bits,
			doc: "keeps the largest rank of floats XORed with parameter 1. A NaN, above parameter 2, ranks highest.",
			body: func(k *kernel) {
				x := k.load(src, bits).xor(k.param(1))
				k.accumulateLanes(x.abs().greater(k.param(2)).choose(x.abs(), x.xor(x.negative().shr(1))), vec.max)
			},
		})
	}
	exp := elementwise("ShiftedExp", "is 2^64 times e to the power of src less parameter 0, which is at least src.", 32, 32, 1,
		func(x ...vec) vec { return shiftedExp(x[0].floatSub(x[0].k.param(0))) })
	exp.vectors = 4 // the chain is long, and the CPU needs others beside it
	return append(list, exp,
		single.arithmetic("TimesParam", 1, func(x ...vec) vec { return x[0].floatMul(x[0].k.param(0)) }))
}

// singles loads a step as float32s. A step of halves is less than AVX-512's register.
func (f floatType) singles(k *kernel, b base) vec {
	if f.bits == 32 {
		return k.load(b, 32)
	}
	x := k.load(b, 16)
	if k.isa.vectorBytes() == 16 {
		return f.widen(x)
	}
	if f.name == "F16" {
		x = x.widenFloat()
	} else {
		x = x.extend(32, false).shl(16)
	}
	return x.with(x.regs[:k.step*4/k.isa.vectorBytes()])
}

// shiftedExp splits its argument into n×ln 2 and a small rest, and sums the
// rest's series. It fuses no step, so that plain Go can give the same bits.
// The factor of 2^64 keeps every result that matters from being subnormal.
func shiftedExp(x vec) vec {
	const lift, ln2High = 0x1.8p23, 0x1.63p-1
	x = x.floatMax(x.floatSplat(-128))
	lifted := x.floatMul(x.floatSplat(math.Log2E)).floatAdd(x.floatSplat(lift))
	n := lifted.floatSub(x.floatSplat(lift))
	rest := x.floatSub(n.floatMul(x.floatSplat(ln2High))).floatSub(n.floatMul(x.floatSplat(math.Ln2 - ln2High)))
	sum := rest.floatMul(x.floatSplat(0x1p64 / 720))
	for _, factorial := range []float64{120, 24, 6, 2, 1} {
		sum = sum.floatAdd(x.floatSplat(0x1p64 / factorial)).floatMul(rest)
	}
	return sum.floatAdd(x.floatSplat(0x1p64)).add(lifted.shl(23))
}
