package testenv

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"testing"
)

// Script runs a Python file with arguments, and returns the JSON value that it prints.
func Script[T any](tb testing.TB, python string, args ...string) (result T) {
	tb.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(tb.Context(), python, args...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(output, &result)
	}
	if err != nil {
		tb.Fatalf("%v: %v\n%s", cmd, err, &stderr)
	}
	return result
}
