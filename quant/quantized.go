package quant

import (
	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/memory"
	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// Quantized is a tensor as elements and scales. To read tensors that exist
// already, such as views of a mapped file, fill in its fields: nothing is
// copied, and every method checks them. They may have any strides, but a
// tensor that is written must lie apart from the others, not between their elements.
type Quantized struct {
	Scheme Scheme
	// Elements has the shape of the values.
	Elements *tensor.Tensor
	// Scales has the shape that [Scheme.ScaleShape] gives. A scalar or a vector may
	// also have axes of size 1, as long as it would broadcast along the right axis.
	Scales *tensor.Tensor
	// ZeroPoints is like Scales, in the elements' dtype. Only integers may have
	// them, and rule MinMax must.
	ZeroPoints *tensor.Tensor
	// TensorScale is one F32, for rule TwoLevel alone.
	TensorScale *tensor.Tensor
}

// New allocates the tensors of a scheme, with zero bits, for [QuantizeInto] to fill.
func New(s Scheme, shape ...int) (*Quantized, error) {
	return allocate(s, shape, nil, (*view.View).AllocateZerosIn)
}

// An allocator is View.AllocateIn or View.AllocateZerosIn.
type allocator func(v *view.View, scope *memory.Scope, dt dtype.DType) error

func allocate(s Scheme, shape []int, scope *memory.Scope, elements allocator) (*Quantized, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	scaleShape, err := s.ScaleShape(shape...)
	part := func(dt dtype.DType, shape []int, allocate allocator) *tensor.Tensor {
		v := new(view.View)
		if err == nil {
			v.Layout().Set(0, shape, nil)
			err = allocate(v, scope, dt)
		}
		return (*tensor.Tensor)(v)
	}
	zeros := (*view.View).AllocateZerosIn
	q := &Quantized{Scheme: s, Elements: part(s.Element, shape, elements), Scales: part(s.Scale, scaleShape, zeros)}
	if s.Rule.row().hasZeroPoints {
		q.ZeroPoints = part(s.Element, scaleShape, zeros)
	}
	if s.Rule.row().hasTensorScale {
		q.TensorScale = part(dtype.F32, nil, zeros)
	}
	if err != nil {
		return nil, err
	}
	return q, nil
}

// Quantize chooses scales for any view of a float dtype, and encodes it. A NaN
// or an Inf turns its run or tile into NaN. Under [PerTensor] and [PerAxis] it
// gives [dtype.ErrRange] instead, as does a block whose scale is too large for F16 scales.
func Quantize(t *tensor.Tensor, s Scheme) (*Quantized, error) {
	if err := checkFloats(t); err != nil {
		return nil, err
	}
	q, err := allocate(s, t.Shape(), view.ScopeOf((*view.View)(t)), (*view.View).AllocateIn)
	if err == nil {
		err = QuantizeInto(q, t)
	}
	if err != nil {
		return nil, err
	}
	return q, nil
}

// QuantizeInto is [Quantize] into the tensors of dst, by its scheme. After
// dtype.ErrRange, their contents are unspecified.
func QuantizeInto(dst *Quantized, t *tensor.Tensor) error {
	err := dst.checkCall(quantizing, t, nil, true)
	if err == nil && dst.TensorScale != nil {
		err = dst.chooseTensorScale(t)
	}
	if err != nil {
		return err
	}
	return dst.run(quantizing, t, 0)
}

// QuantizeBlocksInto is [QuantizeInto] under the TensorScale that dst has already,
// which must be positive and finite. With [Scheme.TensorScale], it quantizes a
// large tensor some rows at a time. Without a TensorScale it is QuantizeInto.
func QuantizeBlocksInto(dst *Quantized, t *tensor.Tensor) error {
	return dst.checkAndRun(quantizing, t, nil)
}

// EncodeInto is [QuantizeInto] with the scales and zero points that dst has
// already, as ONNX's QuantizeLinear is. It writes only the elements. A
// TensorScale must be positive and finite.
func EncodeInto(dst *Quantized, t *tensor.Tensor) error { return dst.checkAndRun(encoding, t, nil) }

// Dequantize returns the values, each rounded once into the float dtype dt.
func (q *Quantized) Dequantize(dt dtype.DType) (*tensor.Tensor, error) {
	if err := q.Check(); err != nil {
		return nil, err
	}
	return q.dequantizeNew(dt, q.Elements.Shape(), nil)
}

// DequantizeRows is [Quantized.Dequantize] for count indices of the first axis,
// starting at first. It reads nothing of the other rows.
func (q *Quantized) DequantizeRows(dt dtype.DType, first, count int) (*tensor.Tensor, error) {
	if err := q.Check(); err != nil {
		return nil, err
	}
	if err := q.checkRows(first, count); err != nil {
		return nil, err
	}
	shape := q.Elements.Shape()
	shape[0] = count
	return q.dequantizeNew(dt, shape, &first)
}

func (q *Quantized) dequantizeNew(dt dtype.DType, shape []int, firstRow *int) (*tensor.Tensor, error) {
	out := new(view.View)
	out.Layout().Set(0, shape, nil)
	scope := view.ScopeOf((*view.View)(q.Elements), (*view.View)(q.Scales), (*view.View)(q.ZeroPoints), (*view.View)(q.TensorScale))
	err := out.AllocateIn(scope, dt)
	if err == nil {
		err = q.checkAndRun(decoding, (*tensor.Tensor)(out), firstRow)
	}
	if err != nil {
		return nil, err
	}
	return (*tensor.Tensor)(out), nil
}

// DequantizeInto is [Quantized.Dequantize] into any view of the elements' shape.
func (q *Quantized) DequantizeInto(dst *tensor.Tensor) error {
	return q.checkAndRun(decoding, dst, nil)
}

// DequantizeRowsInto is [Quantized.DequantizeRows] for as many rows as dst has.
func (q *Quantized) DequantizeRowsInto(dst *tensor.Tensor, first int) error {
	return q.checkAndRun(decoding, dst, &first)
}

// checkAndRun takes x to stand for the rows of q from firstRow, or for all of q if that is nil.
func (q *Quantized) checkAndRun(d direction, x *tensor.Tensor, firstRow *int) error {
	if err := q.checkCall(d, x, firstRow, false); err != nil {
		return err
	}
	if firstRow == nil {
		return q.run(d, x, 0)
	}
	return q.run(d, x, *firstRow)
}
