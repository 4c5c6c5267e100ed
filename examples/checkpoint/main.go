// Checkpoint quantizes a model to FP8, and reads a weight back as an importer
// would: with its scales applied, whatever layout the model has. With no
// argument it makes a small model of its own.
//
// Usage:
//
//	go run ./examples/checkpoint [MODEL]
package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/tensorbuf/tensorbuf/checkpoint"
	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "checkpoint:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	folder, err := os.MkdirTemp("", "checkpoint")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(folder) }()
	in, out := filepath.Join(folder, "sample.safetensors"), filepath.Join(folder, "fp8")+string(filepath.Separator)
	if len(args) > 0 {
		in = args[0]
	} else if err := writeSample(ctx, in); err != nil {
		return err
	}

	report, err := checkpoint.Convert(ctx, in, out, checkpoint.WithLayout(checkpoint.FP8Channel))
	if err != nil {
		return err
	}
	first := report.Changes[0]
	fmt.Printf("Quantized %d of the weights. %q is off by at most %.3g.\n", report.Quantized, first.Name, first.MaxError)

	model, err := checkpoint.Open(out)
	if err != nil {
		return err
	}
	defer func() { _ = model.Close() }()
	weight, err := model.Read(first.Name, dtype.F16)
	if err != nil {
		return err
	}
	fmt.Println(weight)
	return nil
}

func writeSample(ctx context.Context, path string) error {
	weight := tensor.Must(tensor.FromSlice([]float32{0.02, -0.013, 0.007, 0.5, 0.31, -0.12}, 2, 3))
	return formats.Write(ctx, path, archive.Contents{Items: []archive.Item{archive.CastItem("fc1.weight", weight, dtype.BF16)}})
}
