// Checkpoint converts a sharded safetensors model to F16, keeps its shards, and
// reads the result back to report what was lost. It makes its own model, in a
// temporary folder. For quantised models, whose scales need care, use the
// command tensorbuf convert.
//
// Usage:
//
//	go run ./examples/checkpoint
package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/tensor"
)

const index = "model.safetensors.index.json"

func main() {
	if err := run(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "checkpoint:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	folder, err := os.MkdirTemp("", "checkpoint")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(folder) }()
	in, out := filepath.Join(folder, index), filepath.Join(folder, "half")+string(filepath.Separator)
	if err := formats.Write(ctx, in, sampleModel()); err != nil {
		return err
	}
	model, err := formats.Open(in)
	if err != nil {
		return err
	}
	defer func() { _ = model.Close() }()
	if err := convert(ctx, out, model); err != nil {
		return err
	}
	return report(out, model)
}

// convert holds no tensor in memory: each is a view of its shard, cast as it is written.
func convert(ctx context.Context, path string, model archive.File) error {
	contents := archive.Contents{Metadata: model.Metadata()}
	for _, e := range model.Entries() {
		t, err := model.Tensor(e.Name)
		if err != nil {
			return err
		}
		item := archive.NewItem(e.Name, t)
		if e.DType.IsFloat() {
			// dtype.Strict in place of Saturate would refuse a value that does not fit.
			item = archive.CastItem(e.Name, t, dtype.F16, dtype.Saturate)
		}
		item.Shard = e.Shard
		contents.Items = append(contents.Items, item)
	}
	return formats.Write(ctx, path, contents)
}

func report(path string, model archive.File) error {
	half, err := formats.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = half.Close() }()
	for _, e := range half.Entries() {
		before, err := model.Tensor(e.Name)
		if err != nil {
			return err
		}
		after, err := half.Tensor(e.Name)
		if err != nil {
			return err
		}
		loss, err := tensor.Compare(before, after)
		if err != nil {
			return err
		}
		fmt.Printf("%q %v in %s: max error %.3g, %d overflowed, %d became zero\n",
			e.Name, e.DType, e.Shard, loss.MaxError, loss.Overflowed, loss.BecameZero)
	}
	return nil
}

// sampleModel has one value too large for F16, and one too small.
func sampleModel() archive.Contents {
	item := func(shard, name string, dt dtype.DType, values ...float32) archive.Item {
		it := archive.CastItem(name, tensor.Must(tensor.FromSlice(values, -1)), dt)
		it.Shard = shard
		return it
	}
	return archive.Contents{Items: []archive.Item{
		item("first", "positions", dtype.I64, 0, 1, 2),
		item("first", "fc1.weight", dtype.BF16, 0.5, -0.25, 1e-9),
		item("second", "fc2.weight", dtype.BF16, 1, 2, 1e5),
	}}
}
