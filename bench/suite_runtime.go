//go:build cgo

package main

import (
	"context"
	"errors"
	"os"
	"sync"

	"github.com/x448/float16"
	yalue "github.com/yalue/onnxruntime_go"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/onnx/onnxmodel"
	"github.com/tensorbuf/tensorbuf/interop/onnxruntime"
	"github.com/tensorbuf/tensorbuf/tensor"
)

const (
	tinyLength      = 16
	roundTripLength = 8 << 20 // 16 MiB of F16

	cacheHeads, cacheTokens, cacheFeatures = 8, 4096, 128
)

var runtimeSuite = suite{
	name: "runtime", about: "Running a model, against yalue/onnxruntime_go on the same library: one thread",
	cases: func() []raceCase {
		return []raceCase{
			// F32, because the peer cannot allocate a half output.
			runtimeCase("Tiny model, Run", unaryModel("Relu", dtype.F32), 0, tinyRun),
			runtimeCase("Tiny model, Binding", unaryModel("Relu", dtype.F32), 0, tinyBinding),
			runtimeCase("16 MiB F16 from and to []float32, Binding", unaryModel("Identity", dtype.F16), roundTripLength, roundTrip),
			runtimeCase("Attention at token 100 of a shared cache, Binding", onnxmodel.Attention(cacheHeads, cacheFeatures), 0, sharedCache),
		}
	},
}

// loadRuntime loads one library for both sides.
var loadRuntime = sync.OnceValues(func() (*onnxruntime.Runtime, error) {
	path := os.Getenv("ONNXRUNTIME_LIB")
	if path == "" {
		return nil, errors.New("set ONNXRUNTIME_LIB to ONNX Runtime's shared library (see docs/runtimes.md)")
	}
	rt, err := onnxruntime.Load(path) // First, as it turns the library's telemetry off.
	if err != nil {
		return nil, err
	}
	yalue.SetSharedLibraryPath(path)
	return rt, yalue.InitializeEnvironment()
})

// A racedModel's sessions start no threads, and last as long as the process.
type racedModel struct {
	ours         *onnxruntime.Session
	file         []byte
	theirOptions *yalue.SessionOptions
}

var inputNames, outputNames = []string{"x"}, []string{"y"}

// unaryModel maps the vector x to the vector y.
func unaryModel(op string, dt dtype.DType) onnxmodel.Model {
	return onnxmodel.Model{
		Inputs:  []onnxmodel.Value{onnxmodel.Tensor("x", dt, onnxmodel.Symbol("n"))},
		Outputs: []onnxmodel.Value{onnxmodel.Tensor("y", dt, onnxmodel.Symbol("n"))},
		Nodes:   []onnxmodel.Node{onnxmodel.Op(op, inputNames, "y")},
	}
}

func runtimeCase(name string, model onnxmodel.Model, elements int, build func(racedModel) lineup) raceCase {
	return raceCase{name: name, threads: 1, elements: elements, build: func() lineup {
		rt, err := loadRuntime()
		if err != nil {
			return lineup{ours: func(int) error { return err }}
		}
		file := model.Bytes()
		options := must(yalue.NewSessionOptions())
		return build(racedModel{
			ours: must(rt.OpenBytes(file, onnxruntime.WithThreads(1))), file: file,
			theirOptions: must(options, options.SetIntraOpNumThreads(1)),
		})
	}}
}

// bind makes both sides ready to run from x into y.
func (m racedModel) bind(x, y *tensor.Tensor, theirType yalue.TensorElementDataType) (*onnxruntime.Binding, *yalue.AdvancedSession) {
	ours := must(m.ours.Bind(map[string]*tensor.Tensor{"x": x}, map[string]*tensor.Tensor{"y": y}))
	theirs := must(yalue.NewAdvancedSessionWithONNXData(m.file, inputNames, outputNames,
		theirValues(x, theirType), theirValues(y, theirType), m.theirOptions))
	return ours, theirs
}

func theirValues(t *tensor.Tensor, theirType yalue.TensorElementDataType) []yalue.Value {
	var shape yalue.Shape
	for _, n := range t.Shape() {
		shape = append(shape, int64(n))
	}
	return []yalue.Value{must(yalue.NewCustomDataTensor(shape, bytesOf(t), theirType))}
}

