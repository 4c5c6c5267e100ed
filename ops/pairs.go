package ops

import (
	"fmt"
	"math"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/planner"
	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// These functions have two results. Either destination may be nil.

// Frexp splits x into a fraction of magnitude in [0.5, 1), and an I32 power of two.
func Frexp(fraction, exponent, x *tensor.Tensor) (_, _ *tensor.Tensor, _ error) {
	return applyBoth(&frexpFraction, &frexpExponent, fraction, exponent, x)
}

var (
	frexpFraction = builtin{name: "Frexp", one: func(x float64) float64 { f, _ := math.Frexp(x); return f }}
	frexpExponent = builtin{name: "Frexp's exponent", result: dtype.I32, one: func(x float64) float64 { _, e := math.Frexp(x); return float64(e) }}
)

// Modf splits x into a whole number and a fraction, both with the sign of x. The fraction of an infinity is zero.
func Modf(whole, fraction, x *tensor.Tensor) (_, _ *tensor.Tensor, _ error) {
	return applyBoth(&truncBuiltin, &modfFraction, whole, fraction, x)
}

var modfFraction = builtin{name: "Modf", one: func(x float64) float64 {
	if math.IsInf(x, 0) {
		return math.Copysign(0, x)
	}
	return math.Copysign(x-math.Trunc(x), x)
}}

// Remquo is [Remainder], with the low 7 bits of the quotient's magnitude, and its sign, as I32.
func Remquo(remainder, quotient, x, y *tensor.Tensor) (_, _ *tensor.Tensor, _ error) {
	return applyBoth(&remainderBuiltin, &remquoQuotient, remainder, quotient, x, y)
}

var remquoQuotient = builtin{name: "Remquo", result: dtype.I32, two: func(x, y float64) float64 {
	// Taking multiples of 128y from x keeps the low bits of the quotient.
	a, b := math.Mod(math.Abs(x), 128*math.Abs(y)), math.Abs(y)
	quotient := math.Mod(math.Round(a/b-math.Remainder(a, b)/b), 128)
	if math.Signbit(x) != math.Signbit(y) {
		return -quotient
	}
	return quotient // NaN becomes 0
}}

func applyBoth(f, g *builtin, first, second *tensor.Tensor, operands ...*tensor.Tensor) (_, _ *tensor.Tensor, err error) {
	// Nothing is written until the second destination is known to be good too.
	if second, err = (&call{builtin: *g}).prepare(second, operands); err != nil {
		return nil, nil, fmt.Errorf("%s: %w", g.name, err)
	}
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
	if first, err = f.apply(first, operands...); err == nil {
		second, err = g.apply(second, operands...)
	}
	if err != nil {
		return nil, nil, err
	}
	return first, second, nil
}
