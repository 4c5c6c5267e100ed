// Decode generates tokens with a key-value cache and top-p sampling, and prints
// their ids. ONNXRUNTIME_LIB names the runtime's library.
//
// Usage:
//
//	go run ./examples/decode [-n 12] [-temperature 0.8] [-top-p 0.9] [-seed 1] [-stop ID] [MODEL TOKENS]
//
// MODEL is an .onnx decoder with a cache, such as an export of HuggingFaceTB/SmolLM2-135M-Instruct.
// TOKENS is a JSON list of the prompt's token ids, such as [6403,1980,253,655].
// Without them, it runs a small sample.
package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"

	"github.com/tensorbuf/tensorbuf/examples/decode/llm"
	"github.com/tensorbuf/tensorbuf/interop/onnxruntime"
)

var (
	limit       = flag.Int("n", 12, "the most tokens to generate")
	temperature = flag.Float64("temperature", 0.8, "divides the logits; 0 is greedy")
	topP        = flag.Float64("top-p", 0.9, "draw from the fewest tokens that have this probability")
	seed        = flag.Uint64("seed", 1, "the seed of the draws")
	stop        = flag.Int64("stop", -1, "the `id` of the token that ends a text")
)

func main() {
	flag.Parse()
	if err := run(context.Background(), flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "decode:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	if *limit < 1 || !(*temperature >= 0 && *topP > 0 && *topP <= 1) {
		return errors.New("-n must be 1 or more, -temperature 0 or more, and -top-p above 0 and at most 1")
	}
	model, prompt, err := open(args)
	if err != nil {
		return err
	}
	defer func() { _ = model.Close() }()

	sampler := llm.Sampler{Temperature: *temperature, TopP: float32(*topP), Random: rand.New(rand.NewPCG(*seed, 0))}
	count := 0
	for token, err := range llm.Generate(ctx, model, prompt, sampler) {
		if err != nil {
			return err
		}
		fmt.Print(token, " ")
		if count++; count == *limit || token == *stop {
			break
		}
	}
	fmt.Println()
	return nil
}

func open(args []string) (model *onnxruntime.Session, prompt []int64, err error) {
	rt, err := onnxruntime.Load("")
	switch {
	case len(args) != 0 && len(args) != 2:
		return nil, nil, errors.New("usage: decode [flags] [MODEL TOKENS]")
	case err != nil:
		return nil, nil, err
	case len(args) == 0:
		model, err = rt.OpenBytes(sampleModel)
		return model, []int64{0, 1, 2}, err
	}
	if err := json.Unmarshal([]byte(args[1]), &prompt); err != nil {
		return nil, nil, fmt.Errorf("%q is not a JSON list of token ids", args[1])
	}
	model, err = rt.Open(args[0])
	return model, prompt, err
}

// sampleModel has 16 tokens. It favors the two that come after each one in its cache, and repeats none.
//
//go:embed model.onnx
var sampleModel []byte
