package onnxruntime

import (
	"context"
	"fmt"
	"maps"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// Value is an input or output of any kind: a [Tensor], [Strings], a [Sequence] or a [Map].
type Value interface {
	typeName() string // as in Info.Type
	// encode returns an OrtValue, which lasts until the exchange is reset.
	encode(c coder) (uintptr, error)
	// decode returns a new Value of the receiver's type. It may take over the OrtValue, as takeTensor does.
	decode(c coder, value *uintptr) (Value, error)
}

// Tensor is a numeric tensor as a [Value].
type Tensor struct{ *tensor.Tensor }

// Strings is a tensor of strings, in row-major order. An input with a nil Shape
// is a vector. A scalar has a Shape that is empty but not nil.
type Strings struct {
	Shape    []int
	Elements []string
}

// Sequence is a list of tensors of one dtype, or of maps such as a classifier's ZipMap returns.
// The runtime takes no empty Sequence as an input.
type Sequence[T Element] []T

// Element is what a [Sequence] can hold.
type Element interface {
	Value
	Tensor | Strings | Map[int64, float32] | Map[string, float32]
}

// Map is an ONNX map.
type Map[K int64 | string, V Scalar] map[K]V

// Scalar is what a [Map] can hold.
type Scalar interface {
	int64 | float32 | float64 | string
}

// Values has inputs or outputs by name. An optional one that has no value is absent.
type Values map[string]Value

// Get returns the value of a name, which must have the type T.
func (v Values) Get[T Value](name string) (T, error) {
	value, ok := v[name].(T)
	switch {
	case v[name] == nil:
		return value, fmt.Errorf("%w: there is no value %q", ErrName, name)
	case !ok:
		return value, fmt.Errorf("%w: %q is %T, not %T", dtype.ErrElementType, name, v[name], value)
	}
	return value, nil
}

// RunValues is [Session.Run] for a model with strings, sequences or maps. A [Tensor]
// passes as it does there. The other inputs are copied, and give the outputs no scope.
func (s *Session) RunValues(ctx context.Context, inputs Values, outputs ...string) (Values, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	c := s.runtime.caller()
	defer c.done()
	x := &c.exchange
	defer x.reset(c)

	if err := x.addValues(c, s, inputs); err != nil {
		return nil, err
	}
	if err := x.chooseOutputs(s, outputs); err != nil {
		return nil, err
	}
	for _, out := range x.outputs.list {
		if out.port.Type == "" {
			return nil, fmt.Errorf("%w: cannot return output %v; name the others", dtype.ErrElementType, out.port.Info)
		}
	}
	results := Values{}
	err := x.run(ctx, c, s, func() (err error) {
		for i, out := range x.outputs.list {
			p, value := out.port, &x.outputs.values[i]
			if c.isNone(p, *value) {
				continue
			}
			if results[p.Name], err = readers[p.Type].decode(coder{c, p}, value); err != nil {
				return p.blame(err)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}

func (x *exchange) addValues(c *caller, s *Session, inputs Values) error {
	if err := checkNames("input", s.inputs, maps.Keys(inputs)); err != nil {
		return err
	}
	tensors := map[string]*tensor.Tensor{}
	for i := range s.inputs {
		p := &s.inputs[i]
		input := inputs[p.Name]
		if input == nil {
			continue
		}
		// A pointer to a Value has its methods too, but may be nil.
		if want := readers[p.Type]; fmt.Sprintf("%T", input) != fmt.Sprintf("%T", want) {
			return fmt.Errorf("%w: the model wants input %v, but got %T", dtype.ErrElementType, p.Info, input)
		}
		if t, ok := input.(Tensor); ok {
			tensors[p.Name] = t.Tensor
			continue
		}
		value, err := input.encode(coder{c, p})
		if err != nil {
			return p.blame(err)
		}
		x.inputs.add(operand{port: p}, value)
	}
	return x.addInputs(c, s, tensors)
}

// readers has a zero Value of each type that the C API can carry.
var readers = byTypeName(
	Tensor{}, Strings{},
	Sequence[Tensor]{}, Sequence[Strings]{}, Sequence[Map[int64, float32]]{}, Sequence[Map[string, float32]]{},
	Map[int64, int64]{}, Map[int64, float32]{}, Map[int64, float64]{}, Map[int64, string]{},
	Map[string, int64]{}, Map[string, float32]{}, Map[string, float64]{}, Map[string, string]{},
)

func byTypeName(values ...Value) Values {
	named := Values{}
	for _, v := range values {
		named[v.typeName()] = v
	}
	return named
}

// scalarNames has the Go type of each Scalar. Strings have no dtype.
var scalarNames = map[dtype.DType]string{0: "string", dtype.I64: "int64", dtype.F32: "float32", dtype.F64: "float64"}

func (Tensor) typeName() string      { return "Tensor" }
func (Strings) typeName() string     { return "Strings" }
func (Sequence[T]) typeName() string { return "Sequence[" + (*new(T)).typeName() + "]" }
func (Map[K, V]) typeName() string   { return fmt.Sprintf("Map[%T, %T]", *new(K), *new(V)) }
