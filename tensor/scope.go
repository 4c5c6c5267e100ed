package tensor

import (
	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/memory"
	"github.com/tensorbuf/tensorbuf/internal/planner"
)

// Scope lends memory to the results of one request, and takes it all back on
// [Scope.Close]. That memory is warm, and leaves the garbage collector no work.
//
//	s := tensor.NewScope()
//	defer s.Close()
//	half, err := s.Use(x).Cast(dtype.F16)
//
// A call that allocates a tensor puts it in the scope of its first operand that
// has one. [Tensor.Clone] is the exception, and so is the way to keep a result.
//
// Goroutines may share a Scope, which must not be copied. One that is never closed
// is left to the collector, but for its outputs of ONNX Runtime, which only Close frees.
// A nil *Scope allocates as if there were no scope.
type Scope memory.Scope

// NewScope returns an open scope.
func NewScope() *Scope { return new(Scope) }

func (s *Scope) memory() *memory.Scope { return (*memory.Scope)(s) }

// Use returns a view of t that is in s: what is computed from it, and from those
// results, takes its memory from s. Closing s ends the view, and leaves t as it is.
// Use of nil is nil.
func (s *Scope) Use(t *Tensor) *Tensor { return s.use(new(Tensor), t) }

func (s *Scope) use(out, t *Tensor) *Tensor {
	if t == nil {
		return nil
	}
	*out = *t
	out.view().Enter(s.memory())
	return out
}

// Zeros is the function [Zeros], in s.
func (s *Scope) Zeros(dt dtype.DType, shape ...int) (*Tensor, error) {
	if s == nil {
		return Zeros(dt, shape...) // New pages are zero without being written.
	}
	return s.filled(element{dtype: dt}, shape)
}

// Full is the function [Full], in s.
func (s *Scope) Full[T dtype.Element](dt dtype.DType, value T, shape ...int) (*Tensor, error) {
	e, err := elementOf(value).cast(dt)
	if err != nil {
		return nil, err
	}
	return s.filled(e, shape)
}

func (s *Scope) filled(e element, shape []int) (_ *Tensor, err error) {
	t, err := allocateIn(s.memory(), e.dtype, shape)
	if err != nil {
		return nil, err
	}
	hold, err := t.view().Hold()
	if err != nil {
		return nil, err
	}
	defer hold.Release(&err)
	planner.Fill(t.view(), e.bits())
	return t, nil
}

// Close waits for calls in flight, and then gives up the scope's memory for reuse.
// Later calls on its tensors return [ErrClosed]. Slices from [Data] and
// [Tensor.Bytes] must no longer be used. A second Close does nothing.
func (s *Scope) Close() { s.memory().Close() }

// allocateIn returns a row-major tensor with stale contents, from s unless that is nil.
func allocateIn(s *memory.Scope, dt dtype.DType, shape []int) (*Tensor, error) {
	t := new(Tensor)
	if err := t.layout().SetRowMajor(shape); err != nil {
		return nil, err
	}
	return t.unless(t.view().AllocateIn(s, dt))
}
