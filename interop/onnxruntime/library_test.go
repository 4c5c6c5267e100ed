//go:build ((linux && !android) || darwin || windows) && (amd64 || arm64)

package onnxruntime

import (
	"os"
	"path/filepath"
	"testing"
)

func TestWindowsOwnLibraryIsPassedOver(t *testing.T) {
	root := t.TempDir()
	system, ours := filepath.Join(root, "Windows", "System32"), filepath.Join(root, "WindowsApp")
	for _, folder := range []string{system, ours} {
		must(0, os.MkdirAll(folder, 0o700))
		must(0, os.WriteFile(filepath.Join(folder, "onnxruntime.dll"), nil, 0o600))
	}
	systemRoot := filepath.Join(root, "WINDOWS")
	wantEqual(t, must(findDLL([]string{root, system, ours}, systemRoot)), filepath.Join(ours, "onnxruntime.dll"))
	if path, err := findDLL([]string{system}, systemRoot); err == nil {
		t.Errorf("found %s", path)
	}
}
