package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// A pythonEnv is a conda environment that holds peers. Its packages are listed in ../.ci/peers.
type pythonEnv struct{ name string }

var torchEnv, onnxEnv, visionEnv = &pythonEnv{"torch"}, &pythonEnv{"onnx"}, &pythonEnv{"vision"}

// interpreter returns the path of the environment's Python. It installs the
// environment unless that has a copy of the current list, as .ci/run does.
func (e *pythonEnv) interpreter() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir, path := filepath.Join(cache, "tensorbuf", e.name), filepath.Join("..", ".ci", "peers", e.name+".yml")
	python, marker := filepath.Join(dir, "bin", "python"), filepath.Join(dir, "peers.yml")
	list, err := os.ReadFile(path)
	if installed, _ := os.ReadFile(marker); err != nil || bytes.Equal(installed, list) {
		return python, err
	}
	fmt.Fprintf(os.Stderr, "Installing %s into %s\n", path, dir)
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	if err := runInstaller("micromamba", "create", "--yes", "--quiet", "--prefix", dir, "--file", path); err != nil {
		return "", fmt.Errorf("installing the peers with micromamba (-ours runs without them): %w", err)
	}
	return python, os.WriteFile(marker, list, 0o644)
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
