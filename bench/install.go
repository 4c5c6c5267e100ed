package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// A pythonEnv is a conda environment that holds peers.
type pythonEnv struct {
	name     string
	packages []string
	// requirements, if set, is a file of further packages for pip.
	requirements string
}

// conda-forge's builds of PyTorch and ONNX Runtime cannot share an environment.
var (
	torchEnv = &pythonEnv{name: "torch", packages: []string{"pytorch-cpu=2.14.1", "numpy", "ml_dtypes", "safetensors"}}
	onnxEnv  = &pythonEnv{name: "onnx", packages: []string{"onnxruntime=*=*cpu*", "onnx", "numpy", "ml_dtypes", "safetensors"}}

	// Only the suites that load a model wait for pip.
	transformersEnv = &pythonEnv{name: torchEnv.name, packages: torchEnv.packages, requirements: "../.ci/requirements.txt"}
)

// interpreter returns the path of the environment's Python, and installs it if it is missing.
func (e *pythonEnv) interpreter() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "tensorbuf", e.name)
	python := filepath.Join(dir, "bin", "python")
	if _, err := os.Stat(python); err != nil {
		fmt.Fprintf(os.Stderr, "Installing %v into %s\n", e.packages, dir)
		args := []string{"create", "--yes", "--quiet", "--prefix", dir, "--override-channels", "-c", "conda-forge"}
		if err := runInstaller("micromamba", append(args, e.packages...)...); err != nil {
			return "", fmt.Errorf("installing the peers with micromamba (-ours runs without them): %w", err)
		}
	}
	if e.requirements != "" {
		err := runInstaller(python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--root-user-action=ignore", "-r", e.requirements)
		if err != nil {
			return "", fmt.Errorf("installing %s: %w", e.requirements, err)
		}
	}
	return python, nil
}

// runInstaller keeps standard output free for the tables.
func runInstaller(name string, args ...string) error {
	cmd := exec.Command(name, args...)
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr
	return cmd.Run()
}

// runScript returns what a Python file prints, without the last newline.
func (e *pythonEnv) runScript(path string, args ...string) (string, error) {
	python, err := e.interpreter()
	if err != nil {
		return "", err
	}
	cmd := exec.Command(python, append([]string{"-I", path}, args...)...)
	cmd.Stderr = os.Stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return strings.TrimSpace(string(output)), nil
}
