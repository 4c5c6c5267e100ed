package main

import (
	"fmt"
	"math/bits"
	"slices"
)

// The kernels that rearrange elements without changing them. Each works on
// 16-byte blocks, which all back ends shuffle alike, and has its loads and
// stores put those blocks in the right lanes.

func moveSpecs() []spec {
	list := fillSpecs()
	for size := 1; size <= 8; size *= 2 {
		s := spec{
			name: fmt.Sprint("Transpose", 8*size), bits: [3]int{dst: 8 * size}, walk: down, pitched: true, streams: true,
			doc:  fmt.Sprintf("turns %d columns of N rows of src, SrcPitch apart, into rows of dst, DstPitch apart.", columns(size)),
			body: func(k *kernel) { transpose(k, size) },
		}
		if list = append(list, s); size < 8 {
			s.name, s.doc, s.oneBlock, s.streams = s.name+"Short", "is "+s.name+" with the shortest step.", true, false
			list = append(list, s)
		}
	}
	for n := 2; n <= 4; n++ {
		list = append(list, spec{
			name: fmt.Sprint("Interleave", n), bits: [3]int{dst: 8 * n, src: 8}, pitched: true,
			doc:  fmt.Sprintf("merges N bytes of each of %d rows of src, SrcPitch apart.", n),
			body: func(k *kernel) { interleave(k, n) },
		}, spec{
			name: fmt.Sprint("Deinterleave", n), bits: [3]int{dst: 8, src: 8 * n}, pitched: true,
			doc:  fmt.Sprintf("is the reverse of Interleave%d, to rows DstPitch apart.", n),
			body: func(k *kernel) { deinterleave(k, n, n) },
		}, spec{
			name: fmt.Sprint("Pick", n), bits: [3]int{dst: 8, src: 8 * n}, walk: skipping,
			doc:  fmt.Sprintf("is Deinterleave%d for the first row alone. It still reads the whole of src.", n),
			body: func(k *kernel) { deinterleave(k, n, 1) },
		})
	}
	return append(list, spec{
		name: "Reverse", bits: [3]int{dst: 8, src: 8}, walk: backward, body: func(k *kernel) { k.store(dst, reversed(k)) },
		doc: "copies bytes backwards from the one at Src, and shuffles each block as the Value says.",
	}, spec{
		name: "PickRows", bits: [3]int{dst: 8, src: 8}, walk: indexed, pitched: true,
		doc:  "copies the rows of src, SrcPitch apart, whose numbers Aux lists.",
		body: func(k *kernel) { k.store(dst, k.load(src, 8)) },
	}, spec{
		name: "ReverseNibbles", bits: [3]int{dst: 8, src: 8}, walk: backward,
		doc: "is Reverse that also swaps the halves of each byte.",
		body: func(k *kernel) {
			x := reversed(k).as(16)
			k.store(dst, x.mask(0x0f0f).shl(4).or(x.shr(4).mask(0x0f0f)))
		},
	}, mapping("PackHighNibbles", "joins the high 4 bits of each two bytes.", 4, 8, func(x vec) vec { return packNibbles(x.shrBytes(4)) }))
}

func fillSpecs() (list []spec) {
	for size := 1; size <= 16; size *= 2 {
		s := spec{
			name: fmt.Sprint("Fill", 8*size), bits: [3]int{dst: 8}, vectors: 2, streams: true,
			doc:  fmt.Sprintf("fills N bytes of each row with copies of the %d bits at its src.", 8*size),
			body: func(k *kernel) { fill(k, size) },
		}
		list = append(list, s)
		s.name, s.doc, s.vectors, s.oneBlock, s.streams = s.name+"Short", "is "+s.name+" with the shortest step.", 1, true, false
		list = append(list, s)
	}
	return list
}

func fill(k *kernel, size int) {
	at := k.isa.address(src, 0)
	v := k.blocks(16, func(int) operand { return operand{address: at} })
	if size < 16 {
		v = v.with([]*node{k.isa.repeat(size, at)})
	}
	k.store(dst, v.with(slices.Repeat(v.regs, k.vectors)))
}

// columns is the width of a tile. Sixteen would not fit AVX2's registers.
func columns(size int) int { return min(16/size, 8) }

// blocks loads a register whose i-th block is the given number of bytes at(i).
func (k *kernel) blocks(bytes int, at func(i int) operand) vec {
	var from []operand
	for i := range k.isa.vectorBytes() / 16 {
		from = append(from, at(i))
	}
	return vec{k: k, bits: 8}.with([]*node{k.isa.loadBlocks(bytes, from)})
}

// transpose zips the first half of the rows with the second, over and over.
// Each round moves one bit of the row number into the position within a block.
func transpose(k *kernel, size int) {
	height := 16 / size
	var rows []vec
	for r := range height {
		rows = append(rows, k.blocks(columns(size)*size, func(i int) operand { return k.isa.row(src, i*height+r) }).as(8*size))
	}
	for range bits.Len(uint(height)) - 1 {
		var next []vec
		for i, half := 0, len(rows)/2; i < half; i++ {
			next = append(next, lanewise(opZipLow, rows[i], rows[i+half]))
			if len(rows) == columns(size) { // else only the low halves were loaded
				next = append(next, lanewise(opZipHigh, rows[i], rows[i+half]))
			}
		}
		rows = next
	}
	for c, v := range rows {
		k.storeRow(c, v)
	}
}

var mixParams = newParams("Mix", "Shuffles[16] holds a shuffle for each pair of a result and a source block.")

// mix builds each result from bytes of all the blocks. Shuffle i*len(blocks)+j moves the bytes of
// block j to their places in result i.
func mix(blocks []vec, i int) vec {
	k := blocks[0].k
	result := blocks[0].shuffle(k.paramAt(mixParams, "Shuffles", 64*i*len(blocks)))
	for j := 1; j < len(blocks); j++ {
		result = result.or(blocks[j].shuffle(k.paramAt(mixParams, "Shuffles", 64*(i*len(blocks)+j))))
	}
	return result
}

func interleave(k *kernel, n int) {
	var rows []vec
	for r := range n {
		at := k.isa.row(src, r)
		rows = append(rows, vec{k: k, bits: 8}.with([]*node{{text: at.setup + k.isa.load(at.address)}}))
	}
	for block := range k.isa.vectorBytes() / 16 {
		for i := range n {
			k.stores = append(k.stores, output{mix(rows, i).regs[0], func(bool) string {
				return k.isa.storeBlock(block, k.isa.address(dst, 16*(block*n+i)))
			}})
		}
	}
}

func deinterleave(k *kernel, n, wanted int) {
	var blocks []vec
	for j := range n {
		blocks = append(blocks, k.blocks(16, func(i int) operand { return operand{address: k.isa.address(src, 16*(i*n+j))} }))
	}
	for i := range wanted {
		k.storeRow(i, mix(blocks, i))
	}
}

func reversed(k *kernel) vec {
	v := k.blocks(16, func(i int) operand { return operand{address: k.isa.address(src, 1-16*(i+1))} })
	return v.shuffle(k.value())
}
