package pick

import (
	"encoding/binary"
	"math/bits"
	"sync"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/internal/view"
)

const (
	// MaxMask is the most Bools in one mask, so that a list of its positions fits a tile with room to spare.
	MaxMask = 1 << 14
	// PositionRoom is the length of the list that [Positions] needs.
	PositionRoom = MaxMask + 8
)

// Mark packs Bools, which are not empty, into just enough words, lowest bit first. It returns how many are true.
func Mark(words []uint64, bools []byte) (count int) {
	words[len(words)-1] = 0
	LowFirst.Pack(view.Reinterpret[byte](words), bools)
	for _, word := range words {
		count += bits.OnesCount64(word)
	}
	return count
}

// A byteTable lists the set bits of each byte, as eight uint16s, and counts them.
type byteTable struct {
	positions [256][2]uint64
	counts    [256]uint8
}

var setBits = sync.OnceValue(func() *byteTable {
	t := new(byteTable)
	for b := range 256 {
		for rest := uint(b); rest != 0; rest &= rest - 1 {
			t.positions[b][t.counts[b]/4] |= uint64(bits.TrailingZeros(rest)) << (t.counts[b] % 4 * 16)
			t.counts[b]++
		}
	}
	return t
})

// Positions lists the set bits of words, of which there are count, in order.
func Positions(room *[PositionRoom]uint16, words []uint64, count int) []uint16 {
	// Below so many bits in a word, a step for each bit is cheaper than one for each byte.
	const sparse = 3
	if count < sparse*len(words) {
		n := 0
		for i, word := range words {
			for ; word != 0; word &= word - 1 {
				room[n] = uint16(64*i + bits.TrailingZeros64(word))
				n++
			}
		}
		return room[:count]
	}
	// Each byte writes eight positions, and the next one overwrites those that are not real. No branch depends on the mask.
	const eachLane = 0x0001000100010001
	table, out, base := setBits(), unsafe.Pointer(room), uint64(0)
	for _, b := range view.Reinterpret[byte](words[:min(len(words), MaxMask/64)]) {
		eight := (*[16]byte)(out)
		binary.LittleEndian.PutUint64(eight[:], table.positions[b][0]+base)
		binary.LittleEndian.PutUint64(eight[8:], table.positions[b][1]+base)
		out, base = unsafe.Add(out, 2*int(table.counts[b])), base+8*eachLane
	}
	return room[:count]
}

// Coordinates writes a row of out for each position, with its index along each axis of shape. The positions count
// from the row-major index first, where a box of the shape starts that holds them all. It spoils the positions.
func Coordinates(out []int64, positions []uint16, first int, shape []int) {
	rank := len(shape)
	// A block's rows stay in the L1 cache while each axis takes its turn.
	const block = 512
	for done := 0; done < len(positions); done += block {
		part, rows, rest := positions[done:min(done+block, len(positions))], out[done*rank:], first
		for axis := rank - 1; axis > 0; axis-- {
			divide(rows[axis:], rank, part, rest%shape[axis], shape[axis])
			rest /= shape[axis]
		}
		widen(rows, rank, part, rest)
	}
}

// divide writes start plus the remainder of each position by size, and keeps the quotient as the position.
func divide(out []int64, stride int, positions []uint16, start, size int) {
	// Multiplying by this is exact for operands under 2^16, and a larger size gives the quotient 0 too.
	reciprocal := 1<<32/uint64(size) + 1
	_ = out[(len(positions)-1)*stride]
	column := view.Pointer(out)
	for i, p := range positions {
		quotient := uint64(p) * reciprocal >> 32
		*(*int64)(unsafe.Add(column, 8*i*stride)) = int64(start) + int64(p) - int64(quotient)*int64(size)
		positions[i] = uint16(quotient)
	}
}

func widen(out []int64, stride int, positions []uint16, start int) {
	if stride == 1 {
		offsetPositions(out, positions, start)
		return
	}
	for i, p := range positions {
		out[i*stride] = int64(start) + int64(p)
	}
}

// Select copies the elements at the positions of src, which are step bytes apart, to dense ones of size bytes.
func Select(dst, src unsafe.Pointer, positions []uint16, step, size int) {
	switch size {
	case 1:
		selectAs[[1]byte](dst, src, positions, step)
	case 2:
		selectAs[[2]byte](dst, src, positions, step)
	case 4:
		selectAs[[4]byte](dst, src, positions, step)
	case 8:
		selectAs[[8]byte](dst, src, positions, step)
	default:
		selectAs[[16]byte](dst, src, positions, step)
	}
}

func selectAs[T word](dst, src unsafe.Pointer, positions []uint16, step int) {
	out := unsafe.Slice((*T)(dst), len(positions))
	for ; len(positions) >= 4 && len(out) >= 4; out, positions = out[4:], positions[4:] {
		out[0] = *(*T)(unsafe.Add(src, int(positions[0])*step))
		out[1] = *(*T)(unsafe.Add(src, int(positions[1])*step))
		out[2] = *(*T)(unsafe.Add(src, int(positions[2])*step))
		out[3] = *(*T)(unsafe.Add(src, int(positions[3])*step))
	}
	for i, p := range positions {
		out[i] = *(*T)(unsafe.Add(src, int(p)*step))
	}
}
