package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// neon is the back end for arm64. Go's assembler lacks many of the vector
// instructions, so each one that is used becomes a macro around its encoding.
// A test checks the encodings against the GNU assembler.
type neon struct{ used map[string]neonInstruction }

type neonInstruction struct {
	gnu      string // with D, N and M for the registers
	encoding uint32 // with all registers zero
	operands int
}

func newNEON() *neon { return &neon{used: map[string]neonInstruction{}} }

func (a *neon) name() string             { return "neon" }
func (a *neon) vectorBytes() int         { return 16 }
func (a *neon) registers() int           { return 32 }
func (a *neon) canStream() bool          { return false } // these cores detect streams themselves
func (a *neon) leaveIfAny() string       { return "" }
func (a *neon) saturates() bool          { return true }
func (a *neon) register(n, _ int) string { return fmt.Sprint(n) }
func (a *neon) move() string             { return "VMOV V{0}.B16, V{d}.B16" }

func (a *neon) has(o op, bits int) bool {
	if o == opMul || o == opMin || o == opMax {
		return bits < 64
	}
	return o != opWeighHalves && o != opLookUp128
}

func (a *neon) load(address string) string {
	if offset, ok := strings.CutSuffix(address, "(R4)"); ok {
		return "POOL(" + offset + ", F{d})"
	}
	return "FMOVQ " + address + ", F{d}"
}

func (a *neon) store(address string, _ bool) string { return "FMOVQ F{0}, " + address }

func (a *neon) address(b base, offset int) string {
	return fmt.Sprintf("%d(R%d)", offset, [...]int{dst: 0, src: 1, aux: 2, params: 3, constants: 4, third: 7}[b])
}

func (a *neon) row(b base, r int) operand {
	if r == 0 {
		return operand{address: a.address(b, 0)}
	}
	return operand{fmt.Sprintf("ROW(R%d, %s, %d)\n", b, [...]string{dst: "R15", src: "R14"}[b], r), "(R13)"}
}

func (a *neon) loadBlocks(bytes int, from []operand) *node {
	return &node{text: from[0].setup + map[int]string{8: "FMOVD ", 16: "FMOVQ "}[bytes] + from[0].address + ", F{d}"}
}

func (a *neon) broadcast(address string) *node {
	return a.instruction("dup vD.4s, vN.s[0]", 0x4e040400, false, &node{text: "FMOVS " + address + ", F{d}"})
}

func (a *neon) repeat(bytes int, address string) *node {
	i := sizeIndex(8 * bytes)
	load, lanes := [...]string{"MOVBU", "MOVHU", "MOVWU", "MOVD"}[i], [...]string{"B16", "H8", "S4", "D2"}[i]
	return &node{text: fmt.Sprintf("%s %s, R13\nVDUP R13, V{d}.%s", load, address, lanes)}
}

func (a *neon) tableRow(offset int) operand {
	return operand{fmt.Sprintf("MOVHU %d(R2), R13\nADD R13<<4, R3, R13\n", offset), fmt.Sprintf("%d(R13)", tableOffset)}
}

func (a *neon) broadcastEntry(offset, table int) *node {
	n := a.broadcast(fmt.Sprintf("%d(R13)", table))
	n.args[0].text = fmt.Sprintf("MOVHU %d(R2), R13\nADD R13<<2, R3, R13\n", offset) + n.args[0].text
	return n
}

func (a *neon) lookUpBlock(offset int) *node {
	text := "VEOR V{d}.B16, V{d}.B16, V{d}.B16"
	for i := range 8 {
		text += fmt.Sprintf("\nMOVHU %d(R1), R13\nADD R13<<1, R3, R13\nVLD1 (R13), V{d}.H[%d]", offset+2*i, i)
	}
	return &node{text: text}
}

func (a *neon) storeBlock(_ int, address string) string { return a.store(address, false) }
func (a *neon) oneBlock() isa                           { return a }

func (a *neon) permute(*kernel, *node, []int) *node { panic("NEON lanes are never out of order") }

// instruction records an instruction, and returns a node that runs it. A tied
// instruction also reads its destination, which is then args[0].
func (a *neon) instruction(gnu string, encoding uint32, tied bool, args ...*node) *node {
	fields := strings.FieldsFunc(gnu, func(r rune) bool { return strings.ContainsRune(" ,.#{}", r) })
	name := fields[0] + "_" + fields[2]
	if strings.Contains(gnu, "#") {
		name += "_" + fields[len(fields)-1]
	}
	name = strings.ToUpper(name)
	operands := []string{"{d}"}
	for i := range args {
		if i > 0 || !tied {
			operands = append(operands, fmt.Sprintf("{%d}", i))
		}
	}
	a.used[name] = neonInstruction{gnu, encoding, len(operands)}
	return &node{text: name + "(" + strings.Join(operands, ",") + ")", args: args, tied: tied}
}

