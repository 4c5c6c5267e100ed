package onnxruntime

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/onnx/onnxmodel"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// The runtime logs the options that it was given.
func TestOptionsReachTheRuntime(t *testing.T) {
	r := load(t)
	for _, c := range []struct {
		option Option
		words  []string
	}{
		{Option{}, []string{"level=INFO", "location=", "allow_spinning: 0", "enable_cpu_mem_arena:1", "enable_mem_pattern:1"}},
		{WithSpinning(true), []string{"session.intra_op.allow_spinning: 1"}},
		{WithConfig("some.key", "seven"), []string{"some.key: seven"}},
		{WithInterOpThreads(3), []string{"execution_mode:1", "thread_pool_size: 3"}},
		{WithOptimization(OptimizeBasic), []string{"graph_optimization_level:1"}},
		{WithArena(false), []string{"enable_cpu_mem_arena:0"}},
		{WithMemoryPattern(false), []string{"enable_mem_pattern:0"}},
	} {
		var log bytes.Buffer
		s := must(r.OpenBytes(negation().Bytes(), c.option, WithLogger(slog.New(slog.NewTextHandler(&log, nil)))))
		wantIdentical(t, must(s.Run(t.Context(), tensors{"x": floats(1)}))["y"], floats(-1))
		s.Close()
		for _, word := range c.words {
			if !strings.Contains(log.String(), word) {
				t.Errorf("the log lacks %q:\n%s", word, &log)
			}
		}
	}
	for word, option := range map[string]Option{
		"7 is not": WithOptimization(7), "-2": WithInterOpThreads(-2), "config entry": WithConfig("", "1"), "-3": WithDimension("n", -3),
		"absent.so": WithCustomOps(filepath.Join(t.TempDir(), "absent.so")),
	} {
		wantError(t, failure(r.OpenBytes(negation().Bytes(), WithLogger(slog.New(slog.NewTextHandler(new(bytes.Buffer), nil))), option)), ErrModel, word)
	}
	for key := range loggers.Range {
		t.Errorf("logger %v outlives its session", key)
	}
}

func TestRunConfigStaysWithItsSession(t *testing.T) {
	const shrink = "memory.enable_memory_arena_shrinkage"
	inputs := tensors{"x": floats(1)}
	bad := must(load(t).OpenBytes(negation().Bytes(), WithRunConfig(shrink, "abacus:0")))
	defer bad.Close()
	wantError(t, failure(bad.Run(t.Context(), inputs)), ErrRun, "abacus")
	wantError(t, failure(open(t, negation()).Run(t.Context(), inputs)), nil)
	good := must(load(t).OpenBytes(negation().Bytes(), WithRunConfig(shrink, "cpu:0")))
	defer good.Close()
	wantError(t, failure(good.Run(t.Context(), inputs)), nil)
}

func TestMetadataAndProfile(t *testing.T) {
	model := unary("Add", dtype.F32, dtype.F32)
	model.Inputs[0] = onnxmodel.Tensor("x", dtype.F32, onnxmodel.Symbol("n"))
	model.Initializers, model.Nodes[0].Inputs = tensors{"bias": floats(30, 40)}, []string{"x", "bias"}
	model.Metadata = map[string]string{"names": "cat, dog", "empty": ""}
	folder := t.TempDir()
	optimized := filepath.Join(folder, "optimized.onnx")
	s := must(load(t).OpenBytes(model.Bytes(), WithDimension("n", 2),
		WithProfiling(filepath.Join(folder, "profile")), WithOptimizedModel(optimized)))
	wantEqual(t, s.Inputs()[0].Shape, []int{2})
	wantIdentical(t, must(s.Run(t.Context(), tensors{"x": floats(1, 2)}))["y"], floats(31, 42))
	wantEqual(t, bytes.Contains(must(os.ReadFile(must(s.EndProfiling()))), []byte(`"Add"`)), true)
	wantError(t, must(load(t).Open(optimized)).Close(), nil)
	metadata := must(s.Metadata())
	wantEqual(t, metadata.Custom, model.Metadata)
	wantEqual(t, metadata.GraphName, "graph")
	s.Close()
	wantError(t, failure(s.Metadata()), ErrClosed)
	wantError(t, failure(new(Session).EndProfiling()), tensor.ErrNil)

	plain := open(t, negation())
	wantEqual(t, len(must(plain.Metadata()).Custom), 0)
	wantEqual(t, must(plain.EndProfiling()), "")
}

