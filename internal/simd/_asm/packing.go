package main

// The algorithms for elements of 2 and 6 bits.

func unpackCrumbs(x vec) vec {
	x = x.beforeZips(2)
	nibbles := zip(x, x.shrBytes(4)).as(8)
	return zip(nibbles.mask(3), nibbles.shrBytes(2).mask(3)).as(8)
}

func packCrumbs(x vec) vec {
	pairs := x.as(16).mask(0x0303)
	return packNibbles(pairs.or(pairs.shr(6)).mask(15).packUnsigned())
}

// unpackSixes gives each block 12 bytes, and each 32-bit lane 3 of them. It then halves a lane twice.
func unpackSixes(k *kernel) {
	x := vec{k: k, bits: 8}
	for first := 0; first < k.step; first += k.isa.vectorBytes() {
		x.regs = append(x.regs, k.blocks(16, func(i int) operand { return operand{address: k.isa.address(src, first/16*12+12*i)} }).regs...)
	}
	x = x.shuffle(k.bytes(0, 1, 2, 2, 3, 4, 5, 5, 6, 7, 8, 8, 9, 10, 11, 11)).as(32)
	x = x.mask(0xfff).or(x.shl(4).mask(0xfff << 16)).as(16)
	k.store(dst, x.mask(0x3f).or(x.shl(2).mask(0x3f<<8)))
}

// packSixes is the reverse. Each store of a block overwrites the excess of the one before.
func packSixes(k *kernel) {
	x := k.load(src, 16)
	x = x.mask(0x3f).or(x.shr(2).mask(0x3f << 6)).as(32)
	x = x.mask(0xfff).or(x.shr(4).mask(0xfff << 12)).as(8)
	x = x.shuffle(k.bytes(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, 3, 3, 3, 3))
	blocks := k.isa.vectorBytes() / 16
	for i := range len(x.regs) * blocks {
		k.stores = append(k.stores, output{x.regs[i/blocks], func(bool) string {
			return k.isa.storeBlock(i%blocks, k.isa.address(dst, 12*i))
		}})
	}
}
