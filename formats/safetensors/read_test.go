package safetensors_test

import (
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/formats/safetensors"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func file(header, body string) []byte {
	return append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header+body...)
}

func entry(dt, shape, offsets string) string {
	return `{"dtype":"` + dt + `","shape":[` + shape + `],"data_offsets":[` + offsets + `]}`
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var oneByte = entry("U8", "1", "0,1")

// badFiles maps a part of each message to the file that causes it.
var badFiles = map[string][]byte{
	"too few":             {1, 0},
	"the limit":           []byte("\xff\xff\xff\xff\xff\xff\xff\xff{}"),
	"Git LFS":             []byte("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"),
	"in place of":         file("[]", ""),
	"text follows":        file("{} {}", ""),
	"max depth":           file(`{"a":{"x":`+strings.Repeat("[", 20000), ""),
	"UTF-8":               file("{\"\xff\":"+oneByte+"}", "x"),
	"two tensors":         file(`{"a":`+oneByte+`,"\u0061":`+entry("U8", "1", "1,2")+"}", "xy"),
	"field appears twice": file(`{"a":{"dtype":"I8",`+oneByte[1:]+"}", "x"),
	"is missing":          file(`{"a":{"dtype":"U8"}}`, ""),
	"not a size":          file(`{"a":`+entry("U8", "-1", "0,1")+"}", "x"),
	"more than 64":        file(`{"a":`+entry("U8", strings.Repeat("1,", 64)+"1", "0,1")+"}", "x"),
	"overflows":           file(`{"a":`+entry("U8", "4294967296,4294967296,0", "0,0")+"}", ""),
	"takes 8 bytes":       file(`{"a":`+entry("F32", "2", "0,4")+"}", "xxxx"),
	"inside a byte":       file(`{"a":`+entry("F4", "1", "0,1")+"}", "x"),
	"before its start":    file(`{"a":`+entry("U8", "1", "1,0")+"}", "x"),
	"starts at 1":         file(`{"a":`+entry("U8", "1", "1,2")+"}", "xy"),
	"starts at 0":         file(`{"a":`+oneByte+`,"b":`+oneByte+"}", "x"),
	"the tensors end":     file(`{"a":`+oneByte+"}", "xy"),
	"__metadata__":        file(`{"__metadata__":{"a":1}}`, ""),
	"no weight_map":       []byte(`{"model_type":"llama"}`),
	"leaves the model's":  []byte(`{"weight_map":{"a":"../a.safetensors"}}`),
}

func TestBadFiles(t *testing.T) {
	for want, data := range badFiles {
		if _, err := safetensors.Decode(data); !errors.Is(err, archive.ErrCorrupt) || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %.200v", want, err)
		}
	}
}

// oddFile is misaligned, out of order, and has an unknown type and an unknown field.
var oddFile = file(` {"__metadata__":null,"é\n":{"more":[{}],`+entry("I16", "2", "1,5")[1:]+
	`,"new":`+entry("F3", "2", "0,1")+`,"none":`+entry("F32", "2,0", "1,1")+"}", "?\x01\x00\xfe\xff")

func TestOddFile(t *testing.T) {
	f, err := safetensors.Decode(oddFile)
	must(t, err)
	if e := f.Entries()[1]; e.Name != "new" || e.DType.IsValid() || e.Type != "F3" || e.Size != 1 {
		t.Errorf("got %+v", e)
	}
	if _, err := f.Tensor("new"); !errors.Is(err, archive.ErrUnsupported) {
		t.Errorf("unknown type: %v", err)
	}
	if _, err := f.Tensor("other"); !errors.Is(err, archive.ErrNotFound) {
		t.Errorf("unknown name: %v", err)
	}
	if got, err := tensor.ToSlice[int](tensor.Must(f.Tensor("é\n"))); !slices.Equal(got, []int{1, -2}) {
		t.Errorf("got %v, %v", got, err)
	}
	for n := range oddFile {
		if _, err := safetensors.Decode(oddFile[:n]); !errors.Is(err, archive.ErrCorrupt) {
			t.Errorf("cut to %d bytes: %v", n, err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(oddFile)
	f.Add([]byte(`{"metadata":{"total_size":1,"a":"b"},"weight_map":{}}`))
	for _, data := range badFiles {
		f.Add(data[:min(len(data), 500)])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		opened, err := safetensors.Decode(data)
		if err != nil {
			return
		}
		defer opened.Close()
		for _, e := range opened.Entries() {
			x, err := opened.Tensor(e.Name)
			if !e.DType.IsValid() && errors.Is(err, archive.ErrUnsupported) {
				continue
			}
			must(t, err)
			if raw, err := x.AppendBytes(nil, binary.BigEndian); err != nil || int64(len(raw)) != e.Size {
				t.Fatalf("%+v gave %d bytes: %v", e, len(raw), err)
			}
		}
	})
}
