//go:build ((linux && !android) || darwin || windows) && (amd64 || arm64)

package onnxruntime

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"github.com/ebitengine/purego"
)

// findLibrary opens path or, if that is empty, the library under its usual names.
func findLibrary(path string) (uintptr, error) {
	names := []string{"libonnxruntime.so.1", "libonnxruntime.so"}
	switch {
	case path != "":
		names = []string{path}
	case runtime.GOOS == "darwin":
		names = []string{"libonnxruntime.1.dylib", "libonnxruntime.dylib"}
	case runtime.GOOS == "windows":
		program, _ := os.Executable()
		folders := append([]string{filepath.Dir(program), "."}, filepath.SplitList(os.Getenv("PATH"))...)
		found, err := findDLL(folders, os.Getenv("SystemRoot"))
		if err != nil {
			return 0, err
		}
		names = []string{found}
	}
	var failures []error
	for _, name := range names {
		handle, err := openLibrary(name)
		if err == nil {
			return handle, nil
		}
		failures = append(failures, fmt.Errorf("%q: %w", name, err))
	}
	return 0, fmt.Errorf("%w; give Load, or ONNXRUNTIME_LIB, the path of the shared library for %s/%s",
		errors.Join(failures...), runtime.GOOS, runtime.GOARCH)
}

// findDLL returns the first onnxruntime.dll in the folders that is not under systemRoot. Windows
// has an old one there, which a bare name would find before any on PATH.
func findDLL(folders []string, systemRoot string) (string, error) {
	system := strings.ToLower(filepath.Clean(systemRoot) + string(filepath.Separator))
	for _, folder := range folders {
		path, err := filepath.Abs(filepath.Join(folder, "onnxruntime.dll"))
		if err != nil || strings.HasPrefix(strings.ToLower(path), system) {
			continue
		}
		if _, err := os.Stat(path); err == nil {
			return path, nil
		}
	}
	return "", errors.New("no onnxruntime.dll is beside the program, in the working folder or on PATH, " +
		"and Windows' own is old; give Load, or ONNXRUNTIME_LIB, the path of the one to use")
}

// logCallback returns forwardLog as a C function. A process can make only so many of those.
var logCallback = sync.OnceValue(func() uintptr { return purego.NewCallback(forwardLog) })

func callC(fn uintptr, args []uintptr) uintptr {
	result, _, _ := purego.SyscallN(fn, args...)
	return result
}
