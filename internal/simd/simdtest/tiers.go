// Package simdtest helps to test code that calls the vector kernels.
package simdtest

import (
	"os"
	"testing"

	"github.com/tensorbuf/tensorbuf/internal/simd"
)

// OnEachTier calls f on every tier that this CPU has, with and without its extra features.
// When TENSORBUF_TIER names
// a tier, as it does under emulation, it uses that one alone, and fails without it.
func OnEachTier(t *testing.T, f func()) {
	t.Helper()
	tiers := simd.Supported()
	if want := os.Getenv("TENSORBUF_TIER"); want != "" {
		if tiers = tiers[:1]; tiers[0].String() != want {
			t.Fatalf("the best tier is %v, want %s", tiers[0], want)
		}
	}
	defer simd.SetTier(simd.Current())
	for _, tier := range tiers {
		simd.SetTier(tier)
		f()
		if all := simd.Features(); tier == simd.AVX512 && all != 0 {
			simd.SetFeatures(0)
			f()
			simd.SetFeatures(all)
		}
	}
}

// EachTier is OnEachTier with a subtest for each tier.
func EachTier(t *testing.T, test func(t *testing.T)) {
	t.Helper()
	OnEachTier(t, func() { t.Run(simd.Current().String(), test) })
}
