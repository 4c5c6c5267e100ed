//go:build !(((linux && !android) || darwin || windows) && (amd64 || arm64))

package onnxruntime

import (
	"errors"
	"fmt"
	"runtime"
)

func findLibrary(string) (uintptr, error) {
	return 0, fmt.Errorf("%w on %s/%s: it takes Linux, macOS or Windows, on amd64 or arm64",
		errors.ErrUnsupported, runtime.GOOS, runtime.GOARCH)
}

// With no library to load, nothing reaches the rest.

func findSymbol(uintptr, string) (uintptr, error) { return 0, errors.ErrUnsupported }
func nativePath(string) (*byte, error)            { return nil, errors.ErrUnsupported }
func logCallback() uintptr                        { return 0 }
func callC(uintptr, []uintptr) uintptr            { return 0 }
