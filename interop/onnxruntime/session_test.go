package onnxruntime

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/onnx/onnxmodel"
	"github.com/tensorbuf/tensorbuf/internal/testenv"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func TestMNISTReadsThreeDigitsInOneBatch(t *testing.T) {
	folder := filepath.Join(testenv.Corpus(t), "mnist")
	s := must(load(t).Open(filepath.Join(folder, "mnist_f16_batch.onnx")))
	defer s.Close()
	var pixels []byte
	for i := range 3 {
		file := must(os.ReadFile(filepath.Join(folder, fmt.Sprint("test_data_set_", i), "input_0.pb")))
		pixels = append(pixels, file[len(file)-3136:]...)
	}
	batch := must(must(tensor.FromBlob(dtype.F32, pixels, 3, 1, 28, 28)).Cast(dtype.F16))
	scores := must(s.Run(t.Context(), tensors{s.Inputs()[0].Name: batch}))[s.Outputs()[0].Name]
	var digits []int
	for row := range slices.Chunk(must(tensor.ToSlice[float32](scores)), 10) {
		digits = append(digits, slices.Index(row, slices.Max(row)))
	}
	if scores.DType() != dtype.F16 || !slices.Equal(digits, []int{2, 0, 9}) {
		t.Errorf("read %v from %v", digits, scores)
	}
}

func TestLoadAndOpenErrors(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	wantError(t, failure(Load(missing)), ErrLibrary)
	r := load(t)
	wantError(t, failure(Load(missing)), ErrLibrary, "missing", "ONNXRUNTIME_LIB")
	if must(Load("")) != r {
		t.Error("the variable gave another Runtime")
	}
	model := negation().Bytes()
	wantError(t, failure(r.Open(missing)), fs.ErrNotExist, "missing")
	wantError(t, failure(r.Open(t.TempDir())), ErrModel)
	wantError(t, failure(r.OpenBytes(nil)), ErrModel)
	wantError(t, failure(r.OpenBytes(model[:len(model)/2])), ErrModel, "protobuf")
	wantError(t, failure(r.OpenBytes(model, WithThreads(-1))), ErrModel, "-1")
	wantError(t, failure(r.OpenBytes(model, WithProvider("Abacus", map[string]string{"rods": "9"}))), ErrModel, "Abacus")
	wantError(t, must(r.OpenBytes(model, Option{}, WithProvider("CPUExecutionProvider", nil))).Close(), nil)
	for _, name := range []string{"CUDA", "TensorRT"} {
		wantError(t, failure(r.OpenBytes(model, WithProvider(name, map[string]string{"no_such": "1"}))), ErrModel, name)
	}
	wantError(t, failure(new(Runtime).OpenBytes(model)), tensor.ErrNil)
	wantError(t, failure(new(Session).Run(t.Context(), nil)), tensor.ErrNil)
	wantError(t, new(Binding).Run(t.Context()), tensor.ErrNil)
}

func TestErrorsSayWhatTheModelWants(t *testing.T) {
	model := negation()
	model.Inputs[0] = onnxmodel.Tensor("x", dtype.F32, onnxmodel.Symbol("batch"), onnxmodel.Unknown(), onnxmodel.Fixed(3))
	s := open(t, model)
	s.Inputs()[0].Shape[2] = 7
	const wants = `"x" F32 [batch ? 3]`
	x := must(tensor.Zeros(dtype.F32, 1, 2, 3))
	for _, c := range []struct {
		inputs tensors
		cause  error
		word   string
	}{
		{nil, ErrName, "missing"},
		{tensors{"X": x}, ErrName, `"X"`},
		{tensors{"x": x, "extra": x}, ErrName, `"extra"`},
		{tensors{"x": nil}, tensor.ErrNil, "nil"},
		{tensors{"x": must(x.Cast(dtype.F16))}, dtype.ErrElementType, "F16 [1 2 3]"},
		{tensors{"x": must(x.Reshape(2, 3))}, tensor.ErrShape, "F32 [2 3]"},
		{tensors{"x": must(x.Reshape(1, 3, 2))}, tensor.ErrShape, "F32 [1 3 2]"},
	} {
		wantError(t, failure(s.Run(t.Context(), c.inputs)), c.cause, wants, c.word)
		wantError(t, failure(s.Bind(c.inputs, tensors{"y": x})), c.cause, wants, c.word)
	}
	inputs := tensors{"x": x}
	wantError(t, failure(s.Bind(inputs, nil)), ErrName, `"y" F32`)
	wantError(t, failure(s.Bind(inputs, tensors{"z": x})), ErrName, `"y" F32`, `"z"`)
	wantError(t, failure(s.Bind(inputs, tensors{"y": must(x.Cast(dtype.I32))})), dtype.ErrElementType, `"y" F32`)
	wantError(t, failure(s.Bind(inputs, tensors{"y": must(floats(1).BroadcastTo(1, 2, 3))})), tensor.ErrOverlap)
	wantError(t, bind(t, s, x, must(tensor.Zeros(dtype.F32, 1, 1, 3))).Run(t.Context()), ErrRun, "{1,2,3}")

	two := must(tensor.FromBlob(dtype.Bool, []byte{2}, 1))
	if _, err := open(t, unary("Not", dtype.Bool, dtype.Bool)).Run(t.Context(), tensors{"x": two}); err == nil {
		t.Error("a Bool byte of 2 reached the runtime")
	}
}

