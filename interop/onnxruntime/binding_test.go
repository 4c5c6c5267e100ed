package onnxruntime

import (
	"context"
	"testing"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/buffer"
	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/onnx/onnxmodel"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// The runtime itself says where the data of each OrtValue lies.
func TestInputsAndBoundOutputsAreNotCopied(t *testing.T) {
	s := open(t, unary("Identity", dtype.F16, dtype.F16))
	in, out := buffer.AllocateHalf(1 << 16)[1:], buffer.AllocateHalf(1 << 16)[1:]
	x, y := must(tensor.FromBlob(dtype.F16, in, -1)), must(tensor.FromBlob(dtype.F16, out, -1))
	b := bind(t, s, x, y)
	in[5] = 0x3C00
	wantError(t, b.Run(t.Context()), nil)
	if out[5] != 0x3C00 {
		t.Errorf("the output holds %#x", out[5])
	}

	c := s.runtime.caller()
	defer c.done()
	defer c.exchange.reset(c)
	wantError(t, c.exchange.addInputs(c, s, tensors{"x": x}), nil)
	for name, pair := range map[string][2]uintptr{
		"input of Run": {c.exchange.inputs.values[0], address(in)},
		"bound input":  {b.exchange.inputs.values[0], address(in)},
		"bound output": {b.exchange.outputs.values[0], address(out)},
	} {
		if got := must(c.get(getTensorMutableData, pair[0])); got != pair[1] {
			t.Errorf("%s: the runtime has %#x, and the slice is at %#x", name, got, pair[1])
		}
	}
	ctx := context.WithoutCancel(t.Context())
	if n := testing.AllocsPerRun(100, func() { must(0, b.Run(ctx)) }); n > 0 {
		t.Errorf("a bound run allocates %v times", n)
	}
}

func TestBindingFollowsViews(t *testing.T) {
	s := open(t, negation())
	both := must(floats(1, 0, 2, 0).Reshape(2, 2))
	x := must(both.Select(1, 0))
	b := bind(t, s, x, must(both.Select(1, 1)))
	for _, first := range []float32{1, 5} {
		wantError(t, tensor.Set(x, first, 0), nil)
		wantError(t, b.Run(t.Context()), nil)
		wantIdentical(t, must(both.Flatten()), floats(first, -first, 2, -2))
	}
	b.Close()
	wantError(t, b.Run(t.Context()), ErrClosed)
}

func TestBoundOutputMayOverlapAnInput(t *testing.T) {
	matrix := must(floats(1, 2, 3, 4).Reshape(2, 2))
	wantError(t, bind(t, open(t, unary("Transpose", dtype.F32, dtype.F32)), matrix, matrix).Run(t.Context()), nil)
	wantIdentical(t, must(matrix.Flatten()), floats(1, 3, 2, 4))
}

func TestBoundOutputKeepsItsNeighborsBits(t *testing.T) {
	data := []byte{0xFF, 0xFF}
	y := must(tensor.FromBlob(dtype.U4, data, 3))
	wantError(t, bind(t, open(t, castModel(dtype.U4, dtype.F32)), floats(1, 2, 3), y).Run(t.Context()), nil)
	if data[0] != 0x21 || data[1] != 0xF3 {
		t.Errorf("got % X", data)
	}
}

func TestSeveralOutputs(t *testing.T) {
	model := negation()
	model.Initializers = tensors{"weight": floats(7, -8)}
	model.Nodes = append(model.Nodes, onnxmodel.Op("Abs", []string{"weight"}, "folded"))
	model.Outputs = append(model.Outputs, model.Inputs[0], onnxmodel.Tensor("folded", dtype.F32, onnxmodel.Fixed(2)))
	s, inputs := open(t, model), tensors{"x": floats(1, 2)}
	outputs := must(s.Run(t.Context(), inputs))
	for name, want := range (tensors{"x": floats(1, 2), "y": floats(-1, -2), "folded": floats(7, 8)}) {
		wantIdentical(t, outputs[name], want)
	}
	out := floats(0, 0)
	wantError(t, must(s.Bind(inputs, tensors{"folded": out})).Run(t.Context()), nil) // left to the collector
	wantIdentical(t, out, floats(7, 8))
	wantError(t, failure(s.Bind(inputs, tensors{"x": out})), ErrName)
	wantError(t, failure(s.Bind(inputs, tensors{"y": out, "folded": out})), tensor.ErrOverlap)
}

func TestBufferClosesUnderABinding(t *testing.T) {
	s := open(t, negation())
	for _, asInput := range []bool{true, false} {
		data := make([]float32, 1<<16)
		wrapped := must(buffer.Wrap(dtype.F32, unsafe.Pointer(&data[0]), len(data), func() { data[len(data)-1] = 1 }))
		x, y := must(tensor.FromBuffer(wrapped, 0, []int{len(data)}, nil)), must(tensor.Zeros(dtype.F32, len(data)))
		if !asInput {
			x, y = y, x
		}
		b := bind(t, s, x, y)
		err := b.Run(t.Context())
		wantError(t, err, nil)
		closed := make(chan error)
		go func() { closed <- wrapped.Close() }()
		for err == nil {
			err = b.Run(t.Context())
		}
		wantError(t, <-closed, nil)
		wantError(t, err, tensor.ErrClosed)
		if data[len(data)-1] != 1 || asInput && must(tensor.At[float32](y, -1)) != 0 {
			t.Error("the runtime used a buffer after its release")
		}
	}
}

func TestBoundOutputsMayInterleaveButNotCollide(t *testing.T) {
	model := negation()
	model.Inputs = append(model.Inputs, onnxmodel.Tensor("unused", dtype.F32, onnxmodel.Fixed(1)))
	model.Nodes = append(model.Nodes, onnxmodel.Op("Abs", []string{"x"}, "z"))
	model.Outputs = append(model.Outputs, onnxmodel.Value{Name: "z", DType: dtype.F32, AnyRank: true})
	s, x := open(t, model), floats(-1, 2)
	inputs, both := tensors{"x": x, "unused": floats(0)}, must(tensor.Zeros(dtype.F32, 2, 2))
	left, right, top := must(both.Select(1, 0)), must(both.Select(1, 1)), must(both.Select(0, 0))
	for _, pair := range [][2]*tensor.Tensor{{left, left}, {right, top}, {top, left}, {x, x}} {
		wantError(t, failure(s.Bind(inputs, tensors{"y": pair[0], "z": pair[1]})), tensor.ErrOverlap)
	}
	b := must(s.Bind(inputs, tensors{"y": left, "z": right}))
	wantError(t, b.Run(t.Context()), nil)
	wantIdentical(t, must(both.Flatten()), floats(1, 1, -2, 2))
	s.Close()
	wantError(t, b.Run(t.Context()), ErrClosed)
	wantError(t, b.Close(), nil)
}

// Naming a provider takes a Binding off the runtime's OrtIoBinding.
func TestBindingSeesRefillsAndSurvivesFailure(t *testing.T) {
	model := unary("Gather", dtype.F32, dtype.I64)
	model.Initializers = tensors{"table": floats(7, 8)}
	model.Nodes[0].Inputs = []string{"table", "x"}
	for _, option := range []Option{{}, WithProvider("CPU", nil)} {
		s := must(load(t).OpenBytes(model.Bytes(), WithThreads(1), option))
		indices, y := []int64{0}, floats(0)
		x := must(tensor.FromBlob(dtype.I64, indices, 1))
		b := bind(t, s, x, y)
		for _, index := range []int64{1, 5, 0, 1} {
			indices[0] = index
			if index > 1 {
				wantError(t, b.Run(t.Context()), ErrRun)
				continue
			}
			wantError(t, b.Run(t.Context()), nil)
			wantIdentical(t, y, floats(float32(7+index)))
		}
		wantError(t, bind(t, s, x, floats(0, 0)).Run(t.Context()), ErrRun)
		s.Close()
	}
}

func TestOneAddressUnderOtherShapesAndDTypes(t *testing.T) {
	ofFloats, ofInts := open(t, unary("Identity", dtype.F32, dtype.F32)), open(t, unary("Identity", dtype.I32, dtype.I32))
	data := make([]float32, 4)
	flat := must(tensor.FromBlob(dtype.F32, data, 4))
	square, short := must(flat.Reshape(2, 2)), must(tensor.FromBlob(dtype.F32, data[:2], 2))
	for i, x := range []*tensor.Tensor{flat, flat, square, must(square.Bitcast(dtype.I32)), square, short, floats(8, 9), flat} {
		data[0] = float32(i)
		s := ofFloats
		if x.DType() == dtype.I32 {
			s = ofInts
		}
		wantIdentical(t, must(s.Run(t.Context(), tensors{"x": x}))["y"], x)
	}
}

func TestChosenAndRuntimeSizedOutputs(t *testing.T) {
	model := negation()
	model.Nodes = append(model.Nodes, onnxmodel.Op("NonZero", []string{"x"}, "where"))
	model.Outputs = append(model.Outputs, anyShape(dtype.I64, "where")...)
	s, x, y := open(t, model), floats(0, 0, 0), floats(0, 0, 0)
	if outputs := must(s.Run(t.Context(), tensors{"x": x}, "y", "y")); len(outputs) != 1 || outputs["y"] == nil {
		t.Errorf("got %v", outputs)
	}
	wantError(t, failure(s.Run(t.Context(), tensors{"x": x}, "y", "z")), ErrName, `"z"`, `"where"`)

	b := must(s.Bind(tensors{"x": x}, tensors{"y": y, "where": nil}))
	wantError(t, failure(b.Output("where")), ErrName)
	for i := range 3 {
		wantError(t, tensor.Set(x, float32(1), i), nil)
		wantError(t, b.Run(t.Context()), nil)
		wantIdentical(t, must(b.Output("where")), must(tensor.FromSlice([]int64{0, 1, 2}[:i+1], 1, -1)))
	}
	wantIdentical(t, y, floats(-1, -1, -1))
	b.Close()
	wantError(t, failure(b.Output("where")), ErrClosed)
}
