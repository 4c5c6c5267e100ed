package ops

import (
	"math"
	"slices"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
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
const lanes = 16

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
	switch {
	case !simd.Enabled() || dt == dtype.F64:
		return dtype.F64
	case dt == dtype.F16 || dt == dtype.F32:
		return dt
	}
	return dtype.BF16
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

// width is the count of the fold's lanes.
func (f fold) width(dt dtype.DType) int {
	if f >= maxFold && dt.BitSize() == 16 {
		return 2 * lanes
	}
	return lanes
}

// over folds each line of x, and for a dot product y, into out.
func (f fold) over(out []float64, dt dtype.DType, x, y *block, across bool) {
	var totals [2 * lanes]float64
	width := f.width(dt)
	if across {
		for first := 0; first < x.count; first += width {
			// A tile has room after its last column. Elsewhere, the last group overlaps.
			first := max(min(first, x.count-width), 0)
			f.foldLanes(&totals, dt, &walk{x.at(dt, first), y.at(dt, first), width, x.n, x.pitch, y.pitch}, false)
			copy(out[first:x.count], totals[:width])
		}
		return
	}
	whole := x.n &^ (width - 1)
	for line := range x.count {
		total := f.identity()
		if whole > 0 {
			f.foldLanes(&totals, dt, &walk{x: x.at(dt, line*x.pitch), y: y.at(dt, line*y.pitch), n: whole, rows: 1}, true)
			total = totals[0]
		}
		for i := whole; i < x.n; i++ {
			term := valueAt(dt, x.at(dt, line*x.pitch+i))
			if f == dotFold {
				term = float64(term * valueAt(dt, y.at(dt, line*y.pitch+i)))
			}
			total = f.join(total, term)
		}
		out[line] = total
	}
}

// foldLanes sets each lane's total, or with joined set, the first to that of all.
func (f fold) foldLanes(totals *[2 * lanes]float64, dt dtype.DType, w *walk, joined bool) {
	size := dt.BitSize() / 8
	args := simd.Args{Src: w.x, Aux: w.y, N: w.n, Rows: w.rows, SrcStride: w.xPitch * size, AuxStride: w.yPitch * size}
	switch {
	case dt == dtype.F64:
		f.portableLanes((*[lanes]float64)(totals[:]), w)
	case f >= maxFold && size == 2:
		extremeLanes[int16](totals, dt, simd.MaxLanes16, args, f == minFold, joined)
		return
	case f >= maxFold:
		extremeLanes[int32](totals, dt, simd.MaxLanes32, args, f == minFold, joined)
		return
	default:
		clear(totals[:lanes])
		args.Params = unsafe.Pointer(totals)
		[...]kernels{{simd.SumLanesF16, simd.SumLanesBF16, simd.SumLanesF32}, {simd.DotLanesF16, simd.DotLanesBF16, simd.DotLanesF32}}[f].of(dt).Run(&args)
	}
	for half := lanes / 2; joined && half > 0; half /= 2 {
		for i := range half {
			totals[i] = f.join(totals[i], totals[i+half])
		}
	}
}

func (f fold) portableLanes(totals *[lanes]float64, w *walk) {
	for i := range totals {
		totals[i] = f.identity()
	}
	for row := range w.rows {
		xs, ys := slice[float64](unsafe.Add(w.x, 8*row*w.xPitch), w.n), slice[float64](unsafe.Add(w.y, 8*row*w.yPitch), w.n)
		for i, term := range xs {
			if f == dotFold {
				term = float64(term * ys[i])
			}
			totals[i%lanes] = f.join(totals[i%lanes], term)
		}
	}
}

// extremeLanes has the kernel find the largest ranks, which are codes that
// compare as integers, and turns them back into values.
func extremeLanes[Rank int16 | int32](totals *[2 * lanes]float64, dt dtype.DType, k simd.Kernel, args simd.Args, least, joined bool) {
	bits := 8 * int(unsafe.Sizeof(Rank(0)))
	sign, flip := Rank(-1)<<(bits-1), Rank(0)
	if least {
		flip = sign
	}
	state := [...]simd.Vector{simd.Splat(bits, uint64(sign)), simd.Splat(bits, uint64(flip)), simd.Splat(bits, infCode(dt))}
	args.Params = unsafe.Pointer(&state)
	k.Run(&args)
	ranks := slice[Rank](args.Params, 512/bits)
	if joined {
		ranks[0], ranks = slices.Max(ranks), ranks[:1]
	}
	for i, rank := range ranks {
		code := rank ^ (rank >> (bits - 1) &^ sign) ^ flip
		totals[i] = valueAt(dt, unsafe.Pointer(&code))
	}
}
