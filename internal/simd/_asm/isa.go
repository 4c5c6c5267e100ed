package main

// An op is one word of the vector vocabulary. Each back end maps it, at a lane
// width, to its own instructions.
type op int

const (
	// Lane by lane, on integers.
	opAnd op = iota
	opOr
	opXor
	opClear // a &^ b
	opAdd
	opSub
	opAddSat // unsigned
	opSubSat // unsigned
	opMul
	opMulLowHalves // the whole product of the unsigned low halves of 64-bit lanes
	opMin          // signed
	opMax          // signed
	opMinU
	opEqual
	opGreater // signed
	opSelect
	opShuffle   // bytes of a, chosen by b, within each 16 bytes
	opLookUp128 // the byte of two registers, b and c, that the low 7 bits of a choose
	opShiftLeftBy
	opShiftRightBy
	opWeighHalves // a.low*b.low + a.high*b.high, from signed halves

	// By a constant count.
	opShiftLeft
	opShiftRight
	opShiftRightSigned

	// Lane by lane, on floats. Min and max take no NaN.
	opFloatAdd
	opFloatSub
	opFloatMul
	opFloatDiv
	opFloatMulSub    // a - b*c, rounded once
	opFloatMulAdd    // a + b*c, rounded once
	opFloatTimesPlus // a*b + c, rounded once
	opFloatMin
	opFloatMax
	opFloatEqual
	opFloatGreater
	opFloatAtLeast
	opEitherNaN
	opFloatSqrt
	opRoughReciprocalRoot // of float32s, to 11 bits that differ among CPUs; only for fast paths
	opRoundEven
	opFloor
	opCeil
	opTrunc
	opIntToFloat
	opUintToFloat
	opFloatToInt
	opFloatToUint

	// Two registers to one, with lanes half as wide.
	opLowHalves
	opHighHalves
	opPackSigned
	opPackUnsigned
	opNarrowFloat
	opDoubleToInt32

	// One register to several, with wider lanes.
	opExtendSigned
	opExtendUnsigned
	opWidenFloat
	opInt32ToDouble

	// Interleave the low or the high halves of each 16 bytes of two registers.
	opZipLow
	opZipHigh
)

// An isa is a back end: one instruction set.
type isa interface {
	name() string
	// vectorBytes is the size of a register.
	vectorBytes() int
	registers() int
	// register names register n, or its low part of the given size.
	register(n, bytes int) string

	// has reports whether an op that not every back end offers is offered here.
	has(o op, bits int) bool
	// saturates reports whether float to integer conversions clamp, and give 0 for NaN.
	saturates() bool
	lanewise(o op, bits int, args ...*node) *node
	shift(o op, bits, count int, a *node) *node
	// narrow also reports whether it works within each 16 bytes, which leaves
	// the lanes of a wider register out of order.
	narrow(k *kernel, o op, bits int, a, b *node) (n *node, inBlocks bool)
	widen(o op, bits, toBits int, a *node) []*node
	// permute moves 4-byte lane from[i] to lane i.
	permute(k *kernel, a *node, from []int) *node

	// address is the operand for a byte offset from one of the kernel's bases.
	address(b base, offset int) string
	// row is the operand for r pitches past dst or src.
	row(b base, r int) operand
	// loadBlocks loads 8 or 16 bytes into each 16-byte block of a register.
	loadBlocks(bytes int, from []operand) *node
	// broadcast loads 4 bytes into every lane.
	broadcast(address string) *node
	// repeat loads one element of 1 to 8 bytes into every lane of that size.
	repeat(bytes int, address string) *node
	// tableRow is the operand for the table's row whose number is at an offset of aux.
	tableRow(offset int) operand
	// broadcastEntry loads into every lane the 4-byte entry whose number is at an offset
	// of aux. The entries start at table bytes from the parameters.
	broadcastEntry(offset, table int) *node
	// lookUpBlock loads the entries, in a table of halves, for the eight codes at an offset of src.
	lookUpBlock(offset int) *node
	storeBlock(block int, address string) string
	// oneBlock is this back end with registers of 16 bytes.
	oneBlock() isa
	load(address string) string
	store(address string, streaming bool) string
	move() string
	// leaveIfAny jumps to the label "slow" if {0} and {1} share a set bit.
	// It is empty for a back end that gains nothing from fast paths.
	leaveIfAny() string

	// canStream reports whether the back end has non-temporal stores.
	canStream() bool
}

// An operand is an address, and any lines that must come just before its use.
type operand struct{ setup, address string }

// A base is a pointer that a kernel is given. The first four advance.
type base int

const (
	dst base = iota
	src
	aux
	third // SrcPitch bytes after aux
	params
	constants
)

// sizeIndex maps 8, 16, 32 and 64 bits to 0, 1, 2 and 3.
func sizeIndex(bits int) int {
	return map[int]int{8: 0, 16: 1, 32: 2, 64: 3}[bits]
}
