package compute

import (
	"fmt"
	"math"
	"slices"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/internal/memory"
	"github.com/tensorbuf/tensorbuf/internal/planner"
	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// Sort and TopK are one operation, which gives the first k of each line in a stable order.
// It reads the values as codes of 32 or 64 bits, turns those into keys, orders the keys
// with their indices, and then looks up the code at each index.

// Sort is ops.Sort.
func Sort(values, indices, x *tensor.Tensor, axis int, descending bool) (_, _ *tensor.Tensor, _ error) {
	var c axisCall
	err := c.set(axis, floats|integers|bools, (*view.View)(x))
	if err == nil {
		values, indices, err = c.firstInOrder(values, indices, c.length, descending)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("Sort: %w", err)
	}
	return values, indices, nil
}

// TopK is ops.TopK.
func TopK(values, indices, x *tensor.Tensor, axis, k int) (_, _ *tensor.Tensor, _ error) {
	var c axisCall
	err := c.set(axis, floats|integers|bools, (*view.View)(x))
	if err == nil && (k < 0 || k > c.length) {
		err = fmt.Errorf("%w: axis %d of shape %v has no %d values", tensor.ErrIndex, c.axis, x.Shape(), k)
	}
	if err == nil {
		values, indices, err = c.firstInOrder(values, indices, k, true)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("TopK: %w", err)
	}
	return values, indices, nil
}

// The operands of a sortJob.
const (
	sortedValues = iota
	sortedIndices
	sortInput
)

type sortJob struct {
	sortKeying
	k int
	// window is the most values of a line that are in scratch memory at once.
	window int
	// overwritesInput is set if a result shares memory with x.
	overwritesInput bool
}

var sortJobs loop.Pool[sortJob]

const (
	// leastSortWindow holds the logits of any vocabulary, and keeps the scratch of a longer line in the cache.
	leastSortWindow = 1 << 18
	// windowPerResult keeps the work of carrying results from one window to the next small.
	windowPerResult = 64
)

func (c *axisCall) firstInOrder(values, indices *tensor.Tensor, k int, descending bool) (_, _ *tensor.Tensor, err error) {
	w := sortJobs.Get()
	defer sortJobs.Put(w)
	if values, err = c.addOutput(&w.Iter, values, c.dtype(), k); err != nil {
		return nil, nil, err
	}
	if indices, err = c.addOutput(&w.Iter, indices, dtype.I64, k); err != nil || values.Len() == 0 {
		return values, indices, err
	}
	if planner.Overlap(w.Operand(sortedValues), w.Operand(sortedIndices)) {
		return nil, nil, fmt.Errorf("%w: the two results", tensor.ErrOverlap)
	}
	job := &w.State
	job.k, job.window = k, c.length
	if k < c.length/windowPerResult {
		job.window = min(max(k*windowPerResult, leastSortWindow), c.length)
	}
	job.overwritesInput = planner.Overlap(w.Operand(sortedValues), &c.inputs[0]) || planner.Overlap(w.Operand(sortedIndices), &c.inputs[0])
	job.setKeying(c.dtype(), job.window, descending)
	cost, batch := tableCost, sortBatch[int32]
	if k > c.length/windowPerResult {
		cost = definitionCost
	}
	if job.codes.BitSize() == 64 {
		batch = sortBatch[int64]
	}
	c.plan(&w.Iter, loop.LineTiling{DType: job.codes, Arrangement: loop.GatheredRows, Cost: cost})
	w.SegmentLen = c.length // Threads take whole lines.
	ok, err := w.Map(batch)
	if err == nil && !ok {
		err = fmt.Errorf("%w: the scratch memory to order %d values at once", tensor.ErrTooLarge, job.window)
	}
	return values, indices, err
}

// sortBatch reports false if it cannot have its scratch memory.
func sortBatch[K sortKey](w *loop.Worker[sortJob]) bool {
	var blocks sortBlocks
	defer blocks.release()
	job := &w.State
	x, valuesPart, indicesPart := w.Part(sortInput, 0, job.window), w.Part(sortedValues, 0, job.k), w.Part(sortedIndices, 0, job.k)
	codes, codesAreScratch := denseOrScratch[K](&blocks, &x, job.codes, !job.overwritesInput && job.window == w.Length)
	values, valuesAreScratch := denseOrScratch[K](&blocks, &valuesPart, job.codes, true)
	indices, indicesAreScratch := denseOrScratch[int64](&blocks, &indicesPart, dtype.I64, true)
	s := newSorter[K](&blocks, loop.Kept[sortTallies[K]](&w.Iter, tallyScratch), job.window, job.k)
	keys := takeScratch[K](&blocks, len(codes))
	if blocks.failed {
		return false
	}
	if codesAreScratch {
		loop.Load(view.Pointer(codes), job.codes, &x)
	}
	s.orderLines(job, values, indices, codes, keys, job.window)
	if job.window < w.Length {
		earlier := takeScratch[int64](&blocks, job.k)
		if blocks.failed {
			return false
		}
		s.mergeWindows(w, values, indices, earlier, codes, keys)
	}
	if valuesAreScratch {
		loop.Store(&valuesPart, view.Pointer(values), job.codes, false)
	}
	if indicesAreScratch {
		loop.Store(&indicesPart, view.Pointer(indices), dtype.I64, false)
	}
	return true
}

// orderLines gives the first k values, and their indices, of each n codes.
func (s *sorter[K]) orderLines(job *sortJob, values []K, indices []int64, codes, keys []K, n int) {
	makeSortKeys(&job.sortKeying, keys, codes)
	k, nans := job.k, nanRuleOf[K](&job.params)
	if !isWideKey[K]() && n <= mostToInsert && (n <= fewToSort || k <= fewToSort/2) {
		insertLines(values, indices, codes, keys, n, k, nans)
		return
	}
	for ; len(codes) > 0; values, indices, codes, keys = values[k:], indices[k:], codes[n:], keys[n:] {
		if n == k && n > fewToSort && slices.IsSorted(keys[:n]) {
			keepOrder(values, indices, codes[:n], nans)
		} else {
			gatherSorted(values, indices, codes, s.first(keys[:n], k)[:k], nans)
		}
	}
}

// The inner loops below are not inlined, so that each has registers enough.

// keepOrder gives the results for a line that is in order already.
//
//go:noinline
func keepOrder[K sortKey](values []K, indices []int64, codes []K, nans nanRule[K]) {
	values, indices = values[:len(codes)], indices[:len(codes)]
	for i, code := range codes {
		values[i], indices[i] = nans.canonical(code), int64(i)
	}
}

// gatherSorted gives the results for sorted entries.
//
//go:noinline
func gatherSorted[K sortKey](values []K, indices []int64, codes []K, sorted []sortEntry[K], nans nanRule[K]) {
	values, indices = values[:len(sorted)], indices[:len(sorted)]
	for i, e := range sorted {
		values[i], indices[i] = nans.canonical(codes[e.index]), int64(e.index)
	}
}

// mostToInsert is the longest line for insertLines.
const mostToInsert = 32

// insertLines is orderLines for a few results of short lines, whose keys have 32 bits.
func insertLines[K sortKey](values []K, indices []int64, codes, keys []K, n, k int, nans nanRule[K]) {
	var room [fewToSort]int64
	for line := range len(codes) / n {
		insertKeys(room[:k], keys[line*n:][:n])
		for i, word := range room[:k] {
			index := int(int32(word))
			values[line*k+i], indices[line*k+i] = nans.canonical(codes[line*n+index]), int64(index)
		}
	}
}

// insertKeys fills least with the least keys, each in one word above its index. No branch depends on the keys.
//
//go:noinline
func insertKeys[K sortKey](least []int64, keys []K) {
	for i, key := range keys {
		word := int64(key)<<32 | int64(i)
		for j, other := range least[:min(i, len(least))] {
			least[j], word = min(word, other), max(word, other)
		}
		if i < len(least) {
			least[i] = word
		}
	}
}

// mergeWindows takes in the rest of a long line. Each window starts with the results so far, which thus win ties.
func (s *sorter[K]) mergeWindows(w *loop.Worker[sortJob], values []K, indices, earlier []int64, codes, keys []K) {
	job, k := &w.State, w.State.k
	for first := job.window; first < w.Length; {
		n := min(job.window-k, w.Length-first)
		part := w.Part(sortInput, first, n)
		copyInSteps(codes, values)
		copyInSteps(earlier, indices)
		loop.Load(view.Pointer(codes[k:]), job.codes, &part)
		s.orderLines(job, values, indices, codes[:k+n], keys, k+n)
		for i, at := range indices {
			if indices[i] = at + int64(first-k); at < int64(k) {
				indices[i] = earlier[at]
			}
		}
		first += n
	}
}

// sortBlocks is the scratch memory of one batch.
type sortBlocks struct {
	taken  [8]*memory.Block
	count  int
	failed bool
}

func (b *sortBlocks) release() {
	for _, block := range b.taken[:b.count] {
		block.Release()
	}
}

// takeScratch returns n stale elements, which must hold no pointers, or notes a failure.
func takeScratch[T any](b *sortBlocks, n int) []T {
	size := int(unsafe.Sizeof(*new(T)))
	if b.failed = b.failed || uint(n) > uint(math.MaxInt/size); b.failed || n == 0 {
		return nil
	}
	block, err := memory.TakeBlock(n * size)
	if b.failed = err != nil; b.failed {
		return nil
	}
	b.taken[b.count] = block
	b.count++
	return simd.Slice[T](view.Pointer(block.Bytes), n)
}

// denseOrScratch returns the part's own memory, if that is allowed and holds dense elements of dt, and else as much scratch.
func denseOrScratch[T sortKey](b *sortBlocks, part *view.View, dt dtype.DType, allowOwn bool) (_ []T, isScratch bool) {
	n := part.Layout().Len()
	if allowOwn && part.DType() == dt && part.IsContiguous() && view.IsAligned[T](part.Dense()) {
		return simd.Slice[T](view.Pointer(part.Dense()), n), false
	}
	return takeScratch[T](b, n), true
}

// copyInSteps is copy for slices that do not overlap. One long copy would hold up the garbage collector.
func copyInSteps[T any](dst, src []T) {
	const step = simd.MaxCallBytes / 16
	for first := 0; first < len(src); first += step {
		copy(dst[first:], src[first:min(first+step, len(src))])
	}
}