// How an encoding depends on the lane width.
type neonSizing int

const (
	bytesOnly neonSizing = iota
	integerSized
	floatSized
)

var neonLanewise = map[op]struct {
	name     string
	encoding uint32
	sizing   neonSizing
}{
	opAnd: {"and", 0x4e201c00, bytesOnly}, opOr: {"orr", 0x4ea01c00, bytesOnly},
	opXor: {"eor", 0x6e201c00, bytesOnly}, opClear: {"bic", 0x4e601c00, bytesOnly},
	opSelect: {"bsl", 0x6e601c00, bytesOnly},
	opAdd:    {"add", 0x4e208400, integerSized}, opSub: {"sub", 0x6e208400, integerSized},
	opAddSat: {"uqadd", 0x6e200c00, integerSized}, opSubSat: {"uqsub", 0x6e202c00, integerSized},
	opMul: {"mul", 0x4e209c00, integerSized},
	opMin: {"smin", 0x4e206c00, integerSized}, opMax: {"smax", 0x4e206400, integerSized},
	opMinU:  {"umin", 0x6e206c00, integerSized},
	opEqual: {"cmeq", 0x6e208c00, integerSized}, opGreater: {"cmgt", 0x4e203400, integerSized},
	opZipLow: {"zip1", 0x4e003800, integerSized}, opZipHigh: {"zip2", 0x4e007800, integerSized},
	opLowHalves: {"uzp1", 0x4e001800, integerSized}, opHighHalves: {"uzp2", 0x4e005800, integerSized},
	opFloatAdd: {"fadd", 0x4e20d400, floatSized}, opFloatSub: {"fsub", 0x4ea0d400, floatSized},
	opFloatMul: {"fmul", 0x6e20dc00, floatSized}, opFloatDiv: {"fdiv", 0x6e20fc00, floatSized},
	opFloatMulAdd: {"fmla", 0x4e20cc00, floatSized}, opShiftLeftBy: {"ushl", 0x6e204400, integerSized},
	opFloatMulSub: {"fmls", 0x4ea0cc00, floatSized},
	opFloatMin:    {"fmin", 0x4ea0f400, floatSized}, opFloatMax: {"fmax", 0x4e20f400, floatSized},
	opFloatEqual: {"fcmeq", 0x4e20e400, floatSized}, opFloatGreater: {"fcmgt", 0x6ea0e400, floatSized},
	opFloatAtLeast: {"fcmge", 0x6e20e400, floatSized},
	opFloatSqrt:    {"fsqrt", 0x6ea1f800, floatSized}, opRoundEven: {"frintn", 0x4e218800, floatSized},
	opFloor: {"frintm", 0x4e219800, floatSized}, opCeil: {"frintp", 0x4ea18800, floatSized}, opTrunc: {"frintz", 0x4ea19800, floatSized},
	opIntToFloat: {"scvtf", 0x4e21d800, floatSized}, opUintToFloat: {"ucvtf", 0x6e21d800, floatSized},
	opFloatToInt: {"fcvtzs", 0x4ea1b800, floatSized}, opFloatToUint: {"fcvtzu", 0x6ea1b800, floatSized},
}

// lanes names a whole register's arrangement, and halfLanes that of its low half.
func lanes(bits int) string     { return fmt.Sprintf("%d%c", 128/bits, "bhsd"[sizeIndex(bits)]) }
func halfLanes(bits int) string { return fmt.Sprintf("%d%c", 64/bits, "bhsd"[sizeIndex(bits)]) }

