package main

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
)

//go:embed worker.py
var workerSource string

var errUnsupported = errors.New("the peer lacks this operation")

// A worker is a long-lived Python process that runs worker.py.
type worker struct {
	cmd     *exec.Cmd
	stdin   io.WriteCloser
	replies *json.Decoder
}

// A request names a method of worker.py's Worker, and gives its arguments.
type request struct {
	Op      string      `json:"op"`
	Threads int         `json:"threads,omitempty"`
	Files   []inputFile `json:"files,omitempty"`
	Name    string      `json:"name,omitempty"`
	Setup   string      `json:"setup,omitempty"`
	Stmt    string      `json:"stmt,omitempty"`
	WarmUp  int         `json:"warm_up,omitempty"`
	Calls   int         `json:"calls,omitempty"`
}

// call sends a request, and returns the seconds in its reply, if any.
func (w *worker) call(req request) (float64, error) {
	var reply struct {
		Seconds     float64
		Unsupported bool
		Error       string
	}
	if err := json.NewEncoder(w.stdin).Encode(req); err != nil {
		return 0, fmt.Errorf("writing to %s: %w", w.cmd.Path, err)
	}
	if err := w.replies.Decode(&reply); err != nil {
		return 0, fmt.Errorf("reading from %s: %w", w.cmd.Path, err)
	}
	switch {
	case reply.Unsupported:
		return 0, errUnsupported
	case reply.Error != "":
		return 0, errors.New(reply.Error)
	}
	return reply.Seconds, nil
}

// workers holds one process for each environment that has been needed.
type workers map[*pythonEnv]*worker

func (ws workers) get(env *pythonEnv) (*worker, error) {
	if w := ws[env]; w != nil {
		return w, nil
	}
	python, err := env.interpreter()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(python, "-I", "-c", workerSource, env.name)
	cmd.Stderr = os.Stderr
	cmd.Env = slices.DeleteFunc(os.Environ(), func(s string) bool { return strings.HasPrefix(s, "OPENBLAS_CORETYPE=") })
	// OpenMP's threads still spin from one call to the next, but for 5 ms
	// after a turn and not 200, all of which we would have to wait out.
	cmd.Env = append(cmd.Env, "KMP_BLOCKTIME=5")
	// tqdm reads this once, when the worker imports PyTorch, which is before any set-up runs.
	cmd.Env = append(cmd.Env, "TQDM_DISABLE=1")
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	ws[env] = &worker{cmd, stdin, json.NewDecoder(stdout)}
	return ws[env], nil
}

// stop ends the workers. A failure that mattered has come back from a call.
func (ws workers) stop() {
	for _, w := range ws {
		_ = w.stdin.Close()
		_ = w.cmd.Wait()
	}
}

// A statement is a timer for a contender that a worker has set up.
type statement struct {
	worker *worker
	name   string
}

func (s statement) time(warmUp, calls int) (float64, error) {
	return s.worker.call(request{Op: "time", Name: s.name, WarmUp: warmUp, Calls: calls})
}

func (s statement) cpuTime() (float64, error) {
	return s.worker.call(request{Op: "cpu_time"})
}
