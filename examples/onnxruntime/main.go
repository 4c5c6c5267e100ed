// Onnxruntime runs a float16 model with a dynamic batch, from float32 input to
// its result, with no cgo. ONNXRUNTIME_LIB names the runtime's library.
//
// Usage:
//
//	go run ./examples/onnxruntime [MODEL]
//
// MODEL is an .onnx file, which gets made-up inputs. Without one, it runs a small sample.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/tensorbuf/tensorbuf/interop/onnxruntime"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "onnxruntime:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	session, err := open(args)
	if err != nil {
		return err
	}
	defer func() { _ = session.Close() }()

	inputs := map[string]*tensor.Tensor{}
	for _, in := range session.Inputs() {
		if inputs[in.Name], err = sampleInput(in); err != nil {
			return fmt.Errorf("input %v: %w", in, err)
		}
		fmt.Printf("input %v\n%v\n", in, inputs[in.Name])
	}
	outputs, err := session.Run(context.Background(), inputs)
	if err != nil {
		return err
	}
	for _, out := range session.Outputs() {
		fmt.Printf("output %v\n%v\n", out, outputs[out.Name])
	}
	return nil
}

func open(args []string) (*onnxruntime.Session, error) {
	rt, err := onnxruntime.Load("")
	switch {
	case len(args) > 1:
		return nil, errors.New("usage: onnxruntime [MODEL]")
	case err != nil:
		return nil, err
	case len(args) == 1:
		return rt.Open(args[0])
	}
	return rt.OpenBytes(sampleModel)
}
