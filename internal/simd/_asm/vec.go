package main

import "fmt"

// A vec is one iteration's worth of lanes, in as many registers as that takes.
// Algorithms are written against its methods, once for all back ends.
type vec struct {
	k    *kernel
	regs []*node
	bits int // of a lane
	// uniform is set for a constant or parameter: one register serves for all.
	uniform bool
	// folds counts the x86 pack instructions that v has been through. They work within each 16 bytes,
	// so they leave the lanes out of order. A call of ordered restores the order, and so do as many
	// zips as there were packs.
	folds int
	// isNumber is set by an algorithm that knows that no lane of its result is NaN.
	isNumber bool
	// isMagnitude is likewise set when no lane is negative.
	isMagnitude bool
}

// as reads the same registers as lanes of another width.
func (v vec) as(bits int) vec {
	v.bits = bits
	return v
}

// splat is a constant with lanes like v's.
func (v vec) splat(value uint64) vec { return v.k.splat(v.bits, value) }

func (v vec) signBit() uint64 { return 1 << (v.bits - 1) }

func (v vec) with(regs []*node) vec {
	v.regs, v.isNumber, v.isMagnitude = make([]*node, len(regs)), false, false
	for i, r := range regs {
		v.regs[i] = v.k.intern(r)
	}
	return v
}

// align brings operands to one lane order and one count of registers.
func align(operands ...vec) []vec {
	var lead vec
	mixed := false
	for _, v := range operands {
		switch {
		case v.uniform:
		case lead.regs == nil:
			lead = v
		default:
			mixed = mixed || v.folds != lead.folds
		}
	}
	if lead.regs == nil {
		return operands
	}
	if mixed {
		lead = lead.ordered()
	}
	aligned := make([]vec, len(operands))
	for i, v := range operands {
		switch {
		case v.uniform:
			aligned[i] = lead
			aligned[i].regs = nil
			for range lead.regs {
				aligned[i].regs = append(aligned[i].regs, v.regs[0])
			}
		case len(v.regs) != len(lead.regs):
			panic(fmt.Sprintf("%s mixes %d and %d registers", v.k.name, len(v.regs), len(lead.regs)))
		case mixed:
			aligned[i] = v.ordered()
		default:
			aligned[i] = v
		}
	}
	return aligned
}

func lanewise(o op, operands ...vec) vec {
	operands = align(operands...)
	v := operands[0]
	regs := make([]*node, len(v.regs))
	for i := range regs {
		var args []*node
		for _, operand := range operands {
			args = append(args, operand.regs[i])
		}
		regs[i] = v.k.isa.lanewise(o, v.bits, args...)
	}
	return v.with(regs)
}

func (v vec) each(f func(*node) *node) vec {
	var regs []*node
	for _, r := range v.regs {
		regs = append(regs, f(r))
	}
	return v.with(regs)
}

func (v vec) shift(o op, count int) vec {
	return v.each(func(r *node) *node { return v.k.isa.shift(o, v.bits, count, r) })
}

func (v vec) and(w vec) vec          { return lanewise(opAnd, v, w) }
func (v vec) or(w vec) vec           { return lanewise(opOr, v, w) }
func (v vec) xor(w vec) vec          { return lanewise(opXor, v, w) }
func (v vec) clear(w vec) vec        { return lanewise(opClear, v, w) }
func (v vec) add(w vec) vec          { return lanewise(opAdd, v, w) }
func (v vec) sub(w vec) vec          { return lanewise(opSub, v, w) }
func (v vec) subSat(w vec) vec       { return lanewise(opSubSat, v, w) }
func (v vec) mul(w vec) vec          { return lanewise(opMul, v, w) }
func (v vec) min(w vec) vec          { return lanewise(opMin, v, w) }
func (v vec) max(w vec) vec          { return lanewise(opMax, v, w) }
func (v vec) minU(w vec) vec         { return lanewise(opMinU, v, w) }
func (v vec) equal(w vec) vec        { return lanewise(opEqual, v, w) }
func (v vec) greater(w vec) vec      { return lanewise(opGreater, v, w) }
func (v vec) floatAdd(w vec) vec     { return lanewise(opFloatAdd, v, w) }
func (v vec) floatSub(w vec) vec     { return lanewise(opFloatSub, v, w) }
func (v vec) floatMul(w vec) vec     { return lanewise(opFloatMul, v, w) }
func (v vec) floatMin(w vec) vec     { return lanewise(opFloatMin, v, w) }
func (v vec) floatMax(w vec) vec     { return lanewise(opFloatMax, v, w) }
func (v vec) floatEqual(w vec) vec   { return lanewise(opFloatEqual, v, w) }
func (v vec) floatGreater(w vec) vec { return lanewise(opFloatGreater, v, w) }
func (v vec) floatAtLeast(w vec) vec { return lanewise(opFloatAtLeast, v, w) }
func (v vec) shl(count int) vec      { return v.shift(opShiftLeft, count) }
func (v vec) shr(count int) vec      { return v.shift(opShiftRight, count) }
func (v vec) mask(m uint64) vec      { return v.and(v.splat(m)) }
func (v vec) abs() vec               { return v.mask(v.signBit() - 1) }
func (v vec) negative() vec          { return v.splat(0).greater(v) }
func (v vec) notNaN() vec            { return v.floatEqual(v) }

func (v vec) floatDiv(w vec) vec { return lanewise(opFloatDiv, v, w) }

// mulSub is v - a*b, rounded once.
func (v vec) mulSub(a, b vec) vec { return lanewise(opFloatMulSub, v, a, b) }

