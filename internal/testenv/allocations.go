package testenv

import (
	"runtime"
	"testing"

	"github.com/tensorbuf/tensorbuf/internal/simd/simdtest"
)

// AllocsOnThreads is [testing.AllocsPerRun] with two threads, where that allows
// one. It skips the test under the race detector, whose pools drop items.
func AllocsOnThreads(tb testing.TB, f func()) int {
	tb.Helper()
	if simdtest.Race {
		tb.Skip("the race detector makes sync.Pool allocate")
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	// Each thread fills its pools once, so the quietest round is the steady state.
	// The runtime, too, allocates dozens of goroutines before it shares those that have exited.
	const rounds, runs = 100, 3
	fewest := ^uint64(0)
	for round := 0; round < rounds && fewest > 0; round++ {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for range runs {
			f()
		}
		runtime.ReadMemStats(&after)
		fewest = min(fewest, after.Mallocs-before.Mallocs)
	}
	return int((fewest + runs - 1) / runs)
}
