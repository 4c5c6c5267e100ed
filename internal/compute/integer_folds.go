package compute

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/internal/simd"
)

// These turn each line of a block of integers into one int64.

// An integerFolder has the blocks of one segment. Without a y, both are x.
type integerFolder struct {
	dt         dtype.DType
	x, y       loop.Block
	sideBySide bool
	// lanes is a tile, in which a kernel leaves a few registers for each row.
	lanes unsafe.Pointer
}

// A summation adds one kind of term, along rows or down columns.
type summation struct {
	rows, columns *simd.With[simd.IntegerSumParams]
	// rowsLoop adds the terms of each row from the first on.
	rowsLoop    func(out []int64, x, y loop.Block, first int, flip uint64)
	columnsLoop simd.Loop
	// flip makes signed elements unsigned, which adds bias to each term.
	flip, bias    uint64
	hasShortLanes bool
}

func signFlip(dt dtype.DType) uint64 { return uint64(bit(dt.IsSigned())) << (dt.BitSize() - 1) }

func sumsOf(dt dtype.DType) summation {
	return summation{
		rows:        byWidth(dt, &simd.IntSum8Rows, &simd.IntSum16Rows, &simd.IntSum32Rows, &simd.IntSum64Rows),
		columns:     byWidth(dt, &simd.IntSum8Columns, &simd.IntSum16Columns, &simd.IntSum32Columns, &simd.IntSum64Columns),
		rowsLoop:    byWidth(dt, sumRows[uint8], sumRows[uint16], sumRows[uint32], sumRows[uint64]),
		columnsLoop: byWidth(dt, sumColumns[uint8], sumColumns[uint16], sumColumns[uint32], sumColumns[uint64]),
		flip:        signFlip(dt), bias: signFlip(dt),
	}
}

// highSumsOf adds the top 32 bits of elements of 64.
func highSumsOf(dt dtype.DType) summation {
	return summation{
		rows: &simd.IntSumHighsRows, columns: &simd.IntSumHighsColumns, rowsLoop: sumHighsOfRows, columnsLoop: sumHighsOfColumns,
		flip: signFlip(dt), bias: signFlip(dt) >> 32,
	}
}

func dotsOf(dt dtype.DType) summation {
	switch dt {
	case dtype.I8:
		return summation{rows: &simd.IntDotI8Rows, columns: &simd.IntDotI8Columns, rowsLoop: dotRows[int8], columnsLoop: dotColumns[int8], hasShortLanes: true}
	case dtype.U8:
		return summation{rows: &simd.IntDotU8Rows, columns: &simd.IntDotU8Columns, rowsLoop: dotRows[uint8], columnsLoop: dotColumns[uint8], hasShortLanes: true}
	}
	return summation{rows: &simd.IntDot64Rows, columns: &simd.IntDot64Columns, rowsLoop: dotRows[int64], columnsLoop: dotColumns[int64]}
}

func (f *integerFolder) sum(out []int64, s summation) {
	for i := range out {
		out[i] = -int64(s.bias * uint64(f.x.N))
	}
	if f.sideBySide {
		downColumns(s.columns.Stage(&simd.IntegerSumParams{Flip: simd.Splat(64, s.flip)}, s.columnsLoop), unsafe.Pointer(&out[0]), f.dt, &f.x, &f.y)
		return
	}
	done := 0
	if simd.Enabled() && f.x.N >= s.rows.Step() {
		done = f.x.N &^ (s.rows.Step() - 1)
		f.alongRows(s.rows.Stage(&simd.IntegerSumParams{Flip: simd.Splat(f.dt.BitSize(), s.flip)}, nil), done, 1)
		if s.hasShortLanes {
			addLanes[int32](out, f.lanes)
		} else {
			addLanes[int64](out, f.lanes)
		}
	}
	if done < f.x.N {
		s.rowsLoop(out, f.x, f.y, done, s.flip)
	}
}

// alongRows runs a kernel that leaves so many registers for the first n elements of each row.
func (f *integerFolder) alongRows(s simd.Stage, n, registers int) {
	s.RunRows(simd.Rows{Data: f.lanes, Stride: registers * simd.VectorBytes()}, rowsFrom(&f.x, f.dt, 0, 1), rowsFrom(&f.y, f.dt, 0, 1), n, f.x.Count, false)
}

// addLanes adds the lanes of a register to each result.
func addLanes[Lane int32 | int64](out []int64, registers unsafe.Pointer) {
	n := simd.VectorBytes() / int(unsafe.Sizeof(Lane(0)))
	pairs := simd.Slice[[2]Lane](registers, n/2*len(out))
	for line, total := range out {
		for _, pair := range pairs[line*(n/2):][:n/2] {
			total += int64(pair[0]) + int64(pair[1])
		}
		out[line] = total
	}
}

