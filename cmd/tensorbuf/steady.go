package main

import (
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// inputStates is how the files of an input looked when it was opened, by path.
type inputStates map[string]os.FileInfo

func statInputs(in string, entries []archive.Entry) inputStates {
	paths, folder := map[string]bool{in: true, in + ".data": true}, filepath.Dir(in)
	if info, err := os.Stat(in); err == nil && info.IsDir() {
		folder = in
		paths[filepath.Join(in, "model.safetensors")] = true
	}
	for _, e := range entries {
		if e.Shard != "" {
			paths[filepath.Join(folder, e.Shard)] = true
		}
	}
	states := inputStates{}
	for path := range paths {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			states[path] = info
		}
	}
	return states
}

// check refuses a file that was written in place, which a mapping shows as a
// mixture of old and new. One that was removed or renamed over is still whole.
func (states inputStates) check() error {
	for path, before := range states {
		now, err := os.Stat(path)
		if err == nil && os.SameFile(before, now) && (now.Size() != before.Size() || !now.ModTime().Equal(before.ModTime())) {
			return fmt.Errorf("%s changed while it was being read", path)
		}
	}
	return nil
}

// checkAfter makes the last of the items to be produced run check, before any output appears.
func (states inputStates) checkAfter(items []archive.Item) {
	var produced atomic.Int64
	for i, item := range items {
		items[i].Produce = func(write func(*tensor.Tensor, ...dtype.Option) error) error {
			if err := item.Produce(write); err != nil || produced.Add(1) < int64(len(items)) {
				return err
			}
			return states.check()
		}
	}
}
