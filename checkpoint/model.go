// Package checkpoint reads and converts a model's weights, whatever their file
// format and quantized layout.
//
// A quantized weight is stored as several tensors: its elements, its scales, and
// sometimes more. This package joins them, so that [Model.Read] gives the values
// that the model computes with, and refuses what it cannot be sure of. [Convert]
// casts, quantizes and dequantizes a whole model, and turns a folder that
// Transformers loads into another.
package checkpoint

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats"
	"github.com/tensorbuf/tensorbuf/formats/archive"
)

// Model is an open checkpoint. It is safe for concurrent use.
type Model struct {
	file    archive.File
	home    home
	weights []Weight
	// byName holds the weights, and under any name that is left, their parts.
	byName map[string]*Weight
}

// Weight is a tensor as the unquantized model has it.
type Weight struct {
	Name string
	// Shape is that of the values, however they are packed.
	Shape []int
	// DType is invalid for a quantized weight, and for an entry that has no dtype here.
	DType dtype.DType
	// Layout is empty unless the weight is quantized.
	Layout Layout
	// Parts lists the entries of the file that belong to the weight, elements first.
	Parts []archive.Entry
	// Err says why the values cannot be read, as when the weight is quantized in
	// an unknown layout. DType and Shape are then those of the stored entry.
	Err error

	storage *storage // nil unless the weight is quantized
}

// Kind returns the name of the weight's layout if it is quantized, and else that of its dtype.
func (w Weight) Kind() string {
	if w.Layout != "" {
		return string(w.Layout)
	}
	return w.DType.String()
}

func plainWeight(e archive.Entry) Weight {
	w := Weight{Name: e.Name, Shape: e.Shape, DType: e.DType, Parts: []archive.Entry{e}}
	if !e.DType.IsValid() {
		w.Err = fmt.Errorf("%w for type %q", ErrNoDType, e.Type)
	}
	return w
}

// size returns the bytes that the weight takes in its file.
func (w *Weight) size() (bytes int64) {
	for _, part := range w.Parts {
		bytes += part.Size
	}
	return bytes
}

// isIn reports whether the weight's name, or that of a part, is among names.
func (w *Weight) isIn(names map[string]bool) bool {
	return names[w.Name] || slices.ContainsFunc(w.Parts, func(e archive.Entry) bool { return names[e.Name] })
}

// Open maps a file of any format that package formats reads, or the model in a
// folder. The model's config.json and the file's own markers decide the layouts.
func Open(path string, opts ...Option) (*Model, error) { return open(path, collect(opts)) }

func open(path string, o options) (*Model, error) {
	if o.packing != "" && !slices.Contains(Packings(), o.packing) {
		return nil, fmt.Errorf("%w: packing %q is not one of %v", ErrOption, o.packing, Packings())
	}
	file, err := formats.Open(path, o.format...)
	if err != nil {
		return nil, err
	}
	m := &Model{file: file, byName: map[string]*Weight{}}
	if m.home, err = findHome(path); err != nil {
		_ = file.Close() // nothing was read from it
		return nil, err
	}
	m.weights = detectWeights(file, m.home, o.packing)
	for i := range m.weights {
		w := &m.weights[i]
		m.byName[w.Name] = w
		for _, part := range w.Parts {
			if part.Name != w.Name {
				stored := plainWeight(part)
				m.byName[part.Name] = &stored
			}
		}
	}
	return m, nil
}

// Weights lists every weight, in the file's order. Do not change the list.
func (m *Model) Weights() []Weight { return m.weights }

// File returns the tensors as they are stored. It ends with the model.
func (m *Model) File() archive.File { return m.file }

// Close ends the model. Tensors that Read returned stay valid.
func (m *Model) Close() error { return m.file.Close() }

// Match returns the weights whose names match a glob, and as plain tensors, the
// matching parts of the others. A glob covers the whole name, and its * also
// matches dots and slashes. A pattern that is a name, bare or in Go's quotes,
// chooses that alone. It is an error to match nothing.
func (m *Model) Match(pattern string) (found []Weight, _ error) {
	chosen, err := m.match([]string{pattern})
	if err != nil {
		return nil, err
	}
	for _, w := range m.weights {
		if chosen[w.Name] {
			found = append(found, w)
			continue
		}
		for _, part := range w.Parts {
			if chosen[part.Name] {
				found = append(found, plainWeight(part))
			}
		}
	}
	return found, nil
}

// match returns the names of weights and parts that any of the patterns chooses.
func (m *Model) match(patterns []string) (map[string]bool, error) {
	// A slash is an ordinary character in a name, but a wildcard of package path stops at one.
	unslash := strings.NewReplacer("/", "\x00").Replace
	chosen := map[string]bool{}
	for _, pattern := range patterns {
		if m.byName[pattern] != nil {
			chosen[pattern] = true
			continue
		}
		if name, err := strconv.Unquote(pattern); err == nil && m.byName[name] != nil {
			chosen[name] = true
			continue
		}
		found, glob := false, unslash(pattern)
		for name := range m.byName {
			matches, err := path.Match(glob, unslash(name))
			if err != nil {
				return nil, fmt.Errorf("%w: %q: %w", ErrOption, pattern, err)
			}
			if matches {
				chosen[name], found = true, true
			}
		}
		if !found {
			return nil, fmt.Errorf("%w: %q matches no tensor; a glob must cover the whole name", archive.ErrNotFound, pattern)
		}
	}
	return chosen, nil
}

// splitName cuts a name into its module and its last part.
func splitName(name string) (module, leaf string) {
	dot := strings.LastIndex(name, ".")
	return name[:max(dot, 0)], name[dot+1:]
}

// sibling returns the name of another tensor of the same module.
func sibling(name, leaf string) string { return name[:strings.LastIndex(name, ".")+1] + leaf }

func isWideFloat(dt dtype.DType) bool { return dt.IsFloat() && dt.BitSize() >= 16 }

func isNarrowFloat(dt dtype.DType) bool { return dt.IsFloat() && dt.BitSize() < 16 }

func elementCount(shape []int) int64 {
	n := int64(1)
	for _, size := range shape {
		n *= int64(size)
	}
	return n
}

func ceilDiv(n, d int) int { return n/d + min(n%d, 1) }
