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
		pickRows(to, from, onlyRow[:], dst.width*p.DstBits/8, picking{reps: dst.count, dstRep: toStride, srcRep: fromStride})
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

// shortRow is the most bytes that pickRows moves without a call.
const shortRow = 128

var onlyRow [1]int64

// picking holds the strides of pickRows, in bytes: from one index to the next
// in src, and on each side from one repeat of all the indices to the next.
type picking struct{ step, reps, dstRep, srcRep int }

// pickRows copies the indexed rows of src, of size bytes each, to consecutive rows of dst.
func pickRows(dst, src unsafe.Pointer, indices []int64, size int, p picking) {
	switch k := simd.PickRows; {
	case simd.Enabled() && size >= k.Step() && size <= 4*shortRow && len(indices) > 1:
		for rep := range p.reps {
			k.Run(&simd.Args{
				Dst: unsafe.Add(dst, rep*p.dstRep), Src: unsafe.Add(src, rep*p.srcRep), Aux: unsafe.Pointer(&indices[0]),
				N: size, Rows: len(indices), DstStride: size, AuxStride: 8, SrcPitch: p.step,
			})
		}
	case size > shortRow:
		for rep := range p.reps {
			for k, i := range indices {
				copy(bytesAt(dst, rep*p.dstRep+k*size, size), bytesAt(src, rep*p.srcRep+int(i)*p.step, size))
			}
		}
	case size > 32:
		for rep := range p.reps {
			pickInParts(unsafe.Add(dst, rep*p.dstRep), unsafe.Add(src, rep*p.srcRep), indices, size, p.step)
		}
	case size >= 16:
		pickShort[[16]byte](dst, src, indices, size, p)
	case size >= 8:
		pickShort[[8]byte](dst, src, indices, size, p)
	case size >= 4:
		pickShort[[4]byte](dst, src, indices, size, p)
	case size >= 2:
		pickShort[[2]byte](dst, src, indices, size, p)
	default:
		pickShort[[1]byte](dst, src, indices, size, p)
	}
}

func bytesAt(p unsafe.Pointer, offset, n int) []byte {
	return unsafe.Slice((*byte)(unsafe.Add(p, offset)), n)
}

// pickShort moves a row as one T, or as two that may overlap. An array needs no alignment.
func pickShort[T [1]byte | [2]byte | [4]byte | [8]byte | [16]byte](dst, src unsafe.Pointer, indices []int64, size int, p picking) {
	tail, step := size-int(unsafe.Sizeof(*new(T))), p.step
	if len(indices) == 1 {
		src = unsafe.Add(src, int(indices[0])*step)
		for to, from, left := 0, 0, p.reps; left > 0; to, from, left = to+p.dstRep, from+p.srcRep, left-1 {
			*(*T)(unsafe.Add(dst, to)) = *(*T)(unsafe.Add(src, from))
			if tail > 0 {
				*(*T)(unsafe.Add(dst, to+tail)) = *(*T)(unsafe.Add(src, from+tail))
			}
		}
		return
	}
	for rep := range p.reps {
		to, from := unsafe.Add(dst, rep*p.dstRep), unsafe.Add(src, rep*p.srcRep)
		if tail == 0 {
			row := unsafe.Slice((*T)(to), len(indices))
			pickWhole(row, from, indices, step)
			continue
		}
		for k, i := range indices {
			*(*T)(unsafe.Add(to, k*size)) = *(*T)(unsafe.Add(from, int(i)*step))
			*(*T)(unsafe.Add(to, k*size+tail)) = *(*T)(unsafe.Add(from, int(i)*step+tail))
		}
	}
}

// pickWhole is a function of its own so that its loop stays in registers.
func pickWhole[T any](row []T, from unsafe.Pointer, indices []int64, step int) {
	row = row[:len(indices)]
	for k, i := range indices {
		row[k] = *(*T)(unsafe.Add(from, int(i)*step))
	}
}

// pickInParts moves 16 bytes at a time, the most that the compiler moves without a call.
func pickInParts(dst, src unsafe.Pointer, indices []int64, size, step int) {
	type part = [16]byte
	for k, i := range indices {
		to, from := unsafe.Add(dst, k*size), unsafe.Add(src, int(i)*step)
		for at := 0; at < size-32; at += 32 {
			*(*part)(unsafe.Add(to, at)) = *(*part)(unsafe.Add(from, at))
			*(*part)(unsafe.Add(to, at+16)) = *(*part)(unsafe.Add(from, at+16))
		}
		*(*part)(unsafe.Add(to, size-32)) = *(*part)(unsafe.Add(from, size-32))
		*(*part)(unsafe.Add(to, size-16)) = *(*part)(unsafe.Add(from, size-16))
	}
}
