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
	return loopStage(forNibbles(&simd.UnpackNibbles, bits), func(dst, src unsafe.Pointer, n int) { unpackGroups(slice[byte](dst, n), src, bits) }, 8, bits)
}

func packStage(bits int) stage {
	return loopStage(forNibbles(&simd.PackNibbles, bits), func(dst, src unsafe.Pointer, n int) { packGroups(dst, slice[byte](src, n), bits) }, bits, 8)
}

func forNibbles(k *simd.Kernel, bits int) *simd.Kernel {
	if bits != 4 {
		return nil
	}
	return k
}

// locate returns the byte in which element i starts, and the bit within it.
func locate(base unsafe.Pointer, i, bits int) (*byte, int) {
	within := i & 7 * bits
	return (*byte)(unsafe.Add(base, i>>3*bits+within>>3)), within & 7
}

// Code returns element i of a packed stream.
func Code(base unsafe.Pointer, i, bits int) byte {
	p, shift := locate(base, i, bits)
	code := *p >> shift
	if shift+bits > 8 {
		code |= *(*byte)(unsafe.Add(unsafe.Pointer(p), 1)) << (8 - shift)
	}
	return code & (1<<bits - 1)
}

// SetCode sets element i of a packed stream to the low bits of code.
func SetCode(base unsafe.Pointer, i, bits int, code byte) {
	p, shift := locate(base, i, bits)
	mask := byte(1)<<bits - 1
	*p = *p&^(mask<<shift) | code&mask<<shift
	if shift+bits > 8 {
		p = (*byte)(unsafe.Add(unsafe.Pointer(p), 1))
		*p = *p&^(mask>>(8-shift)) | code&mask>>(8-shift)
	}
}

// Unpack gives a byte to each of the elements first, first+stride, and so on.
func Unpack(codes []byte, base unsafe.Pointer, first, stride, bits int) {
	head, middle := splitGroups(first, stride, len(codes))
	for i := range head {
		codes[i] = Code(base, first+i*stride, bits)
	}
	if middle > 0 {
		src := unsafe.Add(base, (first+head)/8*bits)
		if k := &simd.UnpackNibbles; bits == 4 && simd.Enabled() && middle >= k.Step() {
			k.Run(&simd.Args{Dst: unsafe.Pointer(&codes[head]), Src: src, N: middle, Rows: 1})
		} else {
			unpackGroups(codes[head:head+middle], src, bits)
		}
	}
	for i := head + middle; i < len(codes); i++ {
		codes[i] = Code(base, first+i, bits)
	}
}

// Pack is the reverse of Unpack. It keeps the bits of all other elements.
func Pack(base unsafe.Pointer, first, stride int, codes []byte, bits int) {
	head, middle := splitGroups(first, stride, len(codes))
	for i := range head {
		SetCode(base, first+i*stride, bits, codes[i])
	}
	if middle > 0 {
		dst := unsafe.Add(base, (first+head)/8*bits)
		if k := &simd.PackNibbles; bits == 4 && simd.Enabled() && middle >= k.Step() {
			k.Run(&simd.Args{Dst: dst, Src: unsafe.Pointer(&codes[head]), N: middle, Rows: 1})
		} else {
			packGroups(dst, codes[head:head+middle], bits)
		}
	}
	for i := head + middle; i < len(codes); i++ {
		SetCode(base, first+i, bits, codes[i])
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

// unpackGroups halves a group three times, moving each upper half to its place.
func unpackGroups(codes []byte, src unsafe.Pointer, bits int) {
	fours, twos, ones := groupMasks(bits)
	packed, width := slice[byte](src, len(codes)/8*bits), uint(bits)&7
	for ; len(codes) >= 8; codes, packed = codes[8:], packed[bits:] {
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
	for ; len(codes) >= 8; codes, packed = codes[8:], packed[bits:] {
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
