package main

import (
	"fmt"
	"slices"

	"github.com/tensorbuf/tensorbuf/dtype"
)

const (
	inCache  = 64 << 10
	inMemory = 32 << 20
)

var (
	halfPairs = pairsAmong(dtype.F32, dtype.F16, dtype.BF16)
	hotPairs  = slices.Concat(halfPairs, []pair{
		{dtype.F32, dtype.F8E4M3FN}, {dtype.F8E4M3FN, dtype.F32},
		{dtype.BF16, dtype.F8E4M3FN}, {dtype.F8E4M3FN, dtype.BF16},
		{dtype.F32, dtype.F8E8M0}, {dtype.F8E8M0, dtype.F32},
		{dtype.F32, dtype.F8E5M2},
		{dtype.F8E5M2, dtype.F16}, {dtype.F64, dtype.F16}, {dtype.U8, dtype.F16},
	})
	commonPairs = pairsAmong(dtype.F64, dtype.F32, dtype.F16, dtype.BF16, dtype.F8E4M3FN, dtype.F8E5M2,
		dtype.F8E8M0, dtype.U8, dtype.I8, dtype.I32, dtype.I64)
)

func inCacheCases(pairs []pair, peers ...castPeer) func() []raceCase {
	return func() []raceCase { return castRace{elements: inCache, threads: 1, peers: peers}.cases(pairs...) }
}

var halfSuite = suite{
	name: "half", about: "Casts among F32, F16 and BF16: 64 Ki elements, one thread",
	cases: inCacheCases(halfPairs, allCastPeers...),
}

var hotSuite = suite{
	name: "hot", about: "The casts that models use most: 64 Ki elements, one thread",
	cases: inCacheCases(hotPairs, allCastPeers...),
}

var pairsSuite = suite{
	name: "pairs", about: "All 110 casts among eleven dtypes: 64 Ki elements, one thread",
	cases: inCacheCases(commonPairs, allCastPeers...),
}

var largeSuite = suite{
	name: "large", about: "The hot casts into an existing tensor: 32 Mi elements, two threads",
	cases: func() []raceCase {
		return castRace{elements: inMemory, threads: 2, peers: allCastPeers, againstCopy: true}.cases(hotPairs...)
	},
}

var avx2Suite = suite{
	name: "avx2", about: "The hot casts against PyTorch, both held to AVX2: 64 Ki elements, one thread",
	env: []string{"GODEBUG=cpu.avx512f=off", "ATEN_CPU_CAPABILITY=avx2"}, tier: "avx2",
	cases: inCacheCases(hotPairs, torchCast),
}

var portableSuite = suite{
	name: "portable", about: "Casts without SIMD, against x448/float16 and ml_dtypes: 64 Ki elements, one thread",
	env: []string{"GODEBUG=cpu.avx512f=off,cpu.avx2=off"}, tier: "generic",
	cases: inCacheCases(
		slices.DeleteFunc(slices.Clone(commonPairs), func(p pair) bool { return !p.has(dtype.F16) && !p.needsMLDtypes() }),
		x448Cast, mlDtypesCast),
}

var sizesSuite = suite{
	name: "sizes", about: "Three hot casts against PyTorch: 16 to 256 Mi elements, two threads",
	keepOrder: true,
	cases: func() []raceCase {
		var cases []raceCase
		for _, p := range []pair{{dtype.F32, dtype.F16}, {dtype.BF16, dtype.F32}, {dtype.BF16, dtype.F8E4M3FN}} {
			for _, n := range sizes() {
				c := castRace{elements: n, threads: 2, peers: []castPeer{torchCast}}.cases(p)[0]
				c.name += ", " + formatCount(n)
				cases = append(cases, c)
			}
		}
		return cases
	},
}

// sizes returns the powers of two, and the midpoints between those that a cache might hold.
func sizes() []int {
	var ns []int
	for n := 16; n <= 256<<20; n *= 2 {
		ns = append(ns, n)
		if n < inMemory {
			ns = append(ns, n+n/2)
		}
	}
	return ns
}

func formatCount(n int) string {
	switch {
	case n%(1<<20) == 0:
		return fmt.Sprint(n>>20, " Mi")
	case n%(1<<10) == 0:
		return fmt.Sprint(n>>10, " Ki")
	}
	return fmt.Sprint(n)
}
