// Package ops computes on tensors: OpenCL's half-precision builtins, the usual
// activations, and the reductions that come before and after a model. All take
// floats, and those that make sense for integers or Bool take them too.
//
// Every function takes its destination first, and returns it. A nil dst
// allocates one, of the operands' dtype. Operands have any layout, share one
// dtype, and broadcast to each other and to dst, which may be one of them. An
// operand of rank 0 may have another dtype, and does not decide the result's.
// If dst has another float dtype, the result is rounded once into it.
// A reduction drops its axis from the shape, unless dst keeps it with size 1.
//
// For F16 and BF16, every function of one argument, and Add, Sub, Mul, Div and
// FMA, is correctly rounded; the rest are within one unit in the last place.
// Special values follow C99. Every tier gives the same bits, and so a NaN
// result is always the positive quiet NaN, except from Abs, Neg, Copysign and Select.
package ops
