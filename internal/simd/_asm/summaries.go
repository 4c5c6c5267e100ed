package main

import (
	"fmt"
	"math"
)

// The kernels that fold elements into their parameter vectors. Counts are kept
// by subtracting masks. The Go side adds up the lanes.

var (
	summaryParams = newParams("Summary", "Min is the least finite value.", "Max is the largest.", "Numbers counts the values other than NaN.",
		"Finite counts the finite ones.", "Zeros counts the zeros.", "Sum is the float64 sum of the finite ones.")
	differenceParams = newParams("Difference", "Largest is the largest error of a pair that is finite.", "Squares is the sum of their squared errors.",
		"Finite counts those pairs.", "Overflowed counts the values that overflowed.", "Zeroed counts those that became zero.",
		"NonFinite counts those that were not finite, and changed.", "Low is the least value that does not overflow.", "High is the largest.")
	finiteDifferenceParams = newParams("FiniteDifference", "Largest is the largest error, as a float64.", "Squares is the sum of squared errors.",
		"Zeroed counts the values that became zero.", "Magnitude is the code of the largest magnitude on either side.")
	highBitsParams = newParams("HighBits", "Found gets every bit that is set in any value.",
		"Signed selects the bits that count as set only if they differ from the bit below.")
	toleranceParams = newParams("Tolerance", "Close stays all ones in a lane while its pairs are close.",
		"Relative is the tolerance for each unit of aux.", "Absolute is added to that.")
	excessParams = newParams("Excess", "Found gets bits set by any excess.", "Mask selects the bits to test.", "Limit is the most that they may be.")
)

func summarySpecs() []spec {
	var list []spec
	for _, bits := range []int{32, 64} {
		list = append(list, spec{
			name: fmt.Sprint("Summarize", bits), bits: [3]int{src: bits},
			doc:  "keeps the finite min and max, the counts of numbers, finite values and zeros, and a float64 sum.",
			body: func(k *kernel) { summarize(k.load(src, bits)) },
		}, spec{
			name: fmt.Sprint("SummarizeFinite", bits), bits: [3]int{src: bits},
			doc:  "is Summarize for finite values, which it does not count. Any other value leaves a sum that is not finite.",
			body: func(k *kernel) { summarizeFinite(k.load(src, bits)) },
		}, spec{
			name: fmt.Sprint("AllClose", bits), bits: [3]int{src: bits, aux: bits}, vectors: 2, isIdempotent: true,
			doc: "tests that each pair of floats is equal, or differs by less than a tolerance.",
			body: func(k *kernel) {
				x, y, p := k.load(src, bits), k.load(aux, bits), k.fields(toleranceParams)
				near := y.abs().timesPlus(p("Relative"), p("Absolute")).floatGreater(x.floatSub(y).abs())
				k.accumulate(p("Close"), near.or(x.floatEqual(y)).combine(vec.and), vec.and)
			},
		})
	}
	return append(list, spec{
		name: "Differences", bits: [3]int{src: 64, aux: 64}, body: differences,
		doc: "compares float64 results in aux with their originals in src.",
	}, spec{
		name: "FiniteDifferences", bits: [3]int{src: 32, aux: 32}, body: finiteDifferences,
		doc: "is Differences for float32s that are all finite and in range, which its largest magnitude shows.",
	}, spec{
		name: "HighBits", bits: [3]int{src: 8}, vectors: 4, isIdempotent: true,
		doc: "finds the bits that integers of any width need.",
		body: func(k *kernel) {
			x, p := k.load(src, 64), k.fields(highBitsParams)
			k.accumulate(p("Found"), x.xor(x.add(x).and(p("Signed"))).combine(vec.or), vec.or)
		},
	}, spec{
		name: "Excess", bits: [3]int{src: 16}, vectors: 4, isIdempotent: true,
		doc: "looks for 16 bits of src that are above a limit.",
		body: func(k *kernel) {
			k.accumulate(k.param(excessParams, "Found"), k.load(src, 16).and(k.param(excessParams, "Mask")).subSat(k.param(excessParams, "Limit")).combine(vec.or), vec.or)
		},
	})
}

func finite(x vec) vec { return x.floatSplat(math.Inf(1)).floatGreater(x.abs()) }

func summarize(x vec) {
	k, isFinite := x.k, finite(x)
	k.accumulate(k.param(summaryParams, "Min"), isFinite.choose(x, x.floatSplat(math.Inf(1))), vec.floatMin)
	k.accumulate(k.param(summaryParams, "Max"), isFinite.choose(x, x.floatSplat(math.Inf(-1))), vec.floatMax)
	k.accumulate(k.param(summaryParams, "Numbers"), x.notNaN(), vec.sub)
	k.accumulate(k.param(summaryParams, "Finite"), isFinite, vec.sub)
	addZerosAndSum(x, x.and(isFinite))
}

func summarizeFinite(x vec) {
	x.k.accumulate(x.k.param(summaryParams, "Min"), x, vec.floatMin)
	x.k.accumulate(x.k.param(summaryParams, "Max"), x, vec.floatMax)
	addZerosAndSum(x, x)
}

func addZerosAndSum(x, terms vec) {
	k := x.k
	k.accumulate(k.param(summaryParams, "Zeros"), x.floatEqual(x.splat(0)), vec.sub)
	if terms.bits == 32 {
		terms = terms.widenFloat().combine(vec.floatAdd)
	}
	k.accumulate(k.param(summaryParams, "Sum"), terms, vec.floatAdd)
}

func differences(k *kernel) {
	want, got := k.load(src, 64), k.load(aux, 64)
	both := finite(want).and(finite(got))
	distance := want.floatSub(got).abs().and(both)
	k.accumulate(k.param(differenceParams, "Largest"), distance, vec.floatMax)
	k.accumulate(k.param(differenceParams, "Squares"), distance.floatMul(distance), vec.floatAdd)
	k.accumulate(k.param(differenceParams, "Finite"), both, vec.sub)
	held := want.floatAtLeast(k.param(differenceParams, "Low")).and(k.param(differenceParams, "High").floatAtLeast(want)).and(both)
	k.accumulate(k.param(differenceParams, "Overflowed"), finite(want).clear(held), vec.sub)
	zero := want.splat(0)
	k.accumulate(k.param(differenceParams, "Zeroed"), got.floatEqual(zero).clear(want.floatEqual(zero)).and(both), vec.sub)
	k.accumulate(k.param(differenceParams, "NonFinite"), want.notNaN().or(got.notNaN()).clear(want.floatEqual(got)).clear(finite(want)), vec.sub)
}

func finiteDifferences(k *kernel) {
	want, got := k.load(src, 32), k.load(aux, 32)
	distance := want.widenFloat().floatSub(got.widenFloat()).abs()
	k.accumulate(k.param(finiteDifferenceParams, "Largest"), distance.combine(vec.floatMax), vec.floatMax)
	k.accumulate(k.param(finiteDifferenceParams, "Squares"), distance.floatMul(distance).combine(vec.floatAdd), vec.floatAdd)
	// Taking 1 from a magnitude sets the sign bit only for a zero.
	one := want.splat(1)
	k.accumulate(k.param(finiteDifferenceParams, "Zeroed"), got.abs().sub(one).clear(want.abs().sub(one)).shr(31), vec.add)
	k.accumulate(k.param(finiteDifferenceParams, "Magnitude"), want.abs().max(got.abs()), vec.max)
}
