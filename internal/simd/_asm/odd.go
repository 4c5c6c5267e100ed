package main

// These kernels give float32s that a float of 11 bits or fewer can round again as
// if they were exact. That holds for a result that is rounded to odd, and for any that is not a tie.

func oddSpecs() (list []spec) {
	inOrder := bfloat
	inOrder.widen = bfloatToSingle
	for _, f := range []floatType{half, inOrder, single} {
		odd := func(name string, operands int, compute func(x ...vec) vec) {
			list = append(list, elementwise(name+"Odd"+f.name, "is "+name+" on "+f.name+", as float32s to be rounded again.", 32, f.bits, operands, func(x ...vec) vec {
				for i := range x {
					x[i] = f.widen(x[i])
				}
				return single.canonical(compute(x...))
			}))
			list[len(list)-1].vectors = f.bits / 16 // narrowing takes two registers
		}
		odd("Add", 2, func(x ...vec) vec { return sumToOdd(x[0], x[1]) })
		odd("Sub", 2, func(x ...vec) vec { return sumToOdd(x[0], x[1].xor(x[1].splat(1<<31))) })
		product, quotient := func(x ...vec) vec { return x[0].floatMul(x[1]) }, func(x ...vec) vec { return x[0].floatDiv(x[1]) }
		root, fused := func(x ...vec) vec { return lanewise(opFloatSqrt, x[0]) }, func(x ...vec) vec { return fusedOdd(x[0], x[1], x[2], false) }
		// A product of halves is exact, and their quotient is too far from any tie to be rounded onto one.
		if f.bits == 32 {
			product, quotient = unlessTied(product, product), unlessTied(quotient, quotient)
			odd("Sqrt", 1, unlessTied(root, root))
		}
		if f.name != "F16" { // A product may underflow, and yet break a tie.
			fused = unlessTied(func(x ...vec) vec { return x[2].mulAdd(x[0], x[1]) }, func(x ...vec) vec { return sumToOdd(x[0].floatMul(x[1]), x[2]) })
		}
		odd("Mul", 2, product)
		odd("Div", 2, quotient)
		odd("FMA", 3, fused)
	}
	return list
}

// sumToOdd is x + y rounded to odd. Taking the larger operand from the sum is exact, and shows what was lost.
func sumToOdd(x, y vec) vec {
	sum, isLarger := x.floatAdd(y), x.abs().greater(y.abs())
	return toOdd(sum, isLarger.choose(y, x).floatSub(sum.floatSub(isLarger.choose(x, y))))
}

// unlessTied computes in float32 on the fast path. If a result may be a tie, it computes in float64 and rounds to odd.
func unlessTied(inSingles, inDoubles func(x ...vec) vec) func(x ...vec) vec {
	return func(x ...vec) vec {
		if k := x[0].k; k.isFastPath {
			r := inSingles(x...)
			k.leaveIf(r.shl(20).equal(r.splat(0)).clear(r.shl(1).equal(r.splat(0))), 1)
			return r
		}
		for i := range x {
			x[i] = x[i].widenFloat()
		}
		return doubleToSingleOdd(inDoubles(x...))
	}
}
