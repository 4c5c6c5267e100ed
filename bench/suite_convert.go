package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats"
	"github.com/tensorbuf/tensorbuf/formats/archive"
)

const checkpointTensors, checkpointSide = 32, 4096

var convertSuite = suite{
	name: "convert", about: "The command on a 1 GiB safetensors checkpoint, from file to new file in one folder, synced, two threads",
	cases: func() []raceCase {
		return []raceCase{{
			name: "BF16 to F16", threads: 2, elements: checkpointTensors * checkpointSide * checkpointSide,
			build: convertLineup,
		}}
	},
}

// convertLineup times our whole process, and PyTorch after its import. Each
// side removes the last output first, so that neither overwrites a file, and
// syncs the new one.
func convertLineup() lineup {
	dir := must(os.MkdirTemp("", "tensorbuf-bench-"))
	command, in, out := filepath.Join(dir, "tensorbuf"), filepath.Join(dir, "in.safetensors"), filepath.Join(dir, "out.safetensors")
	if err := errors.Join(buildCommand(command), writeCheckpoint(in, checkpointTensors, dtype.BF16)); err != nil {
		panic(errors.Join(err, os.RemoveAll(dir)))
	}
	return lineup{
		cleanUp: func() error { return os.RemoveAll(dir) },
		ours: repeat(func() error {
			if err := os.Remove(out); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			convert := exec.Command(command, "convert", in, out, "--to", "F16")
			convert.Env = append(os.Environ(), "GOMAXPROCS=2")
			return runQuietly(convert)
		}),
		peers: []contender{{
			name: "PyTorch", python: torchEnv,
			setup: fmt.Sprintf("from safetensors.torch import load_file, save_file\nsrc, dst = %q, %q", in, out),
			stmt: "Path(dst).unlink(missing_ok=True); " +
				"save_file({name: t.half() for name, t in load_file(src).items()}, dst); sync(dst, Path(dst).parent)",
		}},
	}
}

func buildCommand(path string) error {
	build := exec.Command("go", "build", "-o", path, "./cmd/tensorbuf")
	build.Dir = ".."
	return runQuietly(build)
}

// writeCheckpoint syncs the file, lest the system write it to disk during the timing.
func writeCheckpoint(path string, count int, dt dtype.DType) error {
	weights := distribution{deviation: 0.02}.sample(dtype.BF16, checkpointSide, checkpointSide)
	var c archive.Contents
	for i := range count {
		c.Items = append(c.Items, archive.CastItem(fmt.Sprintf("layers.%d.weight", i), weights, dt))
	}
	if err := formats.Write(context.Background(), path, c); err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

func runQuietly(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%v: %w: %s", cmd.Args, err, output)
	}
	return nil
}
