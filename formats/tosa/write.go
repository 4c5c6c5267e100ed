package tosa

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/formats/internal/container"
)

const (
	// maxFlatbuffer is the largest size that a flatbuffer's offsets can span.
	maxFlatbuffer = math.MaxInt32
	// maxHeader keeps the builder, which doubles its memory, below the size at which it panics.
	maxHeader = 1 << 29
	// itemOverhead bounds the header bytes of an item, besides its name and shape.
	itemOverhead = 128
	// prefixSize is the room before each constant's data, which ends in the length of its vector.
	prefixSize = alignment
)

// Write stores c at path as [Encode] does. The file appears whole or not at all.
// It refuses to replace a graph that has [Operators], since they would be lost.
func Write(ctx context.Context, path string, c archive.Contents) error {
	if hasOperators(path) {
		return fmt.Errorf("%w: %q is a graph with operators, which a file of constants only would lose: write to another name", archive.ErrUnsupported, path)
	}
	return container.WriteFile(ctx, path, c, Encode)
}

// hasOperators needs no schema, so it also protects a file whose types are ambiguous.
func hasOperators(path string) (found bool) {
	f, err := container.Open(path, func(s *container.Source) (container.Index, error) {
		g, err := readGraph(s.Bytes())
		found = err == nil && g.operators > 0
		return container.Index{}, err
	})
	return err == nil && f.Close() == nil && found
}

// Encode streams c as a graph with one CONST operator for each item. The graph
// is of TOSA 1.0, or of the 1.1 draft if it holds I64, F4E2M1 or F8E8M0 or
// reaches 2 GiB. A graph has no place for c.Metadata, which is left out.
func Encode(w io.Writer, c archive.Contents) error { return encode(w, c, maxFlatbuffer) }

// encode puts the data outside the flatbuffer if the file would pass inlineLimit.
func encode(w io.Writer, c archive.Contents, inlineLimit int64) error {
	if err := container.Check(c, func(dt dtype.DType) bool { return typeNumber(dt) >= 0 }); err != nil {
		return err
	}
	sizes, total, err := measure(c.Items)
	if err != nil {
		return err
	}
	header := buildHeader(c.Items, sizes, false)
	outside := total > inlineLimit-int64(len(header))
	if outside {
		header = buildHeader(c.Items, sizes, true)
	}
	if _, err := w.Write(header); err != nil {
		return err
	}
	var prefix, zeros [prefixSize]byte
	for i, item := range c.Items {
		if !outside {
			binary.LittleEndian.PutUint32(prefix[prefixSize-4:], uint32(padded(sizes[i])))
		}
		if _, err := w.Write(prefix[:]); err != nil {
			return err
		}
		if err := container.WriteElements(w, item, binary.LittleEndian); err != nil {
			return err
		}
		if _, err := w.Write(zeros[:padded(sizes[i])-sizes[i]]); err != nil {
			return err
		}
	}
	return nil
}

// typeNumber returns the number that stores dt in the new schema, or -1.
func typeNumber(dt dtype.DType) int {
	typ, _ := TypeOf(dt)
	return slices.Index(numberedTypes[SchemaNew], typ)
}

// measure returns the unpadded size of each item, and the bytes that follow the header.
func measure(items []archive.Item) (sizes []int64, total int64, err error) {
	sizes = make([]int64, len(items))
	var header int64
	for i, item := range items {
		typ, _ := TypeOf(item.DType)
		size, ok := typ.byteSize(item.Shape)
		if !ok || total > math.MaxInt64/2 || slices.ContainsFunc(item.Shape, func(dim int) bool { return dim > math.MaxInt32 }) {
			return nil, 0, fmt.Errorf("%w: tensor %q of shape %v is too large for TOSA, whose axes are 32-bit", archive.ErrUnsupported, item.Name, item.Shape)
		}
		if header += itemOverhead + int64(len(item.Name)+4*len(item.Shape)); header > maxHeader {
			return nil, 0, fmt.Errorf("%w: the names and shapes of %d tensors pass %d bytes", archive.ErrUnsupported, len(items), maxHeader)
		}
		sizes[i] = size
		total += prefixSize + padded(size)
	}
	return sizes, total, nil
}
