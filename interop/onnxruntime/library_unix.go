//go:build ((linux && !android) || darwin) && (amd64 || arm64)

package onnxruntime

import (
	"syscall"

	"github.com/ebitengine/purego"
)

func openLibrary(path string) (uintptr, error) {
	return purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_LOCAL)
}

func findSymbol(handle uintptr, name string) (uintptr, error) { return purego.Dlsym(handle, name) }

// nativePath returns a path as a string of ORTCHAR_T.
func nativePath(path string) (*byte, error) { return syscall.BytePtrFromString(path) }
