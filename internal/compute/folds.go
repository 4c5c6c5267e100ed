package compute

import (
	"encoding/binary"
	"math"
	"slices"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// A fold turns each line of a block into one float64.
type fold uint8

const (
	sumFold fold = iota
	dotFold
	productFold // of products that are rounded to F32, even if they are added in float64
	sizeFold    // of the magnitudes of products, or exactSums for any but a zero or an exact whole number
	bitsFold    // of integers alone
	maxFold
	minFold
)

// lanes is the count of partial sums along a line, on every tier.
const lanes = loop.Lanes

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

// A folder folds the blocks of one segment. Without a y, both are x.
type folder struct {
	fold
	dt         dtype.DType
	x, y       loop.Block
	sideBySide bool
	// room is a tile.
	room unsafe.Pointer
	// expectsInf is set if every sum of the last block was infinite or NaN, as is usual under a mask.
	expectsInf bool
}

// run gives the result of each line. Sums of F32 and narrower are kept in float32, unless they leave its range.
func (f *folder) run(out []float64) {
	out = out[:f.x.Count]
	switch {
	case f.fold >= maxFold && f.dt == dtype.F64:
		extremes[int64](f, out, &simd.MaxRows64, &simd.MaxColumns64, &simd.RanksToCodes64)
	case f.fold >= maxFold && f.dt == dtype.F32:
		extremes[int32](f, out, &simd.MaxRows32, &simd.MaxColumns32, &simd.RanksToCodes32)
	case f.fold >= maxFold:
		extremes[int16](f, out, &simd.MaxRows16, &simd.MaxColumns16, &simd.RanksToCodes16)
	case !f.sideBySide && (f.dt == dtype.F64 || f.x.N < lanes):
		f.inFloat64(out, func(int) bool { return true })
	case f.dt == dtype.F16 || f.dt == dtype.F64: // whose sums cannot leave the range, or have no wider one
		f.sum(out, f.fold, 1)
	default:
		f.sumInRange(out)
	}
}

// noOverflow scales the terms of a block so that their sum is infinite or NaN only if one of them is.
const noOverflow = 0x1p-20

// tinyProducts is the size below which a sum of products may have lost to underflow.
const tinyProducts = 0x1p-100

// exactSums is the size below which float32 adds whole numbers exactly.
const exactSums = 0x1p24

// sumInRange adds in float32, and again in float64 the lines for which that overflowed or lost products.
func (f *folder) sumInRange(out []float64) {
	if f.expectsInf {
		if f.sum(out, sumFold, noOverflow); !slices.ContainsFunc(out, isFinite) {
			return
		}
	}
	f.sum(out, f.fold, 1)
	var least uint64
	if f.fold == dotFold {
		least = math.Float64bits(tinyProducts) << 1
	}
	isTiny := func(line int) bool { return math.Float64bits(out[line])<<1 < least && !f.hasRowOfZeros(line) }
	infinite, tiny := 0, false
	for line, total := range out {
		switch size := math.Float64bits(total) << 1; {
		case size-least < 0x7ff<<53-least:
		case size >= least:
			infinite++
		default:
			tiny = tiny || isTiny(line)
		}
	}
	if f.expectsInf = f.fold == sumFold && infinite == len(out); infinite == 0 && !tiny {
		return
	}
	second := simd.Slice[float64](unsafe.Add(f.room, loop.TileBytes-8*loop.MaxLines), len(out))
	if f.fold == sumFold {
		f.sum(second, sumFold, noOverflow)
	} else if tiny {
		f.sum(second, sizeFold, 1)
	}
	f.inFloat64(out, func(line int) bool {
		switch {
		case f.fold == sumFold && !isFinite(second[line]):
			out[line] = second[line]
			return false
		case isTiny(line): // Zeros and small whole numbers have lost nothing.
			return second[line] >= exactSums
		}
		return !isFinite(out[line])
	})
}

// hasRowOfZeros is a quick look for the usual cause of a dot product of zero.
func (f *folder) hasRowOfZeros(line int) bool {
	isZero := func(b *loop.Block) bool {
		return !anyOrAll(simd.Slice[byte](b.At(f.dt, line*b.Pitch), b.N*f.dt.BitSize()/8), false)
	}
	return !f.sideBySide && (isZero(&f.x) || isZero(&f.y))
}

// inFloat64 adds the chosen lines term after term, in float64. It takes several at once, since each addition waits for the last.
func (f *folder) inFloat64(out []float64, isChosen func(line int) bool) {
	if f.sideBySide {
		f.columnsInFloat64(out, isChosen)
		return
	}
	const together, strip = 4, 512
	var lines [together]int
	terms, count := (*[together + 1][strip]float64)(f.room), 0
	flush := func() {
		var a, b, c, d float64
		for first := 0; first < f.x.N; first += strip {
			n, rows := min(strip, f.x.N-first), [together][]float64{}
			for k := range rows {
				if rows[k] = rows[0]; k < count {
					rows[k] = f.terms(terms[k][:n], terms[together][:n], lines[k], first)
				}
			}
			w, x, y, z := rows[0][:n], rows[1][:n], rows[2][:n], rows[3][:n]
			for i := range w {
				a, b, c, d = a+w[i], b+x[i], c+y[i], d+z[i]
			}
			if a != a && b != b && c != c && d != d { // Nothing changes a NaN.
				break
			}
		}
		for k, total := range []float64{a, b, c, d}[:count] {
			out[lines[k]] = total
		}
		count = 0
	}
	for line := range out {
		if isChosen(line) {
			if lines[count], count = line, count+1; count == together {
				flush()
			}
		}
	}
	if count > 0 {
		flush()
	}
}

func (f *folder) columnsInFloat64(out []float64, isChosen func(line int) bool) {
	room, isAdded := (*[3][loop.MaxLines]float64)(f.room), false
	totals := room[2][:len(out)]
	for line := range out {
		if !isChosen(line) {
			continue
		}
		if !isAdded {
			clear(totals)
			for row := range f.x.N {
				terms := f.terms(room[0][:len(out)], room[1][:len(out)], row, 0)
				simd.AddF64.Stage(addDoubles).Run(view.Pointer(totals), view.Pointer(totals), view.Pointer(terms), nil, len(out))
			}
		}
		out[line], isAdded = totals[line], true
	}
}

// terms returns some of those in a row of the blocks, as float64s. It may use room, and as much spare.
func (f *folder) terms(room, spare []float64, row, first int) []float64 {
	widened := func(room []float64, b *loop.Block) []float64 {
		values := b.At(f.dt, row*b.Pitch+first)
		if f.dt == dtype.F64 {
			return simd.Slice[float64](values, len(room))
		}
		toDoubles(room, values, f.dt)
		return room
	}
	x := widened(room, &f.x)
	if f.fold == sumFold {
		return x
	}
	simd.MulF64.Stage(multiplyDoubles).Run(view.Pointer(room), view.Pointer(x), view.Pointer(widened(spare, &f.y)), nil, len(room))
	for i := 0; i < len(room) && f.fold == productFold; i++ {
		room[i] = float64(float32(room[i]))
	}
	return room
}

func multiplyDoubles(out, first, second, _, _ unsafe.Pointer, n int) {
	results, x, y := operandsOf[float64, float64](out, first, second, n)
	for i := range results {
		results[i] = x[i] * y[i]
	}
}
