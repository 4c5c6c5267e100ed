package main

import (
	"fmt"
	"math"
)

// The kernels that estimate a function of float32s, in float64 lanes. Each gives
// the correctly rounded result, or else all ones, which is a NaN, for the caller to replace.

var estimateParams = newParams("Estimate",
	"Variant is a float64 that picks a function from the kernel's kin.",
	"Limit is the float32 magnitude of src up to which 2^(src × Variant) is a normal float32.")

// wholeBias, added to a float64, leaves the nearest whole number in its low bits.
const wholeBias = 0x1.8p52

// closeMargin is more than the relative errors of a closeEstimate and of its definition together.
const closeMargin = 0x1p-37

// A finish puts signs and special values into rounded results. It may be nil.
type finish func(rounded vec) vec

// signedAs gives results the sign of x, unless they are NaN.
func signedAs(x vec) finish {
	return func(r vec) vec {
		if x.k.isFastPath {
			return r.or(x.mask(1 << 31))
		}
		return r.or(x.mask(1 << 31).and(r.notNaN()))
	}
}

// assumeFarFromTies adds a guard that takes the slow path if the low bits of any 32-bit lane, which
// rounding will drop, are within reach of a tie.
func assumeFarFromTies(v vec, dropped int, reach uint64) {
	reach <<= 32 - dropped // The shift puts a tie at the least int32.
	nearest := v.shl(32 - dropped).add(v.splat(reach)).combine(vec.min)
	v.k.leaveIf(v.splat(1<<31+2*reach).greater(nearest), 1)
}

// closeEstimate is an estimate that holds in every lane, and gives NaN its one code. On the fast
// path, f must guard against NaN and against an inexact result that is a subnormal float32. Then a
// tie has one place in the float64, and only an iteration that comes near one takes the slow path.
func closeEstimate(name, doc string, f func(x vec) (vec, finish)) spec {
	return spec{name: "Estimate" + name, doc: doc, bits: [3]int{dst: 32, src: 32}, vectors: 2, body: func(k *kernel) {
		k.params = estimateParams
		result, last := f(k.load(src, 32))
		var rounded vec
		if k.isFastPath {
			assumeFarFromTies(result.lowHalves(), 29, closeMargin*(1<<53))
			rounded = result.narrowFloat()
		} else {
			low, high := result.floatMul(result.floatSplat(1-closeMargin)).narrowFloat(), result.floatMul(result.floatSplat(1+closeMargin)).narrowFloat()
			rounded = low.notNaN().choose(low.or(low.equal(high).equal(low.splat(0))), low.splat(single.nan))
		}
		if last != nil {
			rounded = last(rounded)
		}
		k.store(dst, rounded)
	}}
}

func estimateSpecs() []spec {
	return []spec{
		findUnsure(32), findUnsure(64),
		elementwise("FindAllOnes32", "gives a byte of all ones where src is all ones.", 8, 32, 1, func(x ...vec) vec {
			return byteMask(x[0].equal(x[0].splat(1<<32 - 1)))
		}),
	}
}

var unsureParams = newParams("Unsure",
	"Below has the bits that are zero in any tie of a narrower float.",
	"Half is the next bit, which is set in a tie between that float's normal values.",
	"LeastNormal is the code of its least normal value, below which a tie may lack that bit.")

// findUnsure marks the results that need a second look: those that a kernel gave
// up on, and those that rounding to a narrower float might round a second time.
func findUnsure(bits int) spec {
	return elementwise(fmt.Sprint("FindUnsure", bits), "gives a byte of all ones where src is all ones, or may be a tie.", 8, bits, 1, func(x ...vec) vec {
		p, v, zero := x[0].k.fields(unsureParams), x[0], x[0].splat(0)
		isSubnormal := p("LeastNormal").as(bits).greater(v.abs()).clear(v.abs().equal(zero))
		isTie := v.and(p("Below")).equal(zero).clear(v.and(p("Half")).equal(zero).clear(isSubnormal))
		return byteMask(isTie.or(v.equal(v.splat(math.MaxUint64))))
	})
}

// taylor is x^n / n!.
func taylor(x float64, n int) float64 {
	term := 1.0
	for i := 1; i <= n; i++ {
		term = term * x / float64(i)
	}
	return term
}
