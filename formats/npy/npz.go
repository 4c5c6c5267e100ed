package npy

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"strings"
	"sync/atomic"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/internal/decoded"
	"github.com/tensorbuf/tensorbuf/tensor"
)

const (
	zipMagic     = "PK"
	zipEncrypted = 1 // a bit of a member's flags
	memberSuffix = ".npy"
	// maxInflation is deflate's best: 258 bytes from two bits.
	maxInflation = 1032
	// trustedInflation bounds the size of an allocation, as a multiple of the bytes that are known to
	// exist.
	trustedInflation = 8
)

// listNPZ lists the members of an archive. It reads only their headers.
func listNPZ(file []byte, void dtype.DType) ([]array, error) {
	z, err := zip.NewReader(bytes.NewReader(file), int64(len(file)))
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // names are never used as paths
		return nil, corrupt("the archive is damaged or cut short: %w", err)
	}
	arrays := make([]array, 0, len(z.File))
	room, largest := uint64(len(file)), largestInflated(z.File)
	for _, member := range z.File {
		if strings.HasSuffix(member.Name, "/") && member.UncompressedSize64 == 0 {
			continue // a folder
		}
		// Members that share bytes would multiply the work that a small file asks for.
		if member.CompressedSize64 > room {
			return nil, corrupt("the members up to %q claim more than the file's %d bytes", member.Name, len(file))
		}
		room -= member.CompressedSize64
		a, err := readMember(file, member, void, largest)
		if err != nil {
			return nil, fmt.Errorf("member %q: %w", member.Name, err)
		}
		a.Name = strings.TrimSuffix(member.Name, memberSuffix)
		arrays = append(arrays, a)
	}
	return arrays, nil
}

func largestInflated(members []*zip.File) int {
	var largest uint64
	for _, member := range members {
		if member.Method == zip.Deflate {
			largest = max(largest, member.UncompressedSize64)
		}
	}
	return int(min(largest, math.MaxInt))
}

func readMember(file []byte, member *zip.File, void dtype.DType, largest int) (array, error) {
	offset, err := member.DataOffset()
	if err != nil {
		return array{}, corrupt("%w", err)
	}
	packed, size := member.CompressedSize64, member.UncompressedSize64
	switch {
	case offset < 0 || uint64(offset) > uint64(len(file))-packed:
		return array{}, corrupt("%d bytes at offset %d pass the end of the file, at %d", packed, offset, len(file))
	case member.Flags&zipEncrypted != 0:
		return foreign("encrypted member", packed), nil
	case member.Method != zip.Store && member.Method != zip.Deflate:
		return foreign(fmt.Sprintf("zip method %d", member.Method), packed), nil
	case member.Method == zip.Store && size != packed, size > packed*maxInflation:
		return array{}, corrupt("%d bytes in the archive cannot hold the %d that it declares", packed, size)
	}

	r, err := member.Open()
	if err != nil {
		return array{}, corrupt("%w", err)
	}
	defer r.Close()
	a, err := readArray(r, int64(size), void)
	switch {
	case errors.Is(err, errNoMagic) && !isArrayName(member.Name):
		return foreign("not an array", size), nil
	case err != nil:
		return array{}, err
	case a.Size != int64(size)-int64(a.start):
		return array{}, corrupt("a %q array of shape %v takes %d bytes, but %d follow its header",
			a.Type, a.Shape, a.Size, int64(size)-int64(a.start))
	}
	if a.private = member.Method == zip.Deflate; a.private {
		a.fetch = func() ([]byte, error) { return inflate(member, a.start, largest) }
	} else {
		a.fetch = checkOnce(file[offset:][:size], a.start, member.CRC32)
	}
	return a, nil
}

// isArrayName reports whether a member must hold an array. Zipping x.npy on macOS adds an __MACOSX/._x.npy that does not.
func isArrayName(name string) bool {
	return strings.HasSuffix(name, memberSuffix) && !strings.HasPrefix(name, "__MACOSX/")
}

// foreign returns the entry of a member that cannot be read as an array.
func foreign(kind string, size uint64) array {
	return array{Type: kind, Size: int64(size)}
}

// checkOnce returns the fetch of a stored member, which verifies its checksum on first use.
func checkOnce(member []byte, start int, want uint32) func() ([]byte, error) {
	var verified atomic.Bool
	return func() ([]byte, error) {
		if !verified.Load() {
			if got := crc32.ChecksumIEEE(member); got != want {
				return nil, corrupt("the checksum is %08x, but the archive declares %08x", got, want)
			}
			verified.Store(true)
		}
		return member[start:], nil
	}
}

// inflate returns a compressed member's bytes from start on, in one
// allocation. No member of its archive inflates to more than largest.
func inflate(member *zip.File, start, largest int) ([]byte, error) {
	size := member.UncompressedSize64 - uint64(start)
	if size > math.MaxInt {
		return nil, fmt.Errorf("%w: %d bytes", tensor.ErrTooLarge, size)
	}
	// The stated size may be false. Before allocating for a member that claims a very high compression
	// ratio, inflate part of it and discard the bytes.
	if proof := size / trustedInflation; proof > member.CompressedSize64 {
		if err := readInflated(member, int64(start)+int64(proof), func(io.Reader) error { return nil }); err != nil {
			return nil, err
		}
	}
	data, err := decoded.ZeroedAmong(int(size), largest)
	if err != nil {
		return nil, err
	}
	return data, readInflated(member, int64(start), func(r io.Reader) error {
		if _, err := io.ReadFull(r, data); err != nil {
			return err
		}
		// Only at the end does the reader check the length and the checksum.
		_, err := io.Copy(io.Discard, r)
		return err
	})
}

// readInflated skips the first bytes of a compressed member, and passes the rest to read.
func readInflated(member *zip.File, skip int64, read func(io.Reader) error) error {
	r, err := member.Open()
	if err == nil {
		defer r.Close()
		if _, err = io.CopyN(io.Discard, r, skip); err == nil {
			err = read(r)
		}
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, zip.ErrFormat):
		return corrupt("the member inflates past the %d bytes that it declares", member.UncompressedSize64)
	case errors.Is(err, io.EOF):
		err = io.ErrUnexpectedEOF
	}
	return corrupt("inflating %d bytes: %w", member.UncompressedSize64, err)
}
