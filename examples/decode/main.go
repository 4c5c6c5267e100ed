// Decode runs a decoder step by step on a growing BF16 cache, which Go never
// copies or reallocates. ONNXRUNTIME_LIB names the runtime's library.
//
// An exported decoder takes the past keys and returns them with one more. Both
// must be dense, so two blocks of memory take turns as input and output.
//
// Usage:
//
//	go run ./examples/decode
package main

import (
	"context"
	_ "embed"
	"fmt"
	"os"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/interop/onnxruntime"
	"github.com/tensorbuf/tensorbuf/tensor"
)

const heads, features, steps = 2, 3, 4

func main() {
	if err := run(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "decode:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	rt, err := onnxruntime.Load("")
	if err != nil {
		return err
	}
	session, err := rt.OpenBytes(sampleModel)
	if err != nil {
		return err
	}
	defer func() { _ = session.Close() }()

	blocks := tensor.Must(tensor.Zeros(dtype.BF16, 2, heads*steps*features))
	// cache views the start of a block as the keys of n tokens.
	cache := func(n int) *tensor.Tensor {
		block := tensor.Must(blocks.Select(0, n%2))
		used := tensor.Must(block.Narrow(0, 0, heads*n*features))
		return tensor.Must(used.View(1, heads, n, features))
	}
	key := tensor.Must(tensor.Zeros(dtype.BF16, 1, heads, 1, features))
	for n := range steps {
		if err := tensor.Fill(key, n+1); err != nil {
			return err
		}
		if err := step(ctx, session, cache(n+1), cache(n), key); err != nil {
			return err
		}
	}
	fmt.Println(cache(steps))
	return nil
}

// step binds anew, since the shapes change with every token.
func step(ctx context.Context, session *onnxruntime.Session, present, past, key *tensor.Tensor) error {
	binding, err := session.Bind(
		map[string]*tensor.Tensor{"past": past, "key": key},
		map[string]*tensor.Tensor{"present": present},
	)
	if err != nil {
		return err
	}
	defer func() { _ = binding.Close() }()
	return binding.Run(ctx)
}

// sampleModel stands for your decoder. Its one node, Concat, appends key
// [1 heads 1 features] to past [1 heads tokens features], and gives present.
//
//go:embed model.onnx
var sampleModel []byte
