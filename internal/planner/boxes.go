package planner

import (
	"math"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/internal/cast"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/parallel"
	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// A job is what all the boxes of a strided copy share.
type job struct {
	plan     *cast.Plan
	dst, src place
	stream   bool
	path     path
}

// strided copies between any two views that do not overlap. It reports false if a strict cast failed.
func strided(p *cast.Plan, dst, src *view.View) bool {
	to, from := dst.Layout(), src.Layout()
	j := job{plan: p, dst: place{dst.Base(), to.Offset()}, src: place{src.Base(), from.Offset()}}
	axes := make([]axis, 0, usualRank)
	for i, shape, dstStrides, srcStrides := to.Rank()-1, to.Shape(), to.Strides(), from.Strides(); i >= 0; i-- {
		a := axis{shape[i], dstStrides[i], srcStrides[i]}
		if a.dst < 0 { // the order of the work is free, so always write forwards
			j.dst.at, j.src.at = j.dst.at+(a.n-1)*a.dst, j.src.at+(a.n-1)*a.src
			a.dst, a.src = -a.dst, -a.src
		}
		if a.n > 1 {
			axes = append(axes, axis{a.n, a.dst, a.src})
		}
	}
	axes = simplify(axes)
	if p.DstBits < 8 && p.IsCopy() {
		axes = j.asBytes(axes)
		p = j.plan
	}

	total, distinct := 1, 1 // a source element that repeats takes room in the cache only once
	for _, a := range axes {
		if total *= a.n; a.src != 0 {
			distinct *= a.n
		}
	}
	bytes := p.Traffic(total)
	j.stream = cast.Streams(bytes - int64(total-distinct)*int64(p.SrcBits)/8)
	if len(axes) <= 2 && axes[0].src != 1 && bytes <= smallPlaneBytes && p == p.Unpacked && !p.IsCopy() && isDense(axes) {
		return j.castSmallPlane(append(axes, axis{n: 1}), total)
	}
	j.choosePath(axes)
	capacity := j.path.capacity(p, axes)
	if total <= capacity {
		if len(axes) <= 2 && j.path.count == 1 && j.path.passes[0] == movePass { // one plane, where set-up is much of the cost
			axes = append(axes, axis{n: 1})
			var whole plane
			whole.set(j.dst, j.src, &axes[0], &axes[1], p.SrcBits/8)
			whole.move(false)
			return true
		}
		return j.copyBox(j.dst, j.src, axes)
	}
	// Streamed rows cost the same in any order, but reads gain from long runs.
	sides := boxSides(make([]int, 0, usualRank), axes, capacity, j.stream && axes[0].src == 1)
	boxes := 1
	for k, a := range axes {
		boxes *= (a.n + sides[k] - 1) / sides[k]
	}
	if !parallel.Worth(bytes) || j.boxesShareBytes(axes, sides) {
		return j.copyBoxes(axes, sides, 0, boxes)
	}
	return j.copyOnThreads(axes, sides, boxes, bytes)
}

// smallPlaneBytes is the most room that is faster to clear on the stack than to plan passes for.
const smallPlaneBytes = 2048

// castSmallPlane gathers n elements on the stack, and casts them to a dense dst.
func (j *job) castSmallPlane(axes []axis, n int) bool {
	var room [smallPlaneBytes / 8]uint64
	var whole plane
	whole.set(place{}, j.src, &axes[0], &axes[1], j.plan.SrcBits/8)
	whole.dst = unsafe.Pointer(&room) // Passed to set, it would escape to the heap.
	whole.move(false)
	return j.plan.Convert(j.dst.pointer(j.plan.DstBits/8), unsafe.Pointer(&room), n, false)
}

// A sharedJob holds its axes by value, so that the caller's stay on the stack.
type sharedJob struct {
	job
	rank  int
	axes  [layout.MaxRank]axis
	sides [layout.MaxRank]int
}

var sharedJobs parallel.Pool[sharedJob]

func (j *job) copyOnThreads(axes []axis, sides []int, boxes int, bytes int64) bool {
	turn := min(max(bytes/64, taskBytes/2), 16*taskBytes)
	each := int(max(int64(boxes)*turn/bytes, 1))
	shared := sharedJob{job: *j, rank: len(axes)}
	copy(shared.axes[:], axes)
	copy(shared.sides[:], sides)
	return sharedJobs.For(&shared, boxes, each, func(s *sharedJob, first, stop int) bool {
		return s.copyBoxes(s.axes[:s.rank], s.sides[:s.rank], first, stop)
	})
}

// boxesShareBytes reports whether two boxes might write parts of one byte.
func (j *job) boxesShareBytes(axes []axis, sides []int) bool {
	bits := j.plan.DstBits
	if bits >= 8 {
		return false
	}
	starts := j.dst.at
	if sides[0] < axes[0].n {
		starts |= sides[0] * axes[0].dst
	}
	for _, a := range axes[1:] {
		starts |= a.dst
	}
	return axes[0].dst != 1 || starts&7*bits%8 != 0
}

// boxSides appends the length of a box along each axis. It first makes the box
// about as long in the memory of src as in that of dst, so that both use whole
// cache lines, and gives the room that is left to dst.
func boxSides(sides []int, axes []axis, capacity int, favorSource bool) []int {
	for range axes {
		sides = append(sides, 1)
	}
	volume := 1
	// grow lengthens axis k to at most want, and reports whether it is now whole.
	grow := func(k, want int) bool {
		volume /= sides[k]
		side := min(want, capacity/volume, axes[k].n)
		if side < axes[k].n {
			side = wholeVectors(side)
		}
		sides[k] = max(sides[k], side)
		volume *= sides[k]
		return sides[k] == axes[k].n
	}
	dstEdge := int(math.Sqrt(float64(capacity)))
	if favorSource {
		dstEdge /= 4
	}
	srcEdge := capacity / dstEdge
	for k, run := 0, 1; k < len(axes) && grow(k, dstEdge/run); k++ {
		run *= sides[k]
	}
	run := 1
	for _, k := range bySource(make([]int, 0, usualRank), axes) {
		if axes[k].src == 0 || !grow(k, srcEdge/run) {
			break
		}
		run *= sides[k]
	}
	for k := range axes {
		grow(k, capacity)
	}
	return sides
}

// wholeVectors rounds a length down to one that kernels divide evenly.
func wholeVectors(n int) int {
	for unit := 64; unit > 1; unit /= 2 {
		if n >= unit {
			return n &^ (unit - 1)
		}
	}
	return n
}

// copyBoxes copies the boxes numbered from first to before stop, in the order of src.
func (j *job) copyBoxes(axes []axis, sides []int, first, stop int) bool {
	box, ok := append(make([]axis, 0, usualRank), axes...), true
	order := bySource(make([]int, 0, usualRank), axes)
	for i := first; i < stop && ok; i++ {
		dst, src, rest := j.dst, j.src, i
		for _, k := range order {
			a, offset := axes[k], 0
			if sides[k] < a.n {
				count := (a.n + sides[k] - 1) / sides[k]
				offset, rest = rest%count*sides[k], rest/count
			}
			box[k] = axis{min(sides[k], a.n-offset), a.dst, a.src}
			dst.at, src.at = dst.at+offset*a.dst, src.at+offset*a.src
		}
		ok = j.copyBox(dst, src, box)
	}
	if j.stream {
		simd.Fence()
	}
	return ok
}