// tinyRun gives both sides a ready input, and has them allocate the output.
func tinyRun(m racedModel) lineup {
	x := standardNormal.sample(dtype.F32, tinyLength)
	ourInputs, theirInputs := map[string]*tensor.Tensor{"x": x}, theirValues(x, yalue.TensorElementDataTypeFloat)
	theirs := must(yalue.NewDynamicAdvancedSessionWithONNXData(m.file, inputNames, outputNames, m.theirOptions))
	return lineup{
		ours: repeat(func() error {
			outputs, err := m.ours.Run(context.Background(), ourInputs)
			return keep(outputs["y"], err)
		}),
		peers: []contender{{name: "yalue DynamicAdvancedSession", loop: repeat(func() error {
			outputs := []yalue.Value{nil}
			if err := theirs.Run(theirInputs, outputs); err != nil {
				return err
			}
			return outputs[0].Destroy()
		})}},
	}
}

func tinyBinding(m racedModel) lineup {
	x, y := standardNormal.sample(dtype.F32, tinyLength), must(tensor.Zeros(dtype.F32, tinyLength))
	ours, theirs := m.bind(x, y, yalue.TensorElementDataTypeFloat)
	return lineup{
		ours:  repeat(func() error { return ours.Run(context.Background()) }),
		peers: []contender{{name: "yalue AdvancedSession", loop: repeat(theirs.Run)}},
	}
}

func roundTrip(m racedModel) lineup {
	zeros := func(dt dtype.DType) *tensor.Tensor { return must(tensor.Zeros(dt, roundTripLength)) }
	src, x, y, dst := standardNormal.sample(dtype.F32, roundTripLength), zeros(dtype.F16), zeros(dtype.F16), zeros(dtype.F32)
	ours, theirs := m.bind(x, y, yalue.TensorElementDataTypeFloat16)
	floatsIn, floatsOut := elementsOf[float32](src), elementsOf[float32](dst)
	halvesIn, halvesOut := elementsOf[float16.Float16](x), elementsOf[float16.Float16](y)
	return lineup{
		ours: repeat(func() error {
			return errors.Join(tensor.Copy(x, src), ours.Run(context.Background()), tensor.Copy(dst, y))
		}),
		peers: []contender{{name: "yalue with x448/float16", loop: repeat(func() error {
			x448Narrow(halvesIn, floatsIn)
			err := theirs.Run()
			x448Widen(floatsOut, halvesOut)
			return err
		})}},
	}
}

// sharedCache is a step of a decoder. Both sides bind one tensor as the past and the present.
func sharedCache(m racedModel) lineup {
	const token = 100
	sample := func(shape ...int) *tensor.Tensor {
		t := must(tensor.Zeros(dtype.F32, shape...))
		return must(standardNormal.sample(dtype.F32, t.Len()).Reshape(shape...))
	}
	row := func() *tensor.Tensor { return sample(1, 1, cacheHeads*cacheFeatures) }
	keys, values := sample(1, cacheHeads, cacheTokens, cacheFeatures), sample(1, cacheHeads, cacheTokens, cacheFeatures)
	inputs := map[string]*tensor.Tensor{"query": row(), "key": row(), "value": row(), "past_keys": keys, "past_values": values}
	outputs := map[string]*tensor.Tensor{"y": row(), "keys": keys, "values": values}
	theirSide := func(tensors map[string]*tensor.Tensor) (names []string, list []yalue.Value) {
		for name, t := range tensors {
			names, list = append(names, name), append(list, theirValues(t, yalue.TensorElementDataTypeFloat)...)
		}
		return names, list
	}
	inNames, in := theirSide(inputs)
	outNames, out := theirSide(outputs)
	inNames = append(inNames, "last", "total")
	in = append(in, must(yalue.NewTensor(yalue.NewShape(1), []int32{token})), must(yalue.NewScalar(int32(token+1))))
	inputs["last"], inputs["total"] = must(tensor.Full(dtype.I32, token, 1)), must(tensor.Full(dtype.I32, token+1))

	ours := must(m.ours.Bind(inputs, outputs))
	theirs := must(yalue.NewAdvancedSessionWithONNXData(m.file, inNames, outNames, in, out, m.theirOptions))
	return lineup{
		ours:  repeat(func() error { return ours.Run(context.Background()) }),
		peers: []contender{{name: "yalue AdvancedSession", loop: repeat(theirs.Run)}},
	}
}
