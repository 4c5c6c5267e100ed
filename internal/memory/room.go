package memory

import (
	"fmt"
	"runtime"
	"sync"
)

const (
	// checkedBytes is the smallest block that is checked against ulimit, which costs two system calls.
	checkedBytes = 1 << 20
	// largeBytes is the size from which a block is worth a garbage collection, and may fail to fit a
	// fragmented heap.
	largeBytes = 16 << 20
	// arenaBytes is the unit in which Go maps its heap.
	arenaBytes = 64 << 20
)

// capped is the state of a process under ulimit -v or -d. Its lock keeps two
// goroutines from both counting on the same room.
var capped struct {
	sync.Mutex
	blocks ledger
}

// obtain returns allocate(size), or ErrTooLarge where that could abort the program.
func obtain(size int, allocate func(size int) []byte) ([]byte, error) {
	if err := CheckSize(size); err != nil {
		return nil, err
	}
	if size < checkedBytes || !hasUlimit() {
		return prepare(allocate(size+Alignment), size), nil
	}
	capped.Lock()
	defer capped.Unlock()
	if err := findRoom(size + Alignment); err != nil {
		return nil, fmt.Errorf("%w: %d bytes do not fit under ulimit -v or -d, beside the memory in use", err, size)
	}
	block := allocate(size + Alignment)
	capped.blocks.add(block)
	return prepare(block, size), nil
}

// findRoom checks that the heap can grow by size, or else has that much free once garbage is collected.
func findRoom(size int) error {
	if canGrowBy(uint64(size)) || size < largeBytes && smallBlockFits(size) {
		return nil
	}
	dropIdleBlocks()
	runtime.GC()
	// Nothing is allocated from here on, since it would take the start of the run that was just freed.
	if size < largeBytes && smallBlockFits(size) {
		return nil
	}
	if idle, _ := heapSizes(); uint64(size) <= min(idle, capped.blocks.longestFreeRun()) {
		return nil
	}
	return ErrTooLarge
}

func canGrowBy(size uint64) bool {
	// Growth is rounded up to an arena, and the runtime needs a little more to describe it.
	return size+size/256+arenaBytes <= spareUnderUlimit()
}

// smallBlockFits reports whether the heap has idle memory for the block, or has not yet filled its
// first arena.
func smallBlockFits(size int) bool {
	idle, inUse := heapSizes()
	return idle >= 2*uint64(size) || idle+inUse+uint64(size) <= arenaBytes/2
}

func heapSizes() (idle, inUse uint64) {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.HeapIdle, stats.HeapInuse
}
