package safetensors

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/formats/internal/container"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// span is where one entry lies, counted from the end of the header.
type span struct {
	start, end uint64
	entry      int
}

func readFile(source *container.Source) (catalog, error) {
	file := source.Bytes()
	if len(file) < lengthBytes {
		return catalog{}, corrupt("%d bytes are too few for a safetensors file", len(file))
	}
	length, rest := binary.LittleEndian.Uint64(file), file[lengthBytes:]
	if length > maxHeader {
		return catalog{}, corrupt("not a safetensors file: its header would take %d bytes, and the limit is %d", length, maxHeader)
	}
	if length > uint64(len(rest)) {
		return catalog{}, corrupt("cut short: the header takes %d bytes, and only %d follow", length, len(rest))
	}
	h, err := parseHeader(rest[:length])
	if err != nil {
		return catalog{}, corrupt("safetensors header: %w", err)
	}
	data, err := h.locate(rest[length:])
	return catalog{h.entries, data, h.metadata}, err
}

// locate returns each entry's part of body, which they must cover exactly.
func (h *header) locate(body []byte) ([][]byte, error) {
	slices.SortFunc(h.spans, func(a, b span) int { return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.end, b.end)) })
	data := make([][]byte, len(h.entries))
	var covered uint64
	for _, s := range h.spans {
		e := &h.entries[s.entry]
		switch {
		case s.end < s.start:
			return nil, corrupt("tensor %q ends at %d, before its start at %d", e.Name, s.end, s.start)
		case s.end > uint64(len(body)):
			return nil, corrupt("cut short: tensor %q ends at %d, and the data at %d", e.Name, s.end, len(body))
		case s.start != covered:
			return nil, corrupt("tensor %q starts at %d, but the data before it ends at %d", e.Name, s.start, covered)
		}
		e.Size, data[s.entry], covered = int64(s.end-s.start), body[s.start:s.end], s.end
		if err := checkSize(e); err != nil {
			return nil, corrupt("tensor %q: %w", e.Name, err)
		}
	}
	if covered != uint64(len(body)) {
		return nil, corrupt("the tensors end at %d, and the data at %d", covered, len(body))
	}
	return data, nil
}

func checkSize(e *archive.Entry) error {
	if !e.DType.IsValid() {
		_, err := layout.Count(e.Shape)
		return err
	}
	size, err := wholeSize(e.DType, e.Shape)
	if err == nil && size != e.Size {
		return fmt.Errorf("%v %v takes %d bytes, but its offsets give it %d", e.DType, e.Shape, size, e.Size)
	}
	return err
}

// wholeSize returns the bytes of a tensor. The format has no spare bits.
func wholeSize(dt dtype.DType, shape []int) (int64, error) {
	if dt.BitSize() < 8 {
		if n, err := layout.Count(shape); err == nil && n%8*dt.BitSize()%8 != 0 {
			return 0, fmt.Errorf("%w: %v %v ends inside a byte, which safetensors does not allow", tensor.ErrShape, dt, shape)
		}
	}
	return container.Size(dt, shape)
}
