package main

// The algorithms that convert to, from and between integers.

// truncateTo keeps the low bits of each lane.
func (v vec) truncateTo(bits int) vec {
	for v.bits > bits {
		v = v.lowHalves()
	}
	return v
}

// clampTo narrows signed lanes with saturation.
func (v vec) clampTo(bits int, signed bool) vec {
	for v.bits > bits {
		if v.bits == 2*bits && !signed {
			return v.packUnsigned()
		}
		v = v.packSigned()
	}
	return v
}

func (v vec) asNumber() vec {
	v.isNumber = true
	return v
}

// toFloat rounds integers to nearest even, in floats of their own width.
func (v vec) toFloat(signed bool) vec {
	o := map[bool]op{true: opIntToFloat, false: opUintToFloat}[signed]
	switch {
	case v.k.isa.has(o, v.bits):
		return lanewise(o, v).asNumber()
	case v.k.isFastPath:
		return v.toFloatIfExact(signed)
	}
	// Each half of the integer is placed in the mantissa of a magic bias, which is then subtracted.
	// Only the last addition rounds.
	highOrigin := 0x1p84
	if signed {
		highOrigin += 0x1p63
	}
	high := v.shr(32).xor(v.floatSplat(highOrigin)).floatSub(v.floatSplat(highOrigin + 0x1p52))
	return high.floatAdd(v.mask(1<<32 - 1).or(v.floatSplat(0x1p52))).asNumber()
}

// toFloatIfExact is toFloat for integers that fit the mantissa.
func (v vec) toFloatIfExact(signed bool) vec {
	mantissa := map[int]int{32: 23, 64: 52}[v.bits]
	var offset uint64
	shifted := v
	if signed {
		offset = 1 << (mantissa - 1)
		shifted = v.add(v.splat(offset))
	}
	v.k.leaveIf(shifted, ^uint64(0)<<mantissa)
	if o := map[bool]op{true: opIntToFloat, false: opUintToFloat}[signed]; v.k.isa.has(o, v.bits) {
		return lanewise(o, v).asNumber()
	}
	return shifted.or(v.floatSplat(0x1p52)).floatSub(v.floatSplat(0x1p52 + float64(offset))).asNumber()
}

// toFloatOdd is toFloat for a result that will be rounded again. An integer too
// long for the mantissa first loses its low bits to a sticky one.
func (v vec) toFloatOdd(signed bool) vec {
	if v.k.isFastPath {
		return v.toFloatIfExact(signed)
	}
	precision := map[int]int{32: 24, 64: 53}[v.bits]
	excess := v.shr(precision)
	if signed {
		excess = v.add(v.splat(1 << precision)).shr(precision + 1)
	}
	return sticky(v, v.splat(1<<(v.bits-precision)-1).clear(excess.equal(v.splat(0)))).toFloat(signed)
}

// toInt32IfInRange truncates floats that fit an int32. x86 gives the least integer for the others.
func toInt32IfInRange(x vec) vec {
	var value vec
	if x.bits == 32 {
		value = lanewise(opFloatToInt, x)
	} else {
		value = x.narrow(opDoubleToInt32)
	}
	x.k.leaveIf(value.combine(vec.min).equal(value.splat(1<<31)), 1)
	return value
}

// toInt32 truncates floats. It saturates, and NaN gives 0.
func toInt32(x vec) vec {
	switch {
	case x.k.isFastPath:
		return toInt32IfInRange(x)
	case x.bits == 32:
		return toInt(x)
	case !x.k.isa.saturates():
		x = x.and(x.notNaN()).floatMin(x.floatSplat(1<<31 - 1))
	}
	return x.narrow(opDoubleToInt32)
}

// toInt64 is as toInt32.
func toInt64(x vec) vec {
	if x.k.isFastPath && !x.k.isa.has(opFloatToInt, 64) {
		return toInt32IfInRange(x).extend(64, true)
	}
	if x.bits == 32 {
		x = x.widenFloat()
	}
	return toInt(x)
}

// toInt truncates floats to signed integers of their own width.
func toInt(v vec) vec {
	limit := v.floatSplat(float64(v.signBit()))
	if !v.k.isa.has(opFloatToInt, v.bits) {
		negative := v.negative()
		value := wholePart(v.abs()).xor(negative).sub(negative)
		return v.abs().floatAtLeast(limit).choose(negative.xor(v.splat(v.signBit()-1)), value)
	}
	value := lanewise(opFloatToInt, v)
	if v.k.isa.saturates() {
		return value
	}
	return value.xor(v.floatAtLeast(limit)).and(v.notNaN())
}

// wholePart shifts the mantissa of a float64 into place. It gives 0 for
// negatives, NaN, and 2^64 and above, where the count is out of range.
func wholePart(x vec) vec {
	return lanewise(opShiftRightBy, x.shl(11).or(x.splat(1<<63)), x.splat(1023+63).sub(x.shr(52)))
}

func doubleToUint64(x vec) vec {
	if x.k.isa.saturates() {
		return lanewise(opFloatToUint, x)
	}
	return wholePart(x).or(x.floatAtLeast(x.floatSplat(0x1p64)))
}

// doubleToUint32 relies on doubleToUint64 to deal with NaN and negatives.
func doubleToUint32(x vec) vec {
	return doubleToUint64(x).or(x.floatAtLeast(x.floatSplat(0x1p32))).lowHalves()
}

// nonZero gives a byte of 1 where any bit of the Value is set in x.
func nonZero(x vec) vec {
	zero := x.and(x.k.value()).equal(x.splat(0))
	for zero.bits > 8 {
		zero = zero.packMask()
	}
	return zero.add(zero.splat(1))
}

// unpackNibbles gives each 4-bit element a byte.
func unpackNibbles(x vec) vec {
	x = x.beforeZips(1)
	return zip(x.mask(15), x.shrBytes(4).mask(15)).as(8)
}

// packNibbles joins the low 4 bits of each two bytes.
func packNibbles(x vec) vec {
	pairs := x.as(16).mask(0x0f0f)
	return pairs.or(pairs.shr(4)).mask(0xff).packUnsigned()
}
