// Package testenv finds the outside things that some tests need. Without one,
// a test skips on a developer's machine and fails in CI.
package testenv

import (
	"os"
	"runtime"
	"testing"
)

// Corpus returns the folder of public files that other tools wrote.
func Corpus(tb testing.TB) string {
	tb.Helper()
	return need(tb, "TENSORBUF_CORPUS", "the folder of public test files")
}

// CastVectors returns the folder that holds digests.tsv and its inputs.
func CastVectors(tb testing.TB) string {
	tb.Helper()
	return need(tb, "TENSORBUF_CASTS", "the folder of cast digests")
}

// ONNXRuntime returns the path of ONNX Runtime's shared library.
func ONNXRuntime(tb testing.TB) string {
	tb.Helper()
	return need(tb, "ONNXRUNTIME_LIB", "ONNX Runtime's shared library")
}

// Python returns an interpreter that has numpy, ml_dtypes, onnx and safetensors.
// It skips under -short.
func Python(tb testing.TB) string {
	tb.Helper()
	if testing.Short() {
		tb.Skip("starts Python")
	}
	return need(tb, "TENSORBUF_PYTHON", "a Python with numpy, ml_dtypes, onnx and safetensors")
}

// Torch returns an interpreter that has torch and safetensors. It skips under -short.
func Torch(tb testing.TB) string {
	tb.Helper()
	if testing.Short() {
		tb.Skip("starts Python")
	}
	return need(tb, "TENSORBUF_TORCH", "a Python with torch and safetensors")
}

// PosixFiles skips on Windows, which replaces no file that is mapped, and
// makes symbolic links only for privileged users.
func PosixFiles(tb testing.TB) {
	tb.Helper()
	if runtime.GOOS == "windows" {
		tb.Skip("replaces a mapped file, or makes a symbolic link")
	}
}

func need(tb testing.TB, variable, what string) string {
	tb.Helper()
	path := os.Getenv(variable)
	if path != "" {
		return path
	}
	if os.Getenv("TENSORBUF_REQUIRE_ALL") != "" {
		tb.Fatalf("%s must name %s", variable, what)
	}
	tb.Skipf("set %s to %s", variable, what)
	return ""
}