// adapterFile has one F32 vector. The fields are those of ONNX Runtime's adapter_schema.fbs.
func adapterFile(name string, t *tensor.Tensor) []byte {
	b := flatbuffers.NewBuilder(0)
	text, data := b.CreateString(name), b.CreateByteVector(must(t.Bytes()))
	b.StartVector(8, 1, 8)
	b.PrependInt64(int64(t.Len()))
	dims := b.EndVector(1)
	b.StartObject(4)
	b.PrependUOffsetTSlot(0, text, 0)
	b.PrependUOffsetTSlot(1, dims, 0)
	b.PrependInt32Slot(2, 1, 0)
	b.PrependUOffsetTSlot(3, data, 0)
	parameters := b.CreateVectorOfTables([]flatbuffers.UOffsetT{b.EndObject()})
	b.StartObject(4)
	b.PrependInt32Slot(0, 1, 0)
	b.PrependUOffsetTSlot(3, parameters, 0)
	b.FinishWithFileIdentifier(b.EndObject(), []byte("TORT"))
	return b.FinishedBytes()
}

func TestAdapter(t *testing.T) {
	model := unary("Add", dtype.F32, dtype.F32)
	model.Inputs = append(model.Inputs, onnxmodel.Tensor("bias", dtype.F32, onnxmodel.Fixed(2)))
	model.Initializers, model.Nodes[0].Inputs = tensors{"bias": floats(0, 0)}, []string{"x", "bias"}
	path := filepath.Join(t.TempDir(), "tuned.onnx_adapter")
	wantError(t, failure(load(t).OpenBytes(model.Bytes(), WithAdapter(path))), ErrModel, "tuned")
	must(0, os.WriteFile(path, adapterFile("bias", floats(5, 6)), 0o600))
	s, x, y := must(load(t).OpenBytes(model.Bytes(), WithAdapter(path))), floats(1, 2), floats(0, 0)
	defer s.Close()
	wantIdentical(t, must(s.Run(t.Context(), tensors{"x": x}))["y"], floats(6, 8))
	wantError(t, bind(t, s, x, y).Run(t.Context()), nil)
	wantIdentical(t, y, floats(6, 8))
}

func TestProviderNames(t *testing.T) {
	r, model := load(t), negation().Bytes()
	wantEqual(t, slices.Contains(r.Providers(), "CPU"), true)
	wantEqual(t, findProvider("DirectML").name, "DML")
	wantEqual(t, findProvider("XnnpackExecutionProvider").name, "XNNPACK")
	for _, p := range providers {
		if slices.ContainsFunc(r.Providers(), func(name string) bool { return strings.EqualFold(name, p.name) }) {
			continue
		}
		s, err := r.OpenBytes(model, WithProvider(strings.ToLower(p.name), nil))
		s.Close()
		if err != nil && p.name != "SNPE" && strings.Contains(err.Error(), "Unknown provider") {
			t.Error(err)
		}
	}
	if runtime.GOOS != "linux" {
		return // The library may have the next ones.
	}
	old := &Runtime{version: "1.17.3", minor: 17, library: r.library, api: r.api, env: r.env}
	wantError(t, failure(old.OpenBytes(model, WithProvider("WebGPU", nil))), ErrModel, "1.20", "1.17.3", "CPU")
	wantError(t, failure(old.OpenBytes(model, WithProvider("VitisAI", nil))), ErrModel, "1.20")
	wantError(t, failure(old.OpenBytes(model, WithProvider("coreml", map[string]string{"ModelFormat": "MLProgram"}))), ErrModel, "1.21")
}
