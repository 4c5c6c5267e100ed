package memory

import (
	"slices"
	"unsafe"
	"weak"
)

// heapPageBytes is the unit in which Go's heap hands out large blocks.
const heapPageBytes = 8 << 10

// ledger remembers where blocks were put, in order of address. The heap never
// returns address space and does not say how its free part is split up, so
// collected blocks are the only evidence that a large one will fit again.
type ledger []extent

type extent struct {
	start, end uintptr
	block      weak.Pointer[byte] // nil once it is collected
}

// add records a new block, which may lie where collected ones did.
func (l *ledger) add(block []byte) {
	first := unsafe.SliceData(block)
	start := uintptr(unsafe.Pointer(first))
	end := (start + uintptr(len(block)) + heapPageBytes - 1) &^ (heapPageBytes - 1)
	var before, after ledger
	for _, old := range *l {
		if old.start < start {
			before = append(before, extent{old.start, min(old.end, start), old.block})
		}
		if old.end > end {
			after = append(after, extent{max(old.start, end), old.end, old.block})
		}
	}
	*l = append(append(before, extent{start, end, weak.Make(first)}), after...)
}

// longestFreeRun returns the most adjacent bytes that collected blocks have left.
func (l *ledger) longestFreeRun() uint64 {
	var longest, start, end uintptr
	for _, e := range *l {
		if e.block.Value() != nil {
			continue
		}
		if e.start != end {
			start = e.start
		}
		end = e.end
		longest = max(longest, end-start)
	}
	return uint64(longest)
}

// hasLive reports whether a block of at least size bytes has not been collected.
func (l *ledger) hasLive(size int) bool {
	return slices.ContainsFunc(*l, func(e extent) bool { return e.end-e.start >= uintptr(size) && e.block.Value() != nil })
}
