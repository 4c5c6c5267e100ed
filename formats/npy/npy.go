// Package npy reads and writes NumPy's .npy files and .npz archives.
//
// Arrays are views of the file, in C or Fortran order, unless they are
// big-endian, compressed, or of a dtype narrower than a byte.
package npy

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/formats/internal/container"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// Option changes how a file is read.
type Option func(*options)

type options struct {
	void dtype.DType
}

// WithDType names the dtype of the arrays that NumPy saved as void, as it does
// those of ml_dtypes. It applies to each void array of dt's width, and to no
// other array. A dtype narrower than a byte is read from one byte per element.
func WithDType(dt dtype.DType) Option {
	return func(o *options) { o.void = dt }
}

// Open maps a .npy or .npz file, which it tells apart by content. A .npy file
// stores no name, so its array is called "arr_0", as numpy.savez would call it.
func Open(path string, opts ...Option) (archive.File, error) {
	return container.Open(path, parser(opts))
}

// Decode is [Open] for a file in memory. The tensors share data.
func Decode(data []byte, opts ...Option) (archive.File, error) {
	return container.Load(container.FromBytes(data), parser(opts))
}

func parser(opts []Option) func(*container.Source) (container.Index, error) {
	var o options
	for _, opt := range opts {
		opt(&o)
	}
	return func(source *container.Source) (container.Index, error) {
		list := listNPY
		if bytes.HasPrefix(source.Bytes(), []byte(zipMagic)) {
			list = listNPZ
		}
		arrays, err := list(source.Bytes(), o.void)
		if err != nil {
			return container.Index{}, err
		}
		entries := make([]archive.Entry, len(arrays))
		for i := range arrays {
			entries[i] = arrays[i].Entry
		}
		return container.Index{Entries: entries, Load: func(i int) (*tensor.Tensor, error) {
			return arrays[i].tensor(source)
		}}, nil
	}
}

// listNPY lists the arrays of a .npy file. There are several if numpy.save was
// called more than once on one open file.
func listNPY(file []byte, void dtype.DType) ([]array, error) {
	var arrays []array
	for rest := file; ; {
		a, err := readArray(bytes.NewReader(rest), int64(len(rest)), void)
		if err != nil {
			return nil, err
		}
		data := rest[a.start:][:a.Size]
		a.Name = "arr_" + strconv.Itoa(len(arrays))
		a.fetch = func() ([]byte, error) { return data, nil }
		arrays = append(arrays, a)
		if rest = rest[a.start+len(data):]; len(rest) == 0 {
			return arrays, nil
		}
		if !bytes.HasPrefix(rest, []byte(magic)) {
			return nil, corrupt("%d bytes follow the elements of a %q array of shape %v", len(rest), a.Type, a.Shape)
		}
	}
}

func corrupt(format string, args ...any) error {
	return fmt.Errorf("%w: "+format, append([]any{archive.ErrCorrupt}, args...)...)
}
