package planner

import (
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/cast"
	"github.com/tensorbuf/tensorbuf/internal/simd"
)

// widestSpannedStep is the largest stride at which it is faster to unpack the gaps too, and then pick bytes.
const widestSpannedStep = 4

// startsOnBytes reports whether every row of a copy of packed elements starts on a byte, if the first of src is at first.
func (j *job) startsOnBytes(axes []axis, first int) bool {
	starts := j.dst.at | first
	for _, a := range axes[1:] {
		starts |= a.dst | a.src
	}
	return starts&7*j.plan.DstBits%8 == 0
}

// asBytes turns a copy of packed rows that are dense, whole bytes into a copy of those bytes.
func (j *job) asBytes(axes []axis) []axis {
	bits, inner := j.plan.DstBits, &axes[0]
	if inner.dst != 1 || inner.src != 1 || !j.startsOnBytes(axes, j.src.at|inner.n) {
		return axes
	}
	j.plan = cast.Default(dtype.U8, dtype.U8)
	j.dst.at, j.src.at, inner.n = bytesIn(j.dst.at, bits), bytesIn(j.src.at, bits), bytesIn(inner.n, bits)
	for k := 1; k < len(axes); k++ {
		axes[k].dst, axes[k].src = bytesIn(axes[k].dst, bits), bytesIn(axes[k].src, bits)
	}
	return simplify(axes)
}

// suitsNibblePass reports whether kernels can do a copy of packed elements without unpacking them.
func (j *job) suitsNibblePass(axes []axis) bool {
	inner := axes[0]
	if j.plan.DstBits != 4 || inner.dst != 1 || !simd.Enabled() || inner.n < simd.PackNibbles.Step() {
		return false
	}
	return inner.src == 2 && j.startsOnBytes(axes, 0) || inner.src == -1 && j.startsOnBytes(axes, j.src.at+1)
}

// moveNibbles copies 4-bit rows that are reversed, or take every second element. Each row of dst
// starts on a byte, unless the plane is at the edge of the copy and has lost its dense axis.
func moveNibbles(dst, src place, a, b axis) {
	done := 0
	if a.dst == 1 && (dst.at|b.dst|b.src)&1 == 0 {
		p := plane{unsafe.Add(dst.base, dst.at/2), unsafe.Add(src.base, src.at/2), axis{n: a.n / 2}, axis{b.n, b.dst / 2, b.src / 2}, 1}
		args := p.rows()
		args.N *= 2
		if a.src == -1 && src.at&1 == 1 && p.reverse(&simd.ReverseNibbles.Kernel) ||
			a.src == 2 && run([...]*simd.Kernel{&simd.PackNibbles, &simd.PackHighNibbles}[src.at&1], &args) {
			done = args.N
		}
	}
	for i := done; i < a.n; i++ {
		for row := range b.n {
			cast.SetCode(dst.base, dst.at+row*b.dst+i*a.dst, 4, cast.Code(src.base, src.at+row*b.src+i*a.src, 4))
		}
	}
}

// unpackBox gives each distinct element of a box a byte of a tile, in the order of memory, so that
// a reversed or stepped source is still read densely. It returns the place of the box's first
// element, and sets the src strides to those in the tile. The box must fit with its gaps.
func (j *job) unpackBox(tile, src place, box []axis) place {
	axes, first, next := make([]axis, 0, usualRank), tile, 1
	for i, k := range bySource(make([]int, 0, usualRank), box) {
		a := &box[k]
		if a.src == 0 {
			break
		}
		read, stride := axis{a.n, next, max(a.src, -a.src)}, next
		if next *= a.n; i == 0 && read.src <= widestSpannedStep {
			stride, next = read.src, a.n*read.src
			read.n, read.src = (a.n-1)*stride+1, 1
		}
		if a.src < 0 {
			src.at, first.at, stride = src.at+(a.n-1)*a.src, first.at+(a.n-1)*stride, -stride
		}
		axes, a.src = append(axes, read), stride
	}
	j.runPass(unpackPass, 1, tile, src, axes, false)
	return first
}

// spannedStep returns how many bytes of a tile unpackBox takes for each element.
func spannedStep(axes []axis) int {
	least := 0
	for _, a := range axes {
		if closer(a.src, least) {
			least = max(a.src, -a.src)
		}
	}
	if least > widestSpannedStep {
		return 1
	}
	return max(least, 1)
}

func unpackRows(dst, src place, a, b axis, bits int) {
	if a.dst != 1 { // An edge of the copy is one element wide, and its gaps are in the tile.
		for row := range b.n {
			unpackRows(dst.plus(row*b.dst), src.plus(row*b.src), axis{1, 1, 1}, a, bits)
		}
		return
	}
	for row := range b.n {
		cast.Unpack(bytesAt(dst.base, dst.at+row*b.dst, a.n), src.base, src.at+row*b.src, a.src, bits)
	}
}

func packRows(dst, src place, a, b axis, bits int) {
	for row := range b.n {
		cast.Pack(dst.base, dst.at+row*b.dst, a.dst, bytesAt(src.base, src.at+row*b.src, a.n), bits)
	}
}

// pickCodes is pickRows for dense entries of packed elements, which need not be whole bytes. The result must fit a tile.
func (t *takeJob) pickCodes(dst place, from int, indices []int64, reps int) {
	// Unpacking is about so many times as fast as reading single elements.
	const unpackingGain = 16
	s := scratchPool.Get().(*scratch)
	src, bits, n, step := t.src.Base(), t.plan.SrcBits, t.entry, t.src.Layout().Strides()[t.along]
	each, reach := len(indices)*n, (t.src.Layout().Shape()[t.along]-1)*step
	before, span := max(-reach, 0), max(reach, -reach)+n
	if pitch := max(t.repStep, span); span <= min(TileBytes, unpackingGain*each) {
		batch := 1 // the reps that are unpacked at once, with the gaps between them
		if pitch == t.repStep && pitch <= 2*span {
			batch = max(TileBytes/pitch, 1)
		}
		for rep := 0; rep < reps; rep += batch {
			count := min(batch, reps-rep)
			cast.Unpack(s[1][:(count-1)*pitch+span], src, from+rep*t.repStep-before, 1, bits)
			pickRows(unsafe.Add(s.tile(0), rep*each), unsafe.Add(s.tile(1), before), indices, n, pickStrides{step, count, each, pitch})
		}
	} else {
		for rep := range reps {
			unpackEntries(s[0][rep*each:][:each], place{src, from + rep*t.repStep}, indices, step, bits)
		}
	}
	cast.Pack(dst.base, dst.at, 1, s[0][:reps*each], bits)
	scratchPool.Put(s)
}

func unpackEntries(codes []byte, src place, indices []int64, step, bits int) {
	n := len(codes) / len(indices)
	if n == 1 {
		cast.UnpackAt(codes, src.base, src.at, step, indices, bits)
		return
	}
	for k, i := range indices {
		cast.Unpack(codes[k*n:][:n], src.base, src.at+int(i)*step, 1, bits)
	}
}
