package container

import (
	"fmt"

	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// Index is what a parser finds in a file.
type Index struct {
	Entries  []archive.Entry
	Metadata map[string]string
	// Load returns entry i. It may be called from several goroutines at once,
	// and also for an entry with no dtype, so that it can say why.
	Load func(i int) (*tensor.Tensor, error)
}

// Load parses a source and returns the file that owns it. It guards the parse
// and each later load, and closes the source on failure.
func Load(source *Source, parse func(*Source) (Index, error)) (archive.File, error) {
	f := &file{source: source}
	err := source.Guard(func() (err error) {
		if err := CheckNotPointer(source.data); err != nil {
			return err
		}
		if f.index, err = parse(source); err != nil {
			return err
		}
		return f.findPositions()
	})
	if err != nil {
		_ = source.Close() // the parser's error says more
		return nil, source.named(err)
	}
	return f, nil
}

// Open is [Map] and then [Load].
func Open(path string, parse func(*Source) (Index, error)) (archive.File, error) {
	source, err := Map(path)
	if err != nil {
		return nil, err
	}
	return Load(source, parse)
}

type file struct {
	source    *Source
	index     Index
	positions map[string]int
}

func (f *file) findPositions() error {
	f.positions = make(map[string]int, len(f.index.Entries))
	for i := range f.index.Entries {
		name := f.index.Entries[i].Name
		if f.positions[name] = i; len(f.positions) <= i {
			return fmt.Errorf("%w: two tensors are named %q", archive.ErrCorrupt, name)
		}
	}
	return nil
}

func (f *file) Entries() []archive.Entry    { return f.index.Entries }
func (f *file) Metadata() map[string]string { return f.index.Metadata }
func (f *file) Close() error                { return f.source.Close() }

func (f *file) Tensor(name string) (*tensor.Tensor, error) {
	i, found := f.positions[name]
	if !found {
		return nil, f.source.named(fmt.Errorf("%w: %q", archive.ErrNotFound, name))
	}
	var t *tensor.Tensor
	err := f.source.Guard(func() (err error) {
		t, err = f.index.Load(i)
		return err
	})
	if err != nil {
		return nil, f.source.named(fmt.Errorf("tensor %q: %w", name, err))
	}
	return t, nil
}
