package main

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
)

// x86 is the back end for AVX2 with F16C and FMA (32 bytes), and for AVX-512 F, BW, DQ
// and VL (64 bytes).
type x86 struct {
	bytes   int
	feature string // see spec.feature
}

func (x x86) avx512() bool     { return x.bytes == 64 }
func (x x86) vectorBytes() int { return x.bytes }
func (x x86) registers() int   { return max(x.bytes/2, 16) }
func (x x86) oneBlock() isa    { return x86{bytes: 16} }
func (x x86) canStream() bool  { return true }
func (x x86) saturates() bool  { return false }
func (x x86) move() string     { return "VMOVAPS {0}, {d}" }

func (x x86) name() string { return x.pick("avx2", "avx512") + x.feature }

func (x x86) pick(avx2, avx512 string) string {
	if x.avx512() {
		return avx512
	}
	return avx2
}

func (x x86) register(n, bytes int) string {
	return fmt.Sprintf("%c%d", "XYZ"[bytes/32], n)
}

func (x x86) address(b base, offset int) string {
	name := [...]string{dst: "DI", src: "SI", aux: "DX", third: "DX)(R14*1", params: "BX", constants: "R9"}[b]
	if offset == 0 {
		return "(" + name + ")"
	}
	return fmt.Sprintf("%d(%s)", offset, name)
}

func (x x86) row(b base, r int) operand {
	pointer, pitch := x.address(b, 0), [...]string{dst: "R15", src: "R14"}[b]
	if r == 0 {
		return operand{address: pointer}
	}
	scale := min(r&-r, 8)
	var setup string
	switch factor := r / scale; factor {
	case 1:
		return operand{address: fmt.Sprintf("%s(%s*%d)", pointer, pitch, scale)}
	case 2, 3, 5, 9:
		setup = fmt.Sprintf("LEAQ (%s)(%[1]s*%d), R13\n", pitch, factor-1)
	default:
		setup = fmt.Sprintf("IMUL3Q $%d, %s, R13\n", factor, pitch)
	}
	return operand{setup, fmt.Sprintf("%s(R13*%d)", pointer, scale)}
}

func (x x86) loadBlocks(bytes int, from []operand) *node {
	low := func(at operand) *node {
		return &node{text: at.setup + map[int]string{8: "VMOVQ ", 16: "VMOVUPS "}[bytes] + at.address + ", {d:16}"}
	}
	if x.bytes == 32 && from[0] == from[1] {
		return &node{text: from[0].setup + "VBROADCASTF128 " + from[0].address + ", {d}"}
	}
	n := low(from[0])
	for i, at := range from[1:] {
		insert := fmt.Sprintf("%s $%d, ", x.pick("VINSERTF128", "VINSERTF32X4"), i+1)
		if bytes == 16 {
			n = &node{text: at.setup + insert + at.address + ", {0}, {d}", args: []*node{n}}
		} else {
			n = &node{text: insert + "{1:16}, {0}, {d}", args: []*node{n, low(at)}}
		}
	}
	return n
}

func (x x86) broadcast(address string) *node { return &node{text: "VBROADCASTSS " + address + ", {d}"} }

func (x x86) repeat(bytes int, address string) *node {
	return &node{text: fmt.Sprintf("VPBROADCAST%c %s, {d}", "BWDQ"[sizeIndex(8*bytes)], address)}
}

func (x x86) tableRow(offset int) operand {
	return operand{fmt.Sprintf("MOVWLZX %d(DX), R13\nADDL R13, R13\n", offset), fmt.Sprintf("%d(BX)(R13*8)", tableOffset)}
}

func (x x86) broadcastEntry(offset, table int) *node {
	return &node{text: fmt.Sprintf("MOVWLZX %d(DX), R13\nVBROADCASTSS %d(BX)(R13*4), {d}", offset, table)}
}

// lookUpBlock inserts each entry, since a gather is slow on many CPUs.
func (x x86) lookUpBlock(offset int) *node {
	text := fmt.Sprintf("MOVWLZX %d(SI), R13\nVPBROADCASTW (BX)(R13*2), {d:16}", offset)
	for i := 1; i < 8; i++ {
		text += fmt.Sprintf("\nMOVWLZX %d(SI), R13\nVPINSRW $%d, (BX)(R13*2), {d:16}, {d:16}", offset+2*i, i)
	}
	return &node{text: text}
}

func (x x86) storeBlock(block int, address string) string {
	if block == 0 {
		return "VMOVUPS {0:16}, " + address
	}
	return fmt.Sprintf("%s $%d, {0}, %s", x.pick("VEXTRACTF128", "VEXTRACTF32X4"), block, address)
}

func (x x86) load(address string) string {
	if offset, ok := strings.CutSuffix(address, "(R9)"); ok {
		return "POOL(" + cmp.Or(offset, "0") + ", {d})"
	}
	return "VMOVUPS " + address + ", {d}"
}

