package onnxruntime

import (
	"reflect"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/onnx/onnxmodel"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func typed(op string, to, from onnxmodel.Type, attributes ...onnxmodel.Attribute) onnxmodel.Model {
	model := unary(op, 0, 0, attributes...)
	model.Inputs[0].Type, model.Outputs[0].Type = from, to
	return model
}

// runValue runs a model from x to y.
func runValue[T Value](t *testing.T, s *Session, x Value) T {
	t.Helper()
	outputs, err := s.RunValues(t.Context(), Values{"x": x})
	wantError(t, err, nil)
	return must(outputs.Get[T]("y"))
}

var f32s = onnxmodel.Numbers(dtype.F32)

func TestStrings(t *testing.T) {
	s := open(t, typed("Transpose", onnxmodel.Strings(), onnxmodel.Strings()))
	wantEqual(t, runValue[Strings](t, s, Strings{[]int{2, 2}, []string{"", "a\x00b", "größer als fünfzehn Bytes", "d"}}),
		Strings{[]int{2, 2}, []string{"", "größer als fünfzehn Bytes", "a\x00b", "d"}})
	s = open(t, typed("Identity", onnxmodel.Strings(), onnxmodel.Strings()))
	for _, x := range []Strings{{[]int{}, []string{""}}, {[]int{0, 3}, nil}} {
		wantEqual(t, runValue[Strings](t, s, x), x)
	}
	for cause, inputs := range map[error][]Value{
		tensor.ErrShape:      {Strings{[]int{2}, []string{"a"}}, Strings{[]int{-1}, []string{"a"}}, Strings{Shape: make([]int, 99)}},
		dtype.ErrElementType: {Tensor{floats(1)}, (*Strings)(nil), Map[string, string]{}},
		ErrName:              {nil},
	} {
		for _, x := range inputs {
			wantError(t, failure(s.RunValues(t.Context(), Values{"x": x})), cause, `"x" Strings`)
		}
	}
	wantError(t, failure(s.Run(t.Context(), tensors{"x": floats(1)})), dtype.ErrElementType, "RunValues")

	s = open(t, typed("ai.onnx.ml:LabelEncoder", onnxmodel.Numbers(dtype.I64), onnxmodel.Strings(),
		onnxmodel.Texts("keys_strings", "cat", "dog"), onnxmodel.Ints("values_int64s", 3, 4)))
	wantEqual(t, must(tensor.ToSlice[int64](runValue[Tensor](t, s, Strings{Elements: []string{"dog", "cat"}}).Tensor)), []int64{4, 3})
}

func TestSequences(t *testing.T) {
	scope := tensor.NewScope()
	parts := runValue[Sequence[Tensor]](t, open(t, typed("SplitToSequence", onnxmodel.Sequence(f32s), f32s)), Tensor{scope.Use(floats(1, 2))})
	wantEqual(t, len(parts), 2)
	s := open(t, typed("ConcatFromSequence", f32s, onnxmodel.Sequence(f32s), onnxmodel.Int("axis", 0)))
	wantIdentical(t, runValue[Tensor](t, s, append(parts, Tensor{must(floats(4, 3).Flip())})).Tensor, floats(1, 2, 3, 4))
	scope.Close()
	for cause, x := range map[error]Sequence[Tensor]{
		tensor.ErrClosed: parts, tensor.ErrShape: {}, tensor.ErrNil: {{}}, dtype.ErrElementType: {{must(floats(1).Cast(dtype.F64))}},
	} {
		wantError(t, failure(s.RunValues(t.Context(), Values{"x": x})), cause, "Sequence[Tensor]")
	}
	texts, list := Sequence[Strings]{{[]int{1}, []string{"a"}}, {[]int{2}, []string{"b", "c"}}}, onnxmodel.Sequence(onnxmodel.Strings())
	wantEqual(t, runValue[Sequence[Strings]](t, open(t, typed("Identity", list, list)), texts), texts)
}

