package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// A pythonCase is the Python side of one case: its input files, and the workers that hold them.
type pythonCase struct {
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
func (pc *pythonCase) prepare(c contender) (statement, error) {
	w, err := pc.pythons.get(c.python)
	if err != nil {
		return statement{}, err
	}
	if err := pc.load(w); err != nil {
		return statement{}, err
	}
	s := statement{w, c.name}
	_, err = w.call(request{Op: "prepare", Name: c.name, Setup: c.setup, Stmt: c.stmt})
	if err == nil && pc.threads > 1 {
		err = settle(s)
	}
	return s, err
}

func (pc *pythonCase) load(w *worker) error {
	if slices.Contains(pc.loaded, w) {
		return nil
	}
	if pc.dir == "" {
		if err := pc.writeInputs(); err != nil {
			return err
		}
	}
	if _, err := w.call(request{Op: "load", Threads: pc.threads, Files: pc.files}); err != nil {
		return err
	}
	pc.loaded = append(pc.loaded, w)
	return nil
}

func (pc *pythonCase) writeInputs() (err error) {
	if pc.dir, err = os.MkdirTemp("", "tensorbuf-bench-"); err != nil {
		return err
	}
	for name, t := range pc.inputs {
		raw, err := t.Bytes()
		if err != nil {
			return fmt.Errorf("input %s: %w", name, err)
		}
		path := filepath.Join(pc.dir, name)
		if err := os.WriteFile(path, raw, 0o600); err != nil {
			return err
		}
		pc.files = append(pc.files, inputFile{name, path, t.DType().String(), t.Shape()})
	}
	return nil
}

// removeFiles comes before the timing, lest the system write them to disk during it.
func (pc *pythonCase) removeFiles() error { return os.RemoveAll(pc.dir) }

// close frees the case's memory in the workers.
func (pc *pythonCase) close() error {
	err := pc.removeFiles()
	for _, w := range pc.loaded {
		_, failure := w.call(request{Op: "clear"})
		err = errors.Join(err, failure)
	}
	return err
}
