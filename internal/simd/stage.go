package simd

import "unsafe"

// Loop is a stage in portable Go. It takes n elements from each source that the
// stage has, and the parameters that its kernel would get.
type Loop func(dst, x, y, z, params unsafe.Pointer, n int)

// Stage is one pass over dense elements, of any count and alignment. It runs a
// kernel where it can, and else its portable loop. The two give the same bits.
// A stage with no loop must be run only when [Enabled].
type Stage struct {
	kernel *Kernel
	params unsafe.Pointer
	loop   Loop
}

// Stage pairs k with its portable loop. Either may be nil.
func (k *Kernel) Stage(portable Loop) Stage { return Stage{k, nil, portable} }

// Stage pairs k with its parameters and its portable loop, which may be nil.
func (k *With[P]) Stage(params *P, portable Loop) Stage {
	return Stage{&k.Kernel, unsafe.Pointer(params), portable}
}

// StageWith is for a kernel that was found by name, whose parameters the compiler cannot check.
func (k *Kernel) StageWith(params unsafe.Pointer, portable Loop) Stage {
	return Stage{k, params, portable}
}

// Portable returns a stage that has no kernel.
func Portable(params unsafe.Pointer, loop Loop) Stage { return Stage{nil, params, loop} }

// Kernel returns the kernel and its parameters, or nil if the stage would run its loop.
func (s *Stage) Kernel() (*Kernel, unsafe.Pointer) {
	if !Enabled() {
		return nil, nil
	}
	return s.kernel, s.params
}

// CanRun reports whether the stage has a loop, or a kernel that this CPU runs.
func (s *Stage) CanRun() bool { return s.loop != nil || s.kernel != nil && Enabled() }

// Padded returns s set to pad the end of a row with zeros even though it has a
// loop, as suits one that is much slower than a step of the kernel.
func (s Stage) Padded() Stage {
	if s.kernel != nil && Enabled() {
		s.loop = nil
	}
	return s
}

// Run takes n elements of up to three sources, at most MaxCallBytes of each.
// dst may be one of them, and otherwise must not overlap them.
func (s Stage) Run(dst, x, y, z unsafe.Pointer, n int) { s.RunStreaming(dst, x, y, z, n, false) }

// RunStreaming is Run that may store past the cache, if stream is set. [Fence] must then follow.
func (s Stage) RunStreaming(dst, x, y, z unsafe.Pointer, n int, stream bool) {
	if s.kernel == nil || !Enabled() {
		s.loop(Hide(dst), Hide(x), Hide(y), Hide(z), Hide(s.params), n)
		return
	}
	s.Apply(&Args{Dst: dst, Src: x, Aux: y, SrcPitch: int(uintptr(z) - uintptr(y)), N: n, Rows: 1, Stream: stream})
}

// Rows is memory in rows that start Stride bytes apart.
type Rows struct {
	Data   unsafe.Pointer
	Stride int
}

// RunRows is RunStreaming for so many rows of n elements, of up to two sources.
func (s Stage) RunRows(dst, x, y Rows, n, rows int, stream bool) {
	s.Apply(&Args{Dst: dst.Data, Src: x.Data, Aux: y.Data, DstStride: dst.Stride, SrcStride: x.Stride, AuxStride: y.Stride, N: n, Rows: rows, Stream: stream})
}

// RunWeighted runs a kernel that sums rows of src, and needs [Enabled]. Each row of dst has a row of
// filters, which holds the int32 number of its first row of src, and then so many 4-byte weights.
func (k *Kernel) RunWeighted(dst, src, filters Rows, weights, rows int) {
	unsized := *k
	clear(unsized.bits[:]) // N is not the length of a row, so the race detector must not take it for one
	unsized.Run(&Args{Dst: dst.Data, Src: src.Data, Aux: filters.Data, DstStride: dst.Stride, SrcPitch: src.Stride, AuxStride: filters.Stride, N: weights, Rows: rows})
}

// Apply is Run for the cast router, which has its Args already. It changes them.
func (s *Stage) Apply(a *Args) {
	k := s.kernel
	a.Params = Hide(s.params) // a is never in the heap
	if k == nil || !Enabled() {
		s.runRest(a, 0)
		return
	}
	step := k.Step()
	isWhole := a.N&(step-1) == 0
	if a.Stream = a.Stream && k.streams; a.Stream && (!isWhole || (uintptr(a.Dst)|uintptr(a.DstStride*min(a.Rows-1, 1)))%64 != 0) {
		if s.streamUnaligned(a) {
			return
		}
		a.Stream = false
	}
	// A kernel ends a row with a step that overlaps the one before, which is wrong if it would read its own results.
	inPlace := a.Dst == a.Src || a.Dst == a.Aux || k.hasThird && uintptr(a.Dst)-uintptr(a.Aux) == uintptr(a.SrcPitch)
	if a.N >= step && (isWhole || !k.accumulates && !k.auxIsShared && (!inPlace || a.Dst == nil)) {
		k.Run(a)
		return
	}
	n := a.N
	if a.N &^= step - 1; a.N > 0 {
		k.Run(a)
	}
	whole := a.N
	a.N = n
	s.runRest(a, whole)
}

