package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// printPerplexities converts SmolLM2 to each layout, and has perplexity.py score the folders.
func printPerplexities() (err error) {
	original, err := smolLM2()
	if err != nil {
		return err
	}
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		return fmt.Errorf("go env GOROOT: %w", err)
	}
	text := filepath.Join(strings.TrimSpace(string(goroot)), "src", "testdata", "Isaac.Newton-Opticks.txt")

	dir, err := os.MkdirTemp("", "tensorbuf-bench-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	command := filepath.Join(dir, "tensorbuf")
	if err := buildCommand(command); err != nil {
		return err
	}
	args := []string{text, "bf16=" + original}
	for _, layout := range modelLayouts {
		out := filepath.Join(dir, layout)
		if err := convertFolder(command, original, out, layout); err != nil {
			return err
		}
		args = append(args, layout+"="+out)
	}
	table, err := torchEnv.runScript("perplexity.py", args...)
	if err != nil {
		return err
	}
	fmt.Println(table)
	return nil
}
