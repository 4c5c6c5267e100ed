package main

import (
	"encoding/binary"
	"fmt"
	"strings"
)

// The fused kernels of package quant, between values of any of three dtypes and elements.
// For each group of 16 elements, aux has a uint16: the number of its block. The
// blocks' scales, zero points and inverse scales follow the parameters. Nothing is promised of
// a block whose scale is NaN.

// These are offsets from the parameters.
const (
	tensorScaleOffset = tableOffset - 64
	scalesOffset      = tableOffset
	zeroPointsOffset  = scalesOffset + planeBytes
	inversesOffset    = zeroPointsOffset + planeBytes
)

var (
	// A small float is decoded by moving its bits to their places in a float16. The scale makes up for the other bias.
	smallFloatParams = newParams("SmallFloat", "Shift is the power of two that moves the mantissa.", "Mask clears the copies of the sign.",
		"NaNCode is the magnitude of a NaN that would become a number.", "NaN is that NaN as a float16.")
	smallIntegerParams = newParams("SmallInteger", "Origin is quotientBias plus the least element, in 16 bits.",
		"Span is the largest element less the least.", "Least is the least.")
)

// A valueType is how a kernel reads and writes values.
type valueType struct {
	name string
	// widen gives float32s that will be narrowed again, and narrow rounds float32s that are exact.
	widen, narrow func(vec) vec
	// product rounds a times b once, where a may be known to be whole. It is nil if multiplying does that.
	product func(a, b vec, isWhole bool) vec
}

var valueTypes = []valueType{
	{"BF16", widenBFloat, func(x vec) vec { return singleToBFloat(x.asNumber()) }, bfloatProduct},
	{"F16", vec.widenFloat, vec.narrowFloat, halfProduct},
	{"F32", func(x vec) vec { return x }, func(x vec) vec { return x }, nil},
}

// A decoder gives elements as two float32 factors, of which the first is exact.
type decoder struct {
	name    string
	bits    int
	factors func(k *kernel) (a, b vec)
}

var decoders = []decoder{
	{"Float8", 8, floatFactors}, {"Float6", 6, floatFactors}, {"Float4", 4, floatFactors},
	{"I8", 8, integerFactors(true)}, {"U8", 8, integerFactors(false)}, {"I4", 4, integerFactors(true)}, {"U4", 4, integerFactors(false)},
}

// An encoder gives each value's element in a byte.
type encoder struct {
	name  string
	bits  int
	codes func(x vec, sign vec) vec
}

var encoders = []encoder{
	{"Float8", 8, floatCodes}, {"Float4", 4, floatCodes},
	{"Float8Exact", 8, exactFloatCodes}, {"Float6Exact", 6, exactFloatCodes}, {"Float4Exact", 4, exactFloatCodes},
	{"Integer8", 8, integerCodes}, {"Integer4", 4, integerCodes}, {"Integer8Exact", 8, exactIntegerCodes},
}

// A fusedSpec is a kernel that package quant finds by its key.
type fusedSpec struct {
	spec
	key string
}

func fusedSpecs() (list []fusedSpec) {
	add := func(from, to, doc string, dstBits, srcBits int, body func(k *kernel)) *spec {
		list = append(list, fusedSpec{spec{
			name: "Scale" + from + "To" + to, doc: doc, body: body,
			bits: [3]int{dst: dstBits, src: srcBits, aux: 16 / groupSize}, bytewise: true, streams: true, auxIsShort: true,
		}, from + " " + to})
		return &list[len(list)-1].spec
	}
	for _, v := range valueTypes {
		bits := bitsOf(v.name)
		for _, d := range decoders {
			add(d.name+"Exact", v.name, "dequantizes, if a float32 holds each product or is the result.", bits, d.bits, func(k *kernel) {
				a, b := d.factors(k)
				k.store(dst, v.narrow(a.floatMul(b)))
			})
			if isWhole := !strings.HasPrefix(d.name, "Float"); v.product != nil && (isWhole || d.bits == 8) {
				add(d.name, v.name, "dequantizes.", bits, d.bits, func(k *kernel) {
					a, b := d.factors(k)
					k.store(dst, v.product(a, b, isWhole))
				})
			}
			if v.name == "BF16" && d.name[0] != 'U' && d.bits > 4 {
				add(d.name+"Power", v.name, "dequantizes under scales that are powers of two.", bits, d.bits,
					func(k *kernel) { k.store(dst, shortProduct(d.factors(k))) })
			}
		}
		for _, e := range encoders {
			s := add(v.name, e.name, "quantizes.", e.bits, bits, func(k *kernel) {
				x := k.load(src, bits)
				sign := x.clampTo(8, true)
				if strings.HasPrefix(e.name, "Float") {
					x = x.abs()
				}
				k.storeCodes(e.codes(v.widen(x), sign))
			})
			s.ahead, s.bytewise = usualTileLen*bits/8, e.bits > 4 // nibbles must fill a register
		}
	}
	return list
}

