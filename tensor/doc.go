// Package tensor gives memory a shape: it wraps raw buffers without copying,
// views them, and casts them exactly between dtypes.
//
// # Sharing
//
// A [Tensor] is a dtype, a shape and strides over memory that it may share.
// Those never change, so any number of goroutines may read one tensor. Writes
// need the same care as writes to a slice, and sub-byte elements that share a
// byte count as one location.
//
// Views share their source's memory. [Tensor.Cast] and [Tensor.Clone] always
// copy. [Tensor.Reshape], [Tensor.Flatten] and [Tensor.Contiguous] copy only
// when they must. [Copy] does the work of any of them into an existing tensor.
//
// A [Scope] gives the results of one request memory that is reused.
//
// # Bits and values
//
// [FromBlob], [Data], [Tensor.Bytes] and [Tensor.Bitcast] reinterpret bits.
// Every other call converts values, by the rules of package dtype. So for an F16
// tensor that holds 1, Data[uint16] gives 0x3C00 and ToSlice[uint16] gives 1.
//
// # Errors
//
// Bad input gives an error that wraps one of this package's or package dtype's
// sentinels, and never a panic. Axes and indices may be negative, to count from the end.
package tensor
