// Package archive holds what all tensor file formats share: the [File] that a
// reader returns, and the [Contents] that a writer takes.
package archive

import (
	"errors"
	"io"
	"slices"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// The causes of failure, for errors.Is.
var (
	// ErrCorrupt reports a file that is cut short, contradicts itself, or is not of its format.
	ErrCorrupt = errors.New("corrupt file")
	// ErrUnsupported reports an entry that has no dtype here, or a dtype, shape or name that a format cannot hold.
	ErrUnsupported = errors.New("unsupported")
	// ErrNotFound reports a name that no entry has.
	ErrNotFound = errors.New("no such tensor")
	// ErrAmbiguous reports a file whose meaning the caller must supply.
	ErrAmbiguous = errors.New("ambiguous file")
)

// Entry describes one tensor of a file.
type Entry struct {
	Name string
	// DType is invalid for an entry that has no dtype here, such as an array of strings.
	DType dtype.DType
	// Type is the format's own name for the type.
	Type  string
	Shape []int
	// Size is the number of bytes that the elements take.
	Size int64
	// Shard is the name of the file that holds the entry, if the model has an index of several.
	Shard string
}

// File is an open file of named tensors. It is safe for concurrent use.
type File interface {
	// Entries lists every entry, in the file's order. Do not change the list.
	Entries() []Entry
	// Tensor returns one entry as a read-only tensor: a view of the file wherever the format allows.
	Tensor(name string) (*tensor.Tensor, error)
	// Metadata returns the file's own key-value text, if it has any. Do not change the map.
	Metadata() map[string]string
	// Close ends the file. Calls on its tensors then fail with tensor.ErrClosed; Clone those to keep.
	Close() error
}

// Item is one tensor to write.
type Item struct {
	Name  string
	DType dtype.DType // to store
	Shape []int
	// Shard is as in [Entry]. A format without shards ignores it.
	Shard string
	// Produce passes the elements to write in row-major order, as any number
	// of views of any shape and dtype, each of which is cast to DType. It is
	// called once, when the item's turn comes. A view may be reused once write returns.
	Produce func(write func(piece *tensor.Tensor, opts ...dtype.Option) error) error
}

// NewItem returns the Item that stores t as it is.
func NewItem(name string, t *tensor.Tensor) Item { return CastItem(name, t, t.DType()) }

// CastItem returns the Item that casts t to dt on its way to the file. The file
// may replace the only copy of t, so the cast is [dtype.Strict], unless opts has
// [dtype.Saturate] or [dtype.NoSaturate] to say what becomes of values that do not fit.
func CastItem(name string, t *tensor.Tensor, dt dtype.DType, opts ...dtype.Option) Item {
	if !slices.Contains(opts, dtype.Saturate) && !slices.Contains(opts, dtype.NoSaturate) {
		opts = append(slices.Clip(opts), dtype.Strict)
	}
	return Item{Name: name, DType: dt, Shape: t.Shape(), Produce: func(write func(*tensor.Tensor, ...dtype.Option) error) error {
		return write(t, opts...)
	}}
}

// Contents is what a writer puts in a file.
type Contents struct {
	Items    []Item
	Metadata map[string]string
	// Companions are the other files of a model folder. They are published with
	// the weights if the output is a folder or an index; other outputs ignore them.
	Companions []Companion
	// Stem names the weights in a folder, as STEM.safetensors or its index, and
	// is "model" if empty. A model that is replaced keeps its own stem instead.
	Stem string
	// KeepExisting makes a write fail with fs.ErrExist rather than replace or
	// remove a file, even one that appears while the write is under way.
	KeepExisting bool
	// Sync makes a write return only when every file, and its name in its folder, is on the disk.
	Sync bool
}

// Companion is a file that lies beside a model's weights, such as config.json.
type Companion struct {
	// Name is a slash-separated path within the model's folder. Missing subfolders are made.
	Name string
	// Write produces the file. If it is nil, the file is removed if it is there.
	Write func(io.Writer) error
}
