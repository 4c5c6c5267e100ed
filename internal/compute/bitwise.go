package compute

import (
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd"
)

// And is x & y on integers, and x && y on Bool.
var And = Builtin{
	name: "And", args: "x, y", onBools: func() simd.Stage { return logical(bothSet) },
	onIntegers: func(dt dtype.DType) simd.Stage { return bitwise(dt, bothSet) },
}

// Or is x | y on integers, and x || y on Bool.
var Or = Builtin{
	name: "Or", args: "x, y", onBools: func() simd.Stage { return logical(bothSet | oneSet) },
	onIntegers: func(dt dtype.DType) simd.Stage { return bitwise(dt, bothSet|oneSet) },
}

// Xor is x ^ y on integers, and x != y on Bool.
var Xor = Builtin{
	name: "Xor", args: "x, y", onBools: func() simd.Stage { return logical(oneSet) },
	onIntegers: func(dt dtype.DType) simd.Stage { return bitwise(dt, oneSet) },
}

// Not is ^x on integers, and !x on Bool.
var Not = Builtin{
	name: "Not", args: "x", onBools: func() simd.Stage { return logical(bothSet | inverted) },
	onIntegers: func(dt dtype.DType) simd.Stage { return bitwise(dt, bothSet|inverted) },
}

// A gate is a symmetric function of two bits, as the cases that give 1.
type gate uint8

const (
	bothSet gate = 1 << iota
	oneSet
	inverted // turns the result around
)

func (g gate) params(ones uint64) *simd.BitwiseParams {
	return &simd.BitwiseParams{Both: onesIf(g&bothSet != 0), One: onesIf(g&oneSet != 0), Flip: simd.Splat(8, ones*uint64(bit(g&inverted != 0)))}
}

func bitwise(dt dtype.DType, g gate) simd.Stage {
	return byWidth(dt, &simd.Bitwise8, &simd.Bitwise16, &simd.Bitwise32, &simd.Bitwise64).Stage(g.params(0xff),
		byWidth(dt, gateBits[int8], gateBits[int16], gateBits[int32], gateBits[int64]))
}

func gateBits[T signed](out, first, second, _, params unsafe.Pointer, n int) {
	results, x, y := operandsOf[T, T](out, first, second, n)
	p := (*simd.BitwiseParams)(params)
	both, one, flip := T(p.Both[0]), T(p.One[0]), T(p.Flip[0])
	for i := range results {
		results[i] = (x[i]&y[i]&both | (x[i]^y[i])&one) ^ flip
	}
}

func logical(g gate) simd.Stage { return simd.Logical.Stage(g.params(1), gateTruths) }

func gateTruths(out, first, second, _, params unsafe.Pointer, n int) {
	results, x, y := operandsOf[uint8, uint8](out, first, second, n)
	p := (*simd.BitwiseParams)(params)
	both, one, flip := uint8(p.Both[0]), uint8(p.One[0]), uint8(p.Flip[0])
	for i := range results {
		a, b := bit(x[i] != 0), bit(y[i] != 0)
		results[i] = (a&b&both | (a^b)&one) ^ flip
	}
}
