package pick

import (
	"encoding/binary"
	"math/bits"
	"sync"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/internal/view"
)

// MaxMask is the most Bools in one mask, so that a Room fits a tile.
const MaxMask = 1 << 14

// Room holds the positions of a mask's bits, and those that a last step writes past them.
type Room [MaxMask + 8]uint16

// A Mask is Len bits that [Mark] has made, of which Count are set. Its methods use Room as scratch.
type Mask struct {
	Words      []uint64
	Len, Count int
	Room       *Room
}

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

var (
	setBits     byteTable
	setBitsOnce sync.Once
)

func fillSetBits() {
	t := &setBits
	for b := range 256 {
		for rest := uint(b); rest != 0; rest &= rest - 1 {
			t.positions[b][t.counts[b]/4] |= uint64(bits.TrailingZeros(rest)) << (t.counts[b] % 4 * 16)
			t.counts[b]++
		}
	}
}

// positions lists the set bits in order.
func (m *Mask) positions() []uint16 {
	room, words, count := m.Room, m.Words, m.Count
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
	setBitsOnce.Do(fillSetBits)
	table, out, base := &setBits, unsafe.Pointer(room), uint64(0)
	for _, b := range view.Reinterpret[byte](words[:min(len(words), MaxMask/64)]) {
		eight := (*[16]byte)(out)
		binary.LittleEndian.PutUint64(eight[:], table.positions[b][0]+base)
		binary.LittleEndian.PutUint64(eight[8:], table.positions[b][1]+base)
		out, base = unsafe.Add(out, 2*int(table.counts[b])), base+8*eachLane
	}
	return room[:count]
}

// Coordinates writes a row of out for each set bit, with its index along each axis of shape. The mask is that
// of a box of the shape, which starts at the row-major index first. With stream set, stores may bypass the cache.
func (m *Mask) Coordinates(out []int64, first int, shape []int, stream bool) {
	rank, positions := len(shape), m.positions()
	if rank == 1 && m.Count > 0 {
		offsetPositions(out, positions, first, stream)
		return
	}
	// A block's rows stay in the L1 cache while each axis takes its turn.
	const block = 512
	for done := 0; done < len(positions); done += block {
		part, rows, rest := positions[done:min(done+block, len(positions))], out[done*rank:], first
		for axis := rank - 1; axis > 0; axis-- {
			size := shape[axis]
			divide(rows[axis-1:], rank, part, int64(rest/size), int64(rest%size), int64(size))
			rest /= size
		}
	}
}

// divide splits each position by size, and keeps the quotient as the position. It writes the quotient plus outer
// to one column of out, and the remainder plus inner to the next. The call for an earlier axis splits the first again.
// Inlined, its loop would run out of registers.
//
//go:noinline
func divide(out []int64, stride int, positions []uint16, outer, inner, size int64) {
	// Multiplying by this is exact for operands under 2^16, and a larger size gives the quotient 0 too.
	reciprocal := 1<<32/size + 1
	_ = out[(len(positions)-1)*stride+1]
	columns, at := view.Pointer(out), 0
	for i, p := range positions {
		quotient, pair := int64(p)*reciprocal>>32, (*[2]int64)(unsafe.Add(columns, at))
		pair[0], pair[1] = outer+quotient, inner+int64(p)-quotient*size
		positions[i] = uint16(quotient)
		at += 8 * stride
	}
}

// Select copies an element of src for each set bit to dense ones of size bytes. Those of src are step bytes apart.
func (m *Mask) Select(dst, src unsafe.Pointer, step, size int) {
	// From so many set bits for each clear one, it is faster to copy the runs between those.
	const longRun = 24
	if step == size && m.Count >= longRun*(m.Len-m.Count) {
		m.selectRuns(unsafe.Slice((*byte)(dst), m.Count*size), unsafe.Slice((*byte)(src), m.Len*size), size)
		return
	}
	positions := m.positions()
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

func (m *Mask) selectRuns(dst, src []byte, size int) {
	start := 0
	for i, word := range m.Words {
		for gaps := ^word; gaps != 0 && len(dst) > 0; gaps &= gaps - 1 {
			gap := (64*i + bits.TrailingZeros64(gaps)) * size
			dst, start = dst[copy(dst, src[start:gap]):], gap+size
		}
	}
	copy(dst, src[min(start, len(src)):])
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