func fusedKernels() (list []spec) {
	for _, f := range fusedSpecs() {
		list = append(list, f.spec)
	}
	return list
}

func fusedTable() string {
	var text strings.Builder
	text.WriteString("\n// FusedScaling returns the kernel for a pair such as \"I4 F16\", or nil.\nfunc FusedScaling(pair string) *Kernel {\nswitch pair {\n")
	for _, f := range fusedSpecs() {
		kernel := f.name
		if _, built := assemble(f.spec, newNEON(), new(pool)); built.params != nil {
			kernel += ".Kernel"
		}
		fmt.Fprintf(&text, "case %q:\nreturn &%s\n", f.key, kernel)
	}
	return text.String() + "}\nreturn nil\n}\n"
}

// widenBFloat keeps each register within one group, which zipping does only up to 32 bytes.
func widenBFloat(h vec) vec {
	if h.k.isa.vectorBytes() > 2*groupSize {
		return h.extend(32, false).shl(16)
	}
	return bfloatForNarrowing(h)
}

// perBlock gives each lane of x its block's entry in the array at an offset from the parameters.
func perBlock(x vec, array int) vec {
	var regs []*node
	for i := range x.regs {
		regs = append(regs, x.k.isa.broadcastEntry(i*x.k.isa.vectorBytes()/4/groupSize*2, array))
	}
	return x.with(regs)
}

func (k *kernel) tensorScale() vec {
	return vec{k: k, bits: 32, uniform: true, regs: []*node{memory(params, tensorScaleOffset)}}
}

// topAligned puts each packed element of src at the top of a lane. The bits below it are unspecified.
func (k *kernel) topAligned(bits int) vec {
	width, size, perRegister := k.bits[src], bits/8, k.isa.vectorBytes()*8/bits
	all := vec{k: k, bits: bits}
	for first := 0; first < k.step; first += perRegister {
		// A register's elements lie within 16 bytes, or else those of each half do.
		var picks, shifts []byte
		start := func(i int) int { return min((first+i/groupSize*groupSize)*width/8, k.step*width/8-16) }
		fitsLane := bits == 32 && perRegister*width <= bits
		for i := range perRegister {
			end := (first + i + 1) * width
			last := (end - 1) / 8
			shift := 8*last + 8 - end
			for b := last - size + 1; b <= last; b++ {
				picks = append(picks, byte(max(b-start(i), 0)))
			}
			switch {
			case fitsLane:
				shift = -end & 31
			case bits == 16: // x86 has no shift of each 16-bit lane by its own count
				shift = 1 << shift
			}
			shifts = append(shifts, binary.LittleEndian.AppendUint32(nil, uint32(shift))[:size]...)
		}
		x := all.with([]*node{k.isa.broadcast(k.isa.address(src, first*width/32*4))})
		if !fitsLane {
			x = k.blocks(16, func(i int) operand { return operand{address: k.isa.address(src, start(i*16/size))} }).shuffle(k.bytes(picks...)).as(bits)
		}
		all.regs = append(all.regs, lanewise(map[int]op{16: opMul, 32: opShiftLeftBy}[bits], x, k.bytes(shifts...)).regs[0])
	}
	return all
}