func TestClassifierWithZipMap(t *testing.T) {
	x := must(floats(1, 2, 4, 3).Reshape(2, 2))
	model := typed("ai.onnx.ml:ZipMap", onnxmodel.Sequence(onnxmodel.Map(dtype.I64, f32s)), f32s, onnxmodel.Ints("classlabels_int64s", 5, 6))
	model.Nodes = append(model.Nodes, onnxmodel.Op("ArgMax", []string{"x"}, "label", onnxmodel.Int("axis", 1)))
	model.Outputs = append(model.Outputs, anyShape(dtype.I64, "label")...)
	s := open(t, model)
	wantEqual(t, s.Outputs()[0].String(), `"y" Sequence[Map[int64, float32]]`)
	wantEqual(t, runValue[Sequence[Map[int64, float32]]](t, s, Tensor{x}), Sequence[Map[int64, float32]]{{5: 1, 6: 2}, {5: 4, 6: 3}})
	wantEqual(t, must(tensor.ToSlice[int64](must(s.Run(t.Context(), tensors{"x": x}, "label"))["label"])), []int64{1, 0})
	wantError(t, failure(s.Run(t.Context(), tensors{"x": x})), dtype.ErrElementType, "RunValues")
	wantError(t, failure(Values{"y": Strings{}}.Get[Tensor]("y")), dtype.ErrElementType, "Strings")
	wantError(t, failure(Values{}.Get[Tensor]("y")), ErrName)

	s = open(t, typed("ai.onnx.ml:ZipMap", onnxmodel.Sequence(onnxmodel.Map(0, f32s)), f32s, onnxmodel.Texts("classlabels_strings", "no", "yes")))
	wantEqual(t, runValue[Sequence[Map[string, float32]]](t, s, Tensor{x})[1], Map[string, float32]{"no": 4, "yes": 3})
}

func TestMaps(t *testing.T) {
	s := open(t, typed("ai.onnx.ml:DictVectorizer", f32s, onnxmodel.Map(0, f32s), onnxmodel.Texts("string_vocabulary", "a", "b", "c")))
	wantIdentical(t, must(runValue[Tensor](t, s, Map[string, float32]{"c": 3, "a": 1}).Flatten()), floats(1, 0, 3))
	wantIdentical(t, must(runValue[Tensor](t, s, Map[string, float32]{}).Flatten()), floats(0, 0, 0))

	// These models return their input.
	for _, c := range []struct {
		declared onnxmodel.Type
		x        Value
	}{
		{onnxmodel.Map(dtype.I64, onnxmodel.Strings()), Map[int64, string]{-1: "a", 1 << 40: ""}},
		{onnxmodel.Map(dtype.I64, onnxmodel.Numbers(dtype.F64)), Map[int64, float64]{1: 0.1, 2: 0.2}},
		{onnxmodel.Map(0, onnxmodel.Numbers(dtype.I64)), Map[string, int64]{"a": 1 << 60}},
		{onnxmodel.Map(dtype.I64, f32s), Map[int64, float32]{}},
		{onnxmodel.Sequence(onnxmodel.Map(0, f32s)), Sequence[Map[string, float32]]{{"a": 1}, {"b": 2}}},
	} {
		model := typed("Shape", onnxmodel.Numbers(dtype.I64), f32s)
		model.Inputs = append(model.Inputs, onnxmodel.Value{Name: "m", Type: c.declared})
		model.Outputs = append(model.Outputs, model.Inputs[1])
		wantEqual(t, must(open(t, model).RunValues(t.Context(), Values{"x": Tensor{floats(1)}, "m": c.x}, "m")), Values{"m": c.x})
	}
}

func TestOptionalValues(t *testing.T) {
	s := open(t, typed("OptionalHasElement", onnxmodel.Numbers(dtype.Bool), onnxmodel.Optional(f32s)))
	wantEqual(t, s.Inputs()[0].Optional, true)
	for want, inputs := range map[bool]tensors{true: {"x": floats(1)}, false: nil} {
		wantEqual(t, must(tensor.At[bool](must(s.Run(t.Context(), inputs))["y"])), want)
	}
	s = open(t, typed("Identity", onnxmodel.Optional(f32s), onnxmodel.Optional(f32s)))
	wantIdentical(t, must(s.Run(t.Context(), tensors{"x": floats(3)}))["y"], floats(3))
	wantEqual(t, must(s.Run(t.Context(), nil)), tensors{})
	wantEqual(t, must(s.RunValues(t.Context(), Values{"x": nil})), Values{})
}

func TestAnInputReplacesAnInitializer(t *testing.T) {
	model := unary("Add", dtype.F32, dtype.F32)
	model.Inputs = append(model.Inputs, onnxmodel.Tensor("bias", dtype.F32, onnxmodel.Fixed(2)))
	model.Initializers, model.Nodes[0].Inputs = tensors{"bias": floats(30, 40)}, []string{"x", "bias"}
	s, x := open(t, model), floats(1, 2)
	wantEqual(t, len(s.Inputs()), 1)
	wantEqual(t, s.Initializers()[0].String(), `"bias" F32 [2]`)
	wantIdentical(t, must(s.Run(t.Context(), tensors{"x": x, "bias": x}))["y"], floats(2, 4))
	wantIdentical(t, must(s.Run(t.Context(), tensors{"x": x}))["y"], floats(31, 42))
	wantError(t, failure(s.Run(t.Context(), tensors{"x": x, "bias": floats(1)})), tensor.ErrShape, `"bias"`)
}
