package onnxruntime

import (
	"debug/elf"
	"errors"
	"runtime"
	"strings"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/onnx/onnxmodel"
	"github.com/tensorbuf/tensorbuf/internal/testenv"
	"github.com/tensorbuf/tensorbuf/tensor"
)

type tensors = map[string]*tensor.Tensor

// must ends the test run with a trace, for steps that are not under test.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// load skips only where the library cannot work: on a platform that has no
// binding, or in a test binary for another CPU than the library's.
func load(tb testing.TB) *Runtime {
	tb.Helper()
	path := testenv.ONNXRuntime(tb)
	r, err := Load(path)
	if errors.Is(err, errors.ErrUnsupported) || err != nil && isForAnotherCPU(path) {
		tb.Skip(err)
	}
	if err != nil {
		tb.Fatal(err)
	}
	return r
}

// LoadOrSkip is load for the tests outside the package.
var LoadOrSkip = load

func isForAnotherCPU(path string) bool {
	file, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return file.Machine != map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}[runtime.GOARCH]
}

func open(tb testing.TB, model onnxmodel.Model) *Session {
	tb.Helper()
	s, err := load(tb).OpenBytes(model.Bytes(), WithThreads(1))
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { s.Close() })
	return s
}

// unary is the model y = op(x), of any shape.
func unary(op string, to, from dtype.DType, attributes ...onnxmodel.Attribute) onnxmodel.Model {
	return onnxmodel.Model{
		Inputs:  []onnxmodel.Value{{Name: "x", DType: from, AnyRank: true}},
		Outputs: []onnxmodel.Value{{Name: "y", DType: to, AnyRank: true}},
		Nodes:   []onnxmodel.Node{onnxmodel.Op(op, []string{"x"}, "y", attributes...)},
	}
}

func negation() onnxmodel.Model { return unary("Neg", dtype.F32, dtype.F32) }

func floats(values ...float32) *tensor.Tensor { return must(tensor.FromSlice(values, -1)) }

func bind(tb testing.TB, s *Session, x, y *tensor.Tensor) *Binding {
	tb.Helper()
	b, err := s.Bind(tensors{"x": x}, tensors{"y": y})
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { b.Close() })
	return b
}

func wantIdentical(tb testing.TB, got, want *tensor.Tensor) {
	tb.Helper()
	if same, err := tensor.Identical(got, want); err != nil || !same {
		tb.Errorf("got %v, want %v (%v)", got, want, err)
	}
}

// wantError checks the cause, which may be nil, and the words of the message.
func wantError(tb testing.TB, err, cause error, words ...string) {
	tb.Helper()
	if !errors.Is(err, cause) {
		tb.Fatalf("got error %v, want %v", err, cause)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			tb.Errorf("%q lacks %q", err, word)
		}
	}
}

func failure[T any](_ T, err error) error { return err }
