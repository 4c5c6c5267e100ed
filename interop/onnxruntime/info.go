package onnxruntime

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// Info describes one input or output of a model.
type Info struct {
	Name string
	// DType is 0 for what a tensor cannot hold, such as strings, sequences and maps.
	DType dtype.DType
	// Shape has -1 for each dynamic axis. It is empty for a scalar, and when
	// the model leaves the rank open: the runtime reports those alike.
	Shape []int
	// Symbols has the model's name for each axis, such as "batch", or "".
	Symbols []string
}

// String returns a description such as `"image" F16 [batch 1 28 28]`.
func (i Info) String() string {
	if i.DType == 0 {
		return fmt.Sprintf("%q (not a numeric tensor)", i.Name)
	}
	axes := make([]string, len(i.Shape))
	for axis, size := range i.Shape {
		switch {
		case size >= 0:
			axes[axis] = strconv.Itoa(size)
		case axis < len(i.Symbols) && i.Symbols[axis] != "":
			quoted := strconv.Quote(i.Symbols[axis]) // The file may hold control characters.
			axes[axis] = quoted[1 : len(quoted)-1]
		default:
			axes[axis] = "?"
		}
	}
	return fmt.Sprintf("%q %v [%s]", i.Name, i.DType, strings.Join(axes, " "))
}

// port is an input or output, with what a run needs of it.
type port struct {
	Info
	kind  string // "input" or "output"
	cName []byte
}

// check refuses a tensor that does not suit the port.
func (p *port) check(t *tensor.Tensor) error {
	v := (*view.View)(t)
	if err := v.Check(); err != nil {
		return p.blame(err)
	}
	var cause error
	switch {
	case v.DType() != p.DType:
		cause = dtype.ErrElementType
	case len(p.Shape) > 0 && !slices.EqualFunc(p.Shape, v.Layout().Shape(), axisFits):
		cause = tensor.ErrShape
	default:
		return nil
	}
	return fmt.Errorf("%w: the model wants %s %v, but got %s", cause, p.kind, p.Info, v.Describe())
}

func (p *port) checkIsTensor() error {
	if p.DType == 0 {
		return fmt.Errorf("%w: %s %v takes RunValues", dtype.ErrElementType, p.kind, p.Info)
	}
	return nil
}

func axisFits(want, got int) bool { return want < 0 || want == got }

func (p *port) blame(err error) error { return fmt.Errorf("%s %v: %w", p.kind, p.Info, err) }

// checkNames refuses names that have no port.
func checkNames(kind string, ports []port, names iter.Seq[string]) error {
	var unknown []string
	for name := range names {
		if findPort(ports, name) < 0 {
			unknown = append(unknown, name)
		}
	}
	if len(unknown) > 0 {
		return fmt.Errorf("%w: the model has no %s %q; it has %v", ErrName, kind, slices.Min(unknown), describe(ports))
	}
	return nil
}

func findPort(ports []port, name string) int {
	return slices.IndexFunc(ports, func(p port) bool { return p.Name == name })
}

// describe returns copies, which a caller may change.
func describe(ports []port) []Info {
	infos := make([]Info, len(ports))
	for i, p := range ports {
		infos[i] = Info{p.Name, p.DType, slices.Clone(p.Shape), slices.Clone(p.Symbols)}
	}
	return infos
}

// readPorts lists a session's inputs or its outputs.
func (c *caller) readPorts(session uintptr, kind string, getCount, getName, getTypeInfo function) ([]port, error) {
	count, err := c.get(getCount, session)
	if err != nil {
		return nil, err
	}
	ports := make([]port, count)
	for i := range count {
		name, err := c.get(getName, session, i, c.allocator)
		if err != nil {
			return nil, err
		}
		p := &ports[i]
		p.Name = goString(name)
		p.kind, p.cName = kind, cString(p.Name)
		if err := c.try(allocatorFree, c.allocator, name); err != nil {
			return nil, err
		}
		if err := c.readType(&p.Info, getTypeInfo, session, i); err != nil {
			return nil, fmt.Errorf("%s %q: %w", kind, p.Name, err)
		}
	}
	return ports, nil
}

func (c *caller) readType(info *Info, getTypeInfo function, session, index uintptr) error {
	typeInfo, err := c.get(getTypeInfo, session, index)
	if err != nil {
		return err
	}
	defer c.call(releaseTypeInfo, typeInfo)
	tensorInfo, err := c.get(castToTensorInfo, typeInfo)
	if err != nil || tensorInfo == 0 {
		return err
	}
	dt, dims, err := c.tensorType(tensorInfo)
	if err != nil {
		return err
	}
	symbols := make([]uintptr, len(dims))
	if err := c.try(getSymbolicDimensions, tensorInfo, pinSlice(&c.pins, symbols), uintptr(len(symbols))); err != nil {
		return err
	}
	info.DType = dt
	for axis, size := range dims {
		info.Shape = append(info.Shape, int(max(size, -1)))
		info.Symbols = append(info.Symbols, goString(symbols[axis]))
	}
	return nil
}
