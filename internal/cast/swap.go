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
func shuffle(dst, src []byte, order *simd.Vector) {
	simd.ShuffleBytes.Run(&simd.Args{Dst: unsafe.Pointer(&dst[0]), Src: unsafe.Pointer(&src[0]), Params: unsafe.Pointer(order), N: len(src), Rows: 1})
}

// SwapBytes reverses each width bytes of data, in place. The width is 1, 2, 4 or 8.
func SwapBytes(data []byte, width int) {
	if width > 1 {
		CopySwapped(data, data, width)
	}
}

// CopySwapped copies src to dst with each width bytes reversed. The width is 2, 4 or 8. The two are the same or apart.
func CopySwapped(dst, src []byte, width int) {
	for k := &simd.ShuffleBytes; simd.Enabled() && len(src) >= k.Step(); {
		n := min(len(src), simd.MaxCallBytes) &^ (k.Step() - 1)
		shuffle(dst[:n], src[:n], &reversals[sizeIndex(8*width)-1])
		dst, src = dst[n:], src[n:]
	}
	for ; width == 2 && len(src) >= 2; dst, src = dst[2:], src[2:] {
		binary.BigEndian.PutUint16(dst, binary.LittleEndian.Uint16(src))
	}
	for ; width == 4 && len(src) >= 4; dst, src = dst[4:], src[4:] {
		binary.BigEndian.PutUint32(dst, binary.LittleEndian.Uint32(src))
	}
	for ; width == 8 && len(src) >= 8; dst, src = dst[8:], src[8:] {
		binary.BigEndian.PutUint64(dst, binary.LittleEndian.Uint64(src))
	}
}
