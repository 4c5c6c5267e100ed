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
	"github.com/tensorbuf/tensorbuf/tensor"
)

func store(path string, t *tensor.Tensor) error {
	return formats.Write(context.Background(), path, archive.Contents{Items: []archive.Item{archive.NewItem("x", t)}})
}

func storeInEachFormat(t *tensor.Tensor) (path string, cleanUp func() error) {
	dir := must(os.MkdirTemp("", "tensorbuf-bench-"))
	path = filepath.Join(dir, "x")
	if err := errors.Join(store(path+".npy", t), store(path+".safetensors", t)); err != nil {
		panic(errors.Join(err, os.RemoveAll(dir)))
	}
	return path, func() error { return os.RemoveAll(dir) }
}

// fileCalls write a new file each time, and read one into new memory.
func fileCalls() []callRace {
	write := func(extension string) func(*squares) error {
		return func(s *squares) error {
			if err := os.Remove(s.path + extension); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			return store(s.path+extension, s.x)
		}
	}
	read := func(extension string) func(*squares) error {
		return func(s *squares) error {
			file, err := formats.Open(s.path + extension)
			if err != nil {
				return err
			}
			t, err := file.Tensor(file.Entries()[0].Name)
			if err == nil {
				_, err = t.Clone()
			}
			return errors.Join(err, file.Close())
		}
	}
	return []callRace{
		{name: "Write npy", files: true, arrangements: []arrangement{contiguous, stepped}, ours: write(".npy"),
			numpy: "os.remove(path + '.npy'); np.save(path + '.npy', x)"},
		{name: "Write safetensors", files: true, arrangements: denseOnly, ours: write(".safetensors"),
			numpy: "os.remove(path + '.safetensors'); st.save_file({'x': x}, path + '.safetensors')"},
		{name: "Read npy", files: true, arrangements: denseOnly, ours: read(".npy"), numpy: "np.load(path + '.npy')"},
		{name: "Read safetensors", files: true, arrangements: denseOnly, ours: read(".safetensors"), numpy: "st.load_file(path + '.safetensors')"},
	}
}

const inspectedTensors = 8

var commandsSuite = suite{
	name: "commands", about: "The command on 256 MiB safetensors files of BF16, against PyTorch after its import, two threads",
	cases: func() []raceCase {
		const side = checkpointSide
		return []raceCase{
			commandCase("info", 0, func(a, _ string) []string { return []string{a} },
				"with safe_open(a, 'pt') as f: [f'{k} {(s := f.get_slice(k)).get_dtype()} {s.get_shape()}' for k in f.keys()]"),
			commandCase("show", side*side, func(a, _ string) []string { return []string{a, "layers.0.weight"} },
				"with safe_open(a, 'pt') as f: t = f.get_tensor('layers.0.weight'); str(t), t.aminmax(), t.mean(), t.float().histc(16)"),
			commandCase("diff", inspectedTensors*side*side, func(a, b string) []string { return []string{a, b} },
				"x, y = load_file(a), load_file(b); [((d := x[k].float().sub_(y[k]).abs_()).max(), d.norm()) for k in x]"),
		}
	},
}

// commandCase times our whole process on a checkpoint a, and on b, which is its cast to F16.
func commandCase(name string, elements int, args func(a, b string) []string, stmt string) raceCase {
	return raceCase{name: name, threads: 2, elements: elements, build: func() lineup {
		dir := must(os.MkdirTemp("", "tensorbuf-bench-"))
		command, a, b := filepath.Join(dir, "tensorbuf"), filepath.Join(dir, "a.safetensors"), filepath.Join(dir, "b.safetensors")
		err := errors.Join(buildCommand(command), writeCheckpoint(a, inspectedTensors, dtype.BF16), writeCheckpoint(b, inspectedTensors, dtype.F16))
		if err != nil {
			panic(errors.Join(err, os.RemoveAll(dir)))
		}
		return lineup{
			cleanUp: func() error { return os.RemoveAll(dir) },
			ours: repeat(func() error {
				cmd := exec.Command(command, append([]string{name}, args(a, b)...)...)
				cmd.Env = append(os.Environ(), "GOMAXPROCS=2")
				err := runQuietly(cmd)
				if name == "diff" && cmd.ProcessState.ExitCode() == 1 { // the files differ
					return nil
				}
				return err
			}),
			peers: []contender{{
				name: "PyTorch", python: torchEnv, stmt: stmt,
				setup: fmt.Sprintf("from safetensors import safe_open\nfrom safetensors.torch import load_file\na, b = %q, %q", a, b),
			}},
		}
	}}
}