func (a *neon) lanewise(o op, bits int, args ...*node) *node {
	if o == opShuffle {
		return a.instruction("tbl vD.16b, {vN.16b}, vM.16b", 0x4e000000, false, args...)
	}
	if o == opFloatTimesPlus {
		return a.lanewise(opFloatMulAdd, bits, args[2], args[0], args[1])
	}
	if o == opMulLowHalves {
		low := func(n *node) *node { return a.lanewise(opLowHalves, 32, n, n) }
		return a.instruction("umull vD.2d, vN.2s, vM.2s", 0x2ea0c000, false, low(args[0]), low(args[1]))
	}
	if o == opShiftRightBy {
		negated := a.instruction(fmt.Sprintf("neg vD.%s, vN.%[1]s", lanes(bits)), 0x6e20b800|uint32(sizeIndex(bits))<<22, false, args[1])
		return a.lanewise(opShiftLeftBy, bits, args[0], negated)
	}
	in, ok := neonLanewise[o]
	if !ok {
		panic(fmt.Sprint("NEON lacks op ", o))
	}
	switch in.sizing {
	case bytesOnly:
		bits = 8
	case integerSized:
		in.encoding |= uint32(sizeIndex(bits)) << 22
	case floatSized:
		in.encoding |= uint32(bits/64) << 22
	}
	gnu := fmt.Sprintf("%s vD.%s, vN.%[2]s", in.name, lanes(bits))
	if len(args) > 1 {
		gnu += ", vM." + lanes(bits)
	}
	return a.instruction(gnu, in.encoding, o == opSelect || o == opFloatMulAdd || o == opFloatMulSub, args...)
}

func (a *neon) shift(o op, bits, count int, n *node) *node {
	name, encoding, field := "shl", uint32(0x4f005400), bits+count
	switch o {
	case opShiftRight:
		name, encoding, field = "ushr", 0x6f000400, 2*bits-count
	case opShiftRightSigned:
		name, encoding, field = "sshr", 0x4f000400, 2*bits-count
	}
	gnu := fmt.Sprintf("%s vD.%s, vN.%[2]s, #%d", name, lanes(bits), count)
	return a.instruction(gnu, encoding|uint32(field)<<16, false, n)
}

// upperHalf turns a narrowing or widening instruction into its "2" form.
const upperHalf = 1 << 30

func (a *neon) narrow(_ *kernel, o op, bits int, first, second *node) (*node, bool) {
	size := uint32(sizeIndex(bits/2)) << 22
	name, encoding := "sqxtn", 0x0e214800|size
	switch o {
	case opLowHalves, opHighHalves:
		return a.lanewise(o, bits/2, first, second), false
	case opPackUnsigned:
		name, encoding = "sqxtun", 0x2e212800|size
	case opNarrowFloat:
		name, encoding = "fcvtn", 0x0e216800|uint32(bits/64)<<22
	case opDoubleToInt32:
		first, second = a.lanewise(opFloatToInt, 64, first), a.lanewise(opFloatToInt, 64, second)
	}
	low := a.instruction(fmt.Sprintf("%s vD.%s, vN.%s", name, halfLanes(bits/2), lanes(bits)), encoding, false, first)
	gnu := fmt.Sprintf("%s2 vD.%s, vN.%s", name, lanes(bits/2), lanes(bits))
	return a.instruction(gnu, encoding|upperHalf, true, low, second), false
}

func (a *neon) widen(o op, bits, toBits int, n *node) []*node {
	if bits == toBits {
		return []*node{n}
	}
	if o == opInt32ToDouble {
		longs := a.widen(opExtendSigned, 32, 64, n)
		return []*node{a.lanewise(opIntToFloat, 64, longs[0]), a.lanewise(opIntToFloat, 64, longs[1])}
	}
	name, encoding := "sxtl", 0x0f00a400|uint32(bits)<<16
	switch o {
	case opExtendUnsigned:
		name, encoding = "uxtl", 0x2f00a400|uint32(bits)<<16
	case opWidenFloat:
		name, encoding = "fcvtl", 0x0e217800|uint32(bits/32)<<22
	}
	low := a.instruction(fmt.Sprintf("%s vD.%s, vN.%s", name, lanes(2*bits), halfLanes(bits)), encoding, false, n)
	high := a.instruction(fmt.Sprintf("%s2 vD.%s, vN.%s", name, lanes(2*bits), lanes(bits)), encoding|upperHalf, false, n)
	return append(a.widen(o, 2*bits, toBits, low), a.widen(o, 2*bits, toBits, high)...)
}

// macros defines the instructions that the kernels have used.
func (a *neon) macros() string {
	var text strings.Builder
	text.WriteString("#include \"loop_arm64.h\"\n\n")
	for _, name := range slices.Sorted(maps.Keys(a.used)) {
		in := a.used[name]
		operands, fields := "d, n", "d|n<<5"
		if in.operands == 3 {
			operands, fields = "d, n, m", "d|n<<5|m<<16"
		}
		fmt.Fprintf(&text, "#define %s(%s) WORD $(%#08x|%s) // %s\n", name, operands, in.encoding, fields, in.gnu)
	}
	return text.String()
}
