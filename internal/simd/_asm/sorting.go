package main

import "fmt"

// The kernels of Sort and TopK. They work on keys: signed integers whose order is the one that is wanted of the values.

var sortKeyParams = newParams("SortKey", "Sign is the sign bit of a float, and zero for an integer.",
	"Largest is the largest code that is not a NaN.", "NaN is the code that stands for every NaN.", "Flip is XORed with each key.")

func sortingSpecs() []spec {
	list := []spec{{
		name: "LeastOfEight", doc: "gives the least of each eight int32s.", bits: [3]int{dst: 32, src: 8 * 32},
		body: func(k *kernel) {
			v := k.load(src, 32)
			for range 3 {
				v = v.as(64).lowHalves().min(v.as(64).highHalves())
			}
			k.store(dst, v)
		},
	}, {
		name: "CountLess", doc: "adds to each int32 of dst how many of the eight at aux are less than that of src.",
		bits: [3]int{dst: 32, src: 32}, elements: 16,
		body: func(k *kernel) {
			counts, keys := k.load(dst, 32), k.load(src, 32)
			for i := range 8 {
				other := vec{k: k, bits: 32, uniform: true}.with([]*node{k.isa.broadcast(k.isa.address(aux, 4*i))})
				counts = counts.sub(keys.greater(other))
			}
			k.store(dst, counts)
		},
	}}
	for _, bits := range []int{32, 64} {
		list = append(list, spec{
			name: fmt.Sprint("SortKeys", bits), doc: "turns codes into keys. Both zeros get one key, and so do all NaNs.",
			bits: [3]int{dst: bits, src: bits}, vectors: 2,
			body: func(k *kernel) {
				x, field := k.load(src, bits), k.fields(sortKeyParams)
				magnitude, negative := x.clear(field("Sign")), x.and(field("Sign")).negative()
				key := magnitude.greater(field("Largest")).choose(field("NaN"), magnitude.xor(negative).sub(negative))
				k.store(dst, key.xor(field("Flip")))
			},
		})
	}
	return list
}
