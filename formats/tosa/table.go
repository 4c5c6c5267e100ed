package tosa

import (
	"fmt"
	"iter"
	"math"

	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/tensorbuf/tensorbuf/formats/archive"
)

// A flatbuffer may point at one table or string any number of times, so a small file can describe
// a huge graph. Each visit is therefore charged to a budget that is proportional to the file's
// size.
const (
	// budgetPerByte leaves room for writers that share names and shapes.
	budgetPerByte = 8
	// visitCost is the price of a table or string, besides its content.
	visitCost = 32
)

// walker reads a flatbuffer that may be corrupt. The library's Table trusts
// every offset and panics, so only its scalar getters are used. After the
// first error, all fields read as absent.
type walker struct {
	data   []byte
	budget int64
	err    error
}

func newWalker(data []byte) *walker {
	return &walker{data: data, budget: budgetPerByte * min(int64(len(data)), math.MaxInt32)}
}

func corruptf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", archive.ErrCorrupt, fmt.Sprintf(format, args...))
}

func (w *walker) fail(err error) {
	if w.err == nil {
		w.err = err
	}
}

func (w *walker) spend(cost int) {
	if w.budget -= int64(cost); w.budget < 0 && w.err == nil {
		w.err = corruptf("shared tables repeat the graph far beyond the file's %d bytes", len(w.data))
	}
}

// span returns size bytes of the file, or nil after an error.
func (w *walker) span(at, size int64) []byte {
	if w.err == nil && (at < 0 || size < 0 || size > int64(len(w.data))-at) {
		w.err = corruptf("%d bytes at offset %d lie outside the file's %d", uint64(size), uint64(at), len(w.data))
	}
	if w.err != nil {
		return nil
	}
	return w.data[at : at+size : at+size]
}

func (w *walker) uint32At(at int64) uint32 {
	if b := w.span(at, 4); b != nil {
		return flatbuffers.GetUint32(b)
	}
	return 0
}

// follow returns where the offset stored at a position points.
func (w *walker) follow(at int64) int64 { return at + int64(w.uint32At(at)) }

// vectorAt follows an offset to a vector, and returns where its elements start, and their bytes.
func (w *walker) vectorAt(at, width int64) (int64, []byte) {
	at = w.follow(at)
	return at + 4, w.span(at+4, width*int64(w.uint32At(at)))
}

func (w *walker) stringAt(at int64) string {
	_, text := w.vectorAt(at, 1)
	w.spend(visitCost + len(text))
	return string(text)
}

// tableAt follows an offset to a table.
func (w *walker) tableAt(at int64) table {
	w.spend(visitCost)
	t := table{w: w, at: w.follow(at)}
	vtable := t.at - int64(int32(w.uint32At(t.at)))
	if head := w.span(vtable, flatbuffers.VtableMetadataFields*2); head != nil {
		size := int(flatbuffers.GetVOffsetT(head))
		if size < len(head) {
			w.fail(corruptf("the field list at offset %d claims %d bytes", vtable, size))
		}
		t.offsets = w.span(vtable+int64(len(head)), int64(size-len(head)))
	}
	return t
}

type table struct {
	w       *walker
	at      int64
	offsets []byte // of each field from at, or 0 for an absent one
}

// find returns the position of a field, if it is present.
func (t table) find(field int) (int64, bool) {
	if t.w.err != nil || 2*field+2 > len(t.offsets) {
		return 0, false
	}
	offset := flatbuffers.GetVOffsetT(t.offsets[2*field:])
	return t.at + int64(offset), offset != 0
}

func (t table) has(field int) bool {
	_, ok := t.find(field)
	return ok
}

// scalar returns an unsigned field of the given width in bytes, or absent.
func (t table) scalar(field int, width int64, absent uint64) uint64 {
	at, ok := t.find(field)
	if !ok {
		return absent
	}
	var wide [8]byte
	copy(wide[:], t.w.span(at, width))
	return flatbuffers.GetUint64(wide[:])
}

func (t table) uint32(field int) uint32 { return uint32(t.scalar(field, 4, 0)) }

func (t table) string(field int) string {
	if at, ok := t.find(field); ok {
		return t.w.stringAt(at)
	}
	return ""
}

// vector returns the bytes of a vector whose elements have the given width.
func (t table) vector(field int, width int64) (elements []byte) {
	if at, ok := t.find(field); ok {
		_, elements = t.w.vectorAt(at, width)
	}
	return elements
}

// each yields what read finds behind every offset in a vector field.
func each[T table | string](t table, field int, read func(at int64) T) iter.Seq[T] {
	return func(yield func(T) bool) {
		at, ok := t.find(field)
		if !ok {
			return
		}
		start, offsets := t.w.vectorAt(at, 4)
		for i := 0; i < len(offsets); i += 4 {
			if element := read(start + int64(i)); t.w.err != nil || !yield(element) {
				return
			}
		}
	}
}

func (t table) tables(field int) iter.Seq[table]   { return each(t, field, t.w.tableAt) }
func (t table) strings(field int) iter.Seq[string] { return each(t, field, t.w.stringAt) }
