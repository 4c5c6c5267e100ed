package main

import (
	"fmt"
	"slices"
)

// The reductions of integers. They are exact, so the order of their terms is free.
// A kernel for rows folds each into a register in dst, whose lanes Go then folds.
// One for columns adds to int64s in dst.

var (
	integerSumParams = newParams("IntegerSum", "Totals is what the sums of each row start from.",
		"Flip is XORed with each element to make it unsigned. For columns, it has lanes of 64 bits.")
	integerMaxParams = newParams("IntegerMax", "Ranks is what the largest ranks of each row start from.", "Firsts starts as zero.", "Steps starts as zero.",
		"Flip is XORed with each element to give its rank, which compares as a signed integer.")
)

func integerFoldSpecs() (list []spec) {
	flipped := func(v vec) vec { return v.xor(v.k.param(integerSumParams, "Flip")) }
	highs := func(k *kernel) vec { return flipped(k.load(src, 64)).shr(32) }
	products := func(k *kernel) vec { return k.load(src, 64).times(k.load(aux, 64)) }
	for _, bits := range integerWidths {
		name, streams := fmt.Sprint("IntSum", bits), [3]int{src: bits}
		list = append(list, maxRowSpec("IntMaxRows", bits, 4), maxRowSpec("IntMaxShortRows", bits, 1),
			rowSpec(name, "unsigned elements", streams, func(k *kernel) vec { return flipped(k.load(src, bits)) }),
			columnSpec(name, "unsigned elements", streams, func(k *kernel) vec { return flipped(k.load(src, bits).toLongs(false)) }))
		if bits >= 16 { // for the index of a float
			list = append(list, onIntegers("Matches", "gives a byte of all ones where src is the Value.", 8, bits, 1,
				func(x ...vec) vec { return byteMask(x[0].equal(x[0].k.value())) }))
		}
	}
	return slices.Concat(list, byteDotSpecs("IntDotI8", true), byteDotSpecs("IntDotU8", false), []spec{
		rowSpec("IntSumHighs", "the high halves of unsigned elements", [3]int{src: 64}, highs),
		columnSpec("IntSumHighs", "the high halves of unsigned elements", [3]int{src: 64}, highs),
		rowSpec("IntDot64", "products", [3]int{src: 64, aux: 64}, products),
		columnSpec("IntDot64", "products", [3]int{src: 64, aux: 64}, products),
	})
}

// maxRowSpec gives three registers for elements wider than a byte, and otherwise only the last.
func maxRowSpec(name string, bits, vectors int) spec {
	return spec{
		name: fmt.Sprint(name, bits), doc: "gives the steps that first had the largest ranks, the count of steps, and those ranks, each in the top bits of 64.",
		bits: [3]int{src: bits}, vectors: vectors, isIdempotent: true, foldsRows: true,
		body: func(k *kernel) {
			p := k.fields(integerMaxParams)
			v := k.load(src, bits).xor(p("Flip")).combine(vec.larger)
			for shift := bits; shift < 64; shift *= 2 {
				v = v.max(v.as(64).shl(shift).as(bits))
			}
			if bits > 8 { // Firsts is updated first, since it reads the other two.
				k.accumulate(p("Firsts"), v.greater(p("Ranks")), func(firsts, isNew vec) vec { return isNew.choose(p("Steps"), firsts) })
				k.accumulate(p("Steps"), v.splat(1), vec.add)
			}
			k.accumulate(p("Ranks"), v, func(ranks, v vec) vec { return v.larger(ranks) })
		},
	}
}

// rowSpec adds unsigned terms of any width.
func rowSpec(name, what string, bits [3]int, terms func(k *kernel) vec) spec {
	return spec{
		name: name + "Rows", doc: "adds " + what + " in lanes of 64 bits.", bits: bits, vectors: bits[src] / 32, foldsRows: true,
		body: func(k *kernel) {
			v := terms(k)
			for v.bits < 64 {
				v = v.pairSums(false).combine(vec.add)
			}
			k.accumulate(k.param(integerSumParams, "Totals"), v.combine(vec.add), vec.add)
		},
	}
}

// columnSpec adds terms of 64 bits.
func columnSpec(name, what string, bits [3]int, terms func(k *kernel) vec) spec {
	bits[dst] = 64
	return spec{
		name: name + "Columns", doc: "adds " + what + " to the int64s in dst.", bits: bits, vectors: max(bits[src]/32, 1),
		body: func(k *kernel) {
			k.params = integerSumParams // even if it is not read, so that all these kernels have one type
			k.store(dst, terms(k).add(k.load(dst, 64)))
		},
	}
}

func (v vec) toLongs(signed bool) vec {
	if v.bits == 64 {
		return v
	}
	return v.extend(64, signed)
}

// pairSums adds each two neighbors, in a lane twice as wide.
func (v vec) pairSums(signed bool) vec {
	bits, wide := v.bits, v.as(2*v.bits)
	if signed {
		return wide.shl(bits).shift(opShiftRightSigned, bits).add(wide.shift(opShiftRightSigned, bits))
	}
	return wide.mask(1<<bits - 1).add(wide.shr(bits))
}

// byteDotSpecs are for products of bytes, which fit 16 bits.
func byteDotSpecs(name string, signed bool) []spec {
	bits := [3]int{src: 8, aux: 8}
	widened := func(k *kernel, b base) vec { return k.load(b, 8).extend(16, signed) }
	products := func(k *kernel) vec {
		return widened(k, src).mul(widened(k, aux))
	}
	return []spec{{
		name: name + "Rows", doc: "adds products in lanes of 32 bits.", bits: bits, foldsRows: true,
		body: func(k *kernel) {
			var pairs vec
			if k.isa.has(opWeighHalves, 32) {
				pairs = lanewise(opWeighHalves, widened(k, src), widened(k, aux)).as(32)
			} else {
				pairs = products(k).pairSums(signed)
			}
			k.accumulate(k.param(integerSumParams, "Totals"), pairs.combine(vec.add), vec.add)
		},
	}, columnSpec(name, "products", bits, func(k *kernel) vec { return products(k).toLongs(signed) })}
}
