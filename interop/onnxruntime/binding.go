package onnxruntime

import (
	"context"
	"fmt"
	"maps"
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
	exchange *exchange                 // nil once closed
	results  map[string]*tensor.Tensor // the latest run's outputs that were bound to nil
}

// Bind prepares runs that read inputs and write outputs. It takes every input,
// and whichever outputs you need, each with the shape that the run will produce.
// The runtime sizes an output that is bound to nil, and [Binding.Output] returns it.
// Outputs may interleave, but two that share an element give tensor.ErrOverlap.
//
// The runtime uses a contiguous, aligned tensor in place. Each run copies any
// other view through memory that Bind allocates once. So it does for an output
// that overlaps an input, or that ends inside a byte.
//
// One tensor may be both the past and the present of a key-value cache. The runtime then
// updates it in place, if the operator is GroupQueryAttention, TensorScatter or ScatterND
// and no other reads the past, or if [WithInPlace] names the pair.
//
// A Binding holds a scope, or a wrapped or pooled buffer, only during a run. Once
// that is closed, runs fail with tensor.ErrClosed.
func (s *Session) Bind(inputs, outputs map[string]*tensor.Tensor) (*Binding, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	c, x := s.runtime.caller(), new(exchange)
	err := x.addInputs(c, s, inputs)
	if err == nil {
		err = x.addOutputs(c, s, outputs)
	}
	// With a device, an OrtIoBinding would copy the inputs there now, and miss each refill.
	// It would also hold each output to the shape of the first run, and ignore adapters.
	if err == nil && s.cpuOnly && s.runSettings == nil && !slices.ContainsFunc(x.outputs.list, func(op operand) bool { return op.given == nil }) {
		err = x.bindInRuntime(c, s)
	}
	release := func(x *exchange) {
		x.reset(c)
		c.done()
	}
	if err != nil {
		release(x)
		return nil, err
	}
	b := &Binding{session: s, caller: c, exchange: x, results: map[string]*tensor.Tensor{}}
	b.cleanup = runtime.AddCleanup(b, release, x)
	return b, nil
}

// bindInRuntime spares the runtime from copying the names and values in each run.
func (x *exchange) bindInRuntime(c *caller, s *Session) (err error) {
	hold, err := s.life.Hold()
	if err != nil {
		return ErrClosed
	}
	defer hold.Release(&err)
	if x.ioBinding, err = c.get(createIoBinding, s.handle); err != nil {
		return fmt.Errorf("%w: %w", ErrRun, err)
	}
	for bind, side := range map[function]*operands{bindInput: &x.inputs, bindOutput: &x.outputs} {
		for i, op := range side.list {
			if err := c.try(bind, x.ioBinding, side.names[i], side.values[i]); err != nil {
				return op.port.blame(fmt.Errorf("%w: %w", ErrRun, err))
			}
		}
	}
	return nil
}

func (x *exchange) addOutputs(c *caller, s *Session, outputs map[string]*tensor.Tensor) error {
	if len(outputs) == 0 {
		return fmt.Errorf("%w: bind at least one output of %v", ErrName, s.Outputs())
	}
	if err := checkNames("output", s.outputs, maps.Keys(outputs)); err != nil {
		return err
	}
	for i := range s.outputs {
		p := &s.outputs[i]
		t, ok := outputs[p.Name]
		if !ok {
			continue
		}
		if t == nil {
			if err := p.checkIsTensor(); err != nil {
				return err
			}
			x.outputs.add(operand{port: p}, 0)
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
		if j := slices.IndexFunc(x.outputs.list, func(op operand) bool { return op.given != nil && collide(op.given, t) }); j >= 0 {
			return fmt.Errorf("%w: outputs %q and %q share memory", tensor.ErrOverlap, x.outputs.list[j].port.Name, p.Name)
		}
		// The spare bits of a last byte may belong to a neighbor.
		direct := isDirect(t) && fillsBytes(t)
		if err := x.add(c, &x.outputs, p, t, direct && !x.inputs.reaches(t, s.inPlace[p.Name])); err != nil {
			return err
		}
	}
	return nil
}

// Run runs the model on what the inputs hold now. Canceling ctx stops it before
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
	if len(b.results) > 0 {
		clear(b.results)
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
		return x.collect(b.caller, b.results)
	})
}

// Output returns an output that was bound to nil, from the latest run. Each run makes
// a new tensor, which lasts as one from [Session.Run] does.
func (b *Binding) Output(name string) (*tensor.Tensor, error) {
	if b == nil || b.session == nil {
		return nil, fmt.Errorf("%w: a Binding comes from Bind", tensor.ErrNil)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.exchange == nil {
		return nil, ErrClosed
	}
	t, ok := b.results[name]
	if !ok {
		return nil, fmt.Errorf("%w: the latest run gave no output %q that was bound to nil", ErrName, name)
	}
	return t, nil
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
		b.caller, b.exchange, b.results = nil, nil, nil
	}
	return nil
}
