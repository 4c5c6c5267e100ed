// Package onnx reads and writes the tensors in ONNX files: a lone TensorProto
// (.pb), or the weights of a model (.onnx) with its external data.
//
// It keeps no operators. A model that it writes holds weights only, and
// computes nothing; [Operators] tells the two kinds apart.
package onnx

import (
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/formats/internal/container"
	"github.com/tensorbuf/tensorbuf/internal/onnx/onnxproto"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// Open maps a model or a TensorProto, whichever the file holds. It opens the
// files of external data too, which must lie in or below the same folder. A
// symbolic link may also lead into the folder of the model's real file.
func Open(path string) (archive.File, error) {
	source, err := container.Map(path)
	if err != nil {
		return nil, err
	}
	return load(source)
}

// Decode is [Open] for a file in memory, which its tensors share. An entry
// with external data is listed, but cannot be loaded.
func Decode(data []byte) (archive.File, error) { return load(container.FromBytes(data)) }

// Operators returns the number of nodes in the model that f was read from,
// with those of its subgraphs and functions. No writer keeps them, so above 0
// a copy of f's entries is not a copy of the model. It is 0 for a model that
// holds weights only, and for every other kind of file.
func Operators(f archive.File) int {
	model, _ := f.(file)
	return model.operators
}

type file struct {
	archive.File
	operators int
}

func load(source *container.Source) (archive.File, error) {
	r := reader{source: source, externalFiles: map[string]*container.Source{}}
	f, err := container.Load(source, func(*container.Source) (container.Index, error) { return r.index() })
	if err != nil {
		return nil, err
	}
	return file{f, r.operators}, nil
}

// A reader gathers the tensors of one file.
type reader struct {
	source    *container.Source
	entries   []archive.Entry
	loaders   []loader // one for each entry
	operators int

	externalFiles map[string]*container.Source // by location
}

// A loader returns the row-major bytes of an entry. It is nil for one that has no dtype.
type loader func() ([]byte, error)

func (r *reader) index() (container.Index, error) {
	root := onnxproto.Message(r.source.Bytes())
	lone, err := holdsTensor(root)
	if err != nil {
		return container.Index{}, err
	}
	var metadataField protowire.Number
	if lone {
		metadataField, err = onnxproto.TensorMetadata, r.addTensor("", root)
	} else {
		metadataField, err = onnxproto.ModelMetadata, r.addModel(root)
	}
	if err != nil {
		return container.Index{}, err
	}
	metadata, err := root.Map(metadataField)
	return container.Index{Entries: r.entries, Metadata: metadata, Load: r.tensor}, err
}

func (r *reader) add(e archive.Entry, bytes loader) {
	r.entries = append(r.entries, e)
	r.loaders = append(r.loaders, bytes)
}

func (r *reader) tensor(i int) (*tensor.Tensor, error) {
	e := r.entries[i]
	if r.loaders[i] == nil {
		return nil, fmt.Errorf("%w: %s has no dtype", archive.ErrUnsupported, e.Type)
	}
	data, err := r.loaders[i]()
	if err != nil {
		return nil, err
	}
	return r.source.Tensor(e.DType, data, e.Shape, nil)
}

// holdsTensor tells a TensorProto from a ModelProto. Field 2 settles it: every
// tensor has its type there, as an integer, where a model can only have text.
func holdsTensor(root onnxproto.Message) (bool, error) {
	var typed, versioned, hasGraph bool
	err := root.Walk(func(f onnxproto.Field) error {
		integer := f.Type == protowire.VarintType
		typed = typed || f.Number == onnxproto.TensorType && integer
		versioned = versioned || f.Number == onnxproto.ModelIRVersion && integer
		hasGraph = hasGraph || f.Number == onnxproto.ModelGraph
		return nil
	})
	if err != nil {
		return false, fmt.Errorf("not a whole ONNX model or TensorProto: %w", err)
	}
	if !typed && (!versioned || !hasGraph) {
		return false, fmt.Errorf("%w: neither an ONNX model with a graph nor a TensorProto with a type", archive.ErrCorrupt)
	}
	return typed, nil
}
