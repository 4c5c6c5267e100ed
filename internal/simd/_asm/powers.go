package main

// The estimates of powers and roots. The exponent or the degree is a float32 in aux.

func powerSpecs() []spec {
	binary := func(name, doc string, f func(x, y vec) (vec, finish)) spec {
		s := closeEstimate(name, doc, func(x vec) (vec, finish) { return f(x, x.k.load(aux, 32)) })
		s.bits[aux] = 32
		return s
	}
	whole := binary("Pown", "is src to the power of aux, which is whole.", func(x, n vec) (vec, finish) {
		result, last := generalPower(x, n)
		return result, func(r vec) vec {
			return n.floatSplat(fewSquarings).floatGreater(n.abs()).choose(single.canonical(bySquaring(x, n)), last(r).or(mayBeRounded(n)))
		}
	})
	whole.vectors = 1 // More would not fit the registers.
	anyExponent := whole.body
	whole.body = func(k *kernel) {
		if !k.isFastPath {
			anyExponent(k)
			return
		}
		x, n := k.load(src, 32), k.load(aux, 32)
		assumeBetween(n, -fewSquarings, fewSquarings)
		k.leaveIf(lanewise(opEitherNaN, x, x), 1)
		k.store(dst, bySquaring(x, n))
	}
	return []spec{
		whole,
		binary("Pow", "is src to the power of aux.", generalPower),
		binary("Powr", "is 2 to the power of aux times the binary logarithm of src.", func(x, y vec) (vec, finish) {
			return raise(x, y.widenFloat()), nil
		}),
		binary("Rootn", "is the root of src whose degree is aux, which is whole.", func(x, n vec) (vec, finish) {
			wide := n.widenFloat()
			return raise(x.abs(), wide.floatSplat(1).floatDiv(wide)), func(r vec) vec {
				isOdd := isOddNumber(n)
				hasNone := x.splat(0).floatGreater(x).clear(isOdd).or(n.floatEqual(n.splat(0)))
				return hasNone.choose(r.splat(single.nan), signedAs(x.and(isOdd))(r)).or(mayBeRounded(n))
			}
		}),
		closeEstimate("Cbrt", "is the cube root of src.", func(x vec) (vec, finish) {
			return raise(x.abs(), x.as(64).floatSplat(1.0/3)), signedAs(x)
		}),
	}
}

// raise is 2^(y × Log2(x)), for float64 lanes of y.
func raise(x, y vec) vec {
	log := binaryLog(x, logTerms+1)
	exponent := log.floatMul(y)
	if x.k.isFastPath {
		assumeBetween(exponent, -125, 128)
		return twoToThe(log, y)
	}
	return twoToThe(clampExponent(exponent), exponent.floatSplat(1))
}

// generalPower has the special cases of C99. Its fast path takes only a positive x.
func generalPower(x, y vec) (vec, finish) {
	if x.k.isFastPath {
		return raise(x, y.widenFloat()), nil
	}
	return raise(x.abs(), y.widenFloat()), func(r vec) vec {
		one := x.floatSplat(1)
		hasNone := x.splat(0).floatGreater(x).and(finite(x)).clear(isWholeNumber(y))
		isOne := y.floatEqual(y.splat(0)).or(x.equal(one)).or(x.abs().equal(one).and(y.abs().equal(y.splat(single.inf))))
		return isOne.choose(one, hasNone.choose(r.splat(single.nan), signedAs(x.and(isOddNumber(y)))(r)))
	}
}

func isWholeNumber(y vec) vec { return lanewise(opTrunc, y).floatEqual(y) }

func isOddNumber(y vec) vec {
	return isWholeNumber(y).clear(isWholeNumber(y.floatMul(y.floatSplat(0.5))))
}

// mayBeRounded is all ones where the float32 n may not be the integer that it came from.
func mayBeRounded(n vec) vec { return n.abs().floatAtLeast(n.floatSplat(1 << 24)) }

// fewSquarings bounds the exponents of bySquaring.
const fewSquarings = 16

// bySquaring takes the very steps of math.Pow, so it is right even on a tie.
func bySquaring(x, n vec) vec {
	bits := lanewise(opFloatToInt, n.abs()).extend(64, false)
	square := x.widenFloat()
	one := square.floatSplat(1)
	var product vec
	for bit := uint64(1); bit < fewSquarings; bit *= 2 {
		factor := bits.mask(bit).equal(bits.splat(0)).choose(one, square)
		if square = square.floatMul(square); bit > 1 {
			factor = product.floatMul(factor)
		}
		product = factor
	}
	return n.negative().choose(one.floatDiv(product).narrowFloat(), product.narrowFloat())
}

// quickReciprocalRoot is the fast path of RSqrt on float32s. A step of Newton's method gives 21 bits.
// The next step takes an exact residual, and the guard fails unless a little more or less rounds alike.
// A zero, a negative and an infinity each give NaN, which also fails.
func quickReciprocalRoot(x vec) vec {
	one, half, slack := x.floatSplat(1), x.floatSplat(0.5), x.floatSplat(0x1p-39)
	y := lanewise(opRoughReciprocalRoot, x)
	y = y.mulAdd(one.mulSub(x.floatMul(y), y), y.floatMul(half))
	root := x.floatMul(y)
	residual := one.mulSub(root, y).mulAdd(root.mulSub(x, y), y)
	step := y.floatMul(half)
	low, high := residual.floatSub(slack).timesPlus(step, y), residual.floatAdd(slack).timesPlus(step, y)
	x.k.leaveIf(high.floatSub(low), 1<<32-1)
	return low.asNumber()
}
