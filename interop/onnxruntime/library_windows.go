//go:build amd64 || arm64

package onnxruntime

import "syscall"

func openLibrary(path string) (uintptr, error) {
	handle, err := syscall.LoadLibrary(path)
	return uintptr(handle), err
}

func findSymbol(handle uintptr, name string) (uintptr, error) {
	return syscall.GetProcAddress(syscall.Handle(handle), name)
}

// nativePath returns a path as a string of ORTCHAR_T.
func nativePath(path string) (*uint16, error) { return syscall.UTF16PtrFromString(path) }
