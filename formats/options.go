package formats

import (
	"slices"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/npy"
	"github.com/tensorbuf/tensorbuf/formats/tosa"
)

// Option tells a reader what a file does not say. Formats that have no use for one ignore it.
type Option func(*options)

type options struct {
	npy  []npy.Option
	tosa []tosa.Option

	isRaw    bool
	rawType  dtype.DType
	rawShape []int
}

func collect(opts []Option) (o options) {
	for _, apply := range opts {
		if apply != nil {
			apply(&o)
		}
	}
	return o
}

// WithDType names the dtype of arrays that NumPy saved as void, as it does those of ml_dtypes.
func WithDType(dt dtype.DType) Option {
	return func(o *options) { o.npy = append(o.npy, npy.WithDType(dt)) }
}

// WithTOSASchema says how a TOSA file numbers its types, if the file itself is ambiguous.
func WithTOSASchema(schema tosa.Schema) Option {
	return func(o *options) { o.tosa = append(o.tosa, schema) }
}

// WithRaw reads a headerless file as little-endian, row-major elements. One
// axis may be -1, and a nil shape means a single axis. The one entry takes the
// file's name, less its extension. A file with another format's extension is
// still read in that format.
func WithRaw(dt dtype.DType, shape []int) Option {
	if shape == nil {
		shape = []int{-1}
	}
	shape = slices.Clone(shape)
	return func(o *options) { o.isRaw, o.rawType, o.rawShape = true, dt, shape }
}
