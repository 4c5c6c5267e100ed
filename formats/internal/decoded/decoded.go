// Package decoded allocates the tensors that a reader must decode from a file, and cannot map.
//
// Such tensors are often used one after another. The collector alone would let
// two or three of them pile up, so the last is given back to the system first.
package decoded

import (
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"

	"github.com/tensorbuf/tensorbuf/internal/memory"
)

// Zeroed is memory.Zeroed for such a tensor.
func Zeroed(size int) ([]byte, error) { return ZeroedAmong(size, size) }

// ZeroedAmong is [Zeroed] for one of several tensors, given the size of the largest.
func ZeroedAmong(size, largest int) ([]byte, error) {
	if err := memory.CheckSize(size); err != nil {
		return nil, err
	}
	collectBefore(size)
	return memory.ZeroedAmong(size, largest)
}

// worthCollecting is the size from which earlier tensors are worth a garbage collection.
const worthCollecting = 32 << 20

// handedOut counts the bytes that have been handed out for decoding since the last collection.
var handedOut atomic.Uint64

// collectBefore frees earlier tensors if they and the next one take enough to matter.
func collectBefore(size int) {
	total := handedOut.Add(uint64(size))
	// The cost of a collection grows with the scannable heap, so collect only if that is smaller than
	// the decoded data.
	if total >= worthCollecting && total >= scannedHeap() {
		debug.FreeOSMemory()
		handedOut.Store(uint64(size))
	}
}

func scannedHeap() uint64 {
	samples := []metrics.Sample{{Name: "/gc/scan/heap:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64()
}
