// Quickstart fills a half-precision buffer, wraps it without a copy, transposes
// and casts it in one pass, and prints the result and the CPU tier.
package main

import (
	"fmt"
	"log"

	"github.com/tensorbuf/tensorbuf/buffer"
	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/kernels"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	bits := buffer.AllocateHalf(2 * 3)
	for i, x := range []float32{0.1, 1.5, -2, 3.14159, 40, 99.9} {
		bits[i] = dtype.NewFloat16(x).Bits()
	}
	half, err := tensor.FromBlob(dtype.F16, bits, 2, 3) // shares bits
	if err != nil {
		return err
	}
	transposed, err := half.Transpose(0, 1) // a view
	if err != nil {
		return err
	}
	result, err := transposed.Cast(dtype.BF16) // new and row-major
	if err != nil {
		return err
	}
	raw, err := result.Bytes() // for a runtime, with no copy
	if err != nil {
		return err
	}
	fmt.Printf("wrapped:\n%v\n\ntransposed and cast:\n%v\n\n", half, result)
	fmt.Printf("bytes: % x\nCPU tier: %s\n", raw, kernels.Tier())
	return nil
}
