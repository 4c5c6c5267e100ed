// Pooling turns a model's F16 token embeddings into one unit vector for each
// text, as half-precision bytes.
//
// Usage:
//
//	go run ./examples/pooling
package main

import (
	"encoding/binary"
	"fmt"
	"os"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/expr"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func main() {
	// Two texts of three tokens. The second text's last two are padding.
	floats := tensor.Must(tensor.FromSlice([]float32{1, 2, 3, 4, 5, 6, 0, -2, 9, 9, 9, 9}, 2, 3, 2))
	mask := tensor.Must(tensor.FromSlice([]int64{1, 1, 1, 1, 0, 0}, 2, 3))
	response, err := respond(nil, tensor.Must(floats.Cast(dtype.F16)), mask)
	if err != nil {
		fmt.Fprintln(os.Stderr, "pooling:", err)
		os.Exit(1)
	}
	fmt.Printf("% x\n", response)
}

// pool averages hidden [texts, tokens, dim] where mask [texts, tokens] is not zero, and normalizes
// the means. It selects rather than multiplies, which would let a NaN in the padding through.
func pool(hidden, mask *tensor.Tensor) (*tensor.Tensor, error) {
	keep := expr.Of(mask).Cast(dtype.Bool).Unsqueeze(-1)
	sum := keep.Where(expr.Of(hidden), expr.Const(0)).Cast(dtype.F32).Sum(1)
	return sum.Div(keep.Cast(dtype.F32).Sum(1).FMax(expr.Const(1))).Normalize(-1).Cast(dtype.F16).Eval()
}

// respond appends the vectors as little-endian F16. The scope lends them their memory.
func respond(dst []byte, hidden, mask *tensor.Tensor) ([]byte, error) {
	scope := tensor.NewScope()
	defer scope.Close()
	vectors, err := pool(scope.Use(hidden), mask)
	if err != nil {
		return dst, err
	}
	return vectors.AppendBytes(dst, binary.LittleEndian)
}
