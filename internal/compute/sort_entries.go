package compute

import (
	"math/bits"
	"slices"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// This file has the stable sorts of keys. All give the same order, so the choice among them changes only the speed.

type sortEntry[K sortKey] struct{ key, index K }

const (
	// Up to fewToSort entries, comparing all pairs in Go is fastest, and up to mostToRank, doing so in a kernel.
	fewToSort  = 8
	mostToRank = 384
	// radixBits is the widest digit. A pass writes to so many places that more would outgrow the L1 cache.
	radixBits   = 11
	radixPasses = 3
)

// sortTallies fit one scratch tile.
type sortTallies[K sortKey] struct {
	buckets               [radixPasses][1 << radixBits]K
	prefixes, ranks, ties [mostToRank]int32
}

// A sorter has the room to order one line at a time.
type sorter[K sortKey] struct {
	*sortTallies[K]
	entries, spare []sortEntry[K]
	minima         []K
}

// newSorter makes room to find the first k of n keys.
func newSorter[K sortKey](b *sortBlocks, tallies *sortTallies[K], n, k int) sorter[K] {
	s := sorter[K]{sortTallies: tallies}
	if shortlistPays(n, k) {
		s.minima, n = takeScratch[K](b, n/(keyGroup-1)), longestShortlist(k)
	}
	s.entries, s.spare = takeScratch[sortEntry[K]](b, n), takeScratch[sortEntry[K]](b, n)
	return s
}

// first returns at least the k least keys, in order.
func (s *sorter[K]) first(keys []K, k int) []sortEntry[K] {
	list := s.shortlist(keys, k, s.minima)
	if len(list) > 4*fewToSort && len(list)-k > k/2 {
		list, _ = s.keepLeast(list, k)
	}
	sorted := s.spare[:len(list)]
	s.sort(sorted, list)
	return sorted
}

// oneIf compiles to code with no branch.
func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// sort puts the entries of src in dst, in order. Like those below, it spoils src.
func (s *sorter[K]) sort(dst, src []sortEntry[K]) {
	switch {
	case len(src) <= fewToSort:
		sortFew(dst, src)
	case len(src) <= mostToRank:
		s.sortByPrefix(dst, src)
	case sortReversed(dst, src), s.sortAroundCommonKey(dst, src):
	default:
		s.sortByPrefix(dst, src)
	}
}

// sortFew counts the entries that come before each. Unlike insertion, that takes no branch that depends on the keys.
func sortFew[K sortKey](dst, src []sortEntry[K]) {
	var passed [fewToSort]int
	for i, e := range src {
		rank := passed[i]
		for j := i + 1; j < len(src); j++ {
			less := oneIf(src[j].key < e.key)
			rank += less
			passed[j%fewToSort] += 1 - less
		}
		dst[rank] = e
	}
}

// sortReversed sorts keys that never rise, and reports false for any others.
func sortReversed[K sortKey](dst, src []sortEntry[K]) bool {
	for stop := len(src); stop > 0; {
		first, key := stop-1, src[stop-1].key
		for first > 0 && src[first-1].key == key {
			first--
		}
		if first > 0 && src[first-1].key < key {
			return false
		}
		dst[0] = src[first] // Most runs have no more.
		copyInSteps(dst[1:], src[first+1:stop])
		dst, stop = dst[stop-first:], first
	}
	return true
}

// sortAroundCommonKey sets aside a key that most entries seem to have, such as
// that of masked logits, and sorts only the others. It reports false if there is none.
func (s *sorter[K]) sortAroundCommonKey(dst, src []sortEntry[K]) bool {
	var samples [16]K
	for i := range samples {
		samples[i] = src[len(src)/len(samples)*i].key
	}
	slices.Sort(samples[:])
	common, same := samples[len(samples)/2], 0
	if common != samples[2] && common != samples[len(samples)-2] {
		return false
	}
	for i, e := range src {
		src[same], dst[i-same] = e, e
		same += oneIf(e.key == common)
	}
	others, less := src[same:], 0
	s.sortByPrefix(others, dst[:len(others)])
	for less < len(others) && others[less].key < common {
		less++
	}
	copyInSteps(dst, others[:less])
	copyInSteps(dst[less:], src[:same])
	copyInSteps(dst[less+same:], others[less:])
	return true
}

// A keyRange says which bits of some keys differ, once the least is taken from each: those from low up to high.
type keyRange[K sortKey] struct {
	least     K
	low, high int
}

func rangeOfKeys[K sortKey](list []sortEntry[K]) keyRange[K] {
	first := list[0].key
	least, most, changed := first, first, K(0)
	for _, e := range list {
		least, most, changed = min(least, e.key), max(most, e.key), changed|(e.key^first)
	}
	high := bits.Len64(uint64(most) - uint64(least))
	return keyRange[K]{least, min(bits.TrailingZeros64(uint64(changed)), high), high}
}

// prefix returns the bits of a key from low up.
func (r keyRange[K]) prefix(key K) uint64 { return (uint64(key) - uint64(r.least)) >> (r.low & 63) }

// sortByPrefix sorts by as many of the top bits as one round takes, and then sorts each run that those leave out of order.
func (s *sorter[K]) sortByPrefix(dst, src []sortEntry[K]) {
	canRank := len(src) <= mostToRank && (simd.Enabled() || len(src) <= 2*fewToSort)
	if canRank && !isWideKey[K]() {
		s.sortByRank(dst, src, keyRange[K]{least: -1 << 31})
		return
	}
	if len(src) == 0 {
		return
	}
	r, width := rangeOfKeys(src), min(bits.Len(uint(len(src)))-1, radixBits)
	most := radixPasses * width
	if canRank {
		most = 32
	}
	isWhole := r.high-r.low <= most
	if r.low = max(r.low, r.high-most); canRank {
		s.sortByRank(dst, src, r)
	} else {
		s.sortByRadix(dst, src, r, width)
	}
	for i := 1; i < len(dst) && !isWhole; i++ {
		if dst[i-1].key <= dst[i].key {
			continue
		}
		first, prefix := i-1, r.prefix(dst[i].key)
		for first > 0 && r.prefix(dst[first-1].key) == prefix {
			first--
		}
		for i < len(dst) && r.prefix(dst[i].key) == prefix {
			i++
		}
		copyInSteps(src[first:], dst[first:i])
		s.sort(dst[first:i], src[first:i])
	}
}

// sortByRank places each entry after those with a lesser prefix, which must fit 32 bits, and the earlier ones with the same.
func (s *sorter[K]) sortByRank(dst, src []sortEntry[K], r keyRange[K]) {
	const step, perRow = 16, 8 // as in the kernel
	n := len(src)
	padded := (n + step - 1) &^ (step - 1)
	prefixes, ranks, ties := s.prefixes[:padded], s.ranks[:padded], s.ties[:padded]
	for i, e := range src {
		prefixes[i] = int32(r.prefix(e.key) ^ 1<<31)
	}
	for i := n; i < padded; i++ {
		prefixes[i] = 1<<31 - 1
	}
	clear(ranks)
	clear(ties)
	simd.CountLess.Stage(countLessLoop).RunRows(simd.Rows{Data: view.Pointer(ranks)}, simd.Rows{Data: view.Pointer(prefixes)},
		simd.Rows{Data: view.Pointer(prefixes), Stride: 4 * perRow}, padded, (n+perRow-1)/perRow, false)
	for i, e := range src {
		rank := ranks[i]
		dst[rank+ties[rank]] = e
		ties[rank]++
	}
}

func countLessLoop(dst, x, y, _, _ unsafe.Pointer, n int) {
	counts, others := simd.Slice[int32](dst, n), (*[8]int32)(y)
	for i, key := range simd.Slice[int32](x, n) {
		count := 0
		for _, other := range others {
			count += oneIf(other < key)
		}
		counts[i] += int32(count)
	}
}

// sortByRadix sorts by prefixes, the lowest digit first. Its digits have at most width bits.
func (s *sorter[K]) sortByRadix(dst, src []sortEntry[K], r keyRange[K], width int) {
	passes := max((r.high-r.low+width-1)/width, 1)
	width = (r.high - r.low + passes - 1) / passes
	s.countDigits(src, r, width, passes)
	to, from := dst, src
	for pass := range passes {
		starts, total := s.buckets[pass][:1<<width], K(0)
		for digit, count := range starts {
			starts[digit], total = total, total+count
		}
		scatterByDigit(to, from, &s.buckets[pass], r, 1<<width-1)
		to, from, r.low = from, to, r.low+width
	}
	if passes%2 == 0 {
		copyInSteps(dst, src)
	}
}

const radixMask = 1<<radixBits - 1

// countDigits fills the buckets of so many passes.
func (t *sortTallies[K]) countDigits(list []sortEntry[K], r keyRange[K], width, passes int) {
	for pass := range passes {
		clear(t.buckets[pass][:1<<width])
	}
	b, mask := &t.buckets, (uint64(1)<<width-1)&radixMask
	for _, e := range list {
		p := r.prefix(e.key)
		if b[0][p&mask]++; passes > 1 {
			p >>= width & 63
			if b[1][p&mask]++; passes > 2 {
				b[2][p>>(width&63)&mask]++
			}
		}
	}
}

// scatterByDigit finds the places of some entries before it stores any. Otherwise each
// load of a bucket waits for the address of the store before it, which is twice as slow.
func scatterByDigit[K sortKey](dst, src []sortEntry[K], starts *[1 << radixBits]K, r keyRange[K], mask uint64) {
	var places [64]K
	for ; len(src) > 0; src = src[min(len(src), len(places)):] {
		some := src[:min(len(src), len(places))]
		findPlaces(places[:len(some)], some, starts, r, mask)
		for i, e := range some {
			dst[places[i]] = e
		}
	}
}

// findPlaces is not inlined, so that its loop has registers enough.
//
//go:noinline
func findPlaces[K sortKey](places []K, list []sortEntry[K], starts *[1 << radixBits]K, r keyRange[K], mask uint64) {
	list, mask = list[:len(places)], mask&radixMask
	for i := range places {
		next := &starts[r.prefix(list[i].key)&mask]
		places[i], *next = *next, *next+1
	}
}
