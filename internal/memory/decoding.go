package memory

import (
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
)

// ForDecoding is [Zeroed] for a tensor that a reader decodes from a file.
//
// Such tensors are often used one after another. The collector alone would let
// two or three of them pile up, so the last is given back to the system first.
func ForDecoding(size int) ([]byte, error) { return ForDecodingAmong(size, size) }

// ForDecodingAmong is [ForDecoding] for one of several tensors, given the size of the largest.
//
// A freed block cannot grow, and small objects soon fragment the part of it that is not reused. So
// if ulimit leaves no room for two blocks, every tensor gets a block of the largest size, which
// the next tensor can reuse.
func ForDecodingAmong(size, largest int) ([]byte, error) {
	if err := CheckSize(size); err != nil {
		return nil, err
	}
	collectBefore(size)
	if needsLargestBlock(size, largest) {
		if block, err := Zeroed(largest); err == nil {
			return block[:size:size], nil
		}
	}
	return Zeroed(size)
}

func needsLargestBlock(size, largest int) bool {
	if size < largeBytes || size >= largest || !hasUlimit() {
		return false
	}
	// Each of the two blocks may round the heap up by an arena, and canGrowBy allows for one.
	return !canGrowBy(uint64(size)+arenaBytes+uint64(largest)) && !isInUse(largest)
}

// decoded counts the bytes that have been handed out for decoding since the last collection.
var decoded atomic.Uint64

// collectBefore frees earlier tensors if they and the next one take enough to matter.
func collectBefore(size int) {
	total := decoded.Add(uint64(size))
	// The cost of a collection grows with the scannable heap, so collect only if that is smaller than
	// the decoded data.
	if total >= 2*largeBytes && total >= scannedHeap() {
		debug.FreeOSMemory()
		decoded.Store(uint64(size))
	}
}

func scannedHeap() uint64 {
	samples := []metrics.Sample{{Name: "/gc/scan/heap:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64()
}

// isInUse reports whether a block of at least this size is alive, as when the caller keeps what it reads.
func isInUse(size int) bool {
	capped.Lock()
	defer capped.Unlock()
	return capped.blocks.hasLive(size)
}
