package main

import (
	"fmt"
	"math"
)

// The kernels that fold elements into their parameter vectors. Counts are kept
// by subtracting masks. The Go side adds up the lanes.

func summarySpecs() []spec {
	var list []spec
	for _, bits := range []int{32, 64} {
		list = append(list, spec{
			name: fmt.Sprint("Summarize", bits), bits: [3]int{src: bits},
			doc:  "keeps the finite min and max, the counts of numbers, finite values and zeros, and a float64 sum.",
			body: func(k *kernel) { summarize(k.load(src, bits)) },
		})
	}
	return append(list, spec{
		name: "Differences", bits: [3]int{src: 64, aux: 64}, body: differences,
		doc: "compares float64 results in aux with their originals in src.",
	}, spec{
		name: "FiniteDifferences", bits: [3]int{src: 32, aux: 32}, body: finiteDifferences,
		doc: "is Differences for float32s that are all finite and in range, which its largest magnitude shows.",
	}, spec{
		name: "Excess", bits: [3]int{src: 16}, vectors: 4,
		doc: "sets bits in parameter 0 if any 16 bits of src, masked by parameter 1, are above parameter 2.",
		body: func(k *kernel) {
			k.accumulate(0, k.load(src, 16).and(k.param(1)).subSat(k.param(2)).combine(vec.or), vec.or)
		},
	})
}

func finite(x vec) vec { return x.floatSplat(math.Inf(1)).floatGreater(x.abs()) }

func summarize(x vec) {
	k, isFinite := x.k, finite(x)
	k.accumulate(0, isFinite.choose(x, x.floatSplat(math.Inf(1))), vec.floatMin)
	k.accumulate(1, isFinite.choose(x, x.floatSplat(math.Inf(-1))), vec.floatMax)
	k.accumulate(2, x.notNaN(), vec.sub)
	k.accumulate(3, isFinite, vec.sub)
	k.accumulate(4, x.floatEqual(x.splat(0)), vec.sub)
	terms := x.and(isFinite)
	if terms.bits == 32 {
		wide := terms.widenFloat()
		terms = wide.combine(vec.floatAdd)
	}
	k.accumulate(5, terms, vec.floatAdd)
}

// differences keeps, over the pairs that are both finite, the largest error,
// the sum of squared errors, and their count; then the counts of values that
// overflowed, that became zero, and that are not finite and changed.
// Parameters 6 and 7 are the least and the largest value that do not overflow.
func differences(k *kernel) {
	want, got := k.load(src, 64), k.load(aux, 64)
	both := finite(want).and(finite(got))
	distance := want.floatSub(got).abs().and(both)
	k.accumulate(0, distance, vec.floatMax)
	k.accumulate(1, distance.floatMul(distance), vec.floatAdd)
	k.accumulate(2, both, vec.sub)
	held := want.floatAtLeast(k.param(6)).and(k.param(7).floatAtLeast(want)).and(both)
	k.accumulate(3, finite(want).clear(held), vec.sub)
	zero := want.splat(0)
	k.accumulate(4, got.floatEqual(zero).clear(want.floatEqual(zero)).and(both), vec.sub)
	k.accumulate(5, want.notNaN().or(got.notNaN()).clear(want.floatEqual(got)).clear(finite(want)), vec.sub)
}

// finiteDifferences keeps the largest error, the sum of squared errors, the
// count of values that became zero, and the code of the largest magnitude.
func finiteDifferences(k *kernel) {
	want, got := k.load(src, 32), k.load(aux, 32)
	distance := want.widenFloat().floatSub(got.widenFloat()).abs()
	k.accumulate(0, distance.combine(vec.floatMax), vec.floatMax)
	k.accumulate(1, distance.floatMul(distance).combine(vec.floatAdd), vec.floatAdd)
	// Taking 1 from a magnitude sets the sign bit only for a zero.
	one := want.splat(1)
	k.accumulate(2, got.abs().sub(one).clear(want.abs().sub(one)).shr(31), vec.add)
	k.accumulate(3, want.abs().max(got.abs()), vec.max)
}