// elementsIn gives each element of src a lane, as an integer.
func (k *kernel) elementsIn(bits int, signed bool) vec {
	if k.bits[src] == 8 {
		return k.load(src, 8).extend(bits, signed)
	}
	return k.topAligned(bits).shift(map[bool]op{false: opShiftRight, true: opShiftRightSigned}[signed], bits-k.bits[src])
}

func integerFactors(signed bool) func(k *kernel) (a, b vec) {
	return func(k *kernel) (a, b vec) {
		x := k.elementsIn(32, signed).toFloat(true)
		return x.floatSub(perBlock(x, zeroPointsOffset)), perBlock(x, scalesOffset)
	}
}

func floatFactors(k *kernel) (a, b vec) {
	p, codes := k.fields(smallFloatParams), k.elementsIn(16, true)
	h := codes.mul(p("Shift")).and(p("Mask"))
	switch {
	case k.bits[src] < 8:
	case k.isFastPath:
		most := k.load(src, 8).abs().combine(vec.max)
		k.leaveIf(most.equal(most.splat(0x7f)), 1)
	default:
		h = codes.mask(0x7f).equal(p("NaNCode")).choose(h.mask(0x8000).or(p("NaN")), h)
	}
	x := h.widenFloat()
	if k.bits[src] == 4 {
		return x.floatMul(perBlock(x, scalesOffset)), k.tensorScale()
	}
	return x, perBlock(x, scalesOffset)
}

// shortProduct is for factors whose product is a bfloat16, unless it is subnormal.
func shortProduct(a, b vec) vec {
	product := a.floatMul(b)
	if !a.k.isFastPath {
		return singleToBFloat(product.asNumber())
	}
	a.k.leaveIf(product, 0xffff)
	return product.highHalves()
}

func bfloatProduct(a, b vec, _ bool) vec {
	if a.k.isFastPath {
		return assumeNoTie(a.floatMul(b))
	}
	return roundProduct(a, b, 7, 0x1p-126).highHalves()
}

// halfProduct has a fast path for whole numbers. Under a normal scale, none of
// their products is subnormal, so a tie always has the same last bits.
func halfProduct(a, b vec, isWhole bool) vec {
	if !a.k.isFastPath || !isWhole {
		return roundProduct(a, b, 10, 0x1p-14).narrowFloat()
	}
	product := a.floatMul(b)
	dropped, scale := product.shl(19).combine(vec.min), b.abs().combine(vec.min)
	a.k.leaveIf(dropped.equal(dropped.splat(1<<31)).or(scale.floatSplat(0x1p-14).greater(scale)), 1)
	return product.narrowFloat()
}

// roundProduct rounds a times b once, to a format with so many bits of mantissa. It adds a magic
// bias whose last place is the result's, which needs a product under 2^110 if that is finite.
func roundProduct(a, b vec, mantissa int, leastNormal float64) vec {
	product := a.floatMul(b)
	bias := product.mask(0x7f800000).max(a.floatSplat(leastNormal)).add(a.splat(uint64(23-mantissa)<<23 | 1<<22))
	return a.timesPlus(b, bias).floatSub(bias).or(product.mask(1 << 31))
}

// floatCodes takes finite magnitudes, and bytes with their signs. The inverse is slightly
// too large, so cutting the quotient short never drops it below a tie that the exact one reaches.
func floatCodes(x, sign vec) vec {
	near, scale := x.floatMul(perBlock(x, inversesOffset)).mask(0xffff0000), perBlock(x, scalesOffset)
	if x.k.bits[dst] == 4 {
		return signedCodes(towardExact(near, x.mulSub(near.floatMul(scale), x.k.tensorScale())), sign)
	}
	return signedCodes(towardExact(near, x.mulSub(near, scale)), sign)
}

// exactFloatCodes is floatCodes for scales that are powers of two, whose inverses are exact.
func exactFloatCodes(x, sign vec) vec {
	return signedCodes(x.floatMul(perBlock(x, inversesOffset)), sign)
}

