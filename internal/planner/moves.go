package planner

import "unsafe"

// move copies a.n by b.n elements of the given size. Axis a is the faster in dst.
func move(dst, src unsafe.Pointer, a, b axis, size int) {
	a.dst, a.src, b.dst, b.src = a.dst*size, a.src*size, b.dst*size, b.src*size
	if a.dst == size && a.src == size {
		for row := range b.n {
			copy(unsafe.Slice((*byte)(unsafe.Add(dst, row*b.dst)), a.n*size), unsafe.Slice((*byte)(unsafe.Add(src, row*b.src)), a.n*size))
		}
		return
	}
	switch size {
	case 1:
		moveEach[[1]byte](dst, src, a, b)
	case 2:
		moveEach[[2]byte](dst, src, a, b)
	case 4:
		moveEach[[4]byte](dst, src, a, b)
	case 8:
		moveEach[[8]byte](dst, src, a, b)
	default:
		moveEach[[16]byte](dst, src, a, b)
	}
}

// moveEach takes strides in bytes. Its element is an array, which needs no alignment.
func moveEach[T [1]byte | [2]byte | [4]byte | [8]byte | [16]byte](dst, src unsafe.Pointer, a, b axis) {
	for row := range b.n {
		to, from := row*b.dst, row*b.src
		for range a.n {
			*(*T)(unsafe.Add(dst, to)) = *(*T)(unsafe.Add(src, from))
			to, from = to+a.dst, from+a.src
		}
	}
}
