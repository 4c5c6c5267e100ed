package compute

import (
	"fmt"
	"math"
	"strings"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/memory"
	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// This file has the rules for the dtypes and shapes of operands and results.

// kinds is a set of the kinds of dtype.
type kinds uint8

const (
	floats kinds = 1 << iota
	integers
	bools

	numbers = floats | integers | bools
)

func kindOf(dt dtype.DType) kinds {
	switch {
	case dt.IsFloat():
		return floats
	case dt.IsInteger():
		return integers
	case dt == dtype.Bool:
		return bools
	}
	return 0
}

func (k kinds) check(v *view.View) error {
	if kindOf(v.DType())&k != 0 {
		return nil
	}
	var names []string
	for i, name := range [...]string{"floats", "integers", "Bool"} {
		if k&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return fmt.Errorf("%w: %s must be of %s", dtype.ErrElementType, v.Describe(), strings.Join(names, " or "))
}

func mixedError(a, b dtype.DType) error {
	return fmt.Errorf("%w: the operands are %v and %v; cast one to the other's dtype", dtype.ErrElementType, a, b)
}

// precedence says which data operand decides the dtype: the first of the highest.
// Among scalars, a narrow float is likelier to be data than a Go constant is.
func precedence(v *view.View) int {
	switch dt := v.DType(); {
	case v.Layout().Rank() > 0:
		return 2
	case dt.IsFloat() && dt != dtype.F64:
		return 1
	}
	return 0
}

// checkOperands returns the dtype of the data operands, and sets shape to the row-major one that all broadcast to.
func checkOperands(shape *layout.Layout, data kinds, roles [3]kinds, operands []*view.View) (from dtype.DType, err error) {
	var lead *view.View
	for i, v := range operands {
		switch err = v.Check(); {
		case err != nil:
		case roles[i] == integers && v.Layout().Rank() == 0 && v.DType().IsFloat(): // inputFor checks that it is whole.
		case roles[i] != 0:
			err = roles[i].check(v)
		case lead == nil || precedence(v) > precedence(lead):
			lead, err = v, numbers.check(v)
		case v.Layout().Rank() == 0:
			err = numbers.check(v)
		case v.DType() != lead.DType():
			err = mixedError(lead.DType(), v.DType())
		}
		if err != nil {
			return 0, err
		}
		if i == 0 {
			shape.Set(0, v.Layout().Shape(), nil)
		} else if before := *shape; !shape.SameShape(v.Layout()) {
			if err := shape.Broadcast(before.Shape(), v.Layout().Shape()); err != nil {
				return 0, err
			}
		}
	}
	return lead.DType(), data.check(lead)
}

// inputFor checks the values of operand k where the builtin needs that, and says how a program reads it.
func (b *Builtin) inputFor(k int, v *view.View, from, to dtype.DType) (in input, err error) {
	in = input{v.DType(), v.Layout().Rank() == 0}
	t := (*tensor.Tensor)(v)
	switch {
	case b.roles[k] == integers && in.dt.IsFloat():
		in.dt, err = dtype.I64, checkFits(t, dtype.I64)
	case in.dt == from || b.roles[k] != 0:
	case from == dtype.F64 || from == dtype.F32:
		in.dt = from
	case from.IsFloat():
		in.dt, err = b.narrowestFor(t, from, to)
	default:
		in.dt, err = from, checkFits(t, from)
	}
	if err == nil && b.needsNonZero(k, from) {
		err = checkNonZero(t)
	}
	return in, err
}

func (b *Builtin) needsNonZero(k int, from dtype.DType) bool {
	return b.divides && k == 1 && from.IsInteger()
}

// narrowestFor returns the dtype in which to read a scalar beside narrow floats.
// It counts as a float32, but their own dtype is faster wherever it gives the same result.
func (b *Builtin) narrowestFor(scalar *tensor.Tensor, from, to dtype.DType) (dtype.DType, error) {
	single, err := tensor.At[float32](scalar)
	if err != nil || !isHalf(from) {
		return dtype.F32, err
	}
	double, err := tensor.At[float64](scalar)
	round := func(x float64) float32 {
		if from == dtype.F16 {
			return dtype.NewFloat16(x).Float32()
		}
		return dtype.NewBFloat16(x).Float32()
	}
	if rounded := round(double); rounded == single || b.picks && to == from && rounded == round(float64(single)) && math.Abs(double) < 1<<53 {
		return from, err
	}
	return dtype.F32, err
}

// checkScalars refuses the operands of a reduction of integers or Bool that are of another dtype and do not fit.
func checkScalars(dt dtype.DType, operands []*view.View) error {
	for _, v := range operands {
		if v.DType() != dt && !dt.IsFloat() {
			return checkFits((*tensor.Tensor)(v), dt) // Only one of two can differ.
		}
	}
	return nil
}

// checkFits refuses a scalar that is not a value of an integer dtype, or of Bool.
func checkFits(scalar *tensor.Tensor, dt dtype.DType) error {
	value, err := tensor.At[float64](scalar)
	if err != nil {
		return err
	}
	wide, bits := dtype.F64, math.Float64bits(value)
	if own := scalar.DType(); own == dtype.I64 || own == dtype.U64 { // which a float64 may round
		code := (*view.View)(scalar).As(dtype.U64)
		if bits, err = tensor.At[uint64]((*tensor.Tensor)(&code)); err != nil {
			return err
		}
		wide = own
	}
	_, fits := dtype.ConvertBits(dt, wide, bits, dtype.Mode{Rounding: dtype.TowardZero})
	if !fits || value != math.Trunc(value) || dt == dtype.Bool && value != 0 && value != 1 {
		return fmt.Errorf("%w: the scalar %s is not a value of %v; cast the other operand to a dtype that holds it",
			dtype.ErrElementType, dtype.FormatBits(wide, bits), dt)
	}
	return nil
}

// destination checks dst, or allocates it as dtype result. A result that is a float may go to any float.
func destination(dst *view.View, result dtype.DType, shape *layout.Layout, scope *memory.Scope) (*view.View, error) {
	if dst == nil {
		dst = new(view.View)
		*dst.Layout() = *shape
		return dst, dst.AllocateIn(scope, result)
	}
	if err := dst.Check(); err != nil {
		return nil, fmt.Errorf("dst: %w", err)
	}
	if result.IsFloat() && !dst.DType().IsFloat() {
		return nil, fmt.Errorf("%w: dst must be of floats, not %s", dtype.ErrElementType, dst.Describe())
	}
	if !result.IsFloat() && dst.DType() != result {
		return nil, fmt.Errorf("%w: dst must be of %v, not %s", dtype.ErrElementType, result, dst.Describe())
	}
	return dst, dst.CheckWritable()
}
