package planner

import (
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/cast"
	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// A rowSet is count dense rows of width elements, stride elements apart. Work on
// many small pieces uses it to reach a kernel without planning.
type rowSet struct {
	base                        unsafe.Pointer
	first, count, width, stride int
}

// rowsOf reads the axes before split as the rows, and the rest as one row, if the strides allow it.
func rowsOf(v *view.View, split int) (r rowSet, ok bool) {
	l := v.Layout()
	shape := l.Shape()
	r = rowSet{base: v.Base(), first: l.Offset(), count: product(shape[:split]), width: product(shape[split:])}
	if l.IsContiguous() {
		r.stride = r.width
		return r, true
	}
	_, step, inner := lastRun(shape[split:], l.Strides()[split:])
	_, stride, outer := lastRun(shape[:split], l.Strides()[:split])
	r.stride = stride
	return r, step == 1 && inner == 0 && outer == 0
}

// lastRun merges as many of the last axes as one stride can walk, and returns how many are left.
func lastRun(shape, strides []int) (n, stride, left int) {
	n, stride = 1, 1
	for left = len(shape); left > 0; left-- {
		switch size, step := shape[left-1], strides[left-1]; {
		case size == 1:
		case n == 1:
			n, stride = size, step
		case step == n*stride:
			n *= size
		default:
			return n, stride, left
		}
	}
	return n, stride, 0
}

func product(shape []int) int {
	n := 1
	for _, size := range shape {
		n *= size
	}
	return n
}

func (r rowSet) cut(top, count, left, width int) rowSet {
	return rowSet{r.base, r.first + top*r.stride + left, count, width, r.stride}
}

// inBytes returns the first address and the stride, and whether rows of such elements are whole groups of bytes.
func (r rowSet) inBytes(bits int) (p unsafe.Pointer, stride int, ok bool) {
	if bits >= 8 {
		return unsafe.Add(r.base, r.first*(bits/8)), r.stride * (bits / 8), true
	}
	return unsafe.Add(r.base, r.first/8*bits), r.stride / 8 * bits, (r.first|r.stride|r.width)%8 == 0
}

func (r rowSet) asView(v *view.View, dt dtype.DType) {
	v.SetMemory(r.base, dt)
	v.Layout().Set(r.first, []int{r.count, r.width}, []int{r.stride, 1})
}

// streamedRow is the fewest bytes in a row that repay storing it past the cache.
const streamedRow = 1024

// copyRows casts between sets of one size. After it streams, endStream must follow.
func copyRows(p *cast.Plan, dst, src rowSet, stream bool) bool {
	to, toStride, dstWhole := dst.inBytes(p.DstBits)
	from, fromStride, srcWhole := src.inBytes(p.SrcBits)
	whole, widest := dstWhole && srcWhole, int64(dst.width)*int64(max(p.DstBits, p.SrcBits, 8))/8
	stream = stream && widest >= streamedRow
	switch {
	case whole && widest > simd.MaxCallBytes, whole && dst.count == 1 && !stream:
		for row := range dst.count {
			if !p.Convert(unsafe.Add(to, row*toStride), unsafe.Add(from, row*fromStride), dst.width, stream) {
				return false
			}
		}
	case whole && widest <= shortRow && p.IsCopy():
		copyByteRows(&simd.Args{Dst: to, Src: from, N: dst.width * p.DstBits / 8, Rows: dst.count, DstStride: toStride, SrcStride: fromStride})
	case whole && dst.width >= p.MinRun():
		for row, batch := 0, simd.MaxCallBytes/int(widest); row < dst.count; row += batch {
			if !p.Run(&simd.Args{
				Dst: unsafe.Add(to, row*toStride), Src: unsafe.Add(from, row*fromStride), N: dst.width,
				Rows: min(batch, dst.count-row), DstStride: toStride, SrcStride: fromStride, Stream: stream,
			}) {
				return false
			}
		}
	default:
		var dstView, srcView view.View
		dst.asView(&dstView, p.To)
		src.asView(&srcView, p.From)
		return strided(p, &dstView, &srcView)
	}
	return true
}

func endStream(streamed bool) {
	if streamed {
		simd.Fence()
	}
}
