package main

// The kernels of package quant between 16-bit floats and a code book. For each
// group of 16 elements, aux has a uint16 that picks a 16-byte row from a table,
// which follows the parameters. The rows hold whatever a scale comes down to.

const (
	tableOffset = 1024
	// An encoder's source is in cache, from the search for maxima. It fetches what that reads next, so many values ahead.
	usualTileLen = 8192
)

func tableSpecs() []spec {
	coded := func(name, doc string, dstBits, srcBits int, f func(vec) vec) spec {
		return spec{
			name: name, doc: doc, bits: [3]int{dst: dstBits, src: srcBits, aux: 16 / groupSize}, streams: true, auxIsShort: true,
			body: func(k *kernel) { k.store(dst, f(k.load(src, max(srcBits, 8)))) },
		}
	}
	rank := coded("RankNibbles", "counts the row's last 7 thresholds that a magnitude exceeds, and adds the sign.", 4, 16, rankNibbles)
	rank.ahead = 2 * usualTileLen
	return []spec{
		mapping("RepeatCodes", "widens each byte to a uint16, and gives it twice.", 32, 8,
			func(x vec) vec {
				wide := x.extend(32, false)
				return wide.or(wide.shl(16))
			}),
		rank,
		coded("LookUpNibbles", "gives each 4-bit code the row's entry for its magnitude, with its sign.", 16, 4, lookUpNibbles),
	}
}

func (v vec) asMagnitude() vec {
	v.isMagnitude = true
	return v
}

// rows gives each 16 bytes of 16-bit lanes its group's row.
func (k *kernel) rows() vec {
	var regs []*node
	for first := 0; first < k.step; first += k.isa.vectorBytes() / 2 {
		regs = append(regs, k.blocks(16, func(i int) operand { return k.isa.tableRow((first + 8*i) / groupSize * 2) }).regs[0])
	}
	return vec{k: k, bits: 16, regs: regs}
}

// word is the shuffle that fills 16 bytes with one of their 16-bit lanes.
func word(i uint64) uint64 { return i*0x0202 + 0x0100 }

// rankNibbles is a binary search in each lane.
func rankNibbles(h vec) vec {
	row, magnitude := h.k.rows(), h.abs()
	above := magnitude.greater(row.shuffle(h.splat(word(4))))
	at := above.mask(4 * 0x0202).or(h.splat(word(2)))
	above = magnitude.greater(row.shuffle(at))
	at = at.xor(h.splat(3 * 0x0202)).or(above.mask(2 * 0x0202))
	// The entry that is tried last is odd, and its number is the rank if it is exceeded.
	rank := at.shr(9).add(magnitude.greater(row.shuffle(at)).xor(h.splat(0xffff))).packUnsigned()
	return packNibbles(rank.or(h.packSigned().negative().mask(8)))
}

func lookUpNibbles(packed vec) vec {
	x := packed.beforeZips(2)
	codes := zip(x, x.shrBytes(4)).as(8) // the high 4 bits of each are ignored
	twice := codes.add(codes).mask(14)
	sign := zip(codes.splat(0), codes.as(16).shl(4).as(8).mask(0x80))
	return x.k.rows().shuffle(zip(twice, twice.add(twice.splat(1)))).xor(sign)
}
