package tensor

import (
	"fmt"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/memory"
	"github.com/tensorbuf/tensorbuf/internal/planner"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// Copy casts src into dst, in one pass, whatever the strides of either. It
// broadcasts src to dst's shape. If the two overlap, the result is that of a
// copy through a temporary. After a [dtype.Strict] failure, dst's contents are
// unspecified; any other bad argument leaves them as they were.
func Copy(dst, src *Tensor, opts ...dtype.Option) error {
	to, from := dst.view(), src.view()
	// The usual case needs no hold, no look at the strides and no broadcast.
	if !to.IsNil() && !from.IsNil() && to.Lifetime() == nil && from.Lifetime() == nil &&
		!to.ReadOnly() && to.Layout().IsContiguous() && to.Layout().SameShape(from.Layout()) {
		return planner.Copy(to, from, opts...)
	}
	return copyAny(to, from, opts)
}

func copyAny(dst, src *view.View, opts []dtype.Option) (err error) {
	writing, err := dst.Hold()
	if err != nil {
		return fmt.Errorf("destination: %w", err)
	}
	defer writing.Release(&err)
	reading, err := src.Hold()
	if err != nil {
		return fmt.Errorf("source: %w", err)
	}
	defer reading.Release(&err)

	if err := dst.CheckWritable(); err != nil {
		return err
	}
	var stretched view.View
	stretched.Share(src)
	if err := stretched.Layout().Stretch(src.Layout(), dst.Layout().Shape()); err != nil {
		return err
	}
	return planner.Copy(dst, &stretched, opts...)
}

// Cast returns a new row-major tensor that holds t's values, each rounded once
// into dt. It copies even if the dtype is the same. [Copy] casts into an existing tensor.
func (t *Tensor) Cast(dt dtype.DType, opts ...dtype.Option) (*Tensor, error) {
	return t.cast(new(Tensor), dt, opts)
}

// Clone returns a new, aligned, writable, row-major tensor with the same bits.
// It is never in a [Scope], so it outlives t's.
func (t *Tensor) Clone() (*Tensor, error) { return t.castIn(nil, new(Tensor), t.DType(), nil) }

// Contiguous returns t itself if it is contiguous, and otherwise a row-major copy.
func (t *Tensor) Contiguous() (*Tensor, error) {
	if t.IsContiguous() {
		return t.unless(t.view().Check())
	}
	return t.Cast(t.DType())
}

func (t *Tensor) cast(out *Tensor, dt dtype.DType, opts []dtype.Option) (*Tensor, error) {
	return t.castIn(view.ScopeOf(t.view()), out, dt, opts)
}

// castIn allocates from scope, which is nil or t's own, so that the hold on t covers the result too.
func (t *Tensor) castIn(scope *memory.Scope, out *Tensor, dt dtype.DType, opts []dtype.Option) (_ *Tensor, err error) {
	hold, err := t.view().Hold()
	if err != nil {
		return nil, err
	}
	defer hold.Release(&err)

	if _, err := dtype.Resolve(dt, t.DType(), opts...); err != nil {
		return nil, err
	}
	out.layout().Set(0, t.layout().Shape(), nil)
	if err := out.view().AllocateIn(scope, dt); err != nil {
		return nil, err
	}
	return out.unless(planner.Copy(out.view(), t.view(), opts...))
}
