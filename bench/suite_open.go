package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/tensor"
)

const listedTensors = 100_000

var openSuite = suite{
	name: "open", about: "Opening a safetensors file, listing its names and closing it, one thread",
	cases: func() []raceCase {
		return []raceCase{{name: "100,000 tensors", threads: 1, garbage: true, build: openLineup}}
	},
}

func openLineup() lineup {
	dir := must(os.MkdirTemp("", "tensorbuf-bench-"))
	path := filepath.Join(dir, "many.safetensors")
	weights := tensor.Must(tensor.Ones(dtype.F16, 4, 8))
	var c archive.Contents
	for i := range listedTensors {
		c.Items = append(c.Items, archive.NewItem(fmt.Sprintf("model.layers.%d.mlp.experts.%d.weight", i/1000, i%1000), weights))
	}
	if err := formats.Write(context.Background(), path, c); err != nil {
		panic(errors.Join(err, os.RemoveAll(dir)))
	}
	return lineup{
		cleanUp: func() error { return os.RemoveAll(dir) },
		ours: repeat(func() error {
			file, err := formats.Open(path)
			if err != nil {
				return err
			}
			if n := len(file.Entries()); n != listedTensors {
				err = fmt.Errorf("listed %d tensors", n)
			}
			return errors.Join(err, file.Close())
		}),
		peers: []contender{{
			name: "safetensors", python: onnxEnv,
			setup: fmt.Sprintf("from safetensors import safe_open\npath = %q", path),
			// offset_keys is in the file's order, as ours are, and saves the sort of keys.
			stmt: "with safe_open(path, 'numpy') as f: f.offset_keys()",
		}},
	}
}
