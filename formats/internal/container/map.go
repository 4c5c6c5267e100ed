//go:build !wasm

package container

import (
	"io/fs"
	"os"

	"github.com/edsrzf/mmap-go"
)

func mapFile(path string) (data []byte, unmap func() error, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = file.Close() }() // the mapping outlives it
	mapping, err := mmap.Map(file, mmap.RDONLY, 0)
	if err != nil {
		return nil, nil, &fs.PathError{Op: "map", Path: path, Err: err}
	}
	return mapping, mapping.Unmap, nil
}
