package main

import "fmt"

// The kernels that resize images. A weighted kernel makes each row of dst, which has
// 16 elements, from N rows of src. Kernel.RunWeighted describes its aux.

func resamplingSpecs() []spec {
	weigh := func(name, doc string, body func(k *kernel)) spec {
		return spec{name: name, doc: doc, bits: [3]int{dst: 32, src: 32}, elements: 16, walk: weighted, pitched: true, body: body}
	}
	return []spec{
		weigh("WeighPixels", "sums rows of pixels with weights that have 22 bits of fraction, and gives opaque pixels.", weighPixels),
		weigh("WeighFloats", "sums rows of float32s, and rounds each product and each sum.", func(k *kernel) {
			k.store(dst, k.sumOverRows(k.load(src, 32).floatMul(k.weight()), 0, vec.floatAdd))
		}),
		{
			name: "BlendPairs", bits: [3]int{dst: 32, src: 64, aux: 64}, hasThird: true, pitched: true, body: blendPairs,
			doc: "is OpenCV's linear filter. It takes two weights from src, the upper two pixels from aux, and the lower two from the third source.",
		},
	}
}

func (k *kernel) weight() vec {
	return vec{k: k, bits: 32, uniform: true}.with([]*node{k.isa.broadcast(k.isa.address(aux, 0))})
}

// sumOverRows returns the sum of a term over all N rows, from a start. Only stores may use it.
func (k *kernel) sumOverRows(term vec, start uint64, add func(total, term vec) vec) vec {
	total := vec{k: k, bits: term.bits}
	for i := range term.regs {
		n := term.splat(start).regs[0]
		n.text, n.pinned = fmt.Sprint("total ", len(k.updates)+i), true // the text keeps the totals apart
		total.regs = append(total.regs, k.intern(n))
	}
	for i, next := range add(total, term).regs {
		k.updates = append(k.updates, [2]*node{total.regs[i], next})
	}
	return total
}

// emitWeighted writes a loop that only adds to its totals. The stores come after it.
func (k *kernel) emitWeighted(s *scheduler) {
	s.line("LOOP_WEIGHTED")
	for _, u := range k.updates {
		total, term := s.register[u[0]], u[1].args[1]
		s.emit(u[1].text, total, []int{total, s.compute(term)}, "")
		s.release(term)
	}
	s.line("NEXT_WEIGHT")
	for _, o := range k.stores {
		s.compute(o.value)
	}
	k.emitStores(s, false)
	for _, u := range k.updates {
		s.emit(k.isa.load(k.isa.address(u[0].base, u[0].offset)), s.register[u[0]], nil, "")
	}
	s.line("NEXT_ROW")
	s.line("DONE")
}

// levels zero-extends byte i of each pixel.
func levels(pixels vec, i byte) vec {
	if i == 0 {
		return pixels.mask(0xff)
	}
	const zero = 0x80
	return pixels.shuffle(pixels.k.bytes(i, zero, zero, zero, i+4, zero, zero, zero, i+8, zero, zero, zero, i+12, zero, zero, zero))
}

// opaque makes pixels of the levels of each color.
func opaque(level func(color byte) vec) vec {
	red := level(0)
	return red.or(red.splat(0xff << 24)).or(level(1).shl(8)).or(level(2).shl(16))
}

func weighPixels(k *kernel) {
	const fraction = 22
	pixels := k.load(src, 32)
	k.store(dst, opaque(func(color byte) vec {
		sum := k.sumOverRows(levels(pixels, color).mul(k.weight()), 1<<(fraction-1), vec.add)
		return sum.max(sum.splat(0)).shr(fraction).min(sum.splat(0xff))
	}))
}

var blendParams = newParams("Blend", "Upper is the weight of the upper row.", "Lower is that of the lower row.")

func blendPairs(k *kernel) {
	weights := k.load(src, 64)
	row := func(from base, weight string, color byte) vec {
		pairs := k.load(from, 64)
		sum := levels(pairs.lowHalves(), color).mul(weights.lowHalves()).add(levels(pairs.highHalves(), color).mul(weights.highHalves()))
		return sum.shr(4).mul(k.param(blendParams, weight)).shr(16)
	}
	k.store(dst, opaque(func(color byte) vec {
		return row(aux, "Upper", color).add(row(third, "Lower", color)).add(k.splat(32, 2)).shr(2)
	}))
}
