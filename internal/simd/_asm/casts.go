package main

import (
	"fmt"
	"strconv"
	"strings"
)

// A castSpec is a kernel that the router in internal/cast finds by its dtypes
// and its variant. Fusing one more pair is one more line in castSpecs.
type castSpec struct {
	spec
	from, to, variant string
}

// bitsOf reads the width from a dtype's name. "Small" stands for every signed
// float of 8 bits or fewer, and "Float8" for F8E4M3FN and F8E5M2.
func bitsOf(name string) int {
	if name == "Small" || name == "Float8" || name == "Bool" || strings.HasPrefix(name, "F8") {
		return 8
	}
	bits, err := strconv.Atoi(strings.TrimLeft(name, "BFIU"))
	if err != nil {
		panic(err)
	}
	return bits
}

// mapping is a kernel that stores f of each source element.
func mapping(name, doc string, dstBits, srcBits int, f func(vec) vec) spec {
	return spec{
		name: name, doc: doc, bits: [3]int{dst: dstBits, src: srcBits}, streams: true,
		body: func(k *kernel) { k.store(dst, f(k.load(src, max(srcBits, 8)))) },
	}
}

func cast(from, to, variant string, stages ...func(vec) vec) castSpec {
	s := mapping(from+"To"+to+variant, "is a cast.", bitsOf(to), bitsOf(from), func(v vec) vec {
		for _, stage := range stages {
			v = stage(v)
		}
		return v
	})
	return castSpec{s, from, to, variant}
}

// unrolled doubles the work of an iteration, for a body so short that loop overhead would matter.
func (c castSpec) unrolled() castSpec {
	c.vectors = 2 * max(c.vectors, 1)
	return c
}

// checked also does the work of Excess on the source, which a strict cast would else read twice.
func (c castSpec) checked() castSpec {
	convert := c.body
	c.name, c.variant, c.isIdempotent = c.name+"Checked", "Checked", true
	c.doc = "is a cast that also does the work of Excess, with a Mask that drops the sign."
	c.body = func(k *kernel) {
		p := k.fields(excessParams)
		k.accumulate(p("Found"), k.load(src, 16).and(p("Mask")).combine(vec.max).subSat(p("Limit")), vec.or)
		convert(k)
	}
	return c
}

// with adds a variant for a CPU feature.
func (c castSpec) with(feature string) castSpec {
	c.feature = feature
	return c
}

func castSpecs() []castSpec { return append(floatCasts(), integerCasts()...) }

func floatCasts() []castSpec {
	widen, narrow := vec.widenFloat, vec.narrowFloat
	zips := func(n int) func(vec) vec { return func(v vec) vec { return v.beforeZips(n) } }
	return []castSpec{
		cast("F16", "F32", "", widen).unrolled(),
		cast("F32", "F16", "", narrow).unrolled(),
		cast("BF16", "F32", "", bfloatToSingle).unrolled(),
		cast("F32", "BF16", "", singleToBFloat).unrolled(),
		cast("F16", "BF16", "", halfToBFloat).unrolled(),
		cast("BF16", "F16", "", bfloatToSingle, narrow).unrolled(),
		cast("F32", "F16", "", narrow).unrolled().checked(),
		cast("F32", "BF16", "", singleToBFloat).unrolled().checked(),
		cast("BF16", "F16", "", bfloatToSingle, narrow).unrolled().checked(),
		cast("F64", "F32", "", narrow).unrolled().checked(),
		cast("F32", "F16", "Directed", singleToHalfDirected),
		cast("F32", "BF16", "Directed", singleToBFloatDirected),

		cast("F32", "F64", "", widen).unrolled(),
		cast("F16", "F64", "", widen, widen),
		cast("BF16", "F64", "", bfloatToSingle, widen),
		cast("F64", "F32", "", narrow).unrolled(),
		cast("F64", "F32", "Odd", doubleToSingleOdd),
		cast("F64", "F16", "", doubleToSingleSticky, narrow),
		cast("F64", "BF16", "", doubleToBFloat),

		cast("F32", "BF16", "Odd", singleToBFloatOdd),
		cast("BF16", "Small", "", encodeSmall),
		cast("F32", "Small", "", encodeSmall),
		cast("BF16", "Float8", "", encodeFloat8),
		cast("F16", "Float8", "", widen, encodeFloat8),
		cast("F32", "Float8", "", encodeFloat8),
		cast("F64", "Float8", "", doubleToSingleSticky, encodeFloat8),
		cast("Small", "BF16", "", zips(1), decodeSmall).with("VBMI"), // and to F16, with other tables
		cast("Small", "F32", "", zips(2), decodeSmall, bfloatToSingle).with("VBMI"),
		cast("F8E5M2", "F16", "", e5m2ToHalf),

		cast("BF16", "F8E8M0", "", encodeE8M0),
		cast("F32", "F8E8M0", "", singleToBFloatOdd, encodeE8M0),
		cast("F64", "F8E8M0", "", doubleToSingleWide, singleToBFloatOdd, encodeE8M0),
		cast("F8E8M0", "BF16", "", zips(1), e8m0ToBFloat),
		cast("F8E8M0", "F32", "", zips(2), e8m0ToBFloat, bfloatToSingle),
	}
}

