// Package formats opens and writes tensor files of every format that the
// packages below it know, and headerless raw files.
package formats

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/formats/internal/container"
	"github.com/tensorbuf/tensorbuf/formats/safetensors"
)

// headBytes is enough of a file to recognize it.
const headBytes = 64

// Open maps a file, or the safetensors model in a folder. The extension, in
// any letter case, picks the format. If it is unknown, or the file lacks that
// format's signature, the content does.
func Open(path string, opts ...Option) (archive.File, error) {
	if container.IsFolder(path) {
		return safetensors.Open(path)
	}
	head, err := container.Head(path)
	if err != nil {
		return nil, err
	}
	return pick(path, headOf(head), collect(opts), func(r reader) (archive.File, error) { return r.open(path) })
}

// Decode is [Open] for a file in memory. Its tensors share data where they can.
func Decode(data []byte, opts ...Option) (archive.File, error) {
	if err := container.CheckNotPointer(data); err != nil {
		return nil, err
	}
	return pick("", headOf(data), collect(opts), func(r reader) (archive.File, error) { return r.decode(data) })
}

func headOf(data []byte) []byte { return data[:min(len(data), headBytes)] }

// pick reads a file in the format that its name and first bytes point to.
func pick(path string, head []byte, o options, read func(reader) (archive.File, error)) (archive.File, error) {
	all := list(o)
	named, isNamed := byExtension(all, path)
	switch {
	case !isNamed && o.isRaw:
		return read(o.rawReader())
	case isNamed && (named.matches == nil || named.matches(head)):
		return read(named.reader)
	}
	for _, f := range all {
		if f.matches != nil && f.matches(head) {
			return read(f.reader)
		}
	}
	if isNamed {
		return read(named.reader) // which says what is wrong
	}
	for _, f := range all {
		if f.matches != nil {
			continue
		}
		// A format with no signature has to parse, and to hold something.
		if file, err := read(f.reader); err == nil {
			if len(file.Entries()) > 0 {
				return file, nil
			}
			_ = file.Close() // nothing was read from it
		}
	}
	if path != "" {
		path += ": "
	}
	return nil, fmt.Errorf("%s%w: not of a known format; if it is raw elements, give their dtype and shape", path, archive.ErrAmbiguous)
}

// Write stores c in the format that the path's extension names, in any letter
// case. A folder, or a path that ends in a separator, gets a safetensors model.
// The output appears whole or not at all, replaces what is there unless
// c.KeepExisting is set, and may be the file that c reads from.
func Write(ctx context.Context, path string, c archive.Contents) error {
	f, err := forWriting(path)
	if err != nil {
		return err
	}
	return f.write(ctx, path, c)
}

// IsModelFolder reports whether [Write] takes path for a folder or a safetensors
// index. Only those outputs have the Companions of archive.Contents.
func IsModelFolder(path string) bool { return safetensors.IsModelFolder(path) }

// Outputs returns the paths of the files that [Write] would make or replace.
// There are several for a sharded model, or one with companions.
func Outputs(path string, c archive.Contents) ([]string, error) {
	f, err := forWriting(path)
	switch {
	case err != nil:
		return nil, err
	case slices.Equal(f.extensions, safetensorsExtensions):
		return safetensors.Outputs(path, c), nil
	}
	return []string{path}, nil
}

func forWriting(path string) (format, error) {
	all, name := append(list(options{}), format{extensions: rawExtensions, write: writeRaw}), path
	if container.IsFolder(path) {
		name = safetensorsExtensions[0]
	}
	if f, found := byExtension(all, name); found {
		return f, nil
	}
	if container.HasSuffix(path, ".bin") {
		return format{}, fmt.Errorf("%s: %w: a .bin file is usually a PyTorch pickle, which cannot be written; "+
			"use .safetensors for a model, or .raw for one tensor's bytes with no header", path, archive.ErrUnsupported)
	}
	var known []string
	for _, f := range all {
		known = append(known, f.extensions...)
	}
	return format{}, fmt.Errorf("%s: %w: the name must end in one of %s, or in / for a folder",
		path, archive.ErrUnsupported, strings.Join(known, " "))
}

func byExtension(all []format, path string) (format, bool) {
	for _, f := range all {
		for _, extension := range f.extensions {
			if container.HasSuffix(path, extension) {
				return f, true
			}
		}
	}
	return format{}, false
}
