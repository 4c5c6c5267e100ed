package onnxruntime

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// Binding ties a model's inputs and outputs to tensors of yours, for a loop that
// refills the inputs and runs again. Its runs take turns; for parallel runs,
// give each goroutine a Binding with tensors of its own.
type Binding struct {
	session *Session
	cleanup runtime.Cleanup

	mu       sync.Mutex
	caller   *caller
	exchange *exchange // nil once closed
}

// Bind prepares runs that read inputs and write outputs. It takes every input,
// and whichever outputs you need, each with the shape that the run will produce.
//
// The runtime uses a contiguous, aligned tensor in place. Each run copies any
// other view through memory that Bind allocates once. So it does for an output
// that overlaps an input, or that ends inside a byte.
//
// A Binding holds a wrapped or pooled buffer only during a run. Once that is
// closed, runs fail with tensor.ErrClosed.
func (s *Session) Bind(inputs, outputs map[string]*tensor.Tensor) (*Binding, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	c, x := s.runtime.caller(), new(exchange)
	err := x.addInputs(c, s, inputs)
	if err == nil {
		err = x.addOutputs(c, s, outputs)
	}
	release := func(x *exchange) {
		x.reset(c)
		c.done()
	}
	if err != nil {
		release(x)
		return nil, err
	}
	b := &Binding{session: s, caller: c, exchange: x}
	b.cleanup = runtime.AddCleanup(b, release, x)
	return b, nil
}

func (x *exchange) addOutputs(c *caller, s *Session, outputs map[string]*tensor.Tensor) error {
	if len(outputs) == 0 {
		return fmt.Errorf("%w: bind at least one output of %v", ErrName, s.Outputs())
	}
	if err := checkNames("output", s.outputs, outputs); err != nil {
		return err
	}
	for i := range s.outputs {
		p := &s.outputs[i]
		t, ok := outputs[p.Name]
		if !ok {
			continue
		}
		if findPort(s.inputs, p.Name) >= 0 { // The runtime would report success and write nothing.
			return fmt.Errorf("%w: output %q is the input of that name, so it cannot be bound", ErrName, p.Name)
		}
		if err := p.check(t); err != nil {
			return err
		}
		if err := (*view.View)(t).CheckWritable(); err != nil {
			return p.blame(err)
		}
		// The spare bits of a last byte may belong to a neighbour.
		direct := isDirect(t) && t.Len()*t.DType().BitSize()%8 == 0
		if direct {
			if j := x.outputs.overlapping(t); j >= 0 {
				return fmt.Errorf("%w: outputs %q and %q share memory", tensor.ErrOverlap, x.outputs.list[j].port.Name, p.Name)
			}
		}
		if err := x.add(c, &x.outputs, p, t, direct && x.inputs.overlapping(t) < 0); err != nil {
			return err
		}
	}
	return nil
}

// overlapping returns the first operand that C reaches in the bytes of a contiguous tensor, or -1.
func (o *operands) overlapping(t *tensor.Tensor) int {
	a := (*view.View)(t).Dense()
	return slices.IndexFunc(o.list, func(op operand) bool {
		b := (*view.View)(op.passed).Dense()
		return max(address(a), address(b)) < min(address(a)+uintptr(len(a)), address(b)+uintptr(len(b)))
	})
}

// Run runs the model on what the inputs hold now. Cancelling ctx stops it before
// its next operator. After an error, the outputs' contents are unspecified.
func (b *Binding) Run(ctx context.Context) error {
	if b == nil || b.session == nil {
		return fmt.Errorf("%w: a Binding comes from Bind", tensor.ErrNil)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	x := b.exchange
	if x == nil {
		return ErrClosed
	}
	return x.run(ctx, b.caller, b.session, func() error {
		for _, out := range x.outputs.list {
			if out.passed == out.given {
				continue
			}
			if err := tensor.Copy(out.given, out.passed); err != nil {
				return out.port.blame(err)
			}
		}
		return nil
	})
}

// Close waits for a run in flight, and lets go of the tensors, which stay valid.
// It always returns nil.
func (b *Binding) Close() error {
	if b == nil {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.exchange != nil {
		b.cleanup.Stop()
		b.exchange.reset(b.caller)
		b.caller.done()
		b.caller, b.exchange = nil, nil
	}
	return nil
}
