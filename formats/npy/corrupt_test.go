package npy_test

import (
	"archive/zip"
	"bytes"
	"compress/flate"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/formats/npy"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// member is a part of an archive. Its lie, if it has one, changes what the archive declares.
type member struct {
	name   string
	method uint16
	data   []byte
	lie    func(*zip.FileHeader)
}

func zipOf(members ...member) []byte {
	var out bytes.Buffer
	z := zip.NewWriter(&out)
	for _, m := range members {
		packed := m.data
		if m.method == zip.Deflate {
			var b bytes.Buffer
			w := must(flate.NewWriter(&b, flate.BestSpeed))
			must(w.Write(m.data))
			must(0, w.Close())
			packed = b.Bytes()
		}
		h := &zip.FileHeader{
			Name: m.name, Method: m.method, CRC32: crc32.ChecksumIEEE(m.data),
			CompressedSize64: uint64(len(packed)), UncompressedSize64: uint64(len(m.data)),
		}
		if m.lie != nil {
			m.lie(h)
		}
		must(must(z.CreateRaw(h)).Write(packed))
	}
	must(0, z.Close())
	return out.Bytes()
}

// readAll opens a file and loads every entry.
func readAll(file []byte) error {
	f, err := npy.Decode(file)
	if err != nil {
		return err
	}
	for _, entry := range f.Entries() {
		if _, err := f.Tensor(entry.Name); err != nil {
			return err
		}
	}
	return f.Close()
}

type badFile struct {
	message string
	file    []byte
}

func badFiles() []badFile {
	good := arrayFile("'>i2'", "(2,)", "abcd")
	declare := func(size int) func(*zip.FileHeader) {
		return func(h *zip.FileHeader) { h.UncompressedSize64 = uint64(size) }
	}
	wrongSum := func(h *zip.FileHeader) { h.CRC32++ }
	noise := make([]byte, 1<<16)
	must(rand.NewChaCha8([32]byte{}).Read(noise))
	huge, modest := arrayFile("'|u1'", "(60000000,)", ""), arrayFile("'|u1'", "(100000,)", "")
	return []badFile{
		{"not a NumPy array", []byte("1.0, 2.0, 3.0\n")},
		{"Git LFS", []byte("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n")},
		{"past the limit", []byte("\x93NUMPY\x02\x00\xff\xff\xff\xff")},
		{"only 4 bytes follow", arrayFile("'<f8'", "(1000000000,)", "abcd")},
		{"only 4 bytes follow", arrayFile("'<U9'", "()", "abcd")},
		{"2 bytes follow", arrayFile("'<i2'", "(1,)", "abcd")},
		{"bad shape", arrayFile("'<f8'", "(0, 2000000000, 2000000000, 2000000000)", "")},
		{"size of an axis", arrayFile("'<f8'", "(-1,)", "")},
		{"size of an axis", arrayFile("'<f8'", "(99999999999999999999,)", "")},
		{"at most 64 axes", arrayFile("'|u1'", "("+strings.Repeat("1,", 65)+")", "a")},
		{"nesting", arrayFile(strings.Repeat("[", 100_000), "()", "")},
		{"each key once", arrayFile("'<f8', 'descr': '<i8'", "(0,)", "")},
		{"no key but", arrayFile("'<f8', 'strides': (8,)", "(0,)", "")},
		{"fortran_order and shape", withHeader("{'descr': '|u1'}", "a")},
		{"a string", withHeader("{'descr\\", "")},
		{"inflates past", zipOf(member{"a.npy", zip.Deflate, append(modest, make([]byte, 1<<23)...), declare(len(modest) + 100_000)})},
		{"unexpected EOF", zipOf(member{"a.npy", zip.Deflate, slices.Concat(huge, noise), declare(len(huge) + 60_000_000)})},
		{"cannot hold", zipOf(member{"a.npy", zip.Deflate, huge, declare(len(huge) + 60_000_000)})},
		{"cannot hold", zipOf(member{"a.npy", zip.Store, good, declare(1000)})},
		{"claim more", zipOf(member{"a.npy", zip.Store, good, func(h *zip.FileHeader) { h.CompressedSize64 = 1 << 40 }})},
		{"checksum", zipOf(member{"a.npy", zip.Store, good, wrongSum})},
		{"checksum", zipOf(member{"a.npy", zip.Deflate, good, wrongSum})},
		{"but 5 follow", zipOf(member{"a.npy", zip.Store, append(good, 0), nil})},
		{"not a NumPy array", zipOf(member{"a.npy", zip.Store, good[1:], nil})},
		{"two tensors", zipOf(member{"a.npy", zip.Store, good, nil}, member{"a", zip.Store, good, nil})},
	}
}

func TestBadFiles(t *testing.T) {
	for _, c := range badFiles() {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := readAll(c.file)
		runtime.ReadMemStats(&after)
		if !errors.Is(err, archive.ErrCorrupt) || !strings.Contains(err.Error(), c.message) {
			t.Errorf("got %v, want %q", err, c.message)
		}
		if used := after.TotalAlloc - before.TotalAlloc; used > 2<<20 {
			t.Errorf("%s: allocated %d bytes", c.message, used)
		}
	}
}

func goodFiles() [][]byte {
	a := arrayFile("'>i2'", "(2, 1)", "abcd")
	b := withHeader("{'descr': '<f2', 'fortran_order': True, 'shape': (2L, 2L)}", "abcdefgh")
	return [][]byte{a, b, zipOf(member{"a.npy", zip.Store, a, nil}, member{"b.npy", zip.Deflate, b, nil})}
}

func TestEveryTruncationFails(t *testing.T) {
	for _, file := range goodFiles() {
		check(t, readAll(file))
		for n := range file {
			if err := readAll(file[:n]); !errors.Is(err, archive.ErrCorrupt) {
				t.Errorf("%d of %d bytes: got %v", n, len(file), err)
			}
		}
	}
}

func TestForeignMembersBlockNoOther(t *testing.T) {
	const bzip2 = 12
	good := arrayFile("'|u1'", "()", "\x07")
	f := must(npy.Decode(zipOf(
		member{name: "folder/"},
		member{name: "notes.txt", data: []byte("hi")},
		member{name: "__MACOSX/._good.npy", data: []byte("\x00\x05\x16\x07")},
		member{name: "bzip2.npy", method: bzip2, data: good},
		member{name: "secret.npy", data: good, lie: func(h *zip.FileHeader) { h.Flags = 1 }},
		member{name: "objects.npy", data: arrayFile("'|O'", "(3,)", "a pickle")},
		member{name: "good.npy", data: good},
	)))
	if got := values(must(f.Tensor("good"))); len(f.Entries()) != 6 || got[0] != 7 {
		t.Fatalf("got %v in %v", got, f.Entries())
	}
	for _, entry := range f.Entries()[:5] {
		if _, err := f.Tensor(entry.Name); !errors.Is(err, archive.ErrUnsupported) {
			t.Errorf("%s: got %v", entry.Name, err)
		}
	}
}

func fuzzFile(t *testing.T, file []byte, named uint8) {
	f, err := npy.Decode(file, npy.WithDType(dtype.DType(named)))
	if err != nil {
		return
	}
	defer f.Close()
	for _, entry := range f.Entries() {
		got, err := f.Tensor(entry.Name)
		if err != nil {
			continue
		}
		if got.DType() != entry.DType || !slices.Equal(got.Shape(), entry.Shape) {
			t.Fatalf("%v gave %v %v", entry, got.DType(), got.Shape())
		}
		must(got.AppendBytes(nil, binary.LittleEndian))
		if npy.Supports(entry.DType) {
			var out bytes.Buffer
			check(t, npy.Encode(&out, contents(archive.NewItem("a", got))))
			if again := must(must(npy.Decode(out.Bytes())).Tensor("arr_0")); !must(tensor.Identical(got, again)) {
				t.Fatalf("%v came back as %v", got, again)
			}
		}
	}
}

func seeds() [][]byte {
	files := append(goodFiles(), arrayFile("'<V1'", "(3,)", "\x01\x02\x03"), arrayFile("[('a', '<f4', (1,))]", "()", "abcd"))
	for _, bad := range badFiles() {
		if len(bad.file) < 1000 {
			files = append(files, bad.file)
		}
	}
	return files
}

func FuzzDecode(f *testing.F) {
	for _, file := range seeds() {
		f.Add(file, uint8(dtype.F6E2M3))
	}
	f.Fuzz(fuzzFile)
}
