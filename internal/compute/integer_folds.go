package compute

import (
	"bytes"
	"encoding/binary"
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
	row, columns         *simd.With[simd.IntegerFoldParams]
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
	p, bias := simd.IntegerFoldParams{Flip: simd.Splat(dt.BitSize(), s.flip)}, s.bias*uint64(x.N)
	if sideBySide {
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
		t := &p.Result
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
	p := (*simd.IntegerFoldParams)(params)
	flip, total := T(p.Flip[0]), p.Result[0]
	for _, x := range simd.Slice[T](first, n) {
		total += uint64(x ^ flip)
	}
	p.Result[0] = total
}

func sumColumns[T uint8 | code](out, first, _, _, params unsafe.Pointer, n int) {
	flip, totals := T((*simd.IntegerFoldParams)(params).Flip[0]), simd.Slice[uint64](out, n)
	for i, x := range simd.Slice[T](first, n) {
		totals[i] += uint64(x ^ flip)
	}
}

func sumHighsRow(_, first, _, _, params unsafe.Pointer, n int) {
	p := (*simd.IntegerFoldParams)(params)
	flip, total := p.Flip[0], p.Result[0]
	for _, x := range simd.Slice[uint64](first, n) {
		total += (x ^ flip) >> 32
	}
	p.Result[0] = total
}

func sumHighsColumns(out, first, _, _, params unsafe.Pointer, n int) {
	flip, totals := (*simd.IntegerFoldParams)(params).Flip[0], simd.Slice[uint64](out, n)
	for i, x := range simd.Slice[uint64](first, n) {
		totals[i] += (x ^ flip) >> 32
	}
}

func dotRow[T int8 | uint8 | int64](_, first, second, _, params unsafe.Pointer, n int) {
	y, total := simd.Slice[T](second, n), int64(0)
	for i, x := range simd.Slice[T](first, n) {
		total += int64(x) * int64(y[i])
	}
	(*simd.IntegerFoldParams)(params).Result[0] += uint64(total)
}

func dotColumns[T int8 | uint8 | int64](out, first, second, _, _ unsafe.Pointer, n int) {
	totals, x, y := operandsOf[int64, T](out, first, second, n)
	for i := range totals {
		totals[i] += int64(x[i]) * int64(y[i])
	}
}

// findRanks gives the largest rank of each line. A rank is an element XORed with its [orderFlip], as a signed integer.
func findRanks(out []int64, dt dtype.DType, f fold, x *loop.Block, sideBySide bool) {
	flip := orderFlip(dt, f == minFold)
	switch {
	case dt == dtype.Bool && !sideBySide:
		for line := range out {
			out[line] = int64(bit(anyOrAll(simd.Slice[byte](x.At(dt, line*x.Pitch), x.N), f))) ^ flip
		}
	case dt.BitSize() == 8:
		largestRanks(out, dt, &simd.IntMaxRow8, int8(flip), x, sideBySide)
	case dt.BitSize() == 16:
		largestRanks(out, dt, &simd.IntMaxRow16, int16(flip), x, sideBySide)
	case dt.BitSize() == 32:
		largestRanks(out, dt, &simd.IntMaxRow32, int32(flip), x, sideBySide)
	default:
		largestRanks(out, dt, &simd.IntMaxRow64, flip, x, sideBySide)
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

func largestRanks[T signed](out []int64, dt dtype.DType, k *simd.With[simd.IntegerFoldParams], flip T, x *loop.Block, sideBySide bool) {
	width := dt.BitSize()
	flips := simd.Splat(width, uint64(flip))
	switch {
	case sideBySide:
		var extremes [loop.MaxLines]T
		copy(extremes[:], simd.Slice[T](x.Data, x.Count))
		sofar := loop.Block{Data: unsafe.Pointer(&extremes)}
		downColumns(largerInteger(dt, &simd.OrderParams{Flip: flips}), sofar.Data, dt, x, &sofar)
		for i := range out {
			out[i] = int64(extremes[i] ^ flip)
		}
	case !simd.Enabled() || x.N < k.Step():
		for line := range out {
			out[line] = largestRank(simd.Slice[T](x.At(dt, line*x.Pitch), x.N), flip)
		}
	default:
		p, lowest := simd.IntegerFoldParams{Flip: flips}, simd.Splat(width, signCode(dt))
		stage, t := k.Stage(&p, nil), (*[8]int64)(unsafe.Pointer(&p.Result))
		for line := range out {
			p.Result = lowest
			stage.Run(nil, x.At(dt, line*x.Pitch), nil, nil, x.N)
			out[line] = max(t[0], t[1], t[2], t[3], t[4], t[5], t[6], t[7]) >> (64 - width)
		}
	}
}

func largestRank[T signed](line []T, flip T) int64 {
	largest := int64(line[0] ^ flip)
	for _, x := range line {
		largest = max(largest, int64(x^flip))
	}
	return largest
}

// indexOfCode finds the first of n elements with the low bits of a code, which must be among them.
func indexOfCode(dt dtype.DType, data unsafe.Pointer, n int, wanted uint64) int {
	switch dt.BitSize() {
	case 8:
		return bytes.IndexByte(simd.Slice[byte](data, n), byte(wanted))
	case 16:
		return firstMatch(&simd.Matches16, simd.Slice[uint16](data, n), uint16(wanted))
	case 32:
		return firstMatch(&simd.Matches32, simd.Slice[uint32](data, n), uint32(wanted))
	}
	return firstMatch(&simd.Matches64, simd.Slice[uint64](data, n), wanted)
}

func firstMatch[T code](k *simd.With[simd.ValueParams], line []T, wanted T) int {
	const strip, shortest = 256, 64
	first := 0
	if simd.Enabled() && len(line) >= shortest {
		var marks [strip]byte
		stage := k.Stage(&simd.ValueParams{Value: simd.Splat(8*int(unsafe.Sizeof(wanted)), uint64(wanted))}, nil)
		for n := 0; len(line)-first >= shortest; first += n {
			n = min(strip, len(line)-first)
			stage.Run(unsafe.Pointer(&marks), unsafe.Pointer(&line[first]), nil, nil, n)
			if i := bytes.IndexByte(marks[:n], 0xff); i >= 0 {
				return first + i
			}
		}
	}
	return first + slices.Index(line[first:], wanted)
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
