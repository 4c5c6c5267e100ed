package main

import (
	"fmt"
	"math"
)

// The reductions of package ops. Each keeps 32 lanes in its first parameters,
// on every back end, so that all add in the same order. The lanes are those of
// one row, or, with a step to each row, 32 columns.

const reductionLanes = 32

var (
	laneSumParams = newParams("LaneSum", "Totals[2] holds 32 float32s.")
	laneMaxParams = newParams("LaneMax", "Ranks[2] holds the 32 largest ranks.", "Flip is XORed with each code. The sign bit makes the least value win.",
		"NaNs is the count of negative NaNs. Taking it from each rank wraps those to the top.")
)

func reductionSpecs() (list []spec) {
	inOrder := bfloat
	inOrder.widen = bfloatToSingle
	for _, f := range []floatType{half, inOrder, single} {
		list = append(list, spec{
			name: "SumLanes" + f.name, doc: "adds to 32 float32s.", bits: [3]int{src: f.bits}, elements: reductionLanes,
			body: func(k *kernel) {
				k.accumulateLanes(laneSumParams, "Totals", f.widen(k.load(src, f.bits)), vec.floatAdd)
			},
		}, spec{
			name: "SumColumns" + f.name, doc: "adds src, and then aux, to the float32s in dst.",
			bits: [3]int{dst: 32, src: f.bits, aux: f.bits}, vectors: f.bits / 16,
			body: func(k *kernel) {
				k.store(dst, f.widen(k.load(src, f.bits)).floatAdd(k.load(dst, 32)).floatAdd(f.widen(k.load(aux, f.bits))))
			},
		}, spec{
			name: "DotLanes" + f.name, doc: "adds rounded products to 32 float32s.", bits: [3]int{src: f.bits, aux: f.bits}, elements: reductionLanes,
			body: func(k *kernel) {
				k.accumulateLanes(laneSumParams, "Totals", f.widen(k.load(src, f.bits)).floatMul(f.widen(k.load(aux, f.bits))), vec.floatAdd)
			},
		})
	}
	for _, bits := range []int{16, 32} {
		list = append(list, spec{
			name: fmt.Sprint("MaxLanes", bits), bits: [3]int{src: bits}, elements: reductionLanes,
			doc: "keeps the largest rank in each of 32 lanes. A rank is a float's code, changed to compare as an integer.", isIdempotent: true,
			body: func(k *kernel) {
				x := k.load(src, bits).xor(k.param(laneMaxParams, "Flip"))
				k.accumulateLanes(laneMaxParams, "Ranks", x.xor(x.negative().shr(1)).sub(k.param(laneMaxParams, "NaNs")), vec.max)
			},
		})
	}
	exp := elementwise("ShiftedExp", "is 2^64 times e to the power of src less the Value, which is at least src.", 32, 32, 1,
		func(x ...vec) vec {
			return scaledExp(x[0].floatSub(x[0].k.value()).floatMax(x[0].floatSplat(-128)), nil)
		})
	exp.vectors = 4 // the chain is long, and the CPU needs others beside it
	scale := elementwise("ScaleSingles", "multiplies by the Value.", 32, 32, 1, func(x ...vec) vec { return x[0].floatMul(x[0].k.value()) })
	scale.vectors = 4
	shift := elementwise("ShiftSingles", "subtracts High, and then Low.", 32, 32, 1, func(x ...vec) vec {
		return x[0].floatSub(x[0].k.param(rangeParams, "High")).floatSub(x[0].k.param(rangeParams, "Low"))
	})
	shift.vectors = 4
	return append(list, exp, scale, shift)
}

// scaledExp is 2^64 times e to the power of x, less a tiny excess if that is not nil. x is from -128 to 0.
// It splits its argument into n×ln 2 and a small rest, and sums the
// rest's series. The factor of 2^64 keeps every result that matters from being subnormal.
func scaledExp(x vec, excess *vec) vec {
	const magicBias, ln2High = 0x1.8p23, 0x1.63p-1
	biased := x.timesPlus(x.floatSplat(math.Log2E), x.floatSplat(magicBias))
	n := biased.floatSub(x.floatSplat(magicBias))
	rest := x.mulSub(n, x.floatSplat(ln2High)).mulSub(n, x.floatSplat(math.Ln2-ln2High))
	if excess != nil {
		rest = rest.floatSub(*excess)
	}
	sum := x.floatSplat(0x1p64 / 720)
	for _, factorial := range []float64{120, 24, 6, 2, 1, 1} {
		sum = sum.timesPlus(rest, x.floatSplat(0x1p64/factorial))
	}
	return sum.add(biased.shl(23))
}
