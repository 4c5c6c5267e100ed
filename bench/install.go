package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// A pythonEnv is a conda environment that holds peers.
type pythonEnv struct {
	name     string
	packages []string
}

// conda-forge's builds of PyTorch and ONNX Runtime cannot share an environment.
var (
	torchEnv = &pythonEnv{"torch", []string{"pytorch-cpu=2.14.1", "numpy", "ml_dtypes", "safetensors"}}
	onnxEnv  = &pythonEnv{"onnx", []string{"onnxruntime=*=*cpu*", "onnx", "numpy", "ml_dtypes", "safetensors"}}
)

// interpreter returns the path of the environment's Python, and installs it if it is missing.
func (e *pythonEnv) interpreter() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "tensorbuf", e.name)
	python := filepath.Join(dir, "bin", "python")
	if _, err := os.Stat(python); err == nil {
		return python, nil
	}
	fmt.Fprintf(os.Stderr, "Installing %v into %s\n", e.packages, dir)
	args := []string{"create", "--yes", "--quiet", "--prefix", dir, "--override-channels", "-c", "conda-forge"}
	cmd := exec.Command("micromamba", append(args, e.packages...)...)
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("installing the peers with micromamba (-ours runs without them): %w", err)
	}
	return python, nil
}
