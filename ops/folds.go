package ops

import (
	"math"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/cast"
	"github.com/tensorbuf/tensorbuf/internal/simd"
)

// A fold turns each line of a block into one float64.
type fold uint8

const (
	sumFold fold = iota
	dotFold
	maxFold
	minFold
)

// lanes is the count of partial sums along a line, on every tier.
const lanes = 32

func (f fold) identity() float64 {
	return [...]float64{maxFold: math.Inf(-1), minFold: math.Inf(1)}[f]
}

func (f fold) join(a, b float64) float64 {
	switch f {
	case maxFold:
		return max(a, b)
	case minFold:
		return min(a, b)
	}
	return a + b
}

// workType is the dtype in which folds read dt.
func workType(dt dtype.DType) dtype.DType {
	if dt == dtype.F16 || dt == dtype.F32 || dt == dtype.F64 {
		return dt
	}
	return dtype.BF16 // which holds every narrower float
}

func (b *block) at(dt dtype.DType, i int) unsafe.Pointer {
	return unsafe.Add(b.data, i*(dt.BitSize()/8))
}

func valueAt(dt dtype.DType, p unsafe.Pointer) float64 {
	switch dt {
	case dtype.F16:
		return float64((*dtype.Float16)(p).Float32())
	case dtype.BF16:
		return float64((*dtype.BFloat16)(p).Float32())
	case dtype.F32:
		return float64(*(*float32)(p))
	}
	return *(*float64)(p)
}

// A walk is where a fold's lanes read: rows of n elements, from x and y.
type walk struct {
	x, y                    unsafe.Pointer
	n, rows, xPitch, yPitch int
}

// over folds each line of x, and for a dot product y, into out. Within a block,
// sums of F32 and narrower are kept in float32, unless they leave its range.
func (f fold) over(out []float64, dt dtype.DType, x, y *block, across bool) {
	if across {
		for first := 0; first < x.count; first += lanes {
			// A tile has room after its last column. Elsewhere, the last group overlaps.
			first := max(min(first, x.count-lanes), 0)
			f.foldLanes(out[first:min(first+lanes, x.count)], dt, &walk{x.at(dt, first), y.at(dt, first), lanes, x.n, x.pitch, y.pitch})
		}
	} else {
		for line := range x.count {
			f.foldLanes(out[line:line+1], dt, &walk{x: x.at(dt, line*x.pitch), y: y.at(dt, line*y.pitch), n: x.n})
		}
	}
	for line, total := range out[:x.count] {
		if f < maxFold && dt != dtype.F64 && outOfRange(f, dt, total) {
			if across {
				out[line] = f.inFloat64(dt, x.at(dt, line), y.at(dt, line), x.n, x.pitch, y.pitch)
			} else {
				out[line] = f.inFloat64(dt, x.at(dt, line*x.pitch), y.at(dt, line*y.pitch), x.n, 1, 1)
			}
		}
	}
}

// outOfRange reports whether float32 may have overflowed, or lost products to underflow.
func outOfRange(f fold, dt dtype.DType, total float64) bool {
	return dt != dtype.F16 && (!isFinite(total) || f == dotFold && math.Abs(total) < 0x1p-100)
}

func (f fold) term(dt dtype.DType, x, y unsafe.Pointer, i, j int) float64 {
	size := dt.BitSize() / 8
	if f == dotFold {
		return float64(valueAt(dt, unsafe.Add(x, i*size)) * valueAt(dt, unsafe.Add(y, j*size)))
	}
	return valueAt(dt, unsafe.Add(x, i*size))
}

func (f fold) inFloat64(dt dtype.DType, x, y unsafe.Pointer, n, xStep, yStep int) float64 {
	total := f.identity()
	for i := range n {
		total = f.join(total, f.term(dt, x, y, i*xStep, i*yStep))
	}
	return total
}