// downColumns runs a stage on each row of x and y, with one destination for all.
func downColumns(s simd.Stage, results unsafe.Pointer, dt dtype.DType, x, y *loop.Block) {
	most := simd.MaxCallBytes / (x.Count * dt.BitSize() / 8)
	for row := 0; row < x.N; row += most {
		s.RunRows(simd.Rows{Data: results}, rowsFrom(x, dt, row*x.Pitch, 1), rowsFrom(y, dt, row*y.Pitch, 1), x.Count, min(x.N-row, most), false)
	}
}

func sumRows[T uint8 | code](out []int64, b, _ loop.Block, first int, flip uint64) {
	for line, total := range out {
		for _, x := range rowOf[T](&b, line)[first:] {
			total += int64(x ^ T(flip))
		}
		out[line] = total
	}
}

func sumColumns[T uint8 | code](out, first, _, _, params unsafe.Pointer, n int) {
	flip, totals := T((*simd.IntegerSumParams)(params).Flip[0]), simd.Slice[uint64](out, n)
	for i, x := range simd.Slice[T](first, n) {
		totals[i] += uint64(x ^ flip)
	}
}

func sumHighsOfRows(out []int64, b, _ loop.Block, first int, flip uint64) {
	for line, total := range out {
		for _, x := range rowOf[uint64](&b, line)[first:] {
			total += int64((x ^ flip) >> 32)
		}
		out[line] = total
	}
}

func sumHighsOfColumns(out, first, _, _, params unsafe.Pointer, n int) {
	flip, totals := (*simd.IntegerSumParams)(params).Flip[0], simd.Slice[uint64](out, n)
	for i, x := range simd.Slice[uint64](first, n) {
		totals[i] += (x ^ flip) >> 32
	}
}

func dotRows[T int8 | uint8 | int64](out []int64, a, b loop.Block, first int, _ uint64) {
	for line, total := range out {
		y := rowOf[T](&b, line)[first:]
		for i, x := range rowOf[T](&a, line)[first:][:len(y)] {
			total += int64(x) * int64(y[i])
		}
		out[line] = total
	}
}

func dotColumns[T int8 | uint8 | int64](out, first, second, _, _ unsafe.Pointer, n int) {
	totals, x, y := operandsOf[int64, T](out, first, second, n)
	for i := range totals {
		totals[i] += int64(x[i]) * int64(y[i])
	}
}

// findRanks gives the largest rank of each line: an element XORed with its [orderFlip], as a
// signed integer. If there is room in indices, it gives the first place of that too.
func (f *integerFolder) findRanks(ranks, indices []int64, least bool) {
	switch flip := orderFlip(f.dt, least); {
	case f.dt == dtype.Bool && !f.sideBySide:
		for line := range ranks {
			ranks[line] = int64(bit(anyOrAll(rowOf[byte](&f.x, line), least))) ^ flip
		}
	case f.dt.BitSize() == 8:
		largestRanks(ranks, indices, f, int8(flip))
	case f.dt.BitSize() == 16:
		largestRanks(ranks, indices, f, int16(flip))
	case f.dt.BitSize() == 32:
		largestRanks(ranks, indices, f, int32(flip))
	default:
		largestRanks(ranks, indices, f, flip)
	}
}

// noTruths is as long as any segment.
var noTruths [loop.TileBytes]byte

// anyOrAll stops at the first byte that decides it.
func anyOrAll(line []byte, all bool) bool {
	if all {
		return bytes.IndexByte(line, 0) < 0
	}
	return !bytes.Equal(line, noTruths[:len(line)])
}

