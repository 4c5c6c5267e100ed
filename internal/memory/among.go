package memory

// ZeroedAmong is [Zeroed] for one of several blocks that are used in turn, given the size of the largest.
//
// A freed block cannot grow, and small objects soon fragment the part of it that is not reused. So
// if ulimit leaves no room for two blocks, each gets the largest size, which the next can reuse.
func ZeroedAmong(size, largest int) ([]byte, error) {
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

// isInUse reports whether a block of at least this size is alive, as when the caller keeps what it reads.
func isInUse(size int) bool {
	capped.Lock()
	defer capped.Unlock()
	return capped.blocks.hasLive(size)
}
