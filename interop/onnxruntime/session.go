package onnxruntime

import (
	"context"
	"fmt"
	"os"
	"runtime"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/memory"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// Session is an open model. It is safe for concurrent use, and its runs proceed in parallel.
type Session struct {
	runtime         *Runtime
	handle          uintptr
	life            *memory.Lifetime // of handle
	inputs, outputs []port
	cpuOnly         bool // no Provider was named
}

// Open opens a model file. External data is found beside it.
func (r *Runtime) Open(modelPath string, opts ...Option) (*Session, error) {
	if _, err := os.Stat(modelPath); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrModel, err)
	}
	return r.open(opts, func(c *caller, options uintptr) (uintptr, error) {
		path, err := nativePath(modelPath)
		if err != nil {
			return 0, err
		}
		return c.get(createSession, r.env, pin(&c.pins, path), options)
	})
}

// OpenBytes opens a model that is in memory. It does not keep the bytes.
func (r *Runtime) OpenBytes(model []byte, opts ...Option) (*Session, error) {
	return r.open(opts, func(c *caller, options uintptr) (uintptr, error) {
		return c.get(createSessionFromArray, r.env, pinSlice(&c.pins, model), uintptr(len(model)), options)
	})
}

func (r *Runtime) open(opts []Option, create func(c *caller, options uintptr) (uintptr, error)) (_ *Session, err error) {
	if r == nil || r.api == nil {
		return nil, fmt.Errorf("%w: a Runtime comes from Load", tensor.ErrNil)
	}
	defer func() {
		if err != nil {
			err = fmt.Errorf("%w: %w", ErrModel, err)
		}
	}()
	defer saveFloatMode().restore()
	c := r.caller()
	defer c.done()

	options, err := c.get(createSessionOptions)
	if err != nil {
		return nil, err
	}
	defer c.call(releaseSessionOptions, options)
	cpuOnly := true
	for _, option := range opts {
		if option.apply == nil {
			continue
		}
		if err := option.apply(c, options); err != nil {
			return nil, err
		}
		cpuOnly = cpuOnly && !option.addsProvider
	}
	handle, err := create(c, options)
	if err != nil {
		return nil, err
	}
	s := &Session{runtime: r, handle: handle, cpuOnly: cpuOnly, life: memory.NewLifetime(func() { r.release(releaseSession, handle) })}
	if s.inputs, err = c.readPorts(handle, "input", getInputCount, getInputName, getInputTypeInfo); err == nil {
		s.outputs, err = c.readPorts(handle, "output", getOutputCount, getOutputName, getOutputTypeInfo)
	}
	if err != nil {
		s.life.Close()
		return nil, err
	}
	runtime.AddCleanup(s, (*memory.Lifetime).Close, s.life)
	return s, nil
}

// Inputs describes the model's inputs, in its own order.
func (s *Session) Inputs() []Info { return describe(s.inputs) }

// Outputs describes the model's outputs, in its own order.
func (s *Session) Outputs() []Info { return describe(s.outputs) }

// Close waits for the runs in flight, and frees the model. Later runs, also of
// its bindings, fail with [ErrClosed]. Outputs stay valid. It always returns nil.
func (s *Session) Close() error {
	if s != nil {
		s.life.Close()
	}
	return nil
}

// Run runs the model, and returns all its outputs as new tensors. They are in the
// [tensor.Scope] of the model's first input that has one, and otherwise the garbage
// collector owns them. Closing an input's buffer or scope waits for the run.
// Canceling ctx stops the run before its next operator.
func (s *Session) Run(ctx context.Context, inputs map[string]*tensor.Tensor) (map[string]*tensor.Tensor, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	c := s.runtime.caller()
	defer c.done()
	x := &c.exchange
	defer x.reset(c)

	if err := x.addInputs(c, s, inputs); err != nil {
		return nil, err
	}
	for i := range s.outputs {
		p := &s.outputs[i]
		if p.DType == 0 {
			return nil, fmt.Errorf("%w: cannot return output %v; Bind can choose the others", dtype.ErrElementType, p.Info)
		}
		x.outputs.add(operand{port: p}, 0)
	}
	var outputs map[string]*tensor.Tensor
	err := x.run(ctx, c, s, func() error {
		defer x.outputs.release(c) // They came from the session's allocator, so they go while it is held.
		outputs = make(map[string]*tensor.Tensor, len(s.outputs))
		for i, value := range x.outputs.values {
			p := &s.outputs[i]
			t, err := c.copyValue(value, p.DType, x.inputs.scope())
			if err != nil {
				return p.blame(err)
			}
			outputs[p.Name] = t
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return outputs, nil
}

func (s *Session) check() error {
	if s == nil || s.life == nil {
		return fmt.Errorf("%w: a Session comes from Open", tensor.ErrNil)
	}
	if s.life.Check() != nil {
		return ErrClosed
	}
	return nil
}
