package main

import "fmt"

// The reductions of integers. They are exact, so the order of their terms is free.
// A kernel for a row folds it into the 64-bit lanes of a parameter. One for columns adds to int64s in dst.

var integerFoldParams = newParams("IntegerFold", "Result has the result so far, in lanes of 64 bits.",
	"Flip is XORed with each element: before a sum to make it unsigned, and before a maximum to make the order that of signed integers.")

func integerFoldSpecs() (list []spec) {
	flipped := func(k *kernel, bits int) vec { return k.load(src, bits).xor(k.param(integerFoldParams, "Flip")) }
	for _, bits := range integerWidths {
		list = append(list, sumSpecs(fmt.Sprint("IntSum", bits), "unsigned elements", [3]int{src: bits}, func(k *kernel) vec { return flipped(k, bits) })...)
		list = append(list, spec{
			name: fmt.Sprint("IntMaxRow", bits), doc: "keeps the largest elements, in the top bits of the lanes of Result.",
			bits: [3]int{src: bits}, vectors: min(bits/8, 4), isIdempotent: true,
			body: func(k *kernel) {
				v := flipped(k, bits).combine(vec.larger)
				for shift := bits; shift < 64; shift *= 2 {
					v = v.max(v.as(64).shl(shift).as(bits))
				}
				k.accumulate(k.param(integerFoldParams, "Result"), v, vec.larger)
			},
		})
		if bits > 8 {
			list = append(list, onIntegers("Matches", "gives a byte of all ones where src is the Value.", 8, bits, 1,
				func(x ...vec) vec { return byteMask(x[0].equal(x[0].k.value())) }))
		}
	}
	list = append(list, sumSpecs("IntSumHighs", "the high halves of unsigned elements", [3]int{src: 64}, func(k *kernel) vec { return flipped(k, 64).shr(32) })...)
	list = append(list, sumSpecs("IntDot64", "products", [3]int{src: 64, aux: 64}, func(k *kernel) vec {
		return k.load(src, 64).times(k.load(aux, 64))
	})...)
	return append(append(list, byteDotSpecs("IntDotI8", true)...), byteDotSpecs("IntDotU8", false)...)
}

// sumSpecs returns the kernels that add unsigned terms along a row and down columns.
func sumSpecs(name, what string, bits [3]int, terms func(k *kernel) vec) []spec {
	return []spec{{
		name: name + "Row", doc: "adds " + what + " to Result.", bits: bits, vectors: min(bits[src]/8, 4),
		body: func(k *kernel) {
			v := terms(k)
			for v.bits < 64 {
				v = v.pairSums(false).combine(vec.add)
			}
			k.accumulate(k.param(integerFoldParams, "Result"), v.combine(vec.add), vec.add)
		},
	}, columnSpec(name, what, bits, false, terms)}
}

func columnSpec(name, what string, bits [3]int, signed bool, terms func(k *kernel) vec) spec {
	bits[dst] = 64
	return spec{
		name: name + "Columns", doc: "adds " + what + " to the int64s in dst.", bits: bits, vectors: max(bits[src]/32, 1),
		body: func(k *kernel) {
			k.params = integerFoldParams // even if unread, so that all have one type
			v := terms(k)
			if v.bits < 64 {
				v = v.extend(64, signed)
			}
			k.store(dst, v.add(k.load(dst, 64)))
		},
	}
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
		name: name + "Row", doc: "adds products to Result.", bits: bits, elements: 64,
		body: func(k *kernel) {
			var pairs vec
			if k.isa.has(opWeighHalves, 32) {
				pairs = lanewise(opWeighHalves, widened(k, src), widened(k, aux)).as(32)
			} else {
				pairs = products(k).pairSums(signed)
			}
			k.accumulate(k.param(integerFoldParams, "Result"), pairs.combine(vec.add).extend(64, signed).combine(vec.add), vec.add)
		},
	}, columnSpec(name, "products", bits, signed, products)}
}
