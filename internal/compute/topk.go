package compute

import (
	"cmp"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// The k least keys of a line lie in the k groups of neighbors whose own least keys come first.
// Finding those groups is the same task on a shorter line, so the work is bounded for any order of values.

// keyGroup is the count of keys in a group.
const keyGroup = 8

// longestShortlist is the most keys that are listed without looking at groups first.
func longestShortlist(k int) int { return (k + k/2 + 2) * keyGroup }

func shortlistPays(n, k int) bool { return k < n/keyGroup && n > longestShortlist(k) }

// shortlist returns some keys, in the order of their indices, among which are the k least.
// The list is in s.entries. It uses room for the least keys of groups.
func (s *sorter[K]) shortlist(keys []K, k int, room []K) []sortEntry[K] {
	if !shortlistPays(len(keys), k) {
		list := s.entries[:len(keys)]
		for i, key := range keys {
			list[i] = sortEntry[K]{key, K(i)}
		}
		return list
	}
	minima := room[:len(keys)/keyGroup]
	leastOfGroups(minima, keys)
	groups, bound := s.keepLeast(s.shortlist(minima, k, room[len(minima):]), k)
	s.entries, s.spare = s.spare, s.entries
	n := 0
	for _, group := range groups {
		before := n
		n += listKeys(s.entries[n:], keys, int(group.index)*keyGroup, keyGroup, bound)
		if before < k && n >= k {
			// A later key must beat one of these. That spares listing most ties, and most of a line that is in order.
			worst := slices.MaxFunc(s.entries[:k], func(a, b sortEntry[K]) int { return cmp.Compare(a.key, b.key) }).key
			bound = min(worst-1, worst) // The least key of all would wrap around.
		}
	}
	n += listKeys(s.entries[n:], keys, len(minima)*keyGroup, len(keys)%keyGroup, bound)
	return s.entries[:n]
}

// listKeys lists those of count keys that are at most the bound, and returns how many are.
// It is not inlined, so that its loop has registers enough.
//
//go:noinline
func listKeys[K sortKey](list []sortEntry[K], keys []K, first, count int, bound K) (n int) {
	for i, key := range keys[first : first+count] {
		list[n] = sortEntry[K]{key, K(first + i)}
		n += oneIf(key <= bound)
	}
	return n
}

func leastOfGroups[K sortKey](minima, keys []K) {
	const step = simd.MaxCallBytes / 8 / keyGroup
	stage := simd.LeastOfEight.Stage(leastOfGroupsLoop[int32])
	if isWideKey[K]() {
		stage = simd.Portable(nil, leastOfGroupsLoop[int64])
	}
	for first := 0; first < len(minima); first += step {
		stage.Run(view.Pointer(minima[first:]), view.Pointer(keys[first*keyGroup:]), nil, nil, min(step, len(minima)-first))
	}
}

func leastOfGroupsLoop[K sortKey](dst, x, _, _, _ unsafe.Pointer, n int) {
	minima, groups := simd.Slice[K](dst, n), simd.Slice[[keyGroup]K](x, n)
	for i := range groups {
		g := &groups[i]
		minima[i] = min(min(g[0], g[1], g[2], g[3]), min(g[4], g[5], g[6], g[7]))
	}
}

// keepLeast cuts a list to its k least keys, of which the earlier win ties, and keeps their order. It also returns the largest of them.
func (s *sorter[K]) keepLeast(list []sortEntry[K], k int) (_ []sortEntry[K], bound K) {
	bound, ties := s.kthLeast(list, k)
	n := 0
	for i := 0; n < k; i++ {
		e := list[i]
		isTie := oneIf(e.key == bound)
		list[n] = e
		n += oneIf(e.key < bound) | isTie&oneIf(ties > 0)
		ties -= isTie
	}
	return list[:k], bound
}

// kthLeast returns the kth least key, and how many of the first k are equal to it.
// Each round keeps only the keys that share its top digit, in s.spare.
func (s *sorter[K]) kthLeast(list []sortEntry[K], k int) (key K, ties int) {
	for {
		r, width := rangeOfKeys(list), min(bits.Len(uint(len(list))), radixBits)
		if r.high == 0 {
			return r.least, k
		}
		r.low = max(r.high-width, 0)
		s.countDigits(list, r, width, 1)
		digit, n := uint64(0), 0
		for counts := &s.buckets[0]; int(counts[digit]) < k; digit++ {
			k -= int(counts[digit])
		}
		rest := s.spare
		for _, e := range list {
			rest[n] = e
			n += oneIf(r.prefix(e.key) == digit)
		}
		list = rest[:n]
	}
}
