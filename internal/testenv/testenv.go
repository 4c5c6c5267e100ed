// Package testenv finds the outside things that some tests need. Without one,
// a test skips on a developer's machine and fails in CI.
package testenv

import (
	"os"
	"os/exec"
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

// Transformers returns the interpreter of [Torch], which must also have the packages
// of .ci/peers/torch.yml. Importing them is slow, so it skips without TENSORBUF_EXHAUSTIVE.
func Transformers(tb testing.TB) string {
	tb.Helper()
	if os.Getenv("TENSORBUF_EXHAUSTIVE") == "" {
		tb.Skip("set TENSORBUF_EXHAUSTIVE=1 to load models in Transformers")
	}
	python := Torch(tb)
	const probe = "import importlib.metadata as m; [m.version(p) for p in ('transformers', 'compressed-tensors', 'accelerate')]"
	if err := exec.CommandContext(tb.Context(), python, "-c", probe).Run(); err != nil {
		lack(tb, "%s lacks the packages of .ci/peers/torch.yml: %v", python, err)
	}
	return python
}

// Serving returns an interpreter that has nvidia-pytriton and tritonclient. It skips under -short.
func Serving(tb testing.TB) string {
	tb.Helper()
	if testing.Short() {
		tb.Skip("starts Python")
	}
	return need(tb, "TENSORBUF_SERVING", "a Python with the packages of .ci/peers/serving.yml")
}

// SmolLM2 returns the folder of HuggingFaceTB/SmolLM2-135M-Instruct.
func SmolLM2(tb testing.TB) string {
	tb.Helper()
	return need(tb, "TENSORBUF_SMOLLM2", "the model folder that .ci/fetch_model.py prints")
}

// MiniLM returns the folder of Xenova/all-MiniLM-L6-v2.
func MiniLM(tb testing.TB) string {
	tb.Helper()
	return need(tb, "TENSORBUF_MINILM", "the model folder that .ci/fetch_model.py minilm prints")
}

// ResNet returns the folder of microsoft/resnet-50.
func ResNet(tb testing.TB) string {
	tb.Helper()
	return need(tb, "TENSORBUF_RESNET", "the model folder that .ci/fetch_model.py resnet prints")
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
	if path == "" {
		lack(tb, "set %s to %s", variable, what)
	}
	return path
}

// lack ends a test that misses something it needs.
func lack(tb testing.TB, format string, args ...any) {
	tb.Helper()
	if os.Getenv("TENSORBUF_REQUIRE_ALL") != "" {
		tb.Fatalf(format, args...)
	}
	tb.Skipf(format, args...)
}
