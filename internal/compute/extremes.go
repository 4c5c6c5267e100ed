package compute

import (
	"bytes"
	"math"
	"slices"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/cast"
	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/internal/simd"
)

// The largest and least floats of each line, and their places. A rank is a float's
// code, changed so that the one which is wanted is the largest integer, and a NaN larger still.

type rankType interface{ int16 | int32 | int64 }

// flipNegative turns a float's code into a number that compares as the float does, and back.
func flipNegative[Rank rankType](r Rank) Rank {
	signBit := 8*unsafe.Sizeof(r) - 1
	return r ^ (r >> signBit &^ (Rank(-1) << signBit))
}

// extremes leaves the codes of its results at the start of the folder's room too.
func extremes[Rank rankType](f *folder, out []float64, rows, columns, toCodes *simd.With[simd.LaneMaxParams]) {
	x, bits := &f.x, f.dt.BitSize()
	lowest, flip, nans := Rank(-1)<<(bits-1), Rank(0), Rank(1)<<f.dt.Format().MantissaBits-1
	if f.fold == minFold {
		flip = lowest
	}
	params := simd.LaneMaxParams{Ranks: simd.Splat(bits, uint64(lowest)), Flip: simd.Splat(bits, uint64(flip)), NaNs: simd.Splat(bits, uint64(nans))}
	ranks := simd.Slice[Rank](f.room, max(x.Count, lanes))
	switch registers := unsafe.Add(f.room, 8*loop.MaxLines); {
	case f.sideBySide:
		ranks[0] = lowest
		for n := 1; n < len(ranks); n *= 2 {
			copy(ranks[n:], ranks[:n])
		}
		stage := columns.Stage(&params, maxColumns[Rank])
		// The two rows of a step overlap if their count is odd, which does no harm.
		half := loop.Block{Data: x.Data, Count: len(ranks), N: (x.N + 1) / 2, Pitch: x.Pitch}
		rest := loop.Block{Data: x.At(f.dt, x.N/2*x.Pitch), Pitch: x.Pitch}
		downColumns(stage, f.room, f.dt, &half, &rest)
	case simd.Enabled() && x.N >= lanes:
		n := simd.VectorBytes() * 8 / bits
		rows.Stage(&params, nil).RunRows(simd.Rows{Data: registers, Stride: simd.VectorBytes()}, rowsFrom(x, f.dt, 0, 1), simd.Rows{}, x.N, x.Count, false)
		for line, pairs := 0, simd.Slice[[2]Rank](registers, n/2*x.Count); line < x.Count; line++ {
			even, odd := lowest, lowest
			for _, pair := range pairs[line*n/2:][:n/2] {
				even, odd = max(even, pair[0]), max(odd, pair[1])
			}
			ranks[line] = max(even, odd)
		}
	default:
		for line := range x.Count {
			largest := lowest
			for _, code := range rowOf[Rank](x, line) {
				largest = max(largest, flipNegative(code^flip)-nans)
			}
			ranks[line] = largest
		}
	}
	toCodes.Stage(&params, ranksToCodes[Rank]).Run(f.room, f.room, nil, nil, x.Count)
	toDoubles(out, f.room, f.dt)
}

// toDoubles widens dense floats.
func toDoubles(out []float64, values unsafe.Pointer, dt dtype.DType) {
	const few = 8 // for which a loop beats a call of the cast
	if len(out) > few {
		cast.Default(dtype.F64, dt).Convert(unsafe.Pointer(&out[0]), values, len(out), false)
		return
	}
	for i, size := 0, dt.BitSize()/8; i < len(out); i++ {
		out[i] = valueAt(dt, unsafe.Add(values, i*size))
	}
}

func ranksToCodes[Rank rankType](ranks, _, _, _, params unsafe.Pointer, n int) {
	p, codes := (*simd.LaneMaxParams)(params), simd.Slice[Rank](ranks, n)
	for i, rank := range codes {
		codes[i] = flipNegative(rank+Rank(p.NaNs[0])) ^ Rank(p.Flip[0])
	}
}

func maxColumns[Rank rankType](out, first, second, _, params unsafe.Pointer, n int) {
	p := (*simd.LaneMaxParams)(params)
	flip, nans := Rank(p.Flip[0]), Rank(p.NaNs[0])
	ranks, x, y := operandsOf[Rank, Rank](out, first, second, n)
	for i := range ranks {
		ranks[i] = max(ranks[i], flipNegative(x[i]^flip)-nans, flipNegative(y[i]^flip)-nans)
	}
}

