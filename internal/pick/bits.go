// Package pick holds the dense inner loops of the indexing calls of package
// tensor: masks as bits, their positions, runs of integers, and gathers and scatters.
package pick

import (
	"encoding/binary"
	"math/bits"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// An Order says which bit of a byte stands for each of eight Bools. A Bool byte that is not 0 is true.
type Order struct {
	weights simd.ValueParams
	// Multiplying eight bytes of 0 or 1 by collect leaves their bits in the top byte.
	collect uint64
}

// The first of eight Bools is the highest bit in HighFirst, and the lowest in LowFirst.
var (
	HighFirst = &Order{simd.ValueParams{Value: simd.Vector{falling, falling, falling, falling, falling, falling, falling, falling}}, rising}
	LowFirst  = &Order{simd.ValueParams{Value: simd.Vector{rising, rising, rising, rising, rising, rising, rising, rising}}, falling}
)

// Each of these has one bit in each byte. They are constants so that a program which packs no bits links none of this.
const (
	eachByte = 0x0101010101010101
	rising   = 0x8040201008040201
	falling  = 0x0102040810204080
)

// truths turns each byte that is not 0 into 1.
func truths(x uint64) uint64 {
	const low = 0x7F * eachByte
	return (x&low + low | x) >> 7 & eachByte
}

func (o *Order) pack(eight uint64) byte { return byte(truths(eight) * o.collect >> 56) }

// shift returns the place in a byte of the bit for Bool k.
func (o *Order) shift(k int) int { return bits.TrailingZeros8(byte(o.weights.Value[0] >> (8 * k))) }

// Pack writes a byte for each eight Bools. The spare bits of the last one are zero.
func (o *Order) Pack(packed, bools []byte) {
	whole := len(bools) &^ 7
	if whole > 0 {
		simd.PackBits.Stage(&o.weights, packLoop).Run(view.Pointer(packed), view.Pointer(bools), nil, nil, whole)
	}
	if whole < len(bools) {
		var last [8]byte
		copy(last[:], bools[whole:])
		packed[whole/8] = o.pack(binary.LittleEndian.Uint64(last[:]))
	}
}

// The parameters of these two loops are the first field of an Order.

func packLoop(dst, src, _, _, params unsafe.Pointer, n int) {
	o, packed := (*Order)(params), simd.Slice[byte](dst, n/8)
	for i, eight := range simd.Slice[[8]byte](src, len(packed)) {
		packed[i] = o.pack(binary.LittleEndian.Uint64(eight[:]))
	}
}

func unpackLoop(dst, src, _, _, params unsafe.Pointer, n int) {
	weights, bools := (*Order)(params).weights.Value[0], simd.Slice[[8]byte](dst, n/8)
	for i, b := range simd.Slice[byte](src, len(bools)) {
		binary.LittleEndian.PutUint64(bools[i][:], truths(uint64(b)*eachByte&weights))
	}
}

// Unpack writes eight Bools for each byte, of which there is at least one.
func (o *Order) Unpack(bools, packed []byte) {
	simd.UnpackBits.Stage(&o.weights, unpackLoop).Run(view.Pointer(bools), view.Pointer(packed), nil, nil, 8*len(packed))
}

// PackPlanes is Pack for Bools that lie in up to eight planes, each as long as packed. Plane k has Bool k of each byte.
func (o *Order) PackPlanes(packed, planes []byte) {
	clear(packed)
	for k := range len(planes) / len(packed) {
		out, in, shift := packed, planes[k*len(packed):], o.shift(k)&7
		for ; len(out) >= 8 && len(in) >= 8; out, in = out[8:], in[8:] {
			binary.LittleEndian.PutUint64(out, binary.LittleEndian.Uint64(out)|truths(binary.LittleEndian.Uint64(in))<<shift)
		}
		for i := range out {
			out[i] |= min(in[i], 1) << shift
		}
	}
}

// UnpackPlanes is the reverse of PackPlanes.
func (o *Order) UnpackPlanes(planes, packed []byte) {
	for k := range len(planes) / len(packed) {
		out, in, shift := planes[k*len(packed):], packed, o.shift(k)&7
		for ; len(out) >= 8 && len(in) >= 8; out, in = out[8:], in[8:] {
			binary.LittleEndian.PutUint64(out, binary.LittleEndian.Uint64(in)>>shift&eachByte)
		}
		for i, b := range in {
			out[i] = b >> shift & 1
		}
	}
}