func TestRunTakesAnyView(t *testing.T) {
	s := open(t, unary("Identity", dtype.F16, dtype.F16))
	matrix := must(must(floats(1, 2, 3, 4, 5, 6).Reshape(2, 3)).Cast(dtype.F16))
	for _, x := range []*tensor.Tensor{
		matrix, must(matrix.Transpose(0, 1)), must(matrix.Flip()), must(matrix.BroadcastTo(2, 2, 3)),
		must(matrix.Select(0, 1)), must(tensor.Full(dtype.F16, 7)), must(tensor.Zeros(dtype.F16, 2, 0, 3)),
		must(tensor.FromBlob(dtype.F16, []uint16(nil), 0)),
		must(tensor.FromBlob(dtype.F16, must(matrix.Bytes())[1:9], 4)),
	} {
		wantIdentical(t, must(s.Run(t.Context(), tensors{"x": x}))["y"], x)
		y := must(tensor.Zeros(dtype.F16, x.Shape()...))
		wantError(t, bind(t, s, x, y).Run(t.Context()), nil)
		wantIdentical(t, y, x)
	}
}

func TestRunWithTheOldestAPI(t *testing.T) {
	r := load(t)
	old := &Runtime{api: r.api[:lastOfOldestAPI+1], env: r.env, allocator: r.allocator, cpuMemory: r.cpuMemory}
	c := old.caller()
	old.creationCodes = c.probeCreationCodes()
	c.done()
	s := must(old.OpenBytes(negation().Bytes()))
	y := must(s.Run(t.Context(), tensors{"x": floats(1, -2)}))["y"]
	s.Close()
	wantIdentical(t, y, floats(-1, 2))
}

// slowModel takes seconds over a large matrix, in short steps.
func slowModel() onnxmodel.Model {
	model := unary("Identity", dtype.F32, dtype.F32)
	model.Nodes = nil
	previous := "x"
	for i := range 300 {
		name := fmt.Sprint("step", i)
		model.Nodes = append(model.Nodes, onnxmodel.Op("MatMul", []string{previous, "x"}, name))
		previous = name
	}
	model.Nodes = append(model.Nodes, onnxmodel.Op("Identity", []string{previous}, "y"))
	return model
}

func TestCancelingStopsOnlyThatRun(t *testing.T) {
	s := open(t, slowModel())
	large, small := must(tensor.Zeros(dtype.F32, 1024, 1024)), must(tensor.Ones(dtype.F32, 1, 1))
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	wantError(t, failure(s.Run(ctx, tensors{"x": large})), context.DeadlineExceeded)
	wantIdentical(t, must(s.Run(t.Context(), tensors{"x": small}))["y"], small)
	wantError(t, bind(t, s, small, must(small.Clone())).Run(ctx), context.DeadlineExceeded)

	b := bind(t, s, large, must(large.Clone()))
	ctx, cancel = context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	wantError(t, b.Run(ctx), context.DeadlineExceeded)
	b.Close() // Its run options go back to the pool.
	wantIdentical(t, must(s.Run(t.Context(), tensors{"x": small}))["y"], small)
}

func TestCloseDuringRuns(t *testing.T) {
	s := open(t, negation())
	var started, finished sync.WaitGroup
	for i := range 4 {
		x := floats(1, 2)
		run := func(ctx context.Context) error { return failure(s.Run(ctx, tensors{"x": x})) }
		if i%2 == 0 {
			run = bind(t, s, x, floats(0, 0)).Run
		}
		started.Add(1)
		finished.Go(func() {
			err := run(t.Context())
			started.Done()
			for err == nil {
				err = run(t.Context())
			}
			wantError(t, err, ErrClosed)
		})
	}
	started.Wait()
	s.Close()
	finished.Wait()
	wantError(t, failure(s.Bind(nil, nil)), ErrClosed)
}

func BenchmarkTinyModel(b *testing.B) {
	s, x := open(b, negation()), floats(1, 2, 3, 4)
	b.Run("Run", func(b *testing.B) {
		inputs := tensors{"x": x}
		for b.Loop() {
			must(s.Run(context.Background(), inputs))
		}
	})
	b.Run("Binding", func(b *testing.B) {
		binding := bind(b, s, x, must(x.Clone()))
		for b.Loop() {
			must(0, binding.Run(context.Background()))
		}
	})
}
