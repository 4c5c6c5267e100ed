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

// A summation adds one kind of term, along a row or down columns.
type summation struct {
	row, columns         *simd.With[simd.IntegerSumParams]
	rowLoop, columnsLoop simd.Loop
	// flip makes signed elements unsigned, which adds bias to each term.
	flip, bias uint64
}

func signFlip(dt dtype.DType) uint64 { return uint64(bit(dt.IsSigned())) << (dt.BitSize() - 1) }

func sumsOf(dt dtype.DType) summation {
	return summation{
		byWidth(dt, &simd.IntSum8Row, &simd.IntSum16Row, &simd.IntSum32Row, &simd.IntSum64Row),
		byWidth(dt, &simd.IntSum8Columns, &simd.IntSum16Columns, &simd.IntSum32Columns, &simd.IntSum64Columns),
		byWidth(dt, sumRow[uint8], sumRow[uint16], sumRow[uint32], sumRow[uint64]),
		byWidth(dt, sumColumns[uint8], sumColumns[uint16], sumColumns[uint32], sumColumns[uint64]),
		signFlip(dt), signFlip(dt),
	}
}

// highSumsOf adds the top 32 bits of elements of 64.
func highSumsOf(dt dtype.DType) summation {
	return summation{&simd.IntSumHighsRow, &simd.IntSumHighsColumns, sumHighsRow, sumHighsColumns, signFlip(dt), signFlip(dt) >> 32}
}

func dotsOf(dt dtype.DType) summation {
	switch dt {
	case dtype.I8:
		return summation{&simd.IntDotI8Row, &simd.IntDotI8Columns, dotRow[int8], dotColumns[int8], 0, 0}
	case dtype.U8:
		return summation{&simd.IntDotU8Row, &simd.IntDotU8Columns, dotRow[uint8], dotColumns[uint8], 0, 0}
	}
	return summation{&simd.IntDot64Row, &simd.IntDot64Columns, dotRow[int64], dotColumns[int64], 0, 0}
}

func (s summation) over(out []int64, dt dtype.DType, x, y *loop.Block, sideBySide bool) {
	p, bias := simd.IntegerSumParams{Flip: simd.Splat(dt.BitSize(), s.flip)}, s.bias*uint64(x.N)
	if sideBySide {
		p.Flip = simd.Splat(64, s.flip)
		for i := range out {
			out[i] = -int64(bias)
		}
		downColumns(s.columns.Stage(&p, s.columnsLoop), unsafe.Pointer(&out[0]), dt, x, y)
		return
	}
	// The lanes are never cleared, since a kernel is slow to load what Go has just stored.
	stage, before := s.row.Stage(&p, s.rowLoop), uint64(0)
	for line := range out {
		stage.Run(nil, x.At(dt, line*x.Pitch), y.At(dt, line*y.Pitch), nil, x.N)
		t := &p.Totals
		total := t[0] + t[1] + t[2] + t[3] + t[4] + t[5] + t[6] + t[7]
		out[line], before = int64(total-before-bias), total
	}
}

// downColumns runs a stage on each row of x and y, with one destination for all.
func downColumns(s simd.Stage, results unsafe.Pointer, dt dtype.DType, x, y *loop.Block) {
	most := simd.MaxCallBytes / (x.Count * dt.BitSize() / 8)
	for row := 0; row < x.N; row += most {
		s.RunRows(simd.Rows{Data: results}, rowsFrom(x, dt, row*x.Pitch, 1), rowsFrom(y, dt, row*y.Pitch, 1), x.Count, min(x.N-row, most), false)
	}
}

func sumRow[T uint8 | code](_, first, _, _, params unsafe.Pointer, n int) {
	p := (*simd.IntegerSumParams)(params)
	flip, total := T(p.Flip[0]), p.Totals[0]
	for _, x := range simd.Slice[T](first, n) {
		total += uint64(x ^ flip)
	}
	p.Totals[0] = total
}

func sumColumns[T uint8 | code](out, first, _, _, params unsafe.Pointer, n int) {
	flip, totals := T((*simd.IntegerSumParams)(params).Flip[0]), simd.Slice[uint64](out, n)
	for i, x := range simd.Slice[T](first, n) {
		totals[i] += uint64(x ^ flip)
	}
}

func sumHighsRow(_, first, _, _, params unsafe.Pointer, n int) {
	p := (*simd.IntegerSumParams)(params)
	flip, total := p.Flip[0], p.Totals[0]
	for _, x := range simd.Slice[uint64](first, n) {
		total += (x ^ flip) >> 32
	}
	p.Totals[0] = total
}

func sumHighsColumns(out, first, _, _, params unsafe.Pointer, n int) {
	flip, totals := (*simd.IntegerSumParams)(params).Flip[0], simd.Slice[uint64](out, n)
	for i, x := range simd.Slice[uint64](first, n) {
		totals[i] += (x ^ flip) >> 32
	}
}

func dotRow[T int8 | uint8 | int64](_, first, second, _, params unsafe.Pointer, n int) {
	y, total := simd.Slice[T](second, n), int64(0)
	for i, x := range simd.Slice[T](first, n) {
		total += int64(x) * int64(y[i])
	}
	(*simd.IntegerSumParams)(params).Totals[0] += uint64(total)
}

