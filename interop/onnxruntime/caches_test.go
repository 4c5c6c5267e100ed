package onnxruntime

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/onnx/onnxmodel"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func anyShape(dt dtype.DType, names ...string) (values []onnxmodel.Value) {
	for _, name := range names {
		values = append(values, onnxmodel.Value{Name: name, DType: dt, AnyRank: true})
	}
	return values
}

func copiesOutputs(b *Binding) (copies bool) {
	for _, out := range b.exchange.outputs.list {
		copies = copies || out.passed != out.given
	}
	return copies
}

// With keys of zero, attention is the mean of the values so far.
func TestAttentionUpdatesItsCacheInPlace(t *testing.T) {
	path := filepath.Join(t.TempDir(), "model.onnx")
	must(0, os.WriteFile(path, onnxmodel.Attention(1, 16).Bytes(), 0o600))
	s := must(load(t).Open(path, WithThreads(1)))
	defer s.Close()
	zeros := func(shape ...int) *tensor.Tensor { return must(tensor.Zeros(dtype.F32, shape...)) }
	keys, values, value, y := zeros(1, 1, 8, 16), zeros(1, 1, 8, 16), zeros(1, 1, 16), zeros(1, 1, 16)
	last, total := []int32{0}, []int32{0}
	b := must(s.Bind(tensors{
		"query": zeros(1, 1, 16), "key": zeros(1, 1, 16), "value": value, "past_keys": keys, "past_values": values,
		"last": must(tensor.FromBlob(dtype.I32, last, 1)), "total": must(must(tensor.FromBlob(dtype.I32, total, 1)).Select(0, 0)),
	}, tensors{"y": y, "keys": keys, "values": values}))
	defer b.Close()
	if copiesOutputs(b) {
		t.Error("the caches are copied")
	}
	for i := range int32(4) {
		last[0], total[0] = i, i+1
		wantError(t, tensor.Copy(value, floats(float32(2*i+2))), nil)
		wantError(t, b.Run(t.Context()), nil)
		if got := must(tensor.At[float32](y, 0, 0, 5)) - float32(i+2); max(got, -got) > 1e-5 {
			t.Errorf("token %d gives %v", i, y)
		}
	}
}

func TestOnlyAPastWithOneReaderIsOverwritten(t *testing.T) {
	for op, index := range map[string]*tensor.Tensor{
		"ScatterND":     must(tensor.FromSlice([]int64{0, 1}, 1, 1, 2)),
		"TensorScatter": must(tensor.FromSlice([]int64{1}, 1)),
	} {
		for _, reader := range []string{"Shape", "Neg"} {
			model := onnxmodel.Model{
				Opset: 24, Inputs: anyShape(dtype.F32, "x"), Outputs: anyShape(dtype.F32, "y", "z"),
				Initializers: tensors{"index": index, "new": must(floats(9).Reshape(1, 1, 1))},
				Nodes: []onnxmodel.Node{
					onnxmodel.Op(op, map[string][]string{"ScatterND": {"x", "index", "new"}, "TensorScatter": {"x", "new", "index"}}[op], "y"),
					onnxmodel.Op(reader, []string{"x"}, "read"), onnxmodel.Op("Cast", []string{"read"}, "z", onnxmodel.To(dtype.F32)),
				},
			}
			cache := must(floats(1, 2, 3).Reshape(1, 3, 1))
			b := bind(t, open(t, model), cache, cache)
			wantError(t, b.Run(t.Context()), nil)
			wantIdentical(t, must(cache.Flatten()), floats(1, 9, 3))
			if copiesOutputs(b) != (reader == "Neg") {
				t.Errorf("%s beside %s: copied is %v", op, reader, copiesOutputs(b))
			}
		}
	}
}

func TestWithInPlace(t *testing.T) {
	r, x := load(t), floats(1, 2, 3)
	s := must(r.OpenBytes(negation().Bytes(), WithThreads(1), WithInPlace("x", "y")))
	defer s.Close()
	b := bind(t, s, x, x)
	wantError(t, b.Run(t.Context()), nil)
	wantIdentical(t, x, floats(-1, -2, -3))
	if shifted := bind(t, s, must(x.Narrow(0, 0, 2)), must(x.Narrow(0, 1, 2))); copiesOutputs(b) || !copiesOutputs(shifted) {
		t.Error("only the very same elements may be passed as they are")
	}
	wantError(t, failure(r.OpenBytes(negation().Bytes(), WithInPlace("x", "z"))), ErrName, `"z"`)
}

// The reference writes through one view, and looks for a change through the other.
func TestCollideAgreesWithWriting(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	dtypes := []dtype.DType{dtype.U4, dtype.U8, dtype.U16, dtype.U32}
	data := make([]byte, 4*6*8)
	draw := func() *tensor.Tensor {
		x := must(tensor.FromBlob(dtypes[random.IntN(len(dtypes))], data, 2+random.IntN(3), 2, -1))
		for axis := range 3 {
			x = must(x.Slice(axis, random.IntN(x.Dim(axis)), x.Dim(axis), 1+random.IntN(4)))
			if random.IntN(2) == 0 {
				x = must(x.Flip(axis))
			}
		}
		return x
	}
	for range 2000 {
		clear(data)
		a, b := draw(), draw()
		wantError(t, tensor.Copy(a, must(tensor.Full(a.DType(), uint64(1)<<a.DType().BitSize()-1))), nil)
		if untouched := must(tensor.Identical(b, must(tensor.Zeros(b.DType(), b.Shape()...)))); collide(a, b) == untouched {
			t.Fatalf("collide is %v for strides %v and %v", untouched, a.Strides(), b.Strides())
		}
	}
}
