package safetensors

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/formats/internal/container"
)

// Encode streams c to w as one file, whatever the shards of its items.
//
// The header keeps the order of the items. Their data is produced and stored
// widest dtype first, so that every tensor is aligned.
func Encode(w io.Writer, c archive.Contents) error {
	if err := container.Check(c, supports); err != nil {
		return err
	}
	file, err := layOut(c)
	if err != nil {
		return err
	}
	return file.write(w)
}

// Write makes a model appear whole or not at all, and replaces any that is
// there unless c.KeepExisting is set.
//
// A path that ends in ".index.json" gets an index, and beside it one file for
// each distinct Shard of the items. A folder, which is made if the path ends in
// a separator, gets model.safetensors, or an index of that name if the items
// have shards. Any other path gets one file. [Outputs] lists the files.
func Write(ctx context.Context, path string, c archive.Contents) (err error) {
	if err := container.Check(c, supports); err != nil {
		return err
	}
	d := destinationOf(path, c)
	outputs, err := d.outputs(c.Metadata)
	if err != nil {
		return err
	}
	if d.newFolder != "" {
		if err := os.Mkdir(d.newFolder, 0o777); err != nil {
			return err
		}
		defer func() {
			if err != nil {
				_ = os.Remove(d.newFolder) // it stays if someone else has put a file in it
			}
		}()
	}
	return container.WriteFiles(ctx, outputs, c.KeepExisting)
}

// Outputs returns the paths of the files that [Write] would make or replace.
func Outputs(path string, c archive.Contents) []string {
	d := destinationOf(path, c)
	var paths []string
	for _, s := range d.shards {
		paths = append(paths, d.folder+s.name)
	}
	if d.index != "" {
		paths = append(paths, d.folder+d.index)
	}
	return paths
}

// plannedFile is a file whose header is ready.
type plannedFile struct {
	header []byte // with its length and padding
	items  []archive.Item
}

type headerEntry struct {
	DType   string   `json:"dtype"`
	Shape   []int    `json:"shape"`
	Offsets [2]int64 `json:"data_offsets"`
}

// layOut plans a file for contents that have passed container.Check.
func layOut(c archive.Contents) (plannedFile, error) {
	order := make([]int, len(c.Items))
	for i := range order {
		order[i] = i
	}
	width := func(i int) int { return max(8, c.Items[i].DType.BitSize()) }
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(width(b), width(a)) })

	var file plannedFile
	var offset int64
	entries := make([]headerEntry, len(c.Items))
	for _, i := range order {
		item := c.Items[i]
		if item.Name == metadataKey {
			return file, fmt.Errorf("%w: safetensors reserves the name %q", archive.ErrUnsupported, metadataKey)
		}
		size, err := wholeSize(item.DType, item.Shape)
		if err != nil {
			return file, fmt.Errorf("tensor %q: %w: %w", item.Name, archive.ErrUnsupported, err)
		}
		entries[i] = headerEntry{typeNames[item.DType], item.Shape, [2]int64{offset, offset + size}}
		file.items, offset = append(file.items, item), offset+size
	}
	var err error
	file.header, err = encodeHeader(c, entries)
	return file, err
}

func encodeHeader(c archive.Contents, entries []headerEntry) ([]byte, error) {
	text := bytes.NewBuffer(make([]byte, lengthBytes))
	out := jsontext.NewEncoder(text)
	err := out.WriteToken(jsontext.BeginObject)
	if len(c.Metadata) > 0 {
		err = cmp.Or(err, out.WriteToken(jsontext.String(metadataKey)), json.MarshalEncode(out, c.Metadata, json.Deterministic(true)))
	}
	for i := range entries {
		err = cmp.Or(err, out.WriteToken(jsontext.String(c.Items[i].Name)), json.MarshalEncode(out, &entries[i]))
	}
	if err = cmp.Or(err, out.WriteToken(jsontext.EndObject)); err != nil {
		return nil, err
	}
	header := bytes.TrimSuffix(text.Bytes(), []byte("\n"))
	for len(header)%8 != 0 {
		header = append(header, ' ')
	}
	length := len(header) - lengthBytes
	if length > maxHeader {
		return nil, fmt.Errorf("%w: the header takes %d bytes, and the limit is %d", archive.ErrUnsupported, length, maxHeader)
	}
	binary.LittleEndian.PutUint64(header, uint64(length))
	return header, nil
}

func (f plannedFile) write(w io.Writer) error {
	if _, err := w.Write(f.header); err != nil {
		return err
	}
	for _, item := range f.items {
		if err := container.WriteElements(w, item, binary.LittleEndian); err != nil {
			return err
		}
	}
	return nil
}
