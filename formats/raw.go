package formats

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/formats/internal/container"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// rawExtensions serve writing only: no name tells a reader the dtype and shape.
var rawExtensions = []string{".raw"}

func (o options) rawReader() reader {
	return reader{
		func(path string) (archive.File, error) { return container.Open(path, o.parseRaw) },
		func(data []byte) (archive.File, error) { return container.Load(container.FromBytes(data), o.parseRaw) },
	}
}

func (o options) parseRaw(source *container.Source) (container.Index, error) {
	data := source.Bytes()
	whole, err := tensor.FromBlob(o.rawType, data, o.rawShape...)
	if err != nil {
		return container.Index{}, fmt.Errorf("%d raw bytes: %w", len(data), err)
	}
	_, name := filepath.Split(source.Path())
	if name = strings.TrimSuffix(name, filepath.Ext(name)); name == "" {
		name = "tensor"
	}
	e := archive.Entry{Name: name, DType: o.rawType, Type: o.rawType.String(), Shape: whole.Shape(), Size: int64(len(data))}
	return container.Index{
		Entries: []archive.Entry{e},
		Load:    func(int) (*tensor.Tensor, error) { return source.Tensor(e.DType, data, e.Shape, nil) },
	}, nil
}

func writeRaw(ctx context.Context, path string, c archive.Contents) error {
	if len(c.Items) != 1 {
		return fmt.Errorf("%w: a raw file holds one tensor, not %d", archive.ErrUnsupported, len(c.Items))
	}
	if err := container.Check(c, dtype.DType.IsValid); err != nil {
		return err
	}
	return container.WriteFile(ctx, path, c, func(w io.Writer, c archive.Contents) error {
		return container.WriteElements(w, c.Items[0], binary.LittleEndian)
	})
}
