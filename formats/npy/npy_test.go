package npy_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/formats/npy"
	"github.com/tensorbuf/tensorbuf/internal/testenv"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func values(t *tensor.Tensor) []float64 { return must(tensor.ToSlice[float64](t)) }

func contents(items ...archive.Item) archive.Contents { return archive.Contents{Items: items} }

// withHeader returns a version 2 file.
func withHeader(header, data string) []byte {
	return append(binary.LittleEndian.AppendUint32([]byte("\x93NUMPY\x02\x00"), uint32(len(header))), header+data...)
}

func arrayFile(descr, shape, data string) []byte {
	return withHeader("{'descr': "+descr+", 'fortran_order': False, 'shape': "+shape+", }\n", data)
}

func TestHeadersOfOtherWriters(t *testing.T) {
	for _, header := range []string{
		`{"shape":(2,),"fortran_order":True,"descr":"<i2"}`,
		"{u'descr': u'<i2', u'fortran_order': False, u'shape': (2L,)}  \n",
		" { 'descr' : '=i2' ,\n\t'fortran_order' : False , 'shape' : ( 2 , ) , }\r\n",
		"{'descr': 'i2', 'fortran_order': False, 'shape': (2,)}",
	} {
		got := values(must(must(npy.Decode(withHeader(header, "\x01\x00\xfe\xff"))).Tensor("arr_0")))
		if !slices.Equal(got, []float64{1, -2}) {
			t.Errorf("%q: got %v", header, got)
		}
	}
}

func TestSuccessiveArrays(t *testing.T) {
	f := must(npy.Decode(slices.Concat(arrayFile("'<U2'", "()", "a\x00\x00\x00b\x00\x00\x00"), arrayFile("'|u1'", "(2,)", "\x03\x04"))))
	if got := values(must(f.Tensor("arr_1"))); len(f.Entries()) != 2 || !slices.Equal(got, []float64{3, 4}) {
		t.Errorf("got %v in %v", got, f.Entries())
	}
}

func TestVoid(t *testing.T) {
	for _, c := range []struct {
		descr, data string
		named       dtype.DType
		want        float64
		err         error
	}{
		{descr: "'<V2'", data: "\xc0\x3f", named: dtype.BF16, want: 1.5},
		{descr: "'|V2'", data: "\xc0\x3f", named: dtype.BF16, want: 1.5},
		{descr: "'>V2'", data: "\x3f\xc0", named: dtype.BF16, want: 1.5},
		{descr: "'<f2'", data: "\x00\x3c", named: dtype.BF16, want: 1},
		{descr: "'<f1'", data: "\x3c", named: dtype.F8E5M2, want: 1},
		{descr: "'<V1'", data: "\xfe", named: dtype.I4, want: -2},
		{descr: "'<V1'", data: "\x12", named: dtype.F4E2M1, err: archive.ErrCorrupt},
		{descr: "'<V2'", data: "\xc0\x3f", err: archive.ErrAmbiguous},
		{descr: "'<f1'", data: "\x3c", err: archive.ErrAmbiguous},
		{descr: "'<V2'", data: "\xc0\x3f", named: dtype.F8E4M3FN, err: archive.ErrAmbiguous},
		{descr: "'|O'", data: "a pickle", named: dtype.U64, err: archive.ErrUnsupported},
	} {
		got, err := must(npy.Decode(arrayFile(c.descr, "()", c.data), npy.WithDType(c.named))).Tensor("arr_0")
		if !errors.Is(err, c.err) || err == nil && values(got)[0] != c.want {
			t.Errorf("%+v: got %v, %v", c, got, err)
		}
	}
}

func TestStoredMembersAreAlignedViews(t *testing.T) {
	var c archive.Contents
	for n := 1; n <= 70; n++ {
		c.Items = append(c.Items, archive.NewItem(strings.Repeat("x", n), must(tensor.Full(dtype.U8, uint8(128+n), 7*n))))
	}
	var out bytes.Buffer
	check(t, npy.EncodeNPZ(&out, c))
	file := out.Bytes()
	f := must(npy.Decode(file))
	for _, entry := range f.Entries() {
		data := must(must(f.Tensor(entry.Name)).Bytes())
		if offset := bytes.Index(file, append([]byte("\n"), data[0], data[1])) + 1; offset%64 != 0 || &file[offset] != &data[0] {
			t.Errorf("%s is at %d, or is a copy", entry.Name, offset)
		}
	}
}

func TestFortranOrderIsAView(t *testing.T) {
	file := withHeader("{'descr': '|u1', 'fortran_order': True, 'shape': (2, 3)}", "\x00\x01\x02\x03\x04\x05")
	f := must(npy.Decode(file))
	got := must(f.Tensor("arr_0"))
	file[len(file)-1] = 9
	if !slices.Equal(values(got), []float64{0, 2, 4, 1, 3, 9}) || !got.ReadOnly() {
		t.Errorf("got %v", got)
	}
	check(t, f.Close())
	if _, err := got.Clone(); !errors.Is(err, tensor.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}

func TestWriteRefuses(t *testing.T) {
	one, folder := must(tensor.Ones(dtype.F32)), t.TempDir()
	item := func(name string) archive.Item { return archive.NewItem(name, one) }
	path, bf16 := filepath.Join(folder, "out"), archive.CastItem("a", one, dtype.BF16)
	for name, err := range map[string]error{
		"no array":     npy.Write(t.Context(), path, contents()),
		"two arrays":   npy.Write(t.Context(), path, contents(item("a"), item("b"))),
		"BF16":         npy.Write(t.Context(), path, contents(bf16)),
		"BF16 in .npz": npy.WriteNPZ(t.Context(), path, contents(bf16)),
		"NUL":          npy.WriteNPZ(t.Context(), path, contents(item("a\x00b"))),
		"parent":       npy.WriteNPZ(t.Context(), path, contents(item("../a"))),
		"long name":    npy.WriteNPZ(t.Context(), path, contents(item(strings.Repeat("a", 1<<16)))),
		"shadowed":     npy.WriteNPZ(t.Context(), path, contents(item("a.npy"), item("a"))),
	} {
		if !errors.Is(err, archive.ErrUnsupported) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if left := must(os.ReadDir(folder)); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

// TestCorpus needs no Python: the values are those that the files' authors saved.
func TestCorpus(t *testing.T) {
	root := filepath.Join(testenv.Corpus(t), "npy")
	known := map[string][]float64{
		"data_*_2x3_corder.npy": {0, 1, 2, 3, 4, 5},
		"data_*_2x3_forder.npy": {0, 2, 4, 1, 3, 5},
		"data_*_6x1_?order.npy": {0, 1, 2, 3, 4, 5},
		"data_*_scalar_*.npy":   {42},
		"data_*_1x1_*.npy":      {42},
		"nans_inf.npy":          {math.NaN(), math.Inf(-1), 0, math.Inf(1)},
		"*python?.npy":          {1, 1},
	}
	matched := map[string]bool{}
	check(t, filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		f := must(npy.Open(path))
		for _, entry := range f.Entries() {
			got, err := f.Tensor(entry.Name)
			if entry.DType.IsValid() != (err == nil) || err != nil && !strings.Contains(err.Error(), entry.Type) {
				t.Errorf("%s %v: %v", path, entry, err)
			}
			for pattern, want := range known {
				if must(filepath.Match(pattern, d.Name())) {
					if matched[pattern] = true; !sameValues(values(got), want) {
						t.Errorf("%s: got %v, want %v", path, got, want)
					}
				}
			}
		}
		return f.Close()
	}))
	if len(matched) != len(known) {
		t.Errorf("found only %v", matched)
	}
}
