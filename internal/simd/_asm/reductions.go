package main

import (
	"fmt"
	"math"
)

// The reductions of floats. A sum along a row keeps 32 lanes on every back end, so
// that all add in the same order. A kernel for columns updates one entry of dst for each.

const reductionLanes = 32

var (
	laneSumParams = newParams("LaneSum", "Totals[2] holds the 32 float32s that each row starts from.", "Scale multiplies each term of a plain sum.")
	laneMaxParams = newParams("LaneMax", "Ranks is what each row starts from.", "Flip is XORed with each code. The sign bit makes the least value win.",
		"NaNs is the count of negative NaNs. Taking it from each rank wraps those to the top.")
	matchParams = newParams("Match", "Magnitude has the bits that must be clear in two zeros that are equal.", "Inf is the largest magnitude that is not a NaN.")
)

func reductionSpecs() (list []spec) {
	add := func(name, doc string, bits [3]int, body func(k *kernel)) *spec {
		list = append(list, spec{name: name, doc: doc, bits: bits, elements: reductionLanes, body: body})
		return &list[len(list)-1]
	}
	inOrder := bfloat
	inOrder.widen = bfloatToSingle
	for _, f := range []floatType{half, inOrder, single, double} {
		sumBits := max(f.bits, 32)
		load := func(k *kernel, b base) vec { return f.widen(k.load(b, f.bits)) }
		scale := func(k *kernel) vec { return k.param(laneSumParams, "Scale") }
		add("SumColumns"+f.name, "adds src, and then aux, to the sums in dst.", [3]int{sumBits, f.bits, f.bits}, func(k *kernel) {
			k.store(dst, k.load(dst, sumBits).mulAdd(load(k, src), scale(k)).mulAdd(load(k, aux), scale(k)))
		})
		ofPairs := func(name, what string, term func(x, y vec) vec) {
			add(name+"Columns"+f.name, "adds "+what+" to the sums in dst.", [3]int{sumBits, f.bits, f.bits}, func(k *kernel) {
				k.params = laneSumParams // so that all these kernels have one type
				k.store(dst, term(load(k, src), load(k, aux)).floatAdd(k.load(dst, sumBits)))
			})
			if f.bits < 64 {
				add(name+"Rows"+f.name, "gives each row's 32 partial sums of "+what+".", [3]int{src: f.bits, aux: f.bits}, func(k *kernel) {
					k.accumulateLanes(laneSumParams, "Totals", term(load(k, src), load(k, aux)), vec.floatAdd)
				}).foldsRows = true
			}
		}
		if ofPairs("Dot", "rounded products", vec.floatMul); f.bits == 64 {
			list[len(list)-1].elements, list[len(list)-2].elements = reductionLanes/2, reductionLanes/2 // to fit the registers
			break
		}
		add("SumRows"+f.name, "gives each row's 32 partial sums.", [3]int{src: f.bits}, func(k *kernel) {
			k.accumulateLanes(laneSumParams, "Totals", load(k, src), func(total, v vec) vec { return total.mulAdd(v, scale(k)) })
		}).foldsRows = true
		if f.name != "F16" {
			ofPairs("Size", "the magnitudes of products that are zero or exact whole numbers, and 2^24 for any other", func(x, y vec) vec {
				product, zero := x.floatMul(y).abs(), x.splat(0)
				isWhole := lanewise(opTrunc, product).floatMax(x.floatSplat(1)).equal(product).and(x.or(y).shl(20).equal(zero))
				return isWhole.or(x.shl(1).minU(y.shl(1)).equal(zero)).choose(product, x.floatSplat(0x1p24))
			})
		}
	}
	for _, bits := range []int{16, 32, 64} {
		// A rank is a float's code, changed to compare as an integer.
		rank := func(k *kernel, b base) vec {
			x := k.load(b, bits).xor(k.param(laneMaxParams, "Flip"))
			return x.xor(x.negative().shr(1)).sub(k.param(laneMaxParams, "NaNs"))
		}
		rows := add(fmt.Sprint("MaxRows", bits), "gives a register of each row's largest ranks.", [3]int{src: bits}, func(k *kernel) {
			k.accumulate(k.param(laneMaxParams, "Ranks"), rank(k, src).combine(vec.larger), vec.larger)
		})
		rows.foldsRows, rows.isIdempotent = true, true
		columns := add(fmt.Sprint("MaxColumns", bits), "keeps the largest ranks in dst.", [3]int{bits, bits, bits}, func(k *kernel) {
			k.store(dst, rank(k, src).larger(rank(k, aux)).larger(k.load(dst, bits)))
		})
		columns.isIdempotent, columns.elements = true, 512/bits
		list = append(list, elementwise(fmt.Sprint("RanksToCodes", bits), "turns ranks back into floats.", bits, bits, 1, func(x ...vec) vec {
			v := x[0].add(x[0].k.param(laneMaxParams, "NaNs"))
			return v.xor(v.negative().shr(1)).xor(v.k.param(laneMaxParams, "Flip"))
		}))
		add(fmt.Sprint("CountToMatch", bits), "clears each count in dst where src equals aux or is a NaN, and else adds 1.", [3]int{bits, bits, bits}, func(k *kernel) {
			p, x, wanted := k.fields(matchParams), k.load(src, bits), k.load(aux, bits)
			matches := x.equal(wanted).or(x.or(wanted).and(p("Magnitude")).equal(x.splat(0))).or(x.and(p("Magnitude")).greater(p("Inf")))
			k.store(dst, k.load(dst, bits).add(x.splat(1)).clear(matches))
		}).elements = 512 / bits
	}
	list = append(list,
		double.arithmetic("Canonical", 1, func(x ...vec) vec { return x[0] }),
		double.arithmetic("Over", 1, func(x ...vec) vec { return x[0].floatDiv(x[0].k.value()) }))
	// Each row of these has two float32s of its own in aux.
	perRow := func(name, doc string, f func(x, peak, factor vec) vec) {
		add(name, doc, [3]int{dst: 32, src: 32}, func(k *kernel) {
			own := func(offset int) vec {
				return vec{k: k, bits: 32, uniform: true}.with([]*node{k.isa.broadcast(k.isa.address(aux, offset))})
			}
			k.store(dst, f(k.load(src, 32), own(0), own(4)))
		})
	}
	perRow("ExpRows", "is 2^64 times e to the power of src less the row's peak.", func(x, peak, _ vec) vec {
		return scaledExp(x.floatSub(peak).floatMax(x.floatSplat(-128)), nil)
	})
	perRow("ScaleRows", "multiplies by the row's factor.", func(x, _, factor vec) vec { return single.finish(x.floatMul(factor)) })
	perRow("ShiftRows", "subtracts the row's peak, and then its factor.", func(x, peak, factor vec) vec { return single.finish(x.floatSub(peak).floatSub(factor)) })
	return list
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
