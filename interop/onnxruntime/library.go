//go:build ((linux && !android) || darwin || windows) && (amd64 || arm64)

package onnxruntime

import (
	"errors"
	"fmt"
	"runtime"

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
		names = []string{"onnxruntime.dll"}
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

func callC(fn uintptr, args []uintptr) uintptr {
	result, _, _ := purego.SyscallN(fn, args...)
	return result
}
