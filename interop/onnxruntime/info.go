package onnxruntime

import (
	"cmp"
	"errors"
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
	// Type names the Go type of its [Value], such as "Tensor", "Strings" or "Sequence[Map[int64, float32]]".
	// It is empty for a type that has none, such as a sparse tensor.
	Type string
	// Optional is set for an input that may be left out, and for an output that may be absent.
	Optional bool
}

// String returns a description such as `"image" F16 [batch 1 28 28]`.
func (i Info) String() string {
	element := i.DType.String()
	switch {
	case i.Type == "Strings":
		element = i.Type
	case i.DType == 0:
		return fmt.Sprintf("%q %s", i.Name, cmp.Or(i.Type, "(of an unsupported type)"))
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
	return fmt.Sprintf("%q %v [%s]", i.Name, element, strings.Join(axes, " "))
}

// port is an input or output, with what a run needs of it.
type port struct {
	Info
	kind    string // "input" or "output"
	cName   []byte
	element dtype.DType // of its tensors, even inside a sequence
}

// check refuses a tensor that does not suit the port.
func (p *port) check(t *tensor.Tensor) error {
	v := (*view.View)(t)
	if err := v.Check(); err != nil {
		return p.blame(err)
	}
	if err := p.checkIsTensor(); err != nil {
		return err
	}
	var cause error
	switch {
	case v.DType() != p.DType:
		cause = dtype.ErrElementType
	case !p.fits(v.Layout().Shape()):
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

func (p *port) fits(shape []int) bool {
	return len(p.Shape) == 0 || slices.EqualFunc(p.Shape, shape, func(want, got int) bool { return want < 0 || want == got })
}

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
		infos[i] = p.Info
		infos[i].Shape, infos[i].Symbols = slices.Clone(p.Shape), slices.Clone(p.Symbols)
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
		name, err := c.getText(getName, session, i)
		if err != nil {
			return nil, err
		}
		if ports[i], err = c.readType(getTypeInfo, session, i); err != nil {
			return nil, fmt.Errorf("%s %q: %w", kind, name, err)
		}
		p := &ports[i]
		p.Name, p.kind, p.cName = name, kind, cString(name)
		if readers[p.Type] == nil {
			p.Type = ""
		}
	}
	return ports, nil
}

// readType describes the OrtTypeInfo that a function returns.
func (c *caller) readType(getTypeInfo function, args ...uintptr) (p port, err error) {
	typeInfo, err := c.get(getTypeInfo, args...)
	if err != nil {
		return p, err
	}
	defer c.call(releaseTypeInfo, typeInfo)
	kind, err := c.get(getKind, typeInfo)
	cast, known := map[uintptr]function{
		tensorKind: castToTensorInfo, sequenceKind: castToSequenceInfo, mapKind: castToMapInfo, optionalKind: castToOptionalInfo,
	}[kind]
	if err != nil || !known {
		return p, err
	}
	info, err := c.get(cast, typeInfo)
	if err != nil || info == 0 {
		return p, err
	}
	switch kind {
	case optionalKind:
		p, err = c.readType(getOptionalType, info)
		p.Optional = true
		return p, err
	case sequenceKind:
		p, err = c.readType(getSequenceElementType, info)
		return port{Info: Info{Type: "Sequence[" + p.Type + "]"}, element: p.element}, err
	case mapKind:
		key, errKey := c.get(getMapKeyType, info)
		p, err = c.readType(getMapValueType, info)
		name := fmt.Sprintf("Map[%s, %s]", scalarNames[reportedDType(key)], scalarNames[p.element])
		return port{Info: Info{Type: name}}, errors.Join(errKey, err)
	}
	return c.readTensorType(info)
}

func (c *caller) readTensorType(info uintptr) (p port, err error) {
	code, err := c.get(getTensorElementType, info)
	if err != nil {
		return p, err
	}
	dt, dims, err := c.tensorType(info)
	if err != nil {
		return p, err
	}
	symbols := make([]uintptr, len(dims))
	if err := c.try(getSymbolicDimensions, info, pinSlice(&c.pins, symbols), uintptr(len(symbols))); err != nil {
		return p, err
	}
	p.DType, p.element = dt, dt
	if dt != 0 {
		p.Type = "Tensor"
	} else if code == stringElements {
		p.Type = "Strings"
	}
	for axis, size := range dims {
		p.Shape = append(p.Shape, int(max(size, -1)))
		p.Symbols = append(p.Symbols, goString(symbols[axis]))
	}
	return p, nil
}
