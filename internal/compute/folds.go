package compute

import (
	"encoding/binary"
	"math"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/cast"
	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/internal/simd"
)

// A fold turns each line of a block into one float64.
type fold uint8

const (
	sumFold fold = iota
	dotFold
	bitsFold // of integers alone
	maxFold
	minFold
)

// lanes is the count of partial sums along a line, on every tier.
const lanes = loop.Lanes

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
func (f fold) over(out []float64, dt dtype.DType, x, y *loop.Block, sideBySide bool) {
	out = out[:x.Count]
	inFloat64 := dt == dtype.F64 || !sideBySide && x.N < lanes
	switch {
	case inFloat64:
	case f < maxFold && sideBySide:
		f.sumColumns(out, dt, x, y)
	case f < maxFold:
		f.sumRows(out, dt, x, y)
	case dt == dtype.F32:
		extremes[int32](out, dt, &simd.MaxLanes32, maxLanes[int32], x, sideBySide, f == minFold)
	default:
		extremes[int16](out, dt, &simd.MaxLanes16, maxLanes[int16], x, sideBySide, f == minFold)
	}
	if !inFloat64 && (f >= maxFold || dt == dtype.F16) {
		return
	}
	for line, total := range out {
		switch {
		case !inFloat64 && !f.outOfRange(total):
		case sideBySide:
			out[line] = f.inFloat64(dt, x.At(dt, line), y.At(dt, line), x.N, x.Pitch, y.Pitch)
		default:
			out[line] = f.inFloat64(dt, x.At(dt, line*x.Pitch), y.At(dt, line*y.Pitch), x.N, 1, 1)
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

// laneSums is the state of a stage that adds terms to 32 float32s, each term to the next in turn.
type laneSums struct {
	simd.LaneSumParams
	fold fold
	dt   dtype.DType
}

func (s *laneSums) totals() *[lanes]float32 { return (*[lanes]float32)(unsafe.Pointer(&s.Totals)) }

func (s *laneSums) stage(f fold, dt dtype.DType) simd.Stage {
	s.fold, s.dt = f, dt
	k := byDType(dt, &simd.SumLanesF16, &simd.SumLanesBF16, &simd.SumLanesF32, nil)
	if f == dotFold {
		k = byDType(dt, &simd.DotLanesF16, &simd.DotLanesBF16, &simd.DotLanesF32, nil)
	}
	return k.Stage(&s.LaneSumParams, func(_, x, y, _, params unsafe.Pointer, n int) {
		s := (*laneSums)(params)
		for i := range n {
			s.totals()[i%lanes] += float32(s.fold.term(s.dt, x, y, i, i))
		}
	}).Padded() // zeros add nothing
}

// rowsAtOnce is how many lines are taken through each step, so that no step waits for the last one's stores.
const rowsAtOnce = 4

func (f fold) sumRows(out []float64, dt dtype.DType, x, y *loop.Block) {
	var sums [rowsAtOnce]laneSums
	var stages [rowsAtOnce]simd.Stage
	for i := range min(rowsAtOnce, len(out)) {
		stages[i] = sums[i].stage(f, dt)
	}
	for first := 0; first < len(out); first += rowsAtOnce {
		group := out[first:min(first+rowsAtOnce, len(out))]
		for line := range group {
			stages[line].Run(nil, x.At(dt, (first+line)*x.Pitch), y.At(dt, (first+line)*y.Pitch), nil, x.N)
		}
		for line := range group {
			t := sums[line].totals()
			quarter := func(i int) float64 { return float64((t[i] + t[i+8]) + (t[i+16] + t[i+24])) }
			group[line] = ((quarter(0) + quarter(1)) + (quarter(2) + quarter(3))) + ((quarter(4) + quarter(5)) + (quarter(6) + quarter(7)))
			*t = [lanes]float32{}
		}
	}
}

// groupAt returns the first column of the group of lanes that covers one. A tile
// has room after its last column. Elsewhere, the last group overlaps the one before.
func groupAt(b *loop.Block, column int) int { return max(min(column, b.Count-lanes), 0) }

// rowsFrom returns every step-th row of a block, from an element on.
func rowsFrom(b *loop.Block, dt dtype.DType, first, step int) simd.Rows {
	return simd.Rows{Data: b.At(dt, first), Stride: step * b.Pitch * dt.BitSize() / 8}
}

func (f fold) sumColumns(out []float64, dt dtype.DType, x, y *loop.Block) {
	var totals [loop.MaxLines]float32
	done := 0
	if add := byDType(dt, &simd.SumColumnsF16, &simd.SumColumnsBF16, &simd.SumColumnsF32, nil).Stage(nil); add.CanRun() && f == sumFold && x.Count >= 4*lanes {
		done = x.Count &^ (lanes - 1) // long rows are best read whole
		addRows(add, totals[:done], dt, x)
	}
	var sums laneSums
	for stage := sums.stage(f, dt); done < x.Count; done += lanes {
		first := groupAt(x, done)
		stage.RunRows(simd.Rows{}, rowsFrom(x, dt, first, 1), rowsFrom(y, dt, first, 1), lanes, x.N, false)
		*(*[lanes]float32)(totals[first:]), *sums.totals() = *sums.totals(), [lanes]float32{}
	}
	cast.Default(dtype.F64, dtype.F32).Convert(unsafe.Pointer(&out[0]), unsafe.Pointer(&totals), len(out), false)
}

// zeroRow stands in for the partner of an odd row.
var zeroRow [loop.MaxLines]float32

// addRows adds the rows of x to totals, two at a time and in order.
func addRows(add simd.Stage, totals []float32, dt dtype.DType, x *loop.Block) {
	sums, most := simd.Rows{Data: unsafe.Pointer(&totals[0])}, simd.MaxCallBytes/(len(totals)*dt.BitSize()/4)
	for row := 0; row+1 < x.N; row += 2 * most {
		add.RunRows(sums, rowsFrom(x, dt, row*x.Pitch, 2), rowsFrom(x, dt, (row+1)*x.Pitch, 2), len(totals), min((x.N-row)/2, most), false)
	}
	if x.N%2 != 0 {
		add.Run(sums.Data, x.At(dt, (x.N-1)*x.Pitch), unsafe.Pointer(&zeroRow), nil, len(totals))
	}
}

type rankType interface{ int16 | int32 }

// flipNegative turns a float's code into a number that compares as the float does, and back.
func flipNegative[Rank rankType](r Rank) Rank {
	signBit := 8*unsafe.Sizeof(r) - 1
	return r ^ (r >> signBit &^ (Rank(-1) << signBit))
}

// maxLanes is simd.MaxLanes16 and simd.MaxLanes32.
func maxLanes[Rank rankType](_, x, _, _, params unsafe.Pointer, n int) {
	p := (*simd.LaneMaxParams)(params)
	ranks := (*[lanes]Rank)(unsafe.Pointer(&p.Ranks))
	for i, code := range simd.Slice[Rank](x, n) {
		ranks[i%lanes] = max(ranks[i%lanes], flipNegative(code^Rank(p.Flip[0]))-Rank(p.NaNs[0]))
	}
}

// extremes has a stage find the largest ranks, and turns them back into values.
func extremes[Rank rankType](out []float64, dt dtype.DType, k *simd.With[simd.LaneMaxParams], portable simd.Loop, x *loop.Block, sideBySide, least bool) {
	bits := dt.BitSize()
	sign, flip, nans := Rank(-1)<<(bits-1), Rank(0), Rank(1)<<dt.Format().MantissaBits-1
	if least {
		flip = sign
	}
	lowest := [2]simd.Vector{simd.Splat(bits, uint64(sign)), simd.Splat(bits, uint64(sign))}
	state := simd.LaneMaxParams{Flip: simd.Splat(bits, uint64(flip)), NaNs: simd.Splat(bits, uint64(nans))}
	stage, ranks := k.Stage(&state, portable), (*[lanes]Rank)(unsafe.Pointer(&state.Ranks))
	if sideBySide {
		for column := 0; column < x.Count; column += lanes {
			first := groupAt(x, column)
			state.Ranks = lowest
			stage.RunRows(simd.Rows{}, rowsFrom(x, dt, first, 1), simd.Rows{}, lanes, x.N, false)
			for i, rank := range ranks {
				ranks[i] = flipNegative(rank+nans) ^ flip
			}
			cast.Default(dtype.F64, dt).Convert(unsafe.Pointer(&out[first]), unsafe.Pointer(ranks), min(lanes, x.Count), false)
		}
		return
	}
	for line := range out {
		state.Ranks = lowest
		stage.Run(nil, x.At(dt, line*x.Pitch), nil, nil, x.N)
		largest := sign
		for i := 0; i < lanes-7; i += 8 {
			largest = max(largest, max(max(ranks[i], ranks[i+1]), max(ranks[i+2], ranks[i+3])), max(max(ranks[i+4], ranks[i+5]), max(ranks[i+6], ranks[i+7])))
		}
		code := flipNegative(largest+nans) ^ flip
		out[line] = valueAt(dt, unsafe.Pointer(&code))
	}
}
