package formats

import (
	"context"

	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/formats/safetensors"
)

// format is one line of the list.
type format struct {
	name       string
	extensions []string
	matches    func(head []byte) bool // nil for a format with no signature
	open       func(path string, o options) (archive.File, error)
	decode     func(data []byte, o options) (archive.File, error)
	write      func(ctx context.Context, path string, c archive.Contents) error
	outputs    func(path string, c archive.Contents) []string // nil if the path is the only one
}

func list() []*format {
	return []*format{
		{"safetensors", []string{".safetensors", ".index.json"}, safetensors.Matches, plain(safetensors.Open), plain(safetensors.Decode), safetensors.Write, safetensors.Outputs},
		rawFormat(),
	}
}

// plain adapts a reader that takes no options.
func plain[In string | []byte](read func(In) (archive.File, error)) func(In, options) (archive.File, error) {
	return func(in In, _ options) (archive.File, error) { return read(in) }
}
