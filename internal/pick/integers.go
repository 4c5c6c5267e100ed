package pick

import (
	"slices"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// Iota fills out with first, first+step and so on. The sums wrap.
func Iota[T int32 | int64](out []T, first, step T) {
	// A kernel's call costs about as much as so many stores.
	const seeded = 64
	for i := range out[:min(len(out), seeded)] {
		out[i], first = first, first+step
	}
	kernel, loop := &simd.AddValue64, addValueLoop[int64]
	if view.SizeOf[T]() == 4 {
		kernel, loop = &simd.AddValue32, addValueLoop[int32]
	}
	// Each piece is a copy of the start, moved up. The start stays in the L1 cache.
	const longest = 1024
	for done := seeded; done < len(out); done += min(done, longest) {
		params := simd.ValueParams{Value: simd.Splat(8*view.SizeOf[T](), uint64(T(done)*step))}
		kernel.Stage(&params, loop).Run(view.Pointer(out[done:]), view.Pointer(out), nil, nil, min(done, longest, len(out)-done))
	}
}

func addValueLoop[T int32 | int64](dst, src, _, _, params unsafe.Pointer, n int) {
	out, value := simd.Slice[T](dst, n), T((*simd.ValueParams)(params).Value[0])
	for i, x := range simd.Slice[T](src, n) {
		out[i] = x + value
	}
}

// offsetPositions writes start plus each position.
func offsetPositions(out []int64, positions []uint16, start int, stream bool) {
	params := simd.ValueParams{Value: simd.Splat(64, uint64(start))}
	simd.OffsetPositions.Stage(&params, offsetLoop).RunStreaming(view.Pointer(out[:len(positions)]), view.Pointer(positions), nil, nil, len(positions), stream)
}

func offsetLoop(dst, src, _, _, params unsafe.Pointer, n int) {
	out, start := simd.Slice[uint64](dst, n), (*simd.ValueParams)(params).Value[0]
	for i, p := range simd.Slice[uint16](src, n) {
		out[i] = start + uint64(p)
	}
}

// FirstOutside returns the position of the first value that is not in [low, high], or -1.
// The values are not empty, low is at most 0, and high is at least -1.
func FirstOutside(values []int64, low, high int64) int {
	params := simd.OutsideParams{Low: simd.Splat(64, uint64(low)), High: simd.Splat(64, uint64(high))}
	simd.FindOutside.Stage(&params, outsideLoop).Run(nil, view.Pointer(values), nil, nil, len(values))
	var found uint64
	for _, lane := range params.Found {
		found |= lane
	}
	if int64(found) >= 0 {
		return -1
	}
	return slices.IndexFunc(values, func(i int64) bool { return i < low || i > high })
}

func outsideLoop(_, src, _, _, params unsafe.Pointer, n int) {
	p := (*simd.OutsideParams)(params)
	found, low, high := p.Found[0], p.Low[0], p.High[0]
	for _, i := range simd.Slice[uint64](src, n) {
		found |= (i - low) | (high - i)
	}
	p.Found[0] = found
}
