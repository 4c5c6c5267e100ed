package planner

import (
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/cast"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/parallel"
	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// Take casts the indexed entries of one axis of src into dst, in row-major order.
// The caller has checked the shapes and that each index lies in the axis, and
// holds the memories. A strict error counts the elements of dst.
func Take(dst, src *view.View, along int, indices []int64, opts ...dtype.Option) error {
	p, err := cast.Lookup(dst.DType(), src.DType(), opts...)
	if err != nil || dst.Layout().Len() == 0 {
		return err
	}
	if Overlap(dst, src) {
		return throughTemporary(dst, func(between *view.View) error { return Take(between, src, along, indices, opts...) })
	}
	t := takeJob{plan: p, dst: *dst, src: *src, along: along, indices: indices}
	t.prepare()
	traffic := p.Traffic(dst.Layout().Len())
	if parallel.Worth(traffic) && t.chunksOwnTheirBytes() && t.onThreads() {
		return nil
	}
	// After a strict cast fails on threads, this finds the first element that failed.
	for i := range t.chunks.Count() {
		if !t.chunk(i) {
			return t.rangeError(i)
		}
	}
	return nil
}

// A takeJob is one call of Take. Each index selects an entry of src, which is all
// the axes after the indexed one. An entry is copied as runs of evenly spaced elements.
type takeJob struct {
	plan     *cast.Plan
	dst, src view.View
	along    int
	indices  []int64
	chunks   layout.Chunks // of dst

	entry        int  // the elements for one index
	run, runStep int  // the last axes of an entry, merged
	rep, repStep int  // the last outer axes, merged
	direct       bool // write to dst, not by way of a tile
}

func (t *takeJob) prepare() {
	p, shape, strides := t.plan, t.src.Layout().Shape(), t.src.Layout().Strides()
	t.entry = product(shape[t.along+1:])
	t.run, t.runStep, _ = lastRun(shape[t.along+1:], strides[t.along+1:])
	t.rep, t.repStep, _ = lastRun(shape[:t.along], strides[:t.along])
	t.chunks = layout.NewChunks(t.dst.Layout().Shape(), TileBytes*8/max(p.DstBits, p.SrcBits, 8))
	const longRun = 256 // elements that repay a call of a kernel
	t.direct = t.dst.IsContiguous() && (p.IsCopy() || p == p.Unpacked && t.runStep == 1 && t.run >= longRun)
}

func (t *takeJob) chunksOwnTheirBytes() bool {
	if t.plan.DstBits >= 8 {
		return true
	}
	for i := range t.chunks.Count() {
		if t.chunks.First(i)%8 != 0 {
			return false
		}
	}
	return t.dst.IsContiguous()
}

// onThreads takes its receiver by value, so that only this path pays for the heap.
func (t takeJob) onThreads() bool { return parallel.For(t.chunks.Count(), t.chunk) }

func (t *takeJob) bounds(i int) (first, stop int) {
	if i+1 == t.chunks.Count() {
		return t.chunks.First(i), t.dst.Layout().Len()
	}
	return t.chunks.First(i), t.chunks.First(i + 1)
}

func (t *takeJob) chunk(i int) bool {
	first, stop := t.bounds(i)
	if t.direct {
		return t.gather(t.plan, t.dst.Base(), t.dst.Layout().Offset()+first, first, stop)
	}
	tile := newTile()
	defer tile.release()
	t.gather(cast.Default(t.plan.From, t.plan.From), unsafe.Pointer(tile), 0, first, stop)
	part := Chunk(&t.dst, &t.chunks, i)
	if part.IsContiguous() {
		return t.plan.Convert(view.Pointer(part.Dense()), unsafe.Pointer(tile), stop-first, false)
	}
	var gathered view.View
	gathered.SetMemory(unsafe.Pointer(tile), t.plan.From)
	gathered.Layout().Set(0, part.Layout().Shape(), nil)
	return strided(t.plan, &part, &gathered)
}

// rangeError names the first element of chunk i that failed a strict cast.
func (t *takeJob) rangeError(i int) error {
	tile := newTile()
	defer tile.release()
	first, stop := t.bounds(i)
	t.gather(cast.Default(t.plan.From, t.plan.From), unsafe.Pointer(tile), 0, first, stop)
	return orErrRange(rangeErrorIn(t.plan, unsafe.Pointer(tile), stop-first, first))
}

// gather writes the elements [first, stop) of the result densely, from element
// at of out. Unless p is a copy, runs must be dense and elements whole bytes.
func (t *takeJob) gather(p *cast.Plan, out unsafe.Pointer, at, first, stop int) bool {
	l, bits, count := t.src.Layout(), p.SrcBits, len(t.indices)
	shape, strides := l.Shape(), l.Strides()
	step := strides[t.along]
	inBulk := p.IsCopy() && t.run == t.entry && t.runStep == 1
	for first < stop {
		row, within := first/t.entry, first%t.entry
		outer, k := row/count, row%count
		from := l.Offset() + offsetOf(outer, shape[:t.along], strides[:t.along])
		n := min(t.run-within%t.run, stop-first)
		if inBulk && n == t.entry {
			rows, reps := min(count-k, (stop-first)/n), 1
			if rows == count {
				reps = min(t.rep-outer%t.rep, (stop-first)/(n*count))
			}
			if indices := t.indices[k : k+rows]; bits >= 8 || (at|from|n|step|t.repStep*min(t.rep-1, 1))&7*bits%8 == 0 {
				pickRows(unsafe.Add(out, bytesIn(at, bits)), unsafe.Add(t.src.Base(), bytesIn(from, bits)), indices, bytesIn(n, bits),
					pickStrides{bytesIn(step, bits), reps, bytesIn(n*count, bits), bytesIn(t.repStep, bits)})
			} else {
				t.pickCodes(place{out, at}, from, indices, reps)
			}
			n *= rows * reps
		} else {
			from += int(t.indices[k])*step + offsetOf(within, shape[t.along+1:], strides[t.along+1:])
			if !t.copyRun(p, out, at, from, n) {
				return false
			}
		}
		at, first = at+n, first+n
	}
	return true
}

func (t *takeJob) copyRun(p *cast.Plan, out unsafe.Pointer, at, from, n int) bool {
	switch size := p.SrcBits / 8; {
	case size == 0:
		var codes [256]byte
		if n > len(codes) { // long enough to repay planning
			var dst, src view.View
			rowSet{out, at, n, 1, 1}.asView(&dst, p.To)
			rowSet{t.src.Base(), from, n, 1, t.runStep}.asView(&src, p.From)
			return strided(p, &dst, &src)
		}
		cast.Unpack(codes[:n], t.src.Base(), from, t.runStep, p.SrcBits)
		cast.Pack(out, at, 1, codes[:n], p.SrcBits)
	case t.runStep == 1:
		return copyRows(p, rowSet{out, at, 1, n, n}, rowSet{t.src.Base(), from, 1, n, n}, false)
	default:
		copyByteRows(&simd.Args{
			Dst: unsafe.Add(out, at*size), Src: unsafe.Add(t.src.Base(), from*size), N: size, Rows: n, DstStride: size, SrcStride: t.runStep * size,
		})
	}
	return true
}

// bytesIn converts a count of elements that fill whole bytes.
func bytesIn(n, bits int) int { return int(int64(n) * int64(bits) / 8) }

// offsetOf returns how far the element with a row-major index lies from the first.
func offsetOf(index int, shape, strides []int) (offset int) {
	for i := len(shape) - 1; index > 0; i-- {
		offset += index % shape[i] * strides[i]
		index /= shape[i]
	}
	return offset
}
