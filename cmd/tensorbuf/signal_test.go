//go:build unix

package main

import (
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestASignalLeavesNothingBehind(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(t.TempDir())
	put(t, "a.bin", "")
	if err := os.Truncate("a.bin", 1<<30); err != nil { // sparse
		t.Fatal(err)
	}
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // a child would ignore it too
		signals = append(signals, syscall.SIGHUP)
	}
	for _, signal := range signals {
		var stderr strings.Builder
		cmd := exec.Command(self, strings.Fields("convert a.bin b.safetensors --dtype bf16 --shape -1 --to f16")...)
		cmd.Env, cmd.Stderr = append(os.Environ(), "TENSORBUF_TEST_MAIN=1"), &stderr
		if err := cmd.Start(); err != nil {
			t.Skipf("cannot start the test binary, as under an emulator: %v", err)
		}
		for start := time.Now(); len(folder()) == 1 && time.Since(start) < 10*time.Second; {
			time.Sleep(time.Millisecond)
		}
		if err := cmd.Process.Signal(signal); err != nil {
			t.Error(err)
		}
		if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 1 || len(folder()) != 1 {
			t.Errorf("%v: %v, leaving %v", signal, err, folder())
		}
		wantText(t, stderr.String(), []string{"nothing was written"})
	}
}
