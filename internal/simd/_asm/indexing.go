package main

import "fmt"

// The kernels of package pick: masks as bits, runs of integers, and the check of indices.

var outsideParams = newParams("Outside", "Found gets the sign bit of a lane set by a value outside the range.",
	"Low is the least value in the range.", "High is the largest.")

func indexingSpecs() []spec {
	list := []spec{{
		name: "PackBits", bits: [3]int{dst: 1, src: 8}, body: packBits,
		doc: "sets a bit for each byte that is not 0. The Value holds the bit of each of eight bytes. N is a multiple of 8.",
	}, {
		name: "UnpackBits", bits: [3]int{dst: 8, src: 1}, body: unpackBits,
		doc: "is the reverse of PackBits, and writes 0 or 1.",
	}, {
		name: "OffsetPositions", bits: [3]int{dst: 64, src: 16}, streams: true,
		doc:  "widens each uint16, and adds the Value.",
		body: func(k *kernel) { k.store(dst, k.load(src, 16).extend(64, false).add(k.value())) },
	}, {
		name: "FindOutside", bits: [3]int{src: 64}, vectors: 4, isIdempotent: true,
		doc: "looks for an int64 that is outside a range, which starts at 0 or below and ends at -1 or above.",
		body: func(k *kernel) {
			x, field := k.load(src, 64), k.fields(outsideParams)
			outside := x.sub(field("Low")).or(field("High").as(64).sub(x))
			k.accumulate(field("Found"), outside.combine(vec.or), vec.or)
		},
	}}
	for _, bits := range []int{32, 64} {
		list = append(list, spec{
			name: fmt.Sprint("AddValue", bits), bits: [3]int{dst: bits, src: bits}, vectors: 4,
			doc:  "adds the Value to each integer, and wraps.",
			body: func(k *kernel) { k.store(dst, k.load(src, bits).add(k.value())) },
		})
	}
	return list
}

// packBits gives each byte its own bit, and then merges the halves of each lane until it is one byte.
func packBits(k *kernel) {
	x := k.load(src, 8)
	x = k.value().as(8).clear(x.equal(x.splat(0))).as(64)
	for x.bits > 8 {
		x = x.lowHalves().or(x.highHalves())
	}
	k.store(dst, x)
}

// unpackBits makes eight copies of each byte, and keeps another bit in each.
func unpackBits(k *kernel) {
	x := k.load(src, 8).beforeZips(2)
	for x.bits < 64 {
		x = zip(x, x)
	}
	x = x.as(8)
	k.store(dst, x.and(k.value()).minU(x.splat(1)))
}