func dotColumns[T int8 | uint8 | int64](out, first, second, _, _ unsafe.Pointer, n int) {
	totals, x, y := operandsOf[int64, T](out, first, second, n)
	for i := range totals {
		totals[i] += int64(x[i]) * int64(y[i])
	}
}

// findRanks gives the largest rank of each line: an element XORed with its [orderFlip], as a
// signed integer. If there is room in indices, which is only for rows, it gives the first place of that too.
func findRanks(ranks, indices []int64, dt dtype.DType, f fold, x *loop.Block, sideBySide bool) {
	flip := orderFlip(dt, f == minFold)
	switch {
	case dt == dtype.Bool && !sideBySide:
		for line := range ranks {
			ranks[line] = int64(bit(anyOrAll(simd.Slice[byte](x.At(dt, line*x.Pitch), x.N), f))) ^ flip
		}
	case dt.BitSize() == 8:
		largestRanks(ranks, indices, dt, &simd.IntMaxRow8, int8(flip), x, sideBySide)
	case dt.BitSize() == 16:
		largestRanks(ranks, indices, dt, &simd.IntMaxRow16, int16(flip), x, sideBySide)
	case dt.BitSize() == 32:
		largestRanks(ranks, indices, dt, &simd.IntMaxRow32, int32(flip), x, sideBySide)
	default:
		largestRanks(ranks, indices, dt, &simd.IntMaxRow64, flip, x, sideBySide)
	}
}

// noTruths is as long as any segment.
var noTruths [loop.TileBytes]byte

// anyOrAll stops at the first byte that decides it.
func anyOrAll(line []byte, f fold) bool {
	if f == minFold {
		return bytes.IndexByte(line, 0) < 0
	}
	return !bytes.Equal(line, noTruths[:len(line)])
}

func largestRanks[T signed](ranks, indices []int64, dt dtype.DType, k *simd.With[simd.IntegerMaxParams], flip T, x *loop.Block, sideBySide bool) {
	switch {
	case sideBySide:
		var extremes [loop.MaxLines]T
		copy(extremes[:], simd.Slice[T](x.Data, x.Count))
		soFar := loop.Block{Data: unsafe.Pointer(&extremes)}
		downColumns(largerInteger(dt, &simd.OrderParams{Flip: simd.Splat(dt.BitSize(), uint64(flip))}), soFar.Data, dt, x, &soFar)
		for i := range ranks {
			ranks[i] = int64(extremes[i] ^ flip)
		}
	case !simd.Enabled() || x.N < k.Step():
		for line := range ranks {
			rank, index := largestRank(rowOf[T](x, line), flip)
			if ranks[line] = rank; len(indices) > 0 {
				indices[line] = int64(index)
			}
		}
	default:
		largestRanksOfRows(ranks, indices, k, flip, x)
	}
}

func rowOf[T any](b *loop.Block, line int) []T {
	return unsafe.Slice((*T)(unsafe.Add(b.Data, line*b.Pitch*int(unsafe.Sizeof(*new(T))))), b.N)
}

func largestRank[T signed](row []T, flip T) (largest int64, index int) {
	largest = int64(row[0] ^ flip)
	for i, x := range row {
		if rank := int64(x ^ flip); rank > largest {
			largest, index = rank, i
		}
	}
	return largest, index
}

func largestRanksOfRows[T signed](ranks, indices []int64, k *simd.With[simd.IntegerMaxParams], flip T, x *loop.Block) {
	width := 8 * int(unsafe.Sizeof(flip))
	fresh := simd.IntegerMaxParams{Ranks: simd.Splat(width, 1<<(width-1)), Flip: simd.Splat(width, uint64(flip))}
	// A kernel is slow to load what Go has just stored, so each row's state is made ready a row ahead.
	states := [2]simd.IntegerMaxParams{fresh, fresh}
	for line := range ranks {
		p, row := &states[line&1], rowOf[T](x, line)
		k.Stage(p, nil).Run(nil, unsafe.Pointer(&row[0]), nil, nil, len(row))
		lanes, largest := simd.Lanes[int64](&p.Ranks), int64(math.MinInt64)
		for _, rank := range lanes {
			largest = max(largest, rank)
		}
		switch ranks[line] = largest >> (64 - width); {
		case len(indices) == 0:
		case width == 8:
			indices[line] = int64(bytes.IndexByte(rowOf[byte](x, line), byte(T(ranks[line])^flip)))
		default:
			step := uint64(math.MaxUint64)
			for i, rank := range lanes {
				step = min(step, p.Firsts[i]|-uint64(bit((rank^largest)>>(64-width) != 0)))
			}
			first := min(int(step>>(64-width))*k.Step(), len(row)-k.Step()) // The last step ends with the row.
			indices[line] = int64(first + slices.Index(row[first:], T(ranks[line])^flip))
		}
		p.Ranks, p.Firsts, p.Steps = fresh.Ranks, fresh.Firsts, fresh.Steps
	}
}

// countDifferingBits takes rows. An element of under a byte has been extended to one, and only its own bits count.
func countDifferingBits(out []int64, dt dtype.DType, ownBits int, x, y *loop.Block) {
	size, mask := x.N*dt.BitSize()/8, simd.Splat(8, 1<<min(ownBits, 8)-1)[0]
	for line := range out {
		out[line] = differingBits(simd.Slice[byte](x.At(dt, line*x.Pitch), size), simd.Slice[byte](y.At(dt, line*y.Pitch), size), mask)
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
