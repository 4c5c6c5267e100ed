package formats

import (
	"bytes"
	"context"

	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/formats/executorch"
	"github.com/tensorbuf/tensorbuf/formats/npy"
	"github.com/tensorbuf/tensorbuf/formats/onnx"
	"github.com/tensorbuf/tensorbuf/formats/safetensors"
	"github.com/tensorbuf/tensorbuf/formats/tosa"
)

// format is one line of the list.
type format struct {
	extensions []string
	matches    func(head []byte) bool // nil for a format with no signature
	reader
	write func(ctx context.Context, path string, c archive.Contents) error
}

type reader struct {
	open   func(path string) (archive.File, error)
	decode func(data []byte) (archive.File, error)
}

var safetensorsExtensions = []string{".safetensors", ".index.json"}

// list returns every format that has a header.
func list(o options) []format {
	numpy := withOptions(npy.Open, npy.Decode, o.npy)
	return []format{
		{[]string{".npy"}, signature(0, "\x93NUMPY"), numpy, npy.Write},
		{[]string{".npz"}, signature(0, "PK\x03\x04", "PK\x05\x06"), numpy, npy.WriteNPZ},
		{[]string{".tosa"}, signature(4, "TOSA"), withOptions(tosa.Open, tosa.Decode, o.tosa), tosa.Write},
		{safetensorsExtensions, safetensors.Matches, reader{safetensors.Open, safetensors.Decode}, safetensors.Write},
		{[]string{".executorch"}, nil, reader{executorch.Open, executorch.Decode}, executorch.Write},
		{[]string{".onnx"}, nil, reader{onnx.Open, onnx.Decode}, onnx.Write},
		{[]string{".pb"}, nil, reader{onnx.Open, onnx.Decode}, onnx.WriteTensor},
	}
}

// signature matches a file that has one of the marks at an offset.
func signature(offset int, marks ...string) func([]byte) bool {
	return func(head []byte) bool {
		for _, mark := range marks {
			if len(head) > offset && bytes.HasPrefix(head[offset:], []byte(mark)) {
				return true
			}
		}
		return false
	}
}

func withOptions[O any](
	open func(string, ...O) (archive.File, error), decode func([]byte, ...O) (archive.File, error), opts []O,
) reader {
	return reader{
		func(path string) (archive.File, error) { return open(path, opts...) },
		func(data []byte) (archive.File, error) { return decode(data, opts...) },
	}
}
