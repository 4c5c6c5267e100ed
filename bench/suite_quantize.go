package main

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

//go:embed quantize_peer.py
var quantizePeerSource string

var modelLayouts = []string{"fp8-tensor", "fp8-channel", "fp8-block", "int8-channel", "int4-group", "nvfp4", "mxfp4"}

// smolLM2Weights counts the elements of the model, embeddings included.
const smolLM2Weights = 134_515_008

// smolLM2 returns the model's folder, and downloads it if it is missing.
var smolLM2 = sync.OnceValues(func() (string, error) {
	if dir := os.Getenv("TENSORBUF_SMOLLM2"); dir != "" {
		return dir, nil
	}
	return torchEnv.runScript("../.ci/fetch_model.py")
})

var quantizeSuite = suite{
	name: "quantize", about: "The command on SmolLM2-135M, from a BF16 folder to a new quantized one, synced, two threads",
	cases: func() []raceCase {
		var cases []raceCase
		for _, layout := range modelLayouts {
			cases = append(cases, raceCase{
				name: "SmolLM2 to " + layout, threads: 2, elements: smolLM2Weights,
				build: func() lineup { return quantizeLineup(layout) },
			})
		}
		return cases
	},
}

// quantizeLineup times our whole process, and compressed-tensors after its import.
// Each side removes the last output first.
func quantizeLineup(layout string) lineup {
	in := must(smolLM2())
	dir := must(os.MkdirTemp("", "tensorbuf-bench-"))
	command, out := filepath.Join(dir, "tensorbuf"), filepath.Join(dir, "out")
	if err := buildCommand(command); err != nil {
		panic(errors.Join(err, os.RemoveAll(dir)))
	}
	return lineup{
		cleanUp: func() error { return os.RemoveAll(dir) },
		ours: repeat(func() error {
			if err := os.RemoveAll(out); err != nil {
				return err
			}
			return convertFolder(command, in, out, layout)
		}),
		peers: []contender{{
			name: "compressed-tensors", python: torchEnv,
			setup: quantizePeerSource + fmt.Sprintf("\nsrc, dst, layout = Path(%q), Path(%q), %q", in, out, layout),
			stmt:  "shutil.rmtree(dst, ignore_errors=True); quantize(src, dst, layout); sync(*dst.iterdir(), dst, dst.parent)",
		}},
	}
}

func convertFolder(command, in, out, layout string) error {
	convert := exec.Command(command, "convert", in, out+"/", "--to", layout)
	convert.Env = append(os.Environ(), "GOMAXPROCS=2")
	return runQuietly(convert)
}