func integerCasts() []castSpec {
	var list []castSpec
	add := func(c ...castSpec) { list = append(list, c...) }
	widen, narrow := vec.widenFloat, vec.narrowFloat
	fromInt32 := func(v vec) vec { return v.toFloat(true) }
	for _, prefix := range []string{"I", "U"} {
		signed := prefix == "I"
		name := func(bits int) string { return fmt.Sprint(prefix, bits) }
		extend := func(bits int) func(vec) vec { return func(v vec) vec { return v.extend(bits, signed) } }
		clamp := func(bits int) func(vec) vec { return func(v vec) vec { return v.clampTo(bits, signed) } }
		toFloat := func(v vec) vec { return v.toFloat(signed) }
		toFloatOdd := func(v vec) vec { return v.toFloatOdd(signed) }

		// A cast between integers that wraps is listed under its signed target.
		for _, pair := range [][2]int{{8, 16}, {8, 32}, {8, 64}, {16, 32}, {32, 64}} {
			add(cast(name(pair[0]), fmt.Sprint("I", pair[1]), "", extend(pair[1])))
		}
		add(cast(name(8), "F32", "", extend(32), fromInt32),
			cast(name(8), "F16", "", extend(32), fromInt32, narrow),
			cast(name(8), "BF16", "", extend(32), fromInt32, vec.highHalves),
			cast(name(8), "F64", "", extend(32), fromInt32, widen),
			cast(name(16), "F32", "", extend(32), fromInt32),
			cast(name(64), "F64", "", toFloat).unrolled().unrolled(),
			cast(name(64), "F32", "", toFloatOdd, narrow).unrolled(),
			cast(name(64), "F32", "Odd", toFloatOdd, doubleToSingleSticky).unrolled(),
			cast("BF16", name(8), "", bfloatForNarrowing, toInt32, clamp(8)),
			cast("F16", name(8), "", widen, toInt32, clamp(8)),
			cast("F32", name(8), "", toInt32, clamp(8)),
			cast("F32", name(16), "", toInt32, clamp(16)),
			cast("F64", name(8), "", toInt32, clamp(8)))
	}
	for _, pair := range [][2]int{{16, 8}, {32, 8}, {64, 8}, {32, 16}, {64, 32}} {
		add(cast(fmt.Sprint("I", pair[0]), fmt.Sprint("I", pair[1]), "", func(v vec) vec { return v.truncateTo(pair[1]) }))
	}
	fromLong := func(v vec) vec { return v.toFloatOdd(true) }
	add(cast("I32", "F32", "", fromInt32).unrolled().unrolled(),
		cast("I32", "F32", "Odd", fromLong).unrolled(),
		cast("I32", "F64", "", func(v vec) vec { return v.widen(opInt32ToDouble, 64) }).unrolled(),
		// These two formats overflow long before a float32 has to round an integer.
		cast("I32", "F16", "", fromInt32, narrow).unrolled(),
		cast("I32", "Float8", "", fromInt32, encodeFloat8),
		cast("I32", "BF16", "", fromLong, singleToBFloat).unrolled(),
		cast("I64", "F16", "", fromLong, narrow, narrow),
		cast("I64", "BF16", "", fromLong, doubleToSingleSticky, singleToBFloat),
		cast("BF16", "I32", "", bfloatToSingle, toInt32).unrolled(),
		cast("F16", "I32", "", widen, toInt32).unrolled(),
		cast("F32", "I32", "", toInt32).unrolled().unrolled(),
		cast("F64", "I32", "", toInt32).unrolled(),
		cast("BF16", "I64", "", bfloatToSingle, toInt64),
		cast("F16", "I64", "", widen, toInt64),
		cast("F32", "I64", "", toInt64).unrolled(),
		cast("F64", "I64", "", toInt64).unrolled().unrolled(),
		cast("F64", "U32", "", doubleToUint32),
		cast("F64", "U64", "", doubleToUint64))
	for bits := 8; bits <= 64; bits *= 2 {
		add(cast(fmt.Sprint("I", bits), "Bool", "", nonZero))
	}
	return list
}

// stageSpecs are the kernels that the router calls by name.
func stageSpecs() []spec {
	list := []spec{
		mapping("UnpackNibbles", "gives each 4-bit element a byte.", 8, 4, unpackNibbles),
		mapping("PackNibbles", "joins the low 4 bits of each two bytes.", 4, 8, packNibbles),
		mapping("UnpackCrumbs", "gives each 2-bit element a byte.", 8, 2, unpackCrumbs),
		mapping("PackCrumbs", "joins the low 2 bits of each four bytes.", 2, 8, packCrumbs),
		{
			name: "UnpackSixes", bits: [3]int{dst: 8, src: 6}, elements: 64, body: unpackSixes,
			doc: "gives each 6-bit element a byte. It reads 4 bytes too many.",
		}, {
			name: "PackSixes", bits: [3]int{dst: 6, src: 8}, elements: 64, body: packSixes,
			doc: "joins the low 6 bits of each byte. It spoils the 4 bytes that follow.",
		},
		mapping("Lookup16", "looks bytes under 16 up in the Value.", 8, 8,
			func(v vec) vec { return v.lookup(v.k.value()) }),
		mapping("ClampBytes", "clamps signed bytes to a range.", 8, 8,
			func(v vec) vec { return v.max(v.k.param(rangeParams, "Low")).min(v.k.param(rangeParams, "High")) }),
		mapping("ShuffleBytes", "rearranges each 16 bytes as the Value says.", 8, 8,
			func(v vec) vec { return v.shuffle(v.k.value()) }),
	}
	for bits := 16; bits <= 64; bits *= 2 {
		list = append(list, mapping(fmt.Sprint("InfinityToMax", bits),
			"replaces each infinity, whose code is the Value, with the largest finite value.", bits, bits, infinityToMax))
	}
	move := mapping("CopyBytes", "copies bytes.", 8, 8, func(v vec) vec { return v })
	move.vectors = 2
	return append(list, move)
}
