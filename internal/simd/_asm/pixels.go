package main

// The kernels of interop/images. A pixel is 32 bits: red in the lowest byte,
// then green and blue. The last byte of a result is unspecified.

func pixelSpecs() []spec {
	simple := func(name, doc string, dstBits, vectors int, f func(vec) vec) spec {
		s := mapping(name, doc, dstBits, 32, f)
		s.streams, s.vectors = false, vectors
		return s
	}
	chroma := func(k *kernel) vec { return zip(k.load(src, 8), k.load(aux, 8)) }
	return append(resamplingSpecs(), []spec{
		simple("ChannelToU8", "takes from each pixel the byte of one channel.", 8, 1,
			func(v vec) vec { return channel(v).clampTo(8, false) }),
		simple("ChannelToF32", "is ChannelToU8 as a float32, less the Center, times the Gain.", 32, 2, normalize),
		simple("ChannelToF16", "is ChannelToF32, rounded to F16.", 16, 2,
			func(v vec) vec { return normalize(v).narrowFloat() }),
		simple("ChannelToBF16", "is ChannelToF32, which must be finite, rounded to BF16.", 16, 1, func(v vec) vec {
			x := normalize(v)
			return x.add(x.splat(0x7fff)).add(x.shr(16).mask(1)).highHalves()
		}),
		simple("Premultiply", "multiplies each color by alpha, as color.NRGBA does.", 32, 1, premultiply),
		{
			name: "JoinChroma", doc: "pairs Cb in src with Cr in aux.", bits: [3]int{dst: 16, src: 8, aux: 8},
			body: func(k *kernel) { k.store(dst, chroma(k)) },
		},
		{
			name: "JoinChromaTwice", doc: "is JoinChroma, and writes each pair twice.", bits: [3]int{dst: 32, src: 8, aux: 8},
			body: func(k *kernel) {
				pairs := chroma(k).beforeZips(1)
				k.store(dst, zip(pairs, pairs))
			},
		},
		{
			name: "YCbCrToPixels", doc: "is color.YCbCrToRGB of Y in src and chroma pairs in aux.",
			bits: [3]int{dst: 32, src: 8, aux: 16}, body: ycbcrToPixels,
		},
		{
			name: "GrayToPixels", doc: "repeats each level as red, green and blue.", bits: [3]int{dst: 32, src: 8},
			body: func(k *kernel) { k.store(dst, k.load(src, 8).extend(32, false).mul(k.splat(32, 0x010101))) },
		},
		simple("OverStraight", "lays pixels over the color in the Value, and rounds to nearest.", 32, 2,
			func(v vec) vec { return over(v, false) }),
		simple("OverPremultiplied", "is OverStraight for colors that are multiplied by alpha already.", 32, 2,
			func(v vec) vec { return over(v, true) }),
	}...)
}

var channelParams = newParams("Channel",
	"Pick is the shuffle that zero-extends the channel's byte.", "Center is taken from each level.", "Gain multiplies what is left.")

func channel(pixels vec) vec { return pixels.shuffle(pixels.k.param(channelParams, "Pick")) }

func normalize(pixels vec) vec {
	k := pixels.k
	return channel(pixels).toFloat(true).floatSub(k.param(channelParams, "Center")).floatMul(k.param(channelParams, "Gain"))
}

// alphaPairs puts each pixel's alpha in both of its halves.
func alphaPairs(pixels vec) vec {
	const zero = 0x80
	return pixels.shuffle(pixels.k.bytes(3, zero, 3, zero, 7, zero, 7, zero, 11, zero, 11, zero, 15, zero, 15, zero)).as(16)
}

func over(pixels vec, premultiplied bool) vec {
	k := pixels.k
	background := k.value().as(16)
	if k.isFastPath {
		k.leaveIf(pixels.combine(vec.and).xor(pixels.splat(0xff<<24)), 0xff<<24)
		return pixels.or(pixels.splat(0xff << 24))
	}
	alpha, pairs := alphaPairs(pixels), pixels.as(16)
	// The result is in the high byte: z/255 rounds to (t + t>>8) >> 8, where t is z + 128.
	blend := func(c, behind vec) vec {
		t := behind.mul(alpha.xor(alpha.splat(0xff))).add(c.splat(128))
		if !premultiplied {
			t = t.add(c.mul(alpha))
		}
		return t.add(t.shr(8))
	}
	behind := pairs.xor(pairs).or(background)
	result := blend(pairs.mask(0xff), behind.mask(0xff)).shr(8).or(blend(pairs.shr(8), behind.shr(8)).mask(0xff00))
	if premultiplied {
		result = lanewise(opAddSat, result.as(8), pixels.as(8))
	}
	return result.as(32).or(pixels.splat(0xff << 24))
}

// premultiply gives c*257*a/255 >> 8 for each color c, without leaving 16 bits.
func premultiply(pixels vec) vec {
	alpha := alphaPairs(pixels)
	// The result is in the high byte: z/255 is (z + 1 + z>>8) >> 8.
	scale := func(c vec) vec {
		product := c.mul(alpha)
		z := product.add(product.shr(8))
		return z.add(z.shr(8)).add(z.splat(1))
	}
	pairs := pixels.as(16)
	return scale(pairs.mask(0xff)).shr(8).or(scale(pairs.shr(8)).mask(0xff00))
}

// ycbcrToPixels uses JFIF's matrix, with the 16-bit fractions of package color.
func ycbcrToPixels(k *kernel) {
	const redCr, greenCb, greenCr, blueCb = 91881, 22554, 46802, 116130
	y, pairs := k.load(src, 8).extend(32, false), k.load(aux, 16).extend(32, false)
	y = y.mul(y.splat(0x10101))
	cb, cr := pairs.mask(0xff).sub(y.splat(128)), pairs.shr(8).sub(y.splat(128))
	times := func(v vec, weight uint64) vec { return v.mul(v.splat(weight)) }
	clamp := func(v vec) vec { return v.max(v.splat(0)).min(v.splat(0xffffff)) }
	red := clamp(y.add(times(cr, redCr)))
	green := clamp(y.sub(times(cb, greenCb)).sub(times(cr, greenCr)))
	blue := clamp(y.add(times(cb, blueCb)))
	k.store(dst, red.shr(16).or(green.shr(16).shl(8)).or(blue.mask(0xff0000)))
}
