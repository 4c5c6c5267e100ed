package onnxruntime

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"

	"github.com/tensorbuf/tensorbuf/internal/memory"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// Session is an open model. It is safe for concurrent use, and its runs proceed in parallel.
type Session struct {
	runtime         *Runtime
	handle          uintptr
	life            *memory.Lifetime // of handle
	inputs, outputs []port
	initializers    int // how many of the last inputs are initializers
	runSettings     []func(c *caller, runOptions uintptr) error
	releases        []func() // of what the options made
	cpuOnly         bool     // no Provider was named
	// inPlace has, for an output, the input whose memory it may share.
	inPlace map[string]string
}

// Open opens a model file. External data is found beside it.
func (r *Runtime) Open(modelPath string, opts ...Option) (*Session, error) {
	if _, err := os.Stat(modelPath); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrModel, err)
	}
	return r.open(opts, findCachesInFile(modelPath), func(c *caller, options uintptr) (uintptr, error) {
		path, err := nativePath(modelPath)
		if err != nil {
			return 0, err
		}
		return c.get(createSession, r.env, pin(&c.pins, path), options)
	})
}

// OpenBytes opens a model that is in memory. It does not keep the bytes.
func (r *Runtime) OpenBytes(model []byte, opts ...Option) (*Session, error) {
	return r.open(opts, findCaches(model), func(c *caller, options uintptr) (uintptr, error) {
		return c.get(createSessionFromArray, r.env, pinSlice(&c.pins, model), uintptr(len(model)), options)
	})
}

func (r *Runtime) open(opts []Option, caches map[string]string, create func(c *caller, options uintptr) (uintptr, error)) (_ *Session, err error) {
	if r == nil || r.api == nil {
		return nil, fmt.Errorf("%w: a Runtime comes from Load", tensor.ErrNil)
	}
	s := &Session{runtime: r, cpuOnly: true, inPlace: map[string]string{}}
	defer func() {
		if err != nil {
			callEach(s.releases)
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
	for _, option := range append([]Option{WithSpinning(false)}, opts...) {
		if option.apply == nil {
			continue
		}
		if err := option.apply(&setup{c, s, options}); err != nil {
			return nil, err
		}
	}
	handle, err := create(c, options)
	if err != nil {
		return nil, err
	}
	releases := s.releases // The cleanup must not refer to s.
	s.handle, s.life = handle, memory.NewLifetime(func() {
		r.release(releaseSession, handle)
		callEach(releases)
	})
	if err = s.readPorts(c); err == nil {
		err = s.addCaches(caches)
	}
	if err != nil {
		s.life.Close()
		return nil, err
	}
	runtime.AddCleanup(s, (*memory.Lifetime).Close, s.life)
	return s, nil
}

func callEach(functions []func()) {
	for _, f := range functions {
		f()
	}
}

func (s *Session) readPorts(c *caller) error {
	inputs, errInputs := c.readPorts(s.handle, "input", getInputCount, getInputName, getInputTypeInfo)
	initializers, errInitializers := c.readPorts(s.handle, "input", getInitializerCount, getInitializerName, getInitializerTypeInfo)
	outputs, errOutputs := c.readPorts(s.handle, "output", getOutputCount, getOutputName, getOutputTypeInfo)
	for i := range initializers {
		initializers[i].Optional = true
	}
	s.inputs, s.initializers, s.outputs = append(inputs, initializers...), len(initializers), outputs
	return errors.Join(errInputs, errInitializers, errOutputs)
}

// Inputs describes the model's inputs, in its own order.
func (s *Session) Inputs() []Info { return describe(s.inputs[:len(s.inputs)-s.initializers]) }

// Initializers describes the further inputs that have a default in the model, which a run may replace.
func (s *Session) Initializers() []Info { return describe(s.inputs[len(s.inputs)-s.initializers:]) }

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

// Run runs the model, and returns the named outputs, or all if none is named. An optional
// output that has no value is left out. Closing an input's buffer or scope waits for the run.
// Canceling ctx stops the run before its next operator.
//
// If an input is in a [tensor.Scope], the outputs are in that of the first such input, in the
// model's order. They are then the runtime's own memory, which only the scope's Close frees.
// Otherwise they are copies that the garbage collector owns.
func (s *Session) Run(ctx context.Context, inputs map[string]*tensor.Tensor, outputs ...string) (map[string]*tensor.Tensor, error) {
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
	if err := x.chooseOutputs(s, outputs); err != nil {
		return nil, err
	}
	for _, out := range x.outputs.list {
		if err := out.port.checkIsTensor(); err != nil {
			return nil, err
		}
	}
	results := make(map[string]*tensor.Tensor, len(x.outputs.list))
	if err := x.run(ctx, c, s, func() error { return x.collect(c, results) }); err != nil {
		return nil, err
	}
	return results, nil
}

// chooseOutputs asks the runtime to allocate the named outputs, or all if none is named.
func (x *exchange) chooseOutputs(s *Session, names []string) error {
	for i := range s.outputs {
		if p := &s.outputs[i]; len(names) == 0 || slices.Contains(names, p.Name) {
			x.outputs.add(operand{port: p}, 0)
		}
	}
	if len(x.outputs.list) < len(names) {
		return checkNames("output", s.outputs, slices.Values(names))
	}
	return nil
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