func signedCodes(magnitude, sign vec) vec {
	code := roundSmall(magnitude.asMagnitude())
	if sign.k.bits[dst] < 8 {
		sign = sign.negative()
	}
	return code.or(sign.and(sign.k.param(encodeParams, "Sign")))
}

// quotientBias is added to a rounded quotient, so that any near the elements' range has 15 bits and no sign.
const quotientBias = 1 << 14

// wholeMagic has a last place of 1, so adding it rounds to a whole number.
const wholeMagic = 0x1.8p23

// integerCodes rounds as divideWhole does, and takes any value and scale.
func integerCodes(x, _ vec) vec {
	return wholeCodes(x.floatDiv(perBlock(x, scalesOffset)).floatAdd(x.floatSplat(wholeMagic + quotientBias)))
}

// exactIntegerCodes is for scales that are powers of two. The inverse of the elements' unit stands for the tensor's scale.
func exactIntegerCodes(x, _ vec) vec {
	return wholeCodes(x.floatMul(perBlock(x, inversesOffset)).timesPlus(x.k.tensorScale(), x.floatSplat(wholeMagic+quotientBias)))
}

// wholeCodes takes quotients plus wholeMagic and quotientBias.
func wholeCodes(x vec) vec {
	k, zero, sum := x.k, x.floatSplat(wholeMagic+quotientBias), x.floatAdd(perBlock(x, zeroPointsOffset))
	if !k.isFastPath {
		sum = sum.notNaN().choose(sum, zero).floatMax(x.floatSplat(wholeMagic)).floatMin(x.floatSplat(wholeMagic + 2*quotientBias - 2))
	}
	words := sum.sub(x.floatSplat(wholeMagic)).packSigned()
	if k.isFastPath { // what is out of range has become negative, or the largest word
		k.leaveIf(words.add(words.splat(1)).or(words), 0x8000)
	}
	p := k.fields(smallIntegerParams)
	return words.sub(p("Origin")).packUnsigned().minU(p("Span")).add(p("Least"))
}

// storeCodes packs bytes into the elements of dst.
func (k *kernel) storeCodes(codes vec) {
	switch k.bits[dst] {
	case 8:
		k.store(dst, codes)
	case 4:
		k.store(dst, packNibbles(codes))
	default:
		k.storeSixBits(codes.ordered())
	}
}

// storeSixBits joins each 16 codes into 12 bytes. It stores them 16 at a time, so the last store may overlap the one before.
func (k *kernel) storeSixBits(codes vec) {
	pairs := codes.as(16).mask(0x3f).or(codes.as(16).shr(8).shl(6)).as(32)
	fours := pairs.mask(0xfff).or(pairs.shr(16).shl(12))
	size := k.isa.vectorBytes()
	store := func(v vec, block, offset int) {
		text := k.isa.storeBlock(block, k.isa.address(dst, offset))
		k.stores = append(k.stores, output{v.regs[0], func(bool) string { return text }})
	}
	// joined has the bytes of register r from first on, and zeros where it has none.
	joined := func(r, first int) vec {
		picks := make([]byte, 16)
		for i := range picks {
			if picks[i] = 0x80; first+i >= 0 && first+i < 12 {
				picks[i] = byte((first+i)/3*4 + (first+i)%3)
			}
		}
		return fours.with(fours.regs[r : r+1]).shuffle(k.bytes(picks...))
	}
	if size == 16 {
		store(joined(0, 0).or(joined(1, -12)), 0, 0)
		store(joined(0, 8).or(joined(1, -4)), 0, 8)
		return
	}
	total := size * 3 / 4
	var from []int
	for lane := range size / 4 {
		word := min(lane/4*4, total/4-4) + lane%4
		from = append(from, word/3*4+word%3)
	}
	for r := range fours.regs {
		v := joined(r, 0).each(func(n *node) *node { return k.isa.permute(k, n, from) })
		for block := range (total + 15) / 16 {
			store(v, block, r*total+min(16*block, total-16))
		}
	}
}
