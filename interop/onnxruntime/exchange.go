package onnxruntime

import (
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/memory"
	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// operand is one input or output of a run.
type operand struct {
	port *port
	// given is the caller's tensor. passed is the one that C uses: given itself, or a contiguous copy.
	// Both are nil for an output that the runtime allocates, and for an input that is not a tensor.
	given, passed *tensor.Tensor
}

// operands has the names and OrtValues in the arrays that C takes.
type operands struct {
	list          []operand
	names, values []uintptr
}

func (o *operands) add(op operand, value uintptr) {
	o.list = append(o.list, op)
	o.names = append(o.names, address(op.port.cName))
	o.values = append(o.values, value)
}

func (o *operands) has(p *port) bool {
	return slices.ContainsFunc(o.list, func(op operand) bool { return op.port == p })
}

// scope returns that of the first tensor which has one, or nil.
func (o *operands) scope() *memory.Scope {
	for _, op := range o.list {
		if s := view.ScopeOf((*view.View)(op.given)); s != nil {
			return s
		}
	}
	return nil
}

// release empties the list as forget does, and also frees its OrtValues.
func (o *operands) release(c *caller) {
	for _, value := range o.values {
		if value != 0 {
			c.call(releaseValue, value)
		}
	}
	o.forget()
}

func (o *operands) forget() {
	clear(o.list)
	o.list, o.names, o.values = o.list[:0], o.names[:0], o.values[:0]
}

// exchange is all that passes to and from C in a run. It must be on the heap.
type exchange struct {
	inputs, outputs operands
	pins            runtime.Pinner // the memory behind the OrtValues
	temporaries     []uintptr      // the OrtValues of inputs that are not tensors, and their parts
	ioBinding       uintptr        // if not 0, the runtime's own copy of both lists
}

func (x *exchange) reset(c *caller) {
	if x.ioBinding != 0 {
		c.call(releaseIoBinding, x.ioBinding)
		x.ioBinding = 0
	}
	x.outputs.release(c)
	x.inputs.forget() // The caller keeps their OrtValues.
	for _, value := range x.temporaries {
		c.call(releaseValue, value)
	}
	x.temporaries = x.temporaries[:0]
	x.pins.Unpin()
}

// add makes an OrtValue of a checked tensor, or of a contiguous copy of it.
func (x *exchange) add(c *caller, to *operands, p *port, t *tensor.Tensor, direct bool) (err error) {
	passed := t
	if !direct {
		// The copy may share t's own scope, because a run holds t.
		given, packed := (*view.View)(t), new(view.View)
		if err = packed.Layout().SetRowMajor(given.Layout().Shape()); err == nil {
			err = packed.AllocateIn(view.ScopeOf(given), t.DType())
		}
		if err != nil {
			return p.blame(err)
		}
		passed = (*tensor.Tensor)(packed)
	}
	var value uintptr
	v := (*view.View)(passed)
	if data := pinSlice(&x.pins, v.Dense()); to == &x.inputs {
		value, err = c.inputValue(len(to.list), v, data)
	} else {
		value, err = c.newValue(v, data)
	}
	if err != nil {
		return p.blame(err)
	}
	to.add(operand{p, t, passed}, value)
	return nil
}

func (x *exchange) addInputs(c *caller, s *Session, inputs map[string]*tensor.Tensor) error {
	others := len(x.inputs.list) // from RunValues
	for i := range s.inputs {
		p := &s.inputs[i]
		t, ok := inputs[p.Name]
		if !ok {
			if p.Optional || x.inputs.has(p) {
				continue
			}
			if err := checkNames("input", s.inputs, maps.Keys(inputs)); err != nil {
				return err
			}
			return fmt.Errorf("%w: input %q is missing; the model wants %v", ErrName, p.Name, s.Inputs())
		}
		if err := p.check(t); err != nil {
			return err
		}
		if err := x.add(c, &x.inputs, p, t, isDirect(t)); err != nil {
			return err
		}
	}
	if len(x.inputs.list) < others+len(inputs) {
		return checkNames("input", s.inputs, maps.Keys(inputs))
	}
	return nil
}

// run runs the model and then collect, while it holds the session and every tensor.
func (x *exchange) run(ctx context.Context, c *caller, s *Session, collect func() error) (err error) {
	if ctx == nil {
		return fmt.Errorf("%w: the context", tensor.ErrNil)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	hold, err := s.life.Hold()
	if err != nil {
		return ErrClosed
	}
	defer hold.Release(&err)
	return holding(x.inputs.list, x.outputs.list, func() error {
		for _, in := range x.inputs.list {
			if err := in.load(); err != nil {
				return in.port.blame(err)
			}
		}
		defer x.releaseResults(c)
		if err := x.call(ctx, c, s); err != nil {
			return err
		}
		return collect()
	})
}

// collect puts the outputs that the runtime allocated into results.
func (x *exchange) collect(c *caller, results map[string]*tensor.Tensor) error {
	for i, out := range x.outputs.list {
		if out.given != nil || c.isNone(out.port, x.outputs.values[i]) {
			continue
		}
		t, err := x.takeTensor(c, &x.outputs.values[i], out.port.DType)
		if err != nil {
			return out.port.blame(err)
		}
		results[out.port.Name] = t
	}
	return nil
}

// isNone reports whether an output is optional and has no value.
func (c *caller) isNone(p *port, value uintptr) bool {
	if !p.Optional || value == 0 {
		return value == 0
	}
	has, err := c.get(hasValue, value)
	return err == nil && has == 0
}

// releaseResults frees the outputs that the runtime allocated and no scope took.
func (x *exchange) releaseResults(c *caller) {
	for i, out := range x.outputs.list {
		if out.given == nil && x.outputs.values[i] != 0 {
			c.call(releaseValue, x.outputs.values[i])
			x.outputs.values[i] = 0
		}
	}
}

// load makes an input's present contents ready for C.
func (op operand) load() (err error) {
	if op.passed != op.given {
		err = tensor.Copy(op.passed, op.given)
	}
	if err == nil && op.passed != nil {
		err = checkBools(op.passed)
	}
	return err
}

// checkBools refuses a Bool byte above 1, which to C++ is neither true nor false.
func checkBools(t *tensor.Tensor) (err error) {
	if t.DType() == dtype.Bool {
		_, err = tensor.Data[bool](t)
	}
	return err
}

// holding calls work while no buffer of either list can close. It recurses
// because each release must be deferred.
func holding(list, next []operand, work func() error) (err error) {
	i := slices.IndexFunc(list, operand.needsHold)
	if i < 0 {
		if len(next) > 0 {
			return holding(next, nil, work)
		}
		return work()
	}
	hold, err := (*view.View)(list[i].given).Hold()
	if err != nil {
		return list[i].port.blame(err)
	}
	defer hold.Release(&err)
	return holding(list[i+1:], next, work)
}

func (op operand) needsHold() bool {
	return op.given != nil && (*view.View)(op.given).Lifetime() != nil
}

// call is the C API's Run.
func (x *exchange) call(ctx context.Context, c *caller, s *Session) error {
	if len(s.runSettings) > 0 { // They cannot be removed, so such a run gets options of its own.
		options, err := c.get(createRunOptions)
		if err != nil {
			return fmt.Errorf("%w: %w", ErrRun, err)
		}
		defer func(shared uintptr) {
			c.call(releaseRunOptions, options)
			c.runOptions = shared
		}(c.runOptions)
		c.runOptions = options
		for _, set := range s.runSettings {
			if err := set(c, options); err != nil {
				return fmt.Errorf("%w: %w", ErrRun, err)
			}
		}
	}
	if c.runOptions == 0 {
		options, err := c.get(createRunOptions)
		if err != nil {
			return fmt.Errorf("%w: %w", ErrRun, err)
		}
		r := c.Runtime
		c.runOptions = options
		runtime.AddCleanup(c, func(options uintptr) { r.release(releaseRunOptions, options) }, options)
	}
	if ctx.Done() != nil {
		defer c.endWatch(context.AfterFunc(ctx, c.terminate))
	}
	mode := saveFloatMode()
	var err error
	if x.ioBinding != 0 {
		err = c.try(runWithBinding, s.handle, c.runOptions, x.ioBinding)
	} else {
		err = c.try(runSession, s.handle, c.runOptions,
			address(x.inputs.names), address(x.inputs.values), uintptr(len(x.inputs.values)),
			address(x.outputs.names), uintptr(len(x.outputs.values)), address(x.outputs.values))
	}
	mode.restore()
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	}
	return fmt.Errorf("%w: %w", ErrRun, err)
}

// terminate stops c's run from another goroutine, so it cannot use c's arguments.
// Setting the flag cannot fail, and nor can clearing it.
func (c *caller) terminate() {
	callC(c.api[setTerminate], []uintptr{c.runOptions})
	c.terminated <- struct{}{}
}

// endWatch makes sure that no cancellation reaches c's next run.
func (c *caller) endWatch(stop func() bool) {
	if !stop() {
		<-c.terminated
		c.call(unsetTerminate, c.runOptions)
	}
}
