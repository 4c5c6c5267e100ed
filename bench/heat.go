package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// A heat is the Python side of one case: its input files, and the workers that hold them.
type heat struct {
	pythons workers
	threads int
	inputs  inputs

	dir    string
	files  []inputFile
	loaded []*worker
}

type inputFile struct {
	Name  string `json:"name"`
	Path  string `json:"path"`
	DType string `json:"dtype"`
	Shape []int  `json:"shape"`
}

// prepare runs a Python contender's set-up.
func (h *heat) prepare(c contender) (statement, error) {
	w, err := h.pythons.get(c.python)
	if err != nil {
		return statement{}, err
	}
	if err := h.load(w); err != nil {
		return statement{}, err
	}
	s := statement{w, c.name}
	_, err = w.call(request{Op: "prepare", Name: c.name, Setup: c.setup, Stmt: c.stmt})
	if err == nil && h.threads > 1 {
		err = settle(s)
	}
	return s, err
}

func (h *heat) load(w *worker) error {
	if slices.Contains(h.loaded, w) {
		return nil
	}
	if h.dir == "" {
		if err := h.writeInputs(); err != nil {
			return err
		}
	}
	if _, err := w.call(request{Op: "load", Threads: h.threads, Files: h.files}); err != nil {
		return err
	}
	h.loaded = append(h.loaded, w)
	return nil
}

func (h *heat) writeInputs() (err error) {
	if h.dir, err = os.MkdirTemp("", "tensorbuf-bench-"); err != nil {
		return err
	}
	for name, t := range h.inputs {
		raw, err := t.Bytes()
		if err != nil {
			return fmt.Errorf("input %s: %w", name, err)
		}
		path := filepath.Join(h.dir, name)
		if err := os.WriteFile(path, raw, 0o600); err != nil {
			return err
		}
		h.files = append(h.files, inputFile{name, path, t.DType().String(), t.Shape()})
	}
	return nil
}

// removeFiles comes before the timing, lest the system write them to disk during it.
func (h *heat) removeFiles() error { return os.RemoveAll(h.dir) }

// close frees the case's memory in the workers.
func (h *heat) close() error {
	err := h.removeFiles()
	for _, w := range h.loaded {
		_, failure := w.call(request{Op: "clear"})
		err = errors.Join(err, failure)
	}
	return err
}
