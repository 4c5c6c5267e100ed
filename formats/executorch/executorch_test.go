package executorch_test

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/formats/executorch"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func unhex(text string) []byte { return must(hex.DecodeString(strings.ReplaceAll(text, " ", ""))) }

func contents(items ...archive.Item) archive.Contents { return archive.Contents{Items: items} }

// vectors holds [[1, -2]] in each dtype, laid out by the rules of toByteArray.
var vectors = map[dtype.DType]string{
	dtype.U8:  "00 02 00000001 00000002 01 fe",
	dtype.I8:  "01 02 00000001 00000002 01 fe",
	dtype.I32: "03 02 00000001 00000002 00000001 fffffffe",
	dtype.I64: "04 02 00000001 00000002 0000000000000001 fffffffffffffffe",
	dtype.F16: "05 02 00000001 00000002 3c00 c000",
	dtype.F32: "06 02 00000001 00000002 3f800000 c0000000",
	dtype.F64: "07 02 00000001 00000002 3ff0000000000000 c000000000000000",
}

func TestEveryDType(t *testing.T) {
	source := must(tensor.FromSlice([]int8{1, -2}, 1, 2))
	for _, dt := range dtype.All() {
		want := must(source.Cast(dt))
		data, err := executorch.ToByteArray(want)
		path := filepath.Join(t.TempDir(), "tensor")
		writeErr := executorch.Write(t.Context(), path, contents(archive.CastItem("x", source, dt, dtype.NoSaturate)))
		vector, supported := vectors[dt]
		if !supported {
			if !errors.Is(err, archive.ErrUnsupported) || !errors.Is(writeErr, archive.ErrUnsupported) {
				t.Errorf("%v: got %v and %v", dt, err, writeErr)
			}
			continue
		}
		if err != nil || writeErr != nil || !bytes.Equal(data, unhex(vector)) {
			t.Fatalf("%v: got %x, %v, %v", dt, data, err, writeErr)
		}
		f := must(executorch.Open(path))
		mapped, copied := must(f.Tensor(executorch.Name)), must(executorch.FromByteArray(data))
		clear(data)
		if !must(tensor.Identical(mapped, want)) || !must(tensor.Identical(copied, want)) || copied.ReadOnly() {
			t.Errorf("%v: read %v and %v", dt, mapped, copied)
		}
		must(0, f.Close())
	}
}

func TestViewsMatchEncodingBinary(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		rows, columns := random.IntN(20), random.IntN(20)
		elements := make([]int32, rows*columns)
		want := must(binary.Append([]byte{3, 2}, binary.BigEndian, []int32{int32(columns), int32(rows)}))
		for i := range elements {
			value := random.Uint32()
			elements[i%rows*columns+i/rows] = int32(value)
			want = binary.BigEndian.AppendUint32(want, value)
		}
		view := must(must(tensor.FromSlice(elements, rows, columns)).Transpose(0, 1))
		var streamed bytes.Buffer
		must(0, executorch.Encode(&streamed, contents(archive.NewItem("x", view))))
		if !bytes.Equal(must(executorch.ToByteArray(view)), want) || !bytes.Equal(streamed.Bytes(), want) ||
			!must(tensor.Identical(must(executorch.FromByteArray(want)), view)) {
			t.Fatalf("%dx%d differs", rows, columns)
		}
	}
}

var badBytes = map[string]string{
	"trailing byte": "01 00 01 02",
	"unknown code":  "7f 00 01",
	"negative axis": "06 02 00000000 ffffffff",
	"false size":    "07 01 7fffffff 00",
	"overflow":      "07 03 7fffffff 7fffffff 7fffffff",
	"rank 65":       "01 41" + strings.Repeat("00000001", 65) + "00",
}

func TestBadBytes(t *testing.T) {
	refuse := func(name string, data []byte) {
		_, err := executorch.FromByteArray(data)
		if _, fileErr := executorch.Decode(data); !errors.Is(err, archive.ErrCorrupt) || !errors.Is(fileErr, archive.ErrCorrupt) {
			t.Errorf("%s, %x: got %v and %v", name, data, err, fileErr)
		}
	}
	for name, text := range badBytes {
		refuse(name, unhex(text))
	}
	whole := unhex(vectors[dtype.F32])
	for n := range whole {
		refuse("cut short", whole[:n])
	}
}

func TestCodeWithoutLayoutIsListed(t *testing.T) {
	f := must(executorch.Decode(unhex("0f 00 3f80")))
	if _, err := f.Tensor(executorch.Name); f.Entries()[0].Type != "BFLOAT16" || !errors.Is(err, archive.ErrUnsupported) {
		t.Errorf("got %v, %v", f.Entries(), err)
	}
}

func TestEncodeRefuses(t *testing.T) {
	one := must(tensor.Ones(dtype.F32))
	for name, c := range map[string]archive.Contents{
		"none":  contents(),
		"two":   contents(archive.NewItem("a", one), archive.NewItem("b", one)),
		"2 GiB": contents(archive.NewItem("a", must(one.BroadcastTo(1<<29)))),
	} {
		var out bytes.Buffer
		if err := executorch.Encode(&out, c); !errors.Is(err, archive.ErrUnsupported) || out.Len() > 0 {
			t.Errorf("%s: got %v after %d bytes", name, err, out.Len())
		}
	}
	if _, err := executorch.ToByteArray(nil); !errors.Is(err, tensor.ErrNil) {
		t.Errorf("nil: got %v", err)
	}
}

func FuzzDecode(f *testing.F) {
	for _, text := range vectors {
		f.Add(unhex(text))
	}
	for _, text := range badBytes {
		f.Add(unhex(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := executorch.Decode(data)
		if err != nil {
			return
		}
		defer file.Close()
		if !file.Entries()[0].DType.IsValid() {
			return
		}
		for _, got := range []*tensor.Tensor{must(file.Tensor(executorch.Name)), must(executorch.FromByteArray(data))} {
			if again := must(executorch.ToByteArray(got)); !bytes.Equal(again, data) {
				t.Fatalf("%x came back as %x", data, again)
			}
		}
	})
}
