package cast

import (
	"encoding/binary"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/internal/simd"
)

// Elements of 2, 4 and 6 bits form one bit stream, lowest bits first. Any 8 of
// them fill whole bytes, so each function here does the ends one element at a
// time and the middle in such groups.

func unpackStage(bits int) stage {
	return loopStage(unpackKernels[bits], func(dst, src unsafe.Pointer, n int) { unpackGroups(slice[byte](dst, n), src, bits) }, 8, bits)
}

func packStage(bits int) stage {
	return loopStage(packKernels[bits], func(dst, src unsafe.Pointer, n int) { packGroups(dst, slice[byte](src, n), bits) }, bits, 8)
}

// The kernels, by the bits of an element. Those for 6 overrun their rows, so only runSixes calls them.
var (
	unpackKernels = [8]*simd.Kernel{2: &simd.UnpackCrumbs, 4: &simd.UnpackNibbles}
	packKernels   = [8]*simd.Kernel{2: &simd.PackCrumbs, 4: &simd.PackNibbles}
)

// Code returns element i of a packed stream.
func Code(base unsafe.Pointer, i, bits int) byte {
	return codeAtBit(base, int64(i)*int64(bits), int64(bits))
}

// SetCode sets element i of a packed stream to the low bits of code.
func SetCode(base unsafe.Pointer, i, bits int, code byte) {
	at := int64(i) * int64(bits)
	packPhase(unsafe.Add(base, at>>3), []byte{code}, 0, uint(at&7), uint(bits))
}

// Unpack gives a byte to each of the elements first, first+stride, and so on.
func Unpack(codes []byte, base unsafe.Pointer, first, stride, bits int) {
	head, middle := splitGroups(first, stride, len(codes))
	unpackEach(codes[:head], base, first, stride, bits)
	if middle > 0 {
		src := unsafe.Add(base, (first+head)/8*bits)
		if k := unpackKernels[bits]; k != nil && simd.Enabled() && middle >= k.Step() {
			k.Run(&simd.Args{Dst: unsafe.Pointer(&codes[head]), Src: src, N: middle, Rows: 1})
		} else {
			unpackGroups(codes[head:head+middle], src, bits)
		}
	}
	unpackEach(codes[head+middle:], base, first+head+middle, 1, bits)
}

// period is the count of elements after which, at any stride, one starts at the same bit of a byte.
const period = 4

func unpackEach(codes []byte, base unsafe.Pointer, first, stride, bits int) {
	for phase := range min(period, len(codes)) {
		at := int64(first+phase*stride) * int64(bits)
		unpackPhase(codes[phase:], unsafe.Add(base, at>>3), stride*(bits/2), uint(at&7), uint(bits))
	}
}

// unpackPhase sets every fourth code, from elements that are step bytes apart.
//
//go:noinline
func unpackPhase(codes []byte, src unsafe.Pointer, step int, shift, bits uint) {
	mask, at := byte(1)<<bits-1, 0
	if shift+bits <= 8 {
		for i := uint(0); i < uint(len(codes)); i, at = i+period, at+step {
			codes[i] = *(*byte)(unsafe.Add(src, at)) >> (shift & 7) & mask
		}
		return
	}
	for i := uint(0); i < uint(len(codes)); i, at = i+period, at+step {
		codes[i] = byte(binary.LittleEndian.Uint16((*[2]byte)(unsafe.Add(src, at))[:])>>(shift&7)) & mask
	}
}

// UnpackAt is Unpack for the elements first+index*stride.
func UnpackAt(codes []byte, base unsafe.Pointer, first, stride int, indices []int64, bits int) {
	at, step, width := int64(first)*int64(bits), int64(stride)*int64(bits), int64(bits)
	for i, index := range indices[:len(codes)] {
		codes[i] = codeAtBit(base, at+index*step, width)
	}
}

// codeAtBit reads the first and the last byte of an element, so that it needs no branch.
func codeAtBit(base unsafe.Pointer, at, bits int64) byte {
	low, high := *(*byte)(unsafe.Add(base, at>>3)), *(*byte)(unsafe.Add(base, (at+bits-1)>>3))
	return byte((uint32(low)|uint32(high)<<8)>>(at&7)) & (1<<(bits&7) - 1)
}

