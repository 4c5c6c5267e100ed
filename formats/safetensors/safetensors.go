// Package safetensors reads and writes Hugging Face's safetensors files, and
// models that an index spreads over several of them.
package safetensors

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/formats/internal/container"
	"github.com/tensorbuf/tensorbuf/tensor"
)

const (
	lengthBytes = 8           // of the number that starts a file
	maxHeader   = 100_000_000 // the reference reader's limit
	metadataKey = "__metadata__"
)

var typeNames = [...]string{
	dtype.Bool: "BOOL",
	dtype.I8:   "I8", dtype.I16: "I16", dtype.I32: "I32", dtype.I64: "I64",
	dtype.U8: "U8", dtype.U16: "U16", dtype.U32: "U32", dtype.U64: "U64",
	dtype.F4E2M1: "F4", dtype.F6E2M3: "F6_E2M3", dtype.F6E3M2: "F6_E3M2",
	dtype.F8E4M3FN: "F8_E4M3", dtype.F8E4M3FNUZ: "F8_E4M3FNUZ",
	dtype.F8E5M2: "F8_E5M2", dtype.F8E5M2FNUZ: "F8_E5M2FNUZ", dtype.F8E8M0: "F8_E8M0",
	dtype.F16: "F16", dtype.BF16: "BF16", dtype.F32: "F32", dtype.F64: "F64",
	dtype.C64: "C64",
}

func supports(dt dtype.DType) bool { return int(dt) < len(typeNames) && typeNames[dt] != "" }

// Open maps a safetensors file, an index and its shards, or the model in a folder.
func Open(path string) (archive.File, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		if path, err = Find(path); err != nil {
			return nil, err
		}
	}
	return container.Open(path, parse)
}

// Decode reads a safetensors file from memory. Its tensors share data.
func Decode(data []byte) (archive.File, error) {
	return container.Load(container.FromBytes(data), parse)
}

// Matches reports whether a file that starts with head, of which 64 bytes are
// enough, looks like a safetensors file or an index.
func Matches(head []byte) bool {
	return isIndex(head) ||
		len(head) > lengthBytes && binary.LittleEndian.Uint64(head) <= maxHeader && startsObject(head[lengthBytes:])
}

func startsObject(text []byte) bool {
	return bytes.HasPrefix(bytes.TrimLeft(text, " \t\r\n"), []byte("{"))
}

// catalog is the tensors of one file, or of all the shards of a model.
type catalog struct {
	entries  []archive.Entry
	data     [][]byte // of each entry
	metadata map[string]string
}

func parse(source *container.Source) (container.Index, error) {
	read := readFile
	// A damaged index is recognized by its name, so that the error is about JSON.
	if data := source.Bytes(); isIndex(data) || container.HasSuffix(source.Path(), indexSuffix) && !Matches(data) {
		read = readShards
	}
	c, err := read(source)
	load := func(i int) (*tensor.Tensor, error) {
		e := &c.entries[i]
		if !e.DType.IsValid() {
			return nil, fmt.Errorf("%w: safetensors type %q has no dtype here", archive.ErrUnsupported, e.Type)
		}
		return source.Tensor(e.DType, c.data[i], e.Shape, nil)
	}
	return container.Index{Entries: c.entries, Metadata: c.metadata, Load: load}, err
}

func corrupt(format string, args ...any) error {
	return fmt.Errorf("%w: %w", archive.ErrCorrupt, fmt.Errorf(format, args...))
}
