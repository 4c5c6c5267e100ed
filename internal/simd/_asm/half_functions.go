package main

import "math"

// The functions of one half. The parameters of each kernel but Sqrt are the table of all 65,536 results.

func halfFunctionSpecs() []spec {
	return []spec{{
		name: "LookUpHalves", doc: "replaces each code by its entry in a table of 65,536.",
		bits: [3]int{dst: 16, src: 16}, elements: 16, body: lookUpHalves,
	}, half.exp(0x48c0), bfloat.exp(0x42a0)} // the codes of 9.5 and 80, up to which each result is normal
}

func lookUpHalves(k *kernel) {
	for offset := 0; offset < 2*k.step; offset += 16 {
		k.storeAt(k.isa.oneBlock(), operand{address: k.isa.address(dst, offset)}, k.isa.lookUpBlock(offset))
	}
}

// exp computes in float32 lanes, and leaves to the table any iteration that has a magnitude above
// the limit or comes near a tie. A test holds it to the table on every code.
func (f floatType) exp(limit uint64) spec {
	return spec{name: "Exp" + f.name, doc: "is LookUpHalves for the table of Exp.", bits: [3]int{dst: 16, src: 16}, vectors: 2, body: func(k *kernel) {
		if !k.isFastPath {
			lookUpHalves(k)
			return
		}
		codes := k.load(src, 16)
		k.leaveIf(codes.abs().combine(vec.max).greater(codes.splat(limit)), 1)
		result := shortExp(f.widen(codes))
		if f.name == "F16" {
			assumeFarFromTies(result, 13, 4)
			k.store(dst, result.narrowFloat())
			return
		}
		const reach = 8
		raised := result.add(result.splat(0x8000 + reach))
		nearest := raised.lowHalves().combine(vec.minU)
		k.leaveIf(nearest.splat(2*reach).subSat(nearest), 0xffff)
		k.store(dst, raised.highHalves())
	}}
}

// shortExp is e^x, to within a few units in the last place, where that is a normal float32.
func shortExp(x vec) vec {
	magicBias := x.floatSplat(0x1.8p23)
	biased := magicBias.mulAdd(x, x.floatSplat(math.Log2E))
	rest := x.mulSub(biased.floatSub(magicBias), x.floatSplat(math.Ln2))
	return rest.powerSum(economize(6, -0.347, 0.347, func(i int) float64 { return taylor(1, i) })...).add(biased.shl(23))
}

// quickHalfRoot is the fast path of Sqrt on float16s. The divider takes half of the registers, while
// the multipliers take the rest through a step of Newton's method, to within 4 units in the last place.
func quickHalfRoot(x vec) vec {
	first, second := x.with(x.regs[:len(x.regs)/2]), x.with(x.regs[len(x.regs)/2:])
	divided := lanewise(opFloatSqrt, first)
	y := lanewise(opRoughReciprocalRoot, second.floatAdd(x.floatSplat(0x1p-100))) // which is finite for a zero
	root := second.floatMul(y)
	root = root.mulAdd(second.mulSub(root, root), y.floatMul(x.floatSplat(0.5)))
	assumeFarFromTies(root, 13, 6)
	return x.with(append(divided.regs, root.regs...))
}
