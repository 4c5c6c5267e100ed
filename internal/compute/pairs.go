package compute

import (
	"fmt"
	"math"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/planner"
	"github.com/tensorbuf/tensorbuf/internal/simd"
	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// These functions have two results. Either destination may be nil.

// Frexp is ops.Frexp.
func Frexp(fraction, exponent, x *tensor.Tensor) (_, _ *tensor.Tensor, _ error) {
	return applyBoth(&frexpFraction, &frexpExponent, fraction, exponent, x)
}

var (
	frexpFraction = Builtin{
		name: "Frexp", one: func(x float64) float64 { f, _ := math.Frexp(x); return f },
		kernels: kernels{f32: &simd.FrexpFractionF32},
	}
	frexpExponent = Builtin{
		name: "Frexp's exponent", result: dtype.I32, one: func(x float64) float64 { _, e := math.Frexp(x); return float64(e) },
		kernels: kernels{f32: &simd.FrexpExponentF32},
	}
)

// Modf is ops.Modf.
func Modf(whole, fraction, x *tensor.Tensor) (_, _ *tensor.Tensor, _ error) {
	return applyBoth(&Trunc, &modfFraction, whole, fraction, x)
}

var modfFraction = Builtin{name: "Modf", kernels: kernels{f32: &simd.ModfF32}, one: func(x float64) float64 {
	if math.IsInf(x, 0) {
		return math.Copysign(0, x)
	}
	return math.Copysign(x-math.Trunc(x), x)
}}

// Remquo is ops.Remquo.
func Remquo(remainder, quotient, x, y *tensor.Tensor) (_, _ *tensor.Tensor, _ error) {
	return applyBoth(&Remainder, &remquoQuotient, remainder, quotient, x, y)
}

var remquoQuotient = Builtin{name: "Remquo", result: dtype.I32, kernels: kernels{f32: &simd.RemquoF32}, two: func(x, y float64) float64 {
	// Taking multiples of 128y from x keeps the low bits of the quotient.
	a, b := math.Mod(math.Abs(x), 128*math.Abs(y)), math.Abs(y)
	quotient := math.Mod(math.Round(a/b-math.Remainder(a, b)/b), 128)
	if math.Signbit(x) != math.Signbit(y) {
		return -quotient
	}
	return quotient // NaN becomes 0
}}

func applyBoth(f, g *Builtin, first, second *tensor.Tensor, operands ...*tensor.Tensor) (_, _ *tensor.Tensor, err error) {
	// Nothing is written until the second destination is known to be good too.
	checked, _, err := g.prepare((*view.View)(second), viewsOf(make([]*view.View, 0, 2), operands))
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", g.name, err)
	}
	second = (*tensor.Tensor)(checked)
	meets := func(t *tensor.Tensor) bool {
		return first.Len() > 0 && t.Len() > 0 && planner.Overlap((*view.View)(first), (*view.View)(t))
	}
	if meets(second) {
		return nil, nil, fmt.Errorf("%s: %w: the two results", g.name, tensor.ErrOverlap)
	}
	for i, t := range operands {
		if meets(t) { // the second function must still see this operand
			if operands[i], err = t.Clone(); err != nil {
				return nil, nil, err
			}
		}
	}
	if first, err = f.Apply(first, operands...); err == nil {
		second, err = g.Apply(second, operands...)
	}
	if err != nil {
		return nil, nil, err
	}
	return first, second, nil
}
