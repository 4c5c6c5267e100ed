package ops

import (
	"encoding/binary"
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

// valueAt needs no alignment.
func valueAt(dt dtype.DType, p unsafe.Pointer) float64 {
	switch dt {
	case dtype.F16:
		return float64(dtype.Float16FromBits(binary.LittleEndian.Uint16((*[2]byte)(p)[:])).Float32())
	case dtype.BF16:
		return float64(dtype.BFloat16FromBits(binary.LittleEndian.Uint16((*[2]byte)(p)[:])).Float32())
	case dtype.F32:
		return float64(math.Float32frombits(binary.LittleEndian.Uint32((*[4]byte)(p)[:])))
	}
	return math.Float64frombits(binary.LittleEndian.Uint64((*[8]byte)(p)[:]))
}

// over folds each line of x, and for a dot product y, into out. Within a block,
// sums of F32 and narrower are kept in float32, unless they leave its range.
func (f fold) over(out []float64, dt dtype.DType, x, y *block, across bool) {
	out = out[:x.count]
	inFloat64 := dt == dtype.F64 || !across && x.n < lanes || f >= maxFold && !simd.Enabled()
	switch {
	case inFloat64:
	case f < maxFold && across:
		f.sumColumns(out, dt, x, y)
	case f < maxFold:
		f.sumRows(out, dt, x, y)
	case dt == dtype.F32:
		extremes[int32](out, dt, simd.MaxLanes32, x, across, f == minFold)
	default:
		extremes[int16](out, dt, simd.MaxLanes16, x, across, f == minFold)
	}
	if !inFloat64 && (f >= maxFold || dt == dtype.F16) {
		return
	}
	for line, total := range out {
		switch {
		case !inFloat64 && !f.outOfRange(total):
		case across:
			out[line] = f.inFloat64(dt, x.at(dt, line), y.at(dt, line), x.n, x.pitch, y.pitch)
		default:
			out[line] = f.inFloat64(dt, x.at(dt, line*x.pitch), y.at(dt, line*y.pitch), x.n, 1, 1)
		}
	}
}

// outOfRange reports whether float32 may have overflowed, or lost products to underflow.
func (f fold) outOfRange(total float64) bool {
	return !isFinite(total) || f == dotFold && math.Abs(total) < 0x1p-100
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

var (
	laneKernels = [...]kernels{
		sumFold: {simd.SumLanesF16, simd.SumLanesBF16, simd.SumLanesF32},
		dotFold: {simd.DotLanesF16, simd.DotLanesBF16, simd.DotLanesF32},
	}
	columnKernels = kernels{simd.SumColumnsF16, simd.SumColumnsBF16, simd.SumColumnsF32}
)

// rowsAtOnce is how many lines are taken through each step, so that no step waits for the last one's stores.
const rowsAtOnce = 4

func (f fold) sumRows(out []float64, dt dtype.DType, x, y *block) {
	k, size := laneKernels[f].of(dt), dt.BitSize()/8
	args := simd.Args{N: x.n &^ (lanes - 1), Rows: 1}
	var totals [rowsAtOnce][lanes]float32
	for first := 0; first < len(out); first += rowsAtOnce {
		group := out[first:min(first+rowsAtOnce, len(out))]
		for line := range group {
			args.Src, args.Aux = unsafe.Add(x.data, (first+line)*x.pitch*size), unsafe.Add(y.data, (first+line)*y.pitch*size)
			args.Params = unsafe.Pointer(&totals[line])
			if k == simd.None {
				for i := range x.n {
					totals[line][i%lanes] += float32(f.term(dt, args.Src, args.Aux, i, i))
				}
			} else if k.Run(&args); args.N < x.n {
				var lastX, lastY [4 * lanes]byte // zeros add nothing
				copy(lastX[:], slice[byte](args.Src, x.n*size)[args.N*size:])
				copy(lastY[:], slice[byte](args.Aux, x.n*size)[args.N*size:])
				k.Run(&simd.Args{Src: unsafe.Pointer(&lastX), Aux: unsafe.Pointer(&lastY), Params: args.Params, N: lanes, Rows: 1})
			}
		}
		for line := range group {
			t := &totals[line]
			quarter := func(i int) float64 { return float64((t[i] + t[i+8]) + (t[i+16] + t[i+24])) }
			group[line] = ((quarter(0) + quarter(1)) + (quarter(2) + quarter(3))) + ((quarter(4) + quarter(5)) + (quarter(6) + quarter(7)))
			*t = [lanes]float32{}
		}
	}
}

// groupAt returns the first column of the group of lanes that covers one. A tile
// has room after its last column. Elsewhere, the last group overlaps.
func (b *block) groupAt(column int) int { return max(min(column, b.count-lanes), 0) }

func (f fold) sumColumns(out []float64, dt dtype.DType, x, y *block) {
	var totals [maxLines]float32
	k, size, done := laneKernels[f].of(dt), dt.BitSize()/8, 0
	if f == sumFold && k != simd.None && x.count >= 4*lanes { // long rows are best read whole
		done = x.count &^ (lanes - 1)
		addRows(totals[:done], dt, x)
	}
	args := simd.Args{SrcStride: x.pitch * size, AuxStride: y.pitch * size}
	for ; done < x.count; done += lanes {
		first := x.groupAt(done)
		group := totals[first : first+lanes]
		clear(group)
		args.Src, args.Aux, args.Params, args.N, args.Rows = x.at(dt, first), y.at(dt, first), unsafe.Pointer(&group[0]), lanes, x.n
		if k != simd.None {
			k.Run(&args)
			continue
		}
		for row := range x.n {
			for i := range group {
				group[i] += float32(f.term(dt, args.Src, args.Aux, row*x.pitch+i, row*y.pitch+i))
			}
		}
	}
	cast.Default(dtype.F64, dtype.F32).Convert(unsafe.Pointer(&out[0]), unsafe.Pointer(&totals), len(out), false)
}

// zeroRow stands in for the partner of an odd row.
var zeroRow [maxLines]float32

// addRows adds the rows of x to totals, two at a time and in order.
func addRows(totals []float32, dt dtype.DType, x *block) {
	k, size := columnKernels.of(dt), dt.BitSize()/8
	args := simd.Args{Dst: unsafe.Pointer(&totals[0]), N: len(totals), SrcStride: 2 * x.pitch * size, AuxStride: 2 * x.pitch * size}
	for row := 0; row < x.n; row += 2 * args.Rows {
		args.Src, args.Rows = x.at(dt, row*x.pitch), min((x.n-row)/2, simd.MaxCallBytes/(2*len(totals)*size))
		if args.Rows == 0 {
			args.Aux, args.Rows = unsafe.Pointer(&zeroRow), 1
		} else {
			args.Aux = x.at(dt, (row+1)*x.pitch)
		}
		k.Run(&args)
	}
}

// extremes has the kernel find the largest ranks, which are codes that compare
// as integers, and turns them back into values.
func extremes[Rank int16 | int32](out []float64, dt dtype.DType, k simd.Kernel, x *block, across, least bool) {
	size := int(unsafe.Sizeof(Rank(0)))
	sign, flip, nans := Rank(-1)<<(8*size-1), Rank(0), Rank(1)<<dt.Format().MantissaBits-1
	if least {
		flip = sign
	}
	lowest := simd.Splat(8*size, uint64(sign))
	state := [...]simd.Vector{2: simd.Splat(8*size, uint64(flip)), 3: simd.Splat(8*size, uint64(nans))}
	ranks := (*[lanes]Rank)(unsafe.Pointer(&state))
	codeOf := func(rank Rank) Rank {
		rank += nans
		return rank ^ (rank >> (8*size - 1) &^ sign) ^ flip
	}
	args := simd.Args{Params: unsafe.Pointer(&state), N: x.n, Rows: 1}
	if across {
		args.N, args.Rows, args.SrcStride = lanes, x.n, x.pitch*size
		for column := 0; column < x.count; column += lanes {
			first := x.groupAt(column)
			state[0], state[1], args.Src = lowest, lowest, x.at(dt, first)
			k.Run(&args)
			for i, rank := range ranks {
				ranks[i] = codeOf(rank)
			}
			cast.Default(dtype.F64, dt).Convert(unsafe.Pointer(&out[first]), unsafe.Pointer(ranks), min(lanes, x.count), false)
		}
		return
	}
	for line := range out {
		state[0], state[1], args.Src = lowest, lowest, unsafe.Add(x.data, line*x.pitch*size)
		k.Run(&args) // a last step that overlaps does no harm
		largest := sign
		for i := 0; i < lanes-7; i += 8 {
			largest = max(largest, max(max(ranks[i], ranks[i+1]), max(ranks[i+2], ranks[i+3])), max(max(ranks[i+4], ranks[i+5]), max(ranks[i+6], ranks[i+7])))
		}
		code := codeOf(largest)
		out[line] = valueAt(dt, unsafe.Pointer(&code))
	}
}
