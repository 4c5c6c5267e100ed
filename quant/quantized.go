package quant

import (
	"fmt"
	"slices"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/memory"
	"github.com/tensorbuf/tensorbuf/internal/planner"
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
func New(s Scheme, shape ...int) (*Quantized, error) { return allocate(s, shape, memory.Zeroed) }

func allocate(s Scheme, shape []int, source func(size int) ([]byte, error)) (*Quantized, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	scaleShape, err := s.ScaleShape(shape...)
	part := func(dt dtype.DType, shape []int, source func(size int) ([]byte, error)) *tensor.Tensor {
		v := new(view.View)
		if err == nil {
			v.Layout().Set(0, shape, nil)
			err = v.Allocate(dt, source)
		}
		return (*tensor.Tensor)(v)
	}
	q := &Quantized{Scheme: s, Elements: part(s.Element, shape, source), Scales: part(s.Scale, scaleShape, memory.Zeroed)}
	switch s.Rule {
	case MinMax:
		q.ZeroPoints = part(s.Element, scaleShape, memory.Zeroed)
	case TwoLevel:
		q.TensorScale = part(dtype.F32, nil, memory.Zeroed)
	}
	if err != nil {
		return nil, err
	}
	return q, nil
}

// Quantize chooses scales for any view of a float dtype, and encodes it. A NaN
// or an Inf turns its run or tile into NaN. Under [PerTensor] and [PerAxis] it
// gives [dtype.ErrRange] instead.
func Quantize(t *tensor.Tensor, s Scheme) (*Quantized, error) {
	if err := checkFloats(t); err != nil {
		return nil, err
	}
	q, err := allocate(s, t.Shape(), memory.Unzeroed)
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
func QuantizeInto(dst *Quantized, t *tensor.Tensor) error { return dst.run(quantizing, t, 0) }

// QuantizeBlocksInto is [QuantizeInto] under the TensorScale that dst has already,
// which must be positive and finite. With [Scheme.TensorScale], it quantizes a
// large tensor some rows at a time. Without a TensorScale it is QuantizeInto.
func QuantizeBlocksInto(dst *Quantized, t *tensor.Tensor) error {
	return dst.run(quantizingBlocks, t, 0)
}

// EncodeInto is [QuantizeInto] with the scales and zero points that dst has
// already, as ONNX's QuantizeLinear is. It writes only the elements. A
// TensorScale must be positive and finite.
func EncodeInto(dst *Quantized, t *tensor.Tensor) error { return dst.run(encoding, t, 0) }

// Dequantize returns the values, each rounded once into the float dtype dt.
func (q *Quantized) Dequantize(dt dtype.DType) (*tensor.Tensor, error) {
	if err := q.Check(); err != nil {
		return nil, err
	}
	return q.dequantizeNew(decoding, dt, q.Elements.Shape(), 0)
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
	return q.dequantizeNew(decodingRows, dt, shape, first)
}

func (q *Quantized) dequantizeNew(d direction, dt dtype.DType, shape []int, first int) (*tensor.Tensor, error) {
	out := new(view.View)
	out.Layout().Set(0, shape, nil)
	err := out.Allocate(dt, memory.Unzeroed)
	if err == nil {
		err = q.run(d, (*tensor.Tensor)(out), first)
	}
	if err != nil {
		return nil, err
	}
	return (*tensor.Tensor)(out), nil
}

// DequantizeInto is [Quantized.Dequantize] into any view of the elements' shape.
func (q *Quantized) DequantizeInto(dst *tensor.Tensor) error { return q.run(decoding, dst, 0) }

// DequantizeRowsInto is [Quantized.DequantizeRows] for as many rows as dst has.
func (q *Quantized) DequantizeRowsInto(dst *tensor.Tensor, first int) error {
	return q.run(decodingRows, dst, first)
}

// Check reports whether the tensors of q suit its scheme and each other.
func (q *Quantized) Check() error {
	if q == nil {
		return fmt.Errorf("%w: the quantized tensor", tensor.ErrNil)
	}
	s := q.Scheme
	if err := s.check(); err != nil {
		return err
	}
	shape := q.Elements.Shape()
	if err := q.checkPart("elements", q.Elements, s.Element, shape); err != nil {
		return err
	}
	scaleShape, err := s.ScaleShape(shape...)
	if err != nil {
		return err
	}
	switch {
	case q.ZeroPoints != nil && (s.Element.IsFloat() || s.Scale == dtype.F8E8M0):
		return fmt.Errorf("%w: %v have no zero points", ErrScheme, s)
	case q.TensorScale != nil && s.Rule != TwoLevel:
		return fmt.Errorf("%w: rule %v has no scale for the tensor", ErrScheme, s.Rule)
	case q.ZeroPoints != nil || s.Rule == MinMax:
		err = q.checkPart("zero points", q.ZeroPoints, s.Element, scaleShape)
	case s.Rule == TwoLevel:
		err = q.checkPart("tensor's scale", q.TensorScale, dtype.F32, nil)
	}
	if err != nil {
		return err
	}
	return q.checkPart("scales", q.Scales, s.Scale, scaleShape)
}

func (q *Quantized) checkPart(name string, t *tensor.Tensor, dt dtype.DType, shape []int) error {
	v := (*view.View)(t)
	cause := v.Check()
	switch {
	case cause != nil:
		return fmt.Errorf("%w: the %s, which must be %v", cause, name, dt)
	case v.DType() != dt:
		cause = dtype.ErrElementType
	case !q.fits(v.Layout().Shape(), shape):
		cause = tensor.ErrShape
	default:
		return nil
	}
	return fmt.Errorf("%w: the %s must be %v %s, not %s, for %v of shape %v",
		cause, name, dt, layout.Format(shape), v.Describe(), q.Scheme, q.Elements.Shape())
}

// fits reports whether a is want, or differs only by axes of size 1 in a way that has one meaning.
func (q *Quantized) fits(a, want []int) bool {
	if len(want) > 1 {
		return slices.Equal(a, want)
	}
	if b := q.Scheme.Block; b.kind == perAxis && len(a) > 1 && len(want) == 1 && want[0] != 1 {
		// For a square matrix, [1, n] and [n, 1] differ in nothing else.
		rank := q.Elements.Rank()
		if k := len(a) - rank + (b.axis+rank)%rank; k < 0 || a[k] != want[0] {
			return false
		}
	}
	isOne := func(n int) bool { return n == 1 }
	return slices.Equal(slices.DeleteFunc(slices.Clone(a), isOne), slices.DeleteFunc(slices.Clone(want), isOne))
}

func checkFloats(t *tensor.Tensor) error {
	v := (*view.View)(t)
	if err := v.Check(); err != nil {
		return err
	}
	if !v.DType().IsFloat() {
		return fmt.Errorf("%w: the values must be floats, not %s", dtype.ErrElementType, v.Describe())
	}
	return nil
}

func (q *Quantized) checkRows(first, count int) error {
	if q.Elements.Rank() == 0 || first < 0 || count < 0 || count > q.Elements.Dim(0)-first {
		return fmt.Errorf("%w: shape %v has no %d rows from row %d", tensor.ErrIndex, q.Elements.Shape(), count, first)
	}
	return nil
}

// A direction is what a call reads and writes.
type direction uint8

const (
	quantizing direction = iota
	quantizingBlocks
	encoding
	decoding
	decodingRows
)

func (q *Quantized) checkValues(d direction, values *tensor.Tensor, first int) error {
	if err := checkFloats(values); err != nil {
		return err
	}
	if d >= decoding && !values.DType().IsSigned() {
		return fmt.Errorf("%w: the values must be signed floats, not %v", dtype.ErrElementType, values.DType())
	}
	shape := q.Elements.Shape()
	if d == decodingRows {
		count := 1
		if values.Rank() > 0 {
			count = values.Dim(0)
		}
		if err := q.checkRows(first, count); err != nil {
			return err
		}
		shape[0] = count
	}
	if !slices.Equal(values.Shape(), shape) {
		return fmt.Errorf("%w: the values must have shape %v, not %v", tensor.ErrShape, shape, values.Shape())
	}
	return nil
}

// run checks everything, holds the memories, and does the work.
func (q *Quantized) run(d direction, values *tensor.Tensor, first int) error {
	if err := q.Check(); err != nil {
		return err
	}
	if err := q.checkValues(d, values, first); err != nil {
		return err
	}
	all := []*view.View{
		(*view.View)(values), (*view.View)(q.Elements), (*view.View)(q.Scales), (*view.View)(q.ZeroPoints), (*view.View)(q.TensorScale),
	}
	written := [...][]int{quantizing: {1, 2, 3, 4}, quantizingBlocks: {1, 2, 3}, encoding: {1}, decoding: {0}, decodingRows: {0}}[d]
	for _, i := range written {
		w := all[i]
		if w == nil || w.Layout().Len() == 0 {
			continue
		}
		if err := w.CheckWritable(); err != nil {
			return err
		}
		for k, other := range all {
			if other != nil && k != i && other.Layout().Len() > 0 && planner.Overlap(w, other) {
				return fmt.Errorf("%w: %s is written, and its memory meets that of %s", tensor.ErrOverlap, w.Describe(), other.Describe())
			}
		}
	}
	if values.Len() == 0 {
		return q.scaleNothing(d)
	}
	return view.Holding(all, func() error {
		if values.DType() == dtype.F64 {
			return work[float64](q, d, all[0], first)
		}
		return work[float32](q, d, all[0], first)
	})
}