// Pack is the reverse of Unpack. It keeps the bits of all other elements.
func Pack(base unsafe.Pointer, first, stride int, codes []byte, bits int) {
	head, middle := splitGroups(first, stride, len(codes))
	packEach(base, first, stride, codes[:head], bits)
	if middle > 0 {
		dst := unsafe.Add(base, (first+head)/8*bits)
		if k := packKernels[bits]; k != nil && simd.Enabled() && middle >= k.Step() {
			k.Run(&simd.Args{Dst: dst, Src: unsafe.Pointer(&codes[head]), N: middle, Rows: 1})
		} else {
			packGroups(dst, codes[head:head+middle], bits)
		}
	}
	packEach(base, first+head+middle, 1, codes[head+middle:], bits)
}

func packEach(base unsafe.Pointer, first, stride int, codes []byte, bits int) {
	for phase := range min(period, len(codes)) {
		at := int64(first+phase*stride) * int64(bits)
		packPhase(unsafe.Add(base, at>>3), codes[phase:], stride*(bits/2), uint(at&7), uint(bits))
	}
}

// packPhase is the reverse of unpackPhase.
//
//go:noinline
func packPhase(dst unsafe.Pointer, codes []byte, step int, shift, bits uint) {
	mask, at := (uint16(1)<<bits-1)<<shift, 0
	if shift+bits <= 8 {
		for i := uint(0); i < uint(len(codes)); i, at = i+period, at+step {
			p := (*byte)(unsafe.Add(dst, at))
			*p ^= (*p ^ codes[i]<<(shift&7)) & byte(mask)
		}
		return
	}
	for i := uint(0); i < uint(len(codes)); i, at = i+period, at+step {
		p := (*[2]byte)(unsafe.Add(dst, at))[:]
		binary.LittleEndian.PutUint16(p, binary.LittleEndian.Uint16(p)&^mask|uint16(codes[i])<<(shift&7)&mask)
	}
}

func splitGroups(first, stride, n int) (head, middle int) {
	if stride != 1 {
		return n, 0
	}
	head = min(-first&7, n)
	return head, (n - head) &^ 7
}

// groupMasks select the low 4, 2 and 1 elements of each 32, 16 and 8 bits.
func groupMasks(bits int) (fours, twos, ones uint64) {
	return 1<<(4*bits) - 1, (1<<(2*bits) - 1) * 0x0000000100000001, (1<<bits - 1) * 0x0001000100010001
}

// runSixes runs a kernel for 6 bits on all but the last group of n elements, which takes its overrun.
// It returns how many it did.
func runSixes(k *simd.Kernel, dst, src unsafe.Pointer, n, bits int) int {
	if n -= 8; bits != 6 || !simd.Enabled() || n < k.Step() {
		return 0
	}
	k.Run(&simd.Args{Dst: dst, Src: src, N: n, Rows: 1})
	return n
}

// unpackGroups halves a group three times, moving each upper half to its place.
func unpackGroups(codes []byte, src unsafe.Pointer, bits int) {
	fours, twos, ones := groupMasks(bits)
	packed, width := slice[byte](src, len(codes)/8*bits), uint(bits)&7
	done := runSixes(&simd.UnpackSixes, unsafe.Pointer(unsafe.SliceData(codes)), src, len(codes), bits)
	for codes, packed = codes[done:], packed[done/8*bits:]; len(codes) >= 8; codes, packed = codes[8:], packed[bits:] {
		var x uint64
		if len(packed) >= 8 {
			x = binary.LittleEndian.Uint64(packed)
		} else {
			for i, b := range packed {
				x |= uint64(b) << (8 * i)
			}
		}
		x = x&fours | x>>(4*width)&fours<<32
		x = x&twos | x>>(2*width)&twos<<16
		binary.LittleEndian.PutUint64(codes, x&ones|x>>width&ones<<8)
	}
}

func packGroups(dst unsafe.Pointer, codes []byte, bits int) {
	fours, twos, ones := groupMasks(bits)
	packed, width := slice[byte](dst, len(codes)/8*bits), uint(bits)&7
	done := runSixes(&simd.PackSixes, dst, unsafe.Pointer(unsafe.SliceData(codes)), len(codes), bits)
	for codes, packed = codes[done:], packed[done/8*bits:]; len(codes) >= 8; codes, packed = codes[8:], packed[bits:] {
		x := binary.LittleEndian.Uint64(codes)
		x = x&ones | x>>8&ones<<width
		x = x&twos | x>>16&twos<<(2*width)
		x = x&fours | x>>32&fours<<(4*width)
		if len(packed) >= 8 {
			binary.LittleEndian.PutUint64(packed, x) // the next group overwrites the excess
		} else {
			for i := range bits {
				packed[i] = byte(x >> (8 * i))
			}
		}
	}
}
