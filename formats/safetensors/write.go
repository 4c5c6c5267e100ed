package safetensors

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"slices"

	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/formats/internal/container"
)

// Encode streams c to w as one file, whatever the shards of its items.
//
// The header keeps the order of the items, and so does the data of those whose
// size is a multiple of 8 bytes. The others are produced and stored after them,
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
// each distinct Shard of the items. A folder, or a path that ends in a
// separator, gets STEM.safetensors, or an index of that name if the items have
// shards. Both kinds of path also get c.Companions and any missing folders, and
// lose the files of the model that they replace. Any other path gets one file.
// [Outputs] lists the files.
func Write(ctx context.Context, path string, c archive.Contents) error {
	if err := container.Check(c, supports); err != nil {
		return err
	}
	if container.IsFolder(path) {
		if err := checkStem(c.Stem); err != nil {
			return err
		}
	}
	outputs, err := destinationOf(path, c).outputs(c)
	if err != nil {
		return err
	}
	return container.WriteFiles(ctx, outputs, c)
}

// Outputs returns the paths of the files that [Write] would make or replace:
// the weights, and then the companions. It leaves out files that would be removed.
func Outputs(path string, c archive.Contents) []string {
	d := destinationOf(path, c)
	var paths []string
	for _, name := range d.weightNames() {
		paths = append(paths, d.folder+name)
	}
	for _, companion := range d.companions {
		if companion.Write != nil {
			paths = append(paths, d.folder+localName(companion))
		}
	}
	return paths
}

// maxAlignment is the size in bytes of the format's widest dtype.
const maxAlignment = 8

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
	var file plannedFile
	order, sizes := make([]int, len(c.Items)), make([]int64, len(c.Items))
	for i, item := range c.Items {
		if item.Name == metadataKey {
			return file, fmt.Errorf("%w: safetensors reserves the name %q", archive.ErrUnsupported, metadataKey)
		}
		size, err := wholeSize(item.DType, item.Shape)
		if err != nil {
			return file, fmt.Errorf("tensor %q: %w: %w", item.Name, archive.ErrUnsupported, err)
		}
		order[i], sizes[i] = i, size
	}
	// An item may follow any other that leaves the offset aligned for it.
	alignmentAfter := func(i int) int {
		if sizes[i]%maxAlignment == 0 {
			return maxAlignment
		}
		return max(1, c.Items[i].DType.BitSize()/8)
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(alignmentAfter(b), alignmentAfter(a)) })

	var offset int64
	entries := make([]headerEntry, len(c.Items))
	for _, i := range order {
		item := c.Items[i]
		entries[i] = headerEntry{typeNames[item.DType], item.Shape, [2]int64{offset, offset + sizes[i]}}
		file.items, offset = append(file.items, item), offset+sizes[i]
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
	for len(header)%maxAlignment != 0 {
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