// mulAdd is v + a*b, rounded once.
func (v vec) mulAdd(a, b vec) vec { return lanewise(opFloatMulAdd, v, a, b) }

// timesPlus is v*a + b, rounded once. It suits a chain whose b is a constant, which x86 need not copy.
func (v vec) timesPlus(a, b vec) vec { return lanewise(opFloatTimesPlus, v, a, b) }

// combine folds the registers of v into one, in no particular lane order.
func (v vec) combine(f func(a, b vec) vec) vec {
	v.folds = 0
	for n := len(v.regs) / 2; n > 0; n /= 2 {
		v = f(v.with(v.regs[:n]), v.with(v.regs[n:]))
	}
	return v
}

// choose takes yes where the mask v is set, and no elsewhere.
func (v vec) choose(yes, no vec) vec { return lanewise(opSelect, v, yes, no) }

// shrBytes shifts 8-bit lanes, and leaves the vacated bits unspecified.
func (v vec) shrBytes(count int) vec { return v.as(16).shr(count).as(8) }

// lookup reads a 16-entry table. Each byte of v must be under 16.
func (v vec) lookup(table vec) vec { return lanewise(opShuffle, table, v) }

// lookupOrZero is lookup for any byte: 16 and above give zero.
func (v vec) lookupOrZero(table vec) vec {
	if v.k.isa.vectorBytes() > 16 {
		// x86 gives zero only for an index whose top bit is set.
		v = lanewise(opAddSat, v, v.splat(0x70))
	}
	return v.lookup(table)
}

// shuffle rearranges each 16 bytes of v.
func (v vec) shuffle(indices vec) vec { return lanewise(opShuffle, v, indices) }

func (v vec) narrow(o op) vec {
	if v.folds == 2 || o == opNarrowFloat || o == opDoubleToInt32 {
		v = v.ordered() // a third fold would be finer than permute can undo
	}
	var regs []*node
	var inBlocks bool
	for i := 0; i < len(v.regs); i += 2 {
		var r *node
		r, inBlocks = v.k.isa.narrow(v.k, o, v.bits, v.regs[i], v.regs[i+1])
		regs = append(regs, r)
	}
	if inBlocks {
		v.folds++
	}
	return v.with(regs).as(v.bits / 2)
}

func (v vec) lowHalves() vec    { return v.narrow(opLowHalves) }
func (v vec) highHalves() vec   { return v.narrow(opHighHalves) }
func (v vec) packSigned() vec   { return v.narrow(opPackSigned) }
func (v vec) packUnsigned() vec { return v.narrow(opPackUnsigned) } // from signed lanes
func (v vec) narrowFloat() vec  { return v.narrow(opNarrowFloat) }

// packMask halves the lanes of a mask by the cheapest means.
func (v vec) packMask() vec {
	if v.bits == 64 || v.k.isa.vectorBytes() == 16 {
		return v.lowHalves()
	}
	return v.packSigned()
}

func (v vec) widen(o op, bits int) vec {
	var regs []*node
	v = v.ordered()
	for _, r := range v.regs {
		regs = append(regs, v.k.isa.widen(o, v.bits, bits, r)...)
	}
	return v.with(regs).as(bits)
}

func (v vec) widenFloat() vec { return v.widen(opWidenFloat, 2*v.bits) }

func (v vec) extend(bits int, signed bool) vec {
	if signed {
		return v.widen(opExtendSigned, bits)
	}
	return v.widen(opExtendUnsigned, bits)
}

// foldOrder returns the permutation of 4-byte lanes that restores their order after so many packs.
func (v vec) foldOrder(folds int) []int {
	blocks, piece := v.k.isa.vectorBytes()/16, 4>>folds
	var order []int
	for i := range 4 * blocks {
		block, slot := i/4, i%4/piece
		order = append(order, (slot*blocks+block)*piece+i%piece)
	}
	return order
}

// ordered puts the lanes back in the order of the elements.
func (v vec) ordered() vec {
	if v.folds == 0 {
		return v
	}
	if v.folds < 0 {
		panic(v.k.name + " must narrow what zipForNarrowing made")
	}
	order := v.foldOrder(v.folds)
	from := make([]int, len(order))
	for i, home := range order {
		from[home] = i
	}
	v.folds = 0
	return v.each(func(r *node) *node { return v.k.isa.permute(v.k, r, from) })
}

// beforeZips arranges v so that it ends in order after so many zips. Doing it
// once, early, is cheaper than leaving it to each zip.
func (v vec) beforeZips(zips int) vec {
	if v.k.isa.vectorBytes() == 16 || v.folds == zips {
		return v
	}
	v = v.ordered()
	v.folds = zips
	return v.each(func(r *node) *node { return v.k.isa.permute(v.k, r, v.foldOrder(zips)) })
}

// zip joins the lanes of low and high into lanes twice as wide.
func zip(low, high vec) vec {
	if !low.uniform && low.folds == 0 {
		low = low.beforeZips(1)
	}
	if !high.uniform && high.folds == 0 {
		high = high.beforeZips(1)
	}
	return zipForNarrowing(low, high)
}

// zipForNarrowing is zip for lanes that will be narrowed again, which restores their order.
func zipForNarrowing(low, high vec) vec {
	first, second := lanewise(opZipLow, low, high), lanewise(opZipHigh, low, high)
	var regs []*node
	for i := range first.regs {
		regs = append(regs, first.regs[i], second.regs[i])
	}
	if first.k.isa.vectorBytes() > 16 {
		first.folds--
	}
	return first.with(regs).as(2 * first.bits)
}
