package ops

import (
	"github.com/tensorbuf/tensorbuf/internal/compute"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// These functions have two results. Either destination may be nil.

// Frexp splits x into a fraction of magnitude in [0.5, 1), and an I32 power of two.
func Frexp(fraction, exponent, x *tensor.Tensor) (_, _ *tensor.Tensor, _ error) {
	return compute.Frexp(fraction, exponent, x)
}

// Modf splits x into a whole number and a fraction, both with the sign of x. The fraction of an infinity is zero.
func Modf(whole, fraction, x *tensor.Tensor) (_, _ *tensor.Tensor, _ error) {
	return compute.Modf(whole, fraction, x)
}

// Remquo is [Remainder], with the low 7 bits of the quotient's magnitude, and its sign, as I32.
func Remquo(remainder, quotient, x, y *tensor.Tensor) (_, _ *tensor.Tensor, _ error) {
	return compute.Remquo(remainder, quotient, x, y)
}

// Sort gives the values along an axis in order, and their I64 indices in x, which
// may be of floats, integers or Bool. Equal values keep their order in both
// directions. NaN counts as the largest, and -0 equals +0. values may be x itself.
func Sort(values, indices, x *tensor.Tensor, axis int, descending bool) (_, _ *tensor.Tensor, _ error) {
	return compute.Sort(values, indices, x, axis, descending)
}

// TopK gives the k largest values along an axis, the largest first, and their I64 indices. They are the
// first k of a descending [Sort], so NaN counts as the largest, and of equal values the earlier comes first.
func TopK(values, indices, x *tensor.Tensor, axis, k int) (_, _ *tensor.Tensor, _ error) {
	return compute.TopK(values, indices, x, axis, k)
}
