package memory

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"runtime"
	"sync/atomic"
)

// ErrTooLarge reports an allocation past the limit.
var ErrTooLarge = errors.New("allocation too large")

const (
	// The default limits where the machine's memory is unknown, or is not what runs out first.
	limit32 = 1 << 30
	limit64 = 64 << 30
	// The ceilings keep every request within what make accepts without a panic.
	ceiling64 = min(1<<46, math.MaxInt)
	ceiling32 = math.MaxInt32 - 1<<20

	smallAddressSpace = bits.UintSize == 32 || runtime.GOARCH == "wasm"
)

// Each is 0 until it is set.
var chosenLimit, defaultLimit atomic.Int64

// measureDefault asks the system. The default only rises: memory that the heap
// has taken since the last time is still there to be used again.
func measureDefault() int {
	size, known := machineMemory()
	if !known {
		size = limit64
	}
	if smallAddressSpace {
		size = min(size, limit32)
	}
	limit := max(int64(min(size, math.MaxInt)), defaultLimit.Load())
	defaultLimit.Store(limit)
	return int(limit)
}

// Limit returns the size in bytes of the largest single allocation.
func Limit() int {
	limit := int(chosenLimit.Load())
	if limit <= 0 {
		if limit = int(defaultLimit.Load()); limit == 0 {
			limit = measureDefault()
		}
	}
	if smallAddressSpace {
		return min(limit, ceiling32)
	}
	return min(limit, ceiling64)
}

// SetLimit changes Limit, and returns the old setting. A size of 0 or less stands for the default.
func SetLimit(size int) int { return int(chosenLimit.Swap(int64(size))) }

// CheckSize refuses an allocation past the limit, because Go aborts when one fails.
func CheckSize(size int) error {
	if uint(size) <= uint(Limit()) {
		return nil
	}
	if chosenLimit.Load() <= 0 {
		measureDefault() // A quota may have grown, or a mapped file been closed.
	}
	if limit := Limit(); uint(size) > uint(limit) {
		return fmt.Errorf("%w: %d bytes is over the limit of %d (%s)", ErrTooLarge, size, limit, limitHint())
	}
	return nil
}

func limitHint() string {
	if chosenLimit.Load() <= 0 && hasUlimit() {
		return "see ulimit -v and -d, and buffer.SetAllocationLimit"
	}
	return "see buffer.SetAllocationLimit"
}