// runRest does each row from element first on, by the loop, or else by a step that is padded with zeros.
func (s *Stage) runRest(a *Args, first int) {
	var skip [3]int
	if first > 0 {
		skip = [3]int{s.kernel.bytes(0, first), s.kernel.bytes(1, first), s.kernel.bytes(2, first)}
	}
	for row := 0; row < a.Rows && first < a.N; row++ {
		dst, x, y := offset(a.Dst, row*a.DstStride+skip[0]), offset(a.Src, row*a.SrcStride+skip[1]), offset(a.Aux, row*a.AuxStride+skip[2])
		var z unsafe.Pointer
		if s.kernel != nil && s.kernel.hasThird {
			z = thirdOf(y, a.SrcPitch)
		}
		switch k := s.kernel; {
		case s.loop != nil:
			s.loop(Hide(dst), Hide(x), Hide(y), Hide(z), Hide(s.params), a.N-first)
		case max(k.bytes(0, k.Step()), k.bytes(1, k.Step()), k.bytes(2, k.Step())) <= 256:
			runPadded[[256]byte](s, dst, x, y, z, a.N-first)
		default:
			runPadded[[1024]byte](s, dst, x, y, z, a.N-first)
		}
	}
}

// thirdOf finds the third source, which is given by its distance from the second.
// It may lie in another allocation, which the pointer checks of -race would refuse.
//
//go:nocheckptr
func thirdOf(y unsafe.Pointer, distance int) unsafe.Pointer { return unsafe.Add(y, distance) }

// offset leaves a stream that the stage lacks nil.
func offset(p unsafe.Pointer, bytes int) unsafe.Pointer {
	if p == nil {
		return nil
	}
	return unsafe.Add(p, bytes)
}

// runPadded gives the kernel a whole step when the caller has less. Most steps
// are short, and clearing their room is then much of the cost.
func runPadded[Room [256]byte | [1024]byte](s *Stage, dst, x, y, z unsafe.Pointer, n int) {
	var room [4]Room
	k := s.kernel
	pad := func(i, stream int, from unsafe.Pointer) unsafe.Pointer {
		copy(Slice[byte](unsafe.Pointer(&room[i]), len(room[i])), Slice[byte](from, k.bytes(stream, n)))
		return unsafe.Pointer(&room[i])
	}
	a := Args{Dst: unsafe.Pointer(&room[0]), Src: pad(1, 1, x), Aux: y, SrcPitch: len(room[0]), Params: s.params, N: k.Step(), Rows: 1}
	if !k.auxIsShared && k.bits[2] > 0 { // such entries are few, and their arrays have room for a whole step
		a.Aux = pad(2, 2, y)
		pad(3, 2, z)
	}
	if k.accumulates {
		pad(0, 0, dst)
	}
	k.Run(&a)
	copy(Slice[byte](dst, k.bytes(0, n)), Slice[byte](a.Dst, len(room[0])))
}

// streamUnaligned streams the aligned middle of each row, and reports false if that would not pay for the two ends.
func (s *Stage) streamUnaligned(a *Args) bool {
	const shortestRow = 1024
	k := s.kernel
	size := int(k.bits[0] / 8)
	if k.bytes(0, a.N) < shortestRow || size == 0 || k.bits[1] < 8 || k.auxIsShared || (uintptr(a.Dst)|uintptr(a.DstStride))%uintptr(size) != 0 {
		return false
	}
	var part Args
	for row := range a.Rows {
		head := int(-uintptr(unsafe.Add(a.Dst, row*a.DstStride))%64) / size
		middle := (a.N - head) &^ (max(k.Step(), 64/size) - 1)
		cuts := [...]int{0, head, head + middle, a.N}
		for i, first := range cuts[:3] {
			if n := cuts[i+1] - first; n > 0 {
				part = Args{
					Dst: Hide(unsafe.Add(a.Dst, row*a.DstStride+first*size)), Src: Hide(unsafe.Add(a.Src, row*a.SrcStride+k.bytes(1, first))),
					Aux: Hide(offset(a.Aux, row*a.AuxStride+k.bytes(2, first))), SrcPitch: a.SrcPitch, N: n, Rows: 1, Stream: i == 1,
				}
				s.Apply(&part)
			}
		}
	}
	return true
}