func (x x86) store(address string, streaming bool) string {
	if streaming {
		return fmt.Sprintf("VMOVNTPS {0:%d}, %s", x.bytes, address)
	}
	return fmt.Sprintf("VMOVUPS {0:%d}, %s", x.bytes, address)
}

func (x x86) leaveIfAny() string {
	return x.pick("VPTEST {1}, {0}", "VPTESTMD {1}, {0}, K1\nKORTESTW K1, K1") + "\nJNE slow"
}

func (x x86) has(o op, bits int) bool {
	switch o {
	case opLookUp128:
		return x.feature == "VBMI"
	case opMul:
		return bits > 8 && (bits < 64 || x.avx512())
	case opMin, opMax:
		return bits < 64 || x.avx512()
	}
	return x.avx512() || bits == 32 && o != opUintToFloat
}

// In x86Names, a symbol stands for a suffix that mnemonic fills in.
var x86Names = map[op]string{
	opAnd: "VPAND=", opOr: "VPOR=", opXor: "VPXOR=", opClear: "VPANDN=",
	opAdd: "VPADD#", opSub: "VPSUB#", opAddSat: "VPADDUS#", opSubSat: "VPSUBUS#", opMul: "VPMULL#", opMulLowHalves: "VPMULUDQ",
	opMin: "VPMINS#", opMax: "VPMAXS#", opMinU: "VPMINU#",
	opEqual: "VPCMPEQ#", opGreater: "VPCMPGT#", opShuffle: "VPSHUFB", opLookUp128: "VPERMI2B",
	opShiftLeftBy: "VPSLLV#", opShiftRightBy: "VPSRLV#", opWeighHalves: "VPMADDWD",
	opShiftLeft: "VPSLL#", opShiftRight: "VPSRL#", opShiftRightSigned: "VPSRA#",
	opFloatAdd: "VADD%", opFloatSub: "VSUB%", opFloatMul: "VMUL%", opFloatDiv: "VDIV%",
	opFloatMin: "VMIN%", opFloatMax: "VMAX%", opFloatMulAdd: "VFMADD231%", opFloatMulSub: "VFNMADD231%", opFloatTimesPlus: "VFMADD213%",
	opEitherNaN: "VCMP% $3,", opFloatEqual: "VCMP% $0,", opFloatGreater: "VCMP% $30,", opFloatAtLeast: "VCMP% $29,",
	opFloatSqrt: "VSQRT%", opRoundEven: "@% $8,", opFloor: "@% $9,", opCeil: "@% $10,", opTrunc: "@% $11,",
	opIntToFloat: "VCVT~2%", opUintToFloat: "VCVTU~2%", opFloatToInt: "VCVTT%2~",
	opZipLow: "VPUNPCKL^", opZipHigh: "VPUNPCKH^",
	opPackSigned: "VPACKSS<", opPackUnsigned: "VPACKUS<",
}

func (x x86) mnemonic(o op, bits int) string {
	i := sizeIndex(bits)
	return strings.NewReplacer(
		"#", "BWDQ"[i:i+1],
		"@", x.pick("VROUND", "VRNDSCALE"),
		"=", x.pick("", "D"),
		"%", [...]string{2: "PS", 3: "PD"}[i],
		"~", [...]string{2: "DQ", 3: "QQ"}[i],
		"^", [...]string{"BW", "WD", "DQ", "QDQ"}[i],
		"<", [...]string{1: "WB", 2: "DW", 3: ""}[i],
	).Replace(x86Names[o])
}

func x86Unary(mnemonic string, a *node) *node {
	return &node{text: mnemonic + " {0}, {d}", args: []*node{a}, mayBeMemory: a}
}

func x86Binary(mnemonic string, a, b *node) *node {
	return &node{text: mnemonic + " {1}, {0}, {d}", args: []*node{a, b}, mayBeMemory: b}
}

// AVX-512 compares into a mask register, which the second line spreads to lanes.
const spreadMask = "K1\nVPMOVM2"

func (x x86) lanewise(o op, bits int, args ...*node) *node {
	name, lane := x.mnemonic(o, bits), string("BWDQ"[sizeIndex(bits)])
	switch o {
	case opIntToFloat, opUintToFloat, opFloatToInt, opFloatSqrt, opRoundEven, opFloor, opCeil, opTrunc:
		return x86Unary(name, args[0])
	case opRoughReciprocalRoot:
		return x86Unary(x.pick("VRSQRTPS", "VRSQRT14PS"), args[0])
	case opClear:
		return x86Binary(name, args[1], args[0])
	case opFloatMulAdd, opFloatMulSub, opFloatTimesPlus, opLookUp128:
		return &node{text: name + " {2}, {1}, {d}", args: args, tied: true, mayBeMemory: args[2]}
	case opSelect:
		return x.choose(lane, args[0], args[1], args[2])
	case opEqual, opGreater, opFloatEqual, opFloatGreater, opFloatAtLeast, opEitherNaN:
		n := x86Binary(name, args[0], args[1])
		if x.avx512() {
			n.text = strings.Replace(n.text, "{d}", spreadMask+lane+" K1, {d}", 1)
		}
		return n
	}
	return x86Binary(name, args[0], args[1])
}

