package npy

import (
	"archive/zip"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/formats/internal/container"
)

// Encode writes the one item of c as a .npy file, little-endian and in C
// order. The format has no place for the item's name or for metadata.
func Encode(w io.Writer, c archive.Contents) error {
	if len(c.Items) != 1 {
		return fmt.Errorf("%w: a .npy file holds one array, not %d: use .npz", archive.ErrUnsupported, len(c.Items))
	}
	if err := container.Check(c, Supports); err != nil {
		return err
	}
	return writeArray(w, c.Items[0])
}

// Write is [Encode] to a file, which appears whole or not at all.
func Write(ctx context.Context, path string, c archive.Contents) error {
	return container.WriteFile(ctx, path, c, Encode)
}

// EncodeNPZ writes c as an uncompressed .npz archive, as numpy.savez does, with
// each array's elements aligned to 64 bytes. The format has no place for metadata.
func EncodeNPZ(w io.Writer, c archive.Contents) error {
	if err := container.Check(c, Supports); err != nil {
		return err
	}
	if err := checkNames(c.Items); err != nil {
		return err
	}
	out := &counter{w: w}
	z := zip.NewWriter(out)
	var next int64 // where the next member will start
	for _, item := range c.Items {
		member, err := z.CreateHeader(alignedMember(item.Name+memberSuffix, next))
		if err != nil {
			return err
		}
		body := &counter{w: member}
		if err := writeArray(body, item); err != nil {
			return err
		}
		if err := z.Flush(); err != nil {
			return err
		}
		next = out.n + descriptorSize(body.n)
	}
	return z.Close()
}

// WriteNPZ is [EncodeNPZ] to a file, which appears whole or not at all.
func WriteNPZ(ctx context.Context, path string, c archive.Contents) error {
	return container.WriteFile(ctx, path, c, EncodeNPZ)
}

func writeArray(w io.Writer, item archive.Item) error {
	if _, err := w.Write(encodeHeader(descrOf(item.DType), item.Shape)); err != nil {
		return err
	}
	return container.WriteElements(w, item, binary.LittleEndian)
}

// checkNames refuses the names that NumPy or an unzip tool would take for something else.
func checkNames(items []archive.Item) error {
	members := make(map[string]bool, len(items))
	for _, item := range items {
		members[item.Name+memberSuffix] = true
	}
	for _, item := range items {
		var reason string
		switch name := item.Name + memberSuffix; {
		case len(name) > math.MaxUint16:
			reason = "it is too long"
		case strings.ContainsRune(name, 0):
			reason = "NumPy would cut it at the NUL"
		case slices.Contains(strings.FieldsFunc(name, func(r rune) bool { return r == '/' || r == '\\' }), ".."):
			reason = "unpacked, it would leave the folder"
		case members[item.Name]:
			reason = "NumPy would give the array of that name without " + memberSuffix
		default:
			continue
		}
		return fmt.Errorf("%w: the name %.80q in a .npz file: %s", archive.ErrUnsupported, item.Name, reason)
	}
	return nil
}

// alignedMember returns the header of a member at offset, padded so that its content is aligned.
func alignedMember(name string, offset int64) *zip.FileHeader {
	const (
		fixedSize     = 30     // of a local header
		timestampSize = 9      // the extra field that archive/zip adds for Modified
		paddingTag    = 0xD935 // the extra field of Android's zipalign: the alignment, then zeros
		paddingSize   = 6      // of that field, without the zeros
	)
	zeros := padding(offset + int64(fixedSize+len(name)+timestampSize+paddingSize))
	extra := make([]byte, paddingSize+zeros)
	binary.LittleEndian.PutUint16(extra, paddingTag)
	binary.LittleEndian.PutUint16(extra[2:], uint16(len(extra)-4))
	binary.LittleEndian.PutUint16(extra[4:], alignment)
	// A fixed date, so that equal contents give equal files.
	return &zip.FileHeader{Name: name, Method: zip.Store, Extra: extra, Modified: time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC)}
}

// descriptorSize returns the length of the record that follows a member of size bytes.
func descriptorSize(size int64) int64 {
	if size >= math.MaxUint32 {
		return 24 // zip64
	}
	return 16
}

// counter counts the bytes that pass through it.
type counter struct {
	w io.Writer
	n int64
}

func (c *counter) Write(p []byte) (int, error) {
	n, err := c.w.Write(p)
	c.n += int64(n)
	return n, err
}
