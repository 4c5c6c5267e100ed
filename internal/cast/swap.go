package cast

import (
	"encoding/binary"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/internal/simd"
)

// reversals are the shuffles for 2, 4 and 8 bytes.
var reversals = [...]simd.Vector{
	block(0x0607040502030001), block(0x0405060700010203), block(0x0001020304050607),
}

func block(low uint64) simd.Vector {
	high := low + 0x0808080808080808
	return simd.Vector{low, high, low, high, low, high, low, high}
}

// shuffle is not inlined, because a goroutine can be preempted on entry to a function. A long loop
// of assembly calls would otherwise block the garbage collector.
//
//go:noinline
func shuffle(data []byte, order *simd.Vector) {
	p := unsafe.Pointer(&data[0])
	simd.ShuffleBytes.Run(&simd.Args{Dst: p, Src: p, Params: unsafe.Pointer(order), N: len(data), Rows: 1})
}

// SwapBytes reverses each width bytes of data, in place. The width is 1, 2, 4 or 8.
func SwapBytes(data []byte, width int) {
	if width < 2 {
		return
	}
	for k := &simd.ShuffleBytes; simd.Enabled() && len(data) >= k.Step(); {
		n := min(len(data), simd.MaxCallBytes) &^ (k.Step() - 1)
		shuffle(data[:n], &reversals[sizeIndex(8*width)-1])
		data = data[n:]
	}
	for ; width == 2 && len(data) >= 2; data = data[2:] {
		binary.BigEndian.PutUint16(data, binary.LittleEndian.Uint16(data))
	}
	for ; width == 4 && len(data) >= 4; data = data[4:] {
		binary.BigEndian.PutUint32(data, binary.LittleEndian.Uint32(data))
	}
	for ; width == 8 && len(data) >= 8; data = data[8:] {
		binary.BigEndian.PutUint64(data, binary.LittleEndian.Uint64(data))
	}
}