func (x x86) choose(lane string, mask, yes, no *node) *node {
	if !x.avx512() {
		return &node{text: "VPBLENDVB {0}, {1}, {2}, {d}", args: []*node{mask, yes, no}, mayBeMemory: yes}
	}
	if compare, ok := strings.CutSuffix(mask.text, spreadMask+lane+" K1, {d}"); ok {
		return &node{
			text: compare + "K1\nVPBLENDM" + lane + " {2}, {3}, K1, {d}",
			args: []*node{mask.args[0], mask.args[1], yes, no},
		}
	}
	return &node{text: "VPTERNLOGD $0xca, {2}, {1}, {d}", args: []*node{mask, yes, no}, tied: true}
}

func (x x86) shift(o op, bits, count int, a *node) *node {
	return &node{text: fmt.Sprintf("%s $%d, {0}, {d}", x.mnemonic(o, bits), count), args: []*node{a}}
}

func (x x86) narrow(k *kernel, o op, bits int, a, b *node) (*node, bool) {
	switch o {
	case opPackSigned, opPackUnsigned:
		return x86Binary(x.mnemonic(o, bits), a, b), true
	case opLowHalves, opHighHalves:
		return x.halves(k, o == opHighHalves, bits, a, b), true
	}
	name := "VCVTPD2PS" + x.pick("Y", "")
	if o == opDoubleToInt32 {
		name = "VCVTTPD2DQ" + x.pick("Y", "")
	} else if bits == 32 {
		name = "VCVTPS2PH $0,"
	}
	half := func(n *node) *node {
		converted := &node{text: fmt.Sprintf("%s {0}, {d:%d}", name, x.bytes/2), args: []*node{n}}
		if bits == 64 {
			converted.mayBeMemory = n
		}
		return converted
	}
	join := fmt.Sprintf("%s $1, {1:%d}, {0}, {d}", x.pick("VINSERTI128", "VINSERTI64X4"), x.bytes/2)
	return &node{text: join, args: []*node{half(a), half(b)}, storesApart: x.bytes == 32}, false
}

func (x x86) halves(k *kernel, high bool, bits int, a, b *node) *node {
	if bits == 64 {
		return x86Binary(map[bool]string{false: "VSHUFPS $0x88,", true: "VSHUFPS $0xdd,"}[high], a, b)
	}
	lowThenHigh := k.bytes(0, 2, 4, 6, 8, 10, 12, 14, 1, 3, 5, 7, 9, 11, 13, 15)
	if bits == 32 {
		lowThenHigh = k.bytes(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15)
	}
	split := func(n *node) *node { return x86Binary("VPSHUFB", n, lowThenHigh.regs[0]) }
	return x.lanewise(map[bool]op{false: opZipLow, true: opZipHigh}[high], 64, split(a), split(b))
}

func (x x86) widen(o op, bits, toBits int, a *node) []*node {
	name := map[op]string{opExtendSigned: "VPMOVSX", opExtendUnsigned: "VPMOVZX"}[o] +
		string("BWDQ"[sizeIndex(bits)]) + string("BWDQ"[sizeIndex(toBits)])
	switch o {
	case opWidenFloat:
		name = map[int]string{16: "VCVTPH2PS", 32: "VCVTPS2PD"}[bits]
	case opInt32ToDouble:
		name = "VCVTDQ2PD"
	}
	parts := toBits / bits
	var regs []*node
	switch {
	case a.inMemory:
		for i := range parts {
			regs = append(regs, &node{text: name + " " + x.address(a.base, a.offset+i*x.bytes/parts) + ", {d}"})
		}
	case parts > 2:
		for _, half := range x.widen(o, bits, 2*bits, a) {
			regs = append(regs, x.widen(o, 2*bits, toBits, half)...)
		}
	default:
		for _, half := range x.split(a) {
			regs = append(regs, &node{text: fmt.Sprintf("%s {0:%d}, {d}", name, x.bytes/2), args: []*node{half}})
		}
	}
	return regs
}

// split returns two nodes whose low halves are the halves of a.
func (x x86) split(a *node) []*node {
	if strings.HasPrefix(a.text, "VINSERTI") {
		return a.args
	}
	extract := fmt.Sprintf("%s $1, {0}, {d:%d}", x.pick("VEXTRACTI128", "VEXTRACTI64X4"), x.bytes/2)
	return []*node{a, {text: extract, args: []*node{a}}}
}

func (x x86) permute(k *kernel, a *node, from []int) *node {
	if slices.Equal(from, []int{0, 1, 4, 5, 2, 3, 6, 7}) {
		return x86Unary("VPERMQ $0xd8,", a)
	}
	var indices []byte
	for _, i := range from {
		indices = binary.LittleEndian.AppendUint32(indices, uint32(i))
	}
	return x86Binary("VPERMD", k.bytes(indices...).regs[0], a)
}
