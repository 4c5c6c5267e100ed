package pick

import (
	"unsafe"

	"github.com/tensorbuf/tensorbuf/internal/cast"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// A word is an element of whole bytes, at any alignment.
type word interface {
	[1]byte | [2]byte | [4]byte | [8]byte | [16]byte
}

// An Axis is the one that indices choose along. Its entries are Stride elements apart.
type Axis struct{ Size, Stride int }

// Gather fills dense elements, one for each index. Each element of origins is the
// first entry of the axis for one index. A negative index counts from the end.
//
// The caller has checked the indices, but a mapped file may change meanwhile. So Gather
// still stops at one that is out of range, and reports whether there was none.
func (a Axis) Gather(dense unsafe.Pointer, origins *view.View, indices []int64) bool {
	return a.move(dense, origins, indices, false)
}

// Scatter is the reverse of Gather. It writes in the order of the indices.
func (a Axis) Scatter(dense unsafe.Pointer, origins *view.View, indices []int64) bool {
	return a.move(dense, origins, indices, true)
}

// A walk goes through the origins in row-major order, and through the dense elements and indices with them.
type walk struct {
	Axis
	base, dense unsafe.Pointer
	indices     []int64
	bits, done  int
	scatters    bool
}

func (a Axis) move(dense unsafe.Pointer, origins *view.View, indices []int64, scatters bool) bool {
	// Axes are merged where they can be, so that rows are long. The first two are padding.
	axes := append(make([]Axis, 0, 8), Axis{1, 0}, Axis{1, 0})
	l := origins.Layout()
	for i, size := range l.Shape() {
		next, last := Axis{size, l.Strides()[i]}, &axes[len(axes)-1]
		if last.Size == 1 || last.Stride == size*next.Stride {
			*last = Axis{last.Size * size, next.Stride}
		} else if size > 1 {
			axes = append(axes, next)
		}
	}
	w := walk{Axis: a, base: origins.Base(), dense: dense, indices: indices, bits: origins.DType().BitSize(), scatters: scatters}
	return w.box(l.Offset(), axes)
}

func (w *walk) box(offset int, axes []Axis) bool {
	if len(axes) > 2 {
		for i := range axes[0].Size {
			if !w.box(offset+i*axes[0].Stride, axes[1:]) {
				return false
			}
		}
		return true
	}
	switch rows, row := axes[0], axes[1]; w.bits {
	case 8:
		return moveRows[[1]byte](w, offset, rows, row)
	case 16:
		return moveRows[[2]byte](w, offset, rows, row)
	case 32:
		return moveRows[[4]byte](w, offset, rows, row)
	case 64:
		return moveRows[[8]byte](w, offset, rows, row)
	case 128:
		return moveRows[[16]byte](w, offset, rows, row)
	default:
		return w.movePacked(offset, rows, row)
	}
}

// resolve counts an index from the start of an axis, and reports whether it lies within it.
func resolve(index, size int64) (int, bool) {
	index += index >> 63 & size // a branch would be mispredicted among mixed signs
	return int(index), uint64(index) < uint64(size)
}

// A sweep is rows of origins, measured in bytes. An origin is next after the one before it, and at the end of a row jump more.
type sweep struct {
	origin                   unsafe.Pointer
	length, next, jump, step int
	size                     int64
}

func moveRows[T word](w *walk, offset int, rows, row Axis) bool {
	width, n := w.bits/8, rows.Size*row.Size
	values, indices := unsafe.Slice((*T)(unsafe.Add(w.dense, w.done*width)), n), w.indices[w.done:][:n]
	w.done += n
	s := sweep{unsafe.Add(w.base, offset*width), row.Size, row.Stride * width, (rows.Stride - row.Size*row.Stride) * width, w.Stride * width, int64(w.Size)}
	move, moveLine := gatherRows[T], gatherLine[T]
	if w.scatters {
		move, moveLine = scatterRows[T], scatterLine[T]
	}
	// A row that picks from one dense line has a loop of its own, if it is long enough to repay the call.
	const longRow = 16
	if row.Stride != 0 || w.Stride != 1 || row.Size < longRow {
		return move(values, indices, s)
	}
	for r := range rows.Size {
		s.origin = unsafe.Add(w.base, (offset+r*rows.Stride)*width)
		values, indices := values[r*row.Size:][:row.Size], indices[r*row.Size:][:row.Size]
		if done := moveLine(values, indices, unsafe.Slice((*T)(s.origin), w.Size)); done < row.Size && !move(values[done:], indices[done:], s) {
			return false
		}
	}
	return true
}

// gatherLine and scatterLine stop at an index that is negative or too large, and return how many they took.
func gatherLine[T word](values []T, indices []int64, line []T) (done int) {
	size := uint64(len(line))
	for ; done <= len(indices)-4; done += 4 {
		i, v := (*[4]int64)(indices[done:done+4]), (*[4]T)(values[done:done+4])
		a, b, c, d := uint64(i[0]), uint64(i[1]), uint64(i[2]), uint64(i[3])
		if a >= size || b >= size || c >= size || d >= size {
			break
		}
		v[0] = line[a]
		v[1] = line[b]
		v[2] = line[c]
		v[3] = line[d]
	}
	return done
}

func scatterLine[T word](values []T, indices []int64, line []T) (done int) {
	size := uint64(len(line))
	for ; done <= len(indices)-4; done += 4 {
		i, v := (*[4]int64)(indices[done:done+4]), (*[4]T)(values[done:done+4])
		a, b, c, d := uint64(i[0]), uint64(i[1]), uint64(i[2]), uint64(i[3])
		if a >= size || b >= size || c >= size || d >= size {
			break
		}
		line[a] = v[0]
		line[b] = v[1]
		line[c] = v[2]
		line[d] = v[3]
	}
	return done
}

func gatherRows[T word](values []T, indices []int64, s sweep) bool {
	values = values[:len(indices)]
	origin, next, step, size, at, end := s.origin, s.next, s.step, s.size, 0, s.length
	for k, index := range indices {
		if k == end {
			at, end = at+s.jump, end+s.length
		}
		i, ok := resolve(index, size)
		if !ok {
			return false
		}
		values[k] = *(*T)(unsafe.Add(origin, at+i*step))
		at += next
	}
	return true
}

func scatterRows[T word](values []T, indices []int64, s sweep) bool {
	values = values[:len(indices)]
	origin, next, step, size, at, end := s.origin, s.next, s.step, s.size, 0, s.length
	for k, index := range indices {
		if k == end {
			at, end = at+s.jump, end+s.length
		}
		i, ok := resolve(index, size)
		if !ok {
			return false
		}
		*(*T)(unsafe.Add(origin, at+i*step)) = values[k]
		at += next
	}
	return true
}

func (w *walk) movePacked(offset int, rows, row Axis) bool {
	for r := range rows.Size {
		for k := range row.Size {
			i, ok := resolve(w.indices[w.done], int64(w.Size))
			if !ok {
				return false
			}
			if at := offset + r*rows.Stride + k*row.Stride + i*w.Stride; w.scatters {
				cast.SetCode(w.base, at, w.bits, cast.Code(w.dense, w.done, w.bits))
			} else {
				cast.SetCode(w.dense, w.done, w.bits, cast.Code(w.base, at, w.bits))
			}
			w.done++
		}
	}
	return true
}