// foldLanes gives out the totals of columns, or if the walk has no rows, that of its one line.
func (f fold) foldLanes(out []float64, dt dtype.DType, w *walk) {
	switch {
	case w.rows == 0 && (w.n < lanes || dt == dtype.F64 || f >= maxFold && !simd.Enabled()):
		out[0] = f.inFloat64(dt, w.x, w.y, w.n, 1, 1)
	case dt == dtype.F64 || f >= maxFold && !simd.Enabled():
		for i := range out {
			offset := i * dt.BitSize() / 8
			out[i] = f.inFloat64(dt, unsafe.Add(w.x, offset), unsafe.Add(w.y, offset), w.rows, w.xPitch, w.yPitch)
		}
	case f < maxFold:
		f.sumLanes(out, dt, w)
	case dt == dtype.F32:
		extremeLanes[int32](out, dt, simd.MaxLanes32, w, f == minFold)
	default:
		extremeLanes[int16](out, dt, simd.MaxLanes16, w, f == minFold)
	}
}

func (w *walk) run(k simd.Kernel, dt dtype.DType, n int, params unsafe.Pointer) {
	size := dt.BitSize() / 8
	k.Run(&simd.Args{Src: w.x, Aux: w.y, Params: params, N: n, Rows: max(w.rows, 1), SrcStride: w.xPitch * size, AuxStride: w.yPitch * size})
}

var laneKernels = [...]kernels{
	sumFold: {simd.SumLanesF16, simd.SumLanesBF16, simd.SumLanesF32},
	dotFold: {simd.DotLanesF16, simd.DotLanesBF16, simd.DotLanesF32},
}

func (f fold) sumLanes(out []float64, dt dtype.DType, w *walk) {
	var totals [lanes]float32
	whole, size := w.n&^(lanes-1), dt.BitSize()/8
	if k := laneKernels[f].of(dt); k == simd.None {
		for row := range max(w.rows, 1) {
			for i := range w.n {
				totals[i%lanes] += float32(f.term(dt, w.x, w.y, row*w.xPitch+i, row*w.yPitch+i))
			}
		}
	} else if w.run(k, dt, whole, unsafe.Pointer(&totals)); whole < w.n {
		var x, y [4 * lanes]byte // zeros add nothing
		copy(x[:], slice[byte](w.x, w.n*size)[whole*size:])
		copy(y[:], slice[byte](w.y, w.n*size)[whole*size:])
		k.Run(&simd.Args{Src: unsafe.Pointer(&x), Aux: unsafe.Pointer(&y), Params: unsafe.Pointer(&totals), N: lanes, Rows: 1})
	}
	if w.rows > 0 {
		for i := range out {
			out[i] = float64(totals[i])
		}
		return
	}
	var total float64
	for i := range lanes / 4 {
		total += float64((totals[i] + totals[i+8]) + (totals[i+16] + totals[i+24]))
	}
	out[0] = total
}

// extremeLanes has the kernel find the largest ranks, which are codes that
// compare as integers, and turns them back into values.
func extremeLanes[Rank int16 | int32](out []float64, dt dtype.DType, k simd.Kernel, w *walk, least bool) {
	bits := 8 * int(unsafe.Sizeof(Rank(0)))
	sign, flip := Rank(-1)<<(bits-1), Rank(0)
	if least {
		flip = sign
	}
	lowest := simd.Splat(bits, uint64(sign))
	state := [...]simd.Vector{lowest, lowest, simd.Splat(bits, uint64(flip)), simd.Splat(bits, infCode(dt))}
	w.run(k, dt, w.n, unsafe.Pointer(&state)) // a last step that overlaps does no harm
	ranks := (*[lanes]Rank)(unsafe.Pointer(&state))
	for half := lanes / 2; w.rows == 0 && half > 0; half /= 2 {
		for i := range half {
			ranks[i] = max(ranks[i], ranks[i+half])
		}
	}
	for i, rank := range ranks[:len(out)] {
		ranks[i] = rank ^ (rank >> (bits - 1) &^ sign) ^ flip
	}
	if len(out) == lanes {
		cast.Default(dtype.F64, dt).Convert(unsafe.Pointer(&out[0]), unsafe.Pointer(ranks), lanes, false)
		return
	}
	for i := range out {
		out[i] = valueAt(dt, unsafe.Pointer(&ranks[i]))
	}
}