// findInColumns gives the first row in which each column of floats or integers equals its wanted code, or is NaN.
// Going up from the last row, a count that starts again at each match ends as the place of the first.
func findInColumns(places []int64, dt dtype.DType, x *loop.Block, wanted, room unsafe.Pointer) {
	bits, magnitude, inf := dt.BitSize(), uint64(math.MaxUint64), signCode(dt)-1
	if dt.IsFloat() {
		magnitude, inf = signCode(dt)-1, infCode(dt)
	}
	stage := byWidth(dt, nil, &simd.CountToMatch16, &simd.CountToMatch32, &simd.CountToMatch64).Stage(
		&simd.MatchParams{Magnitude: simd.Splat(bits, magnitude), Inf: simd.Splat(bits, inf)},
		byWidth(dt, nil, countToMatch[int16], countToMatch[int32], countToMatch[int64]))
	inGroups(x.Count, room, bits/8, func(counts unsafe.Pointer, first, n int) {
		upward := loop.Block{Data: x.At(dt, (x.N-1)*x.Pitch+first), Count: n, N: x.N, Pitch: -x.Pitch}
		downColumns(stage, counts, dt, &upward, &loop.Block{Data: unsafe.Add(wanted, first*bits/8)})
	})
	cast.Default(dtype.I64, byWidth(dt, 0, dtype.I16, dtype.I32, dtype.I64)).Convert(unsafe.Pointer(&places[0]), room, len(places), false)
}

func countToMatch[T rankType](out, first, second, _, params unsafe.Pointer, n int) {
	p := (*simd.MatchParams)(params)
	magnitude, inf := T(p.Magnitude[0]), T(p.Inf[0])
	counts, x, wanted := operandsOf[T, T](out, first, second, n)
	for i := range counts {
		if counts[i]++; x[i] == wanted[i] || (x[i]|wanted[i])&magnitude == 0 || x[i]&magnitude > inf {
			counts[i] = 0
		}
	}
}

// indexOf finds the first of n elements that equals a value that is among them, or is NaN as that is.
func indexOf(dt dtype.DType, data unsafe.Pointer, n int, value float64) int {
	switch dt {
	case dtype.F64:
		return indexOfCode(&simd.Matches64, dt, simd.Slice[uint64](data, n), math.Float64bits(value))
	case dtype.F32:
		return indexOfCode(&simd.Matches32, dt, simd.Slice[uint32](data, n), math.Float32bits(float32(value)))
	case dtype.F16:
		return indexOfCode(&simd.Matches16, dt, simd.Slice[uint16](data, n), dtype.NewFloat16(float32(value)).Bits())
	}
	return indexOfCode(&simd.Matches16, dt, simd.Slice[uint16](data, n), dtype.NewBFloat16(float32(value)).Bits())
}

func indexOfCode[T code](k *simd.With[simd.ValueParams], dt dtype.DType, line []T, wanted T) int {
	magnitude, inf := ^T(0)>>1, T(infCode(dt))
	switch {
	case wanted&magnitude == 0: // More than one code would do.
		return slices.IndexFunc(line, func(x T) bool { return x&magnitude == 0 })
	case wanted&magnitude > inf:
		return slices.IndexFunc(line, func(x T) bool { return x&magnitude > inf })
	}
	return firstMatch(k, line, wanted)
}

// firstMatch finds a code that is in the line.
func firstMatch[T code](k *simd.With[simd.ValueParams], line []T, wanted T) int {
	const strip, shortest = 256, 64
	first := 0
	if simd.Enabled() && len(line) >= shortest {
		var marks [strip]byte
		stage := k.Stage(&simd.ValueParams{Value: simd.Splat(8*int(unsafe.Sizeof(wanted)), uint64(wanted))}, nil)
		for len(line)-first >= shortest {
			n := min(strip, len(line)-first)
			stage.Run(unsafe.Pointer(&marks), unsafe.Pointer(&line[first]), nil, nil, n)
			if i := bytes.IndexByte(marks[:n], 0xff); i >= 0 {
				return first + i
			}
			first += n
		}
	}
	return first + slices.Index(line[first:], wanted)
}
