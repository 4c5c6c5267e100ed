// Package tosa reads and writes the constants of TOSA graphs: the bytes of one
// constant, and whole .tosa files of the old and the new [Schema].
package tosa

import (
	"fmt"

	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/formats/internal/container"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// Option adjusts how a file is read. A [Schema] is one.
type Option interface{ apply(*settings) }

type settings struct{ schema Schema }

func (s Schema) apply(to *settings) { to.schema = s }

// Open maps a .tosa file. Its entries are the constants of all its blocks.
func Open(path string, opts ...Option) (archive.File, error) {
	source, err := container.Map(path)
	if err != nil {
		return nil, err
	}
	return newSettings(opts).load(source)
}

// Decode is [Open] for a file in memory. Its tensors share data.
func Decode(data []byte, opts ...Option) (archive.File, error) {
	return newSettings(opts).load(container.FromBytes(data))
}

// Operators returns the number of operators that take inputs, in the graph that
// f was read from. No writer keeps them. It is 0 for a graph of constants only,
// and for every other kind of file.
func Operators(f archive.File) int {
	opened, _ := f.(graphFile)
	return opened.operators
}

type graphFile struct {
	archive.File
	operators int
}

func (s settings) load(source *container.Source) (archive.File, error) {
	var g *graph
	f, err := container.Load(source, func(*container.Source) (_ container.Index, err error) {
		if _, err := ParseSchema(s.schema.String()); err != nil {
			return container.Index{}, err
		}
		if g, err = readGraph(source.Bytes()); err != nil {
			return container.Index{}, err
		}
		return s.index(source, g)
	})
	if err != nil {
		return nil, err
	}
	return graphFile{f, g.operators}, nil
}

func newSettings(opts []Option) (s settings) {
	for _, opt := range opts {
		opt.apply(&s)
	}
	return s
}

func (s settings) index(source *container.Source, g *graph) (container.Index, error) {
	schema, err := g.resolve(s.schema)
	if err != nil {
		return container.Index{}, err
	}
	entries := make([]archive.Entry, len(g.constants))
	stored := make([]Type, len(g.constants))
	for i := range g.constants {
		c := &g.constants[i]
		if entries[i], stored[i], err = g.describe(c, schema.typeOf(c)); err != nil {
			return container.Index{}, c.wrap(err)
		}
	}
	return container.Index{Entries: entries, Load: func(i int) (*tensor.Tensor, error) {
		c, typ := &g.constants[i], Type(entries[i].Type)
		if !entries[i].DType.IsValid() {
			return nil, c.wrap(errNoLayout(typ))
		}
		elements, err := stored[i].elements(c.data, c.shape)
		if err == nil && stored[i] != typ {
			elements, err = narrowToBF16(elements)
		}
		if err != nil {
			return nil, c.wrap(err)
		}
		return source.Tensor(typ.DType(), elements, c.shape, nil)
	}}, nil
}

// lastDraftOfZero is the minor version during which 0.x changed how it stores BF16.
const lastDraftOfZero = 100

// describe returns the entry for a constant, and the type whose layout its bytes have.
func (g *graph) describe(c *constant, typ Type) (entry archive.Entry, stored Type, err error) {
	entry = archive.Entry{Name: c.name, Type: string(typ), Shape: c.shape, Size: int64(len(c.data))}
	unreadable := func(why string) (archive.Entry, Type, error) {
		entry.Type = fmt.Sprintf("%s (%s)", typ, why)
		return entry, "", nil
	}
	size, ok := typ.byteSize(c.shape)
	stored = typ
	switch {
	case !ok:
		return entry, "", typ.errDataSize(c.data, c.shape)
	case !typ.DType().IsValid():
		return entry, "", nil
	case len(c.data) == 0 && size > 0:
		return unreadable("no data")
	case g.major == 0 && (typ == FP8E4M3 || typ == FP8E5M2):
		// Its writers used float32, true FP8, and bits cut from a float32.
		return unreadable("draft layout")
	case g.major == 0 && typ == BF16 && FP32.fits(c.data, c.shape):
		if g.minor >= lastDraftOfZero && typ.fits(c.data, c.shape) && !allZero(c.data) {
			return unreadable("2 or 4 bytes each")
		}
		stored = FP32
	case !typ.fits(c.data, c.shape):
		return entry, "", typ.errDataSize(c.data, c.shape)
	}
	entry.DType = typ.DType()
	entry.Size, _ = stored.byteSize(c.shape)
	return entry, stored, nil
}
