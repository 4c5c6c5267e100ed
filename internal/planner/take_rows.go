package planner

import (
	"unsafe"

	"github.com/tensorbuf/tensorbuf/internal/simd"
)

// pickStrides holds the strides of pickRows, in bytes. The rows of src are step apart.
// The whole list of indices is applied reps times, dstRep and srcRep apart.
type pickStrides struct{ step, reps, dstRep, srcRep int }

// pickRows copies the indexed rows of src, of size bytes each, to consecutive rows of dst.
func pickRows(dst, src unsafe.Pointer, indices []int64, size int, p pickStrides) {
	switch k := &simd.PickRows; {
	case len(indices) == 1:
		copyByteRows(&simd.Args{
			Dst: dst, Src: unsafe.Add(src, int(indices[0])*p.step), N: size, Rows: p.reps, DstStride: p.dstRep, SrcStride: p.srcRep,
		})
	case simd.Enabled() && size >= k.Step() && size <= 4*shortRow:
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

// pickShort moves a row as one T, or as two that may overlap.
func pickShort[T word](dst, src unsafe.Pointer, indices []int64, size int, p pickStrides) {
	tail, step := size-int(unsafe.Sizeof(*new(T))), p.step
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
func pickWhole[T word](row []T, from unsafe.Pointer, indices []int64, step int) {
	row = row[:len(indices)]
	k := 0
	for ; k < len(indices)-3; k += 4 {
		to, i := (*[4]T)(unsafe.Pointer(&row[k])), (*[4]int64)(unsafe.Pointer(&indices[k]))
		to[0] = *(*T)(unsafe.Add(from, int(i[0])*step))
		to[1] = *(*T)(unsafe.Add(from, int(i[1])*step))
		to[2] = *(*T)(unsafe.Add(from, int(i[2])*step))
		to[3] = *(*T)(unsafe.Add(from, int(i[3])*step))
	}
	for ; k < len(indices); k++ {
		row[k] = *(*T)(unsafe.Add(from, int(indices[k])*step))
	}
}

func pickInParts(dst, src unsafe.Pointer, indices []int64, size, step int) {
	for k, i := range indices {
		moveParts(unsafe.Add(dst, k*size), unsafe.Add(src, int(i)*step), size)
	}
}