func largestRanks[T signed](ranks, indices []int64, f *integerFolder, flip T) {
	const shortestForIndex = 32 // Below this, one pass in Go beats the second look that a kernel needs.
	x, width := &f.x, f.dt.BitSize()
	k := byWidth(f.dt, &simd.IntMaxRows8, &simd.IntMaxRows16, &simd.IntMaxRows32, &simd.IntMaxRows64)
	if x.N < 2*k.Step() {
		k = byWidth(f.dt, &simd.IntMaxShortRows8, &simd.IntMaxShortRows16, &simd.IntMaxShortRows32, &simd.IntMaxShortRows64)
	}
	switch {
	case f.sideBySide:
		extremes, soFar := simd.Slice[T](f.lanes, x.Count), loop.Block{Data: f.lanes}
		copy(extremes, simd.Slice[T](x.Data, x.Count))
		downColumns(largerInteger(f.dt, &simd.OrderParams{Flip: simd.Splat(width, uint64(flip))}), f.lanes, f.dt, x, &soFar)
		for i, extreme := range extremes {
			ranks[i] = int64(extreme ^ flip)
		}
		if len(indices) > 0 {
			findInColumns(indices, f.dt, x, f.lanes, unsafe.Add(f.lanes, loop.TileBytes/2))
		}
	case !simd.Enabled() || x.N < k.Step() || len(indices) > 0 && x.N < shortestForIndex:
		scanRanks(ranks, indices, x, flip)
	default:
		p, registers := simd.IntegerMaxParams{Ranks: simd.Splat(width, signCode(f.dt)), Flip: simd.Splat(width, uint64(flip))}, 3
		if width == 8 {
			registers = 1
		}
		f.alongRows(k.Stage(&p, nil), x.N, registers)
		n := simd.VectorBytes() / 8
		results := loop.Block{Data: f.lanes, N: n * registers, Pitch: n * registers}
		for line := range ranks {
			largest := int64(math.MinInt64)
			for _, rank := range rowOf[int64](&results, line)[results.N-n:] {
				largest = max(largest, rank)
			}
			ranks[line] = largest >> (64 - 8*unsafe.Sizeof(flip))
		}
		findIndices(indices, ranks, x, &results, k.Step(), flip)
	}
}

func rowOf[T any](b *loop.Block, line int) []T {
	return unsafe.Slice((*T)(unsafe.Add(b.Data, line*b.Pitch*int(unsafe.Sizeof(*new(T))))), b.N)
}

// scanRanks is for rows without a kernel.
func scanRanks[T signed](ranks, indices []int64, x *loop.Block, flip T) {
	for line := range ranks {
		largest, index := int64(math.MinInt64), 0
		for i, element := range rowOf[T](x, line) {
			if rank := int64(element ^ flip); rank > largest {
				largest, index = rank, i
			}
		}
		if ranks[line] = largest; line < len(indices) {
			indices[line] = int64(index)
		}
	}
}

// findIndices looks for each row's largest rank from the step that the kernel first saw it in.
func findIndices[T signed](indices, ranks []int64, x, results *loop.Block, step int, flip T) {
	spare := 64 - 8*unsafe.Sizeof(flip)
	for line := range indices {
		wanted := T(ranks[line]) ^ flip
		if unsafe.Sizeof(flip) == 1 {
			indices[line] = int64(bytes.IndexByte(rowOf[byte](x, line), byte(wanted)))
			continue
		}
		lanes, earliest := rowOf[int64](results, line), uint64(math.MaxUint64)
		for i, rank := range lanes[len(lanes)/3*2:] {
			earliest = min(earliest, uint64(lanes[i])|-uint64(bit(rank>>spare != ranks[line])))
		}
		first := min(int(earliest>>spare)*step, x.N-step) // The last step ends with the row.
		indices[line] = int64(first + slices.Index(rowOf[T](x, line)[first:], wanted))
	}
}

// countDifferingBits takes rows. An element of under a byte has been extended to one, and only its own bits count.
func (f *integerFolder) countDifferingBits(out []int64, ownBits int) {
	size, mask := f.x.N*f.dt.BitSize()/8, simd.Splat(8, 1<<min(ownBits, 8)-1)[0]
	x, y := rowsFrom(&f.x, f.dt, 0, 1), rowsFrom(&f.y, f.dt, 0, 1)
	for line := range out {
		out[line] = differingBits(simd.Slice[byte](unsafe.Add(x.Data, line*x.Stride), size), simd.Slice[byte](unsafe.Add(y.Data, line*y.Stride), size), mask)
	}
}

func differingBits(x, y []byte, mask uint64) int64 {
	count, i := 0, 0
	word := func(a, b []byte) int {
		return bits.OnesCount64((binary.LittleEndian.Uint64(a) ^ binary.LittleEndian.Uint64(b)) & mask)
	}
	for ; i+32 <= len(x); i += 32 {
		a, b := (*[32]byte)(x[i:i+32]), (*[32]byte)(y[i:i+32])
		count += word(a[:], b[:]) + word(a[8:], b[8:]) + word(a[16:], b[16:]) + word(a[24:], b[24:])
	}
	for ; i+8 <= len(x); i += 8 {
		count += word(x[i:i+8], y[i:i+8])
	}
	for ; i < len(x); i++ {
		count += bits.OnesCount8((x[i] ^ y[i]) & byte(mask))
	}
	return int64(count)
}
