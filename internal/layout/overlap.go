package layout

import "slices"

// SelfOverlaps reports exactly whether two indices share an element. The strides alone usually
// decide. Only interleaved strides, as from as_strided, need a visit to each element.
func (l *Layout) SelfOverlaps() bool { return !l.contiguous && l.stridesCollide() }

// walk is an axis of more than one element, with the sign of its stride removed.
type walk struct{ size, step int }

func (l *Layout) stridesCollide() bool {
	walks := make([]walk, 0, inlineRank)
	strides := l.Strides()
	for i, n := range l.Shape() {
		if n == 1 {
			continue
		}
		if strides[i] == 0 {
			return true
		}
		walks = append(walks, walk{n, int(magnitude(strides[i]))})
		for j := len(walks) - 1; j > 0 && walks[j].step < walks[j-1].step; j-- {
			walks[j], walks[j-1] = walks[j-1], walks[j]
		}
	}
	// An axis whose stride exceeds the whole span of the inner axes cannot cause an overlap.
	low, high := l.Span()
	reach, count := high-low, l.count
	for len(walks) > 0 {
		outer := walks[len(walks)-1]
		inner := reach - (outer.size-1)*outer.step
		if outer.step <= inner {
			return count > reach+1 || revisits(walks, count, reach)
		}
		walks, reach, count = walks[:len(walks)-1], inner, count/outer.size
	}
	return false
}

// revisits looks for a repeat among count offsets in [0, reach], with a bitmap
// or a sorted list, whichever is smaller.
func revisits(walks []walk, count, reach int) bool {
	if reach/64 > count {
		offsets := make([]int, 0, count)
		anyOffset(walks, 0, func(offset int) bool {
			offsets = append(offsets, offset)
			return false
		})
		slices.Sort(offsets)
		return len(slices.Compact(offsets)) < count
	}
	seen := make([]uint64, reach/64+1)
	return anyOffset(walks, 0, func(offset int) bool {
		word, bit := &seen[offset/64], uint64(1)<<(offset%64)
		repeat := *word&bit != 0
		*word |= bit
		return repeat
	})
}

// anyOffset calls found on each offset until it returns true.
func anyOffset(walks []walk, start int, found func(offset int) bool) bool {
	if len(walks) == 0 {
		return found(start)
	}
	outer := walks[len(walks)-1]
	for i := range outer.size {
		if anyOffset(walks[:len(walks)-1], start+i*outer.step, found) {
			return true
		}
	}
	return false
}
