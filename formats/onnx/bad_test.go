package onnx_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/formats/onnx"
	"github.com/tensorbuf/tensorbuf/internal/onnx/onnxproto"
	"github.com/tensorbuf/tensorbuf/internal/onnx/onnxtype"
)

// The tests spell out onnx.proto's numbers, so as not to share a mistake with the reader.
type message = onnxproto.Message

func vector(name string, number onnxtype.Number) message {
	return onnxproto.Tensor(name, number, []int{1})
}
func byteTensor(name string, v byte) message { return vector(name, 2).Nested(9, message{v}) }
func modelOf(graph message) message          { return message{}.Number(1, 10).Nested(7, graph) }

func externalTensor(location, offset, length string) message {
	return vector("w", 2).Number(14, 1).Pairs(13, map[string]string{"location": location, "offset": offset, "length": length})
}

// readAll reads every value of every entry that has a dtype.
func readAll(data []byte) error {
	f, err := onnx.Decode(data)
	if err != nil {
		return err
	}
	for _, e := range f.Entries() {
		t, loadErr := f.Tensor(e.Name)
		if loadErr == nil {
			raw := must(t.AppendBytes(nil, binary.LittleEndian))
			if int64(len(raw)) != e.Size || t.DType() != e.DType || !slices.Equal(t.Shape(), e.Shape) {
				panic("a tensor differs from its entry")
			}
		} else if e.DType.IsValid() {
			err = loadErr
		}
	}
	return errors.Join(err, f.Close())
}

func corruptFiles() map[string]message {
	deep := message{}.Text(2, "g")
	for range 200 {
		deep = message{}.Nested(1, message{}.Nested(5, message{}.Nested(6, deep)))
	}
	return map[string]message{
		"empty":            {},
		"text":             message("hello, world\n"),
		"no graph":         message{}.Number(1, 10),
		"no type":          vector("w", 0),
		"short raw data":   vector("w", 1).Nested(9, message{1, 2, 3}),
		"long raw data":    vector("w", 2).Nested(9, message{1, 2}),
		"length lies":      vector("w", 1).Begin(9, 1<<40),
		"no data":          vector("w", 1),
		"negative axis":    onnxproto.Tensor("w", 1, []int{-1}),
		"size overflows":   onnxproto.Tensor("w", 1, []int{math.MaxInt, math.MaxInt}),
		"shape lies":       onnxproto.Tensor("w", 7, []int{1 << 27}).Number(7, 1),
		"too many numbers": vector("w", 6).Number(5, 1, 2),
		"too few numbers":  onnxproto.Tensor("w", 6, []int{2}).Number(5, 300),
		"number too wide":  vector("w", 10).Number(5, 1<<16),
		"number cut":       vector("w", 6).Nested(5, message{0x80}),
		"wrong wire type":  vector("w", 2).Number(9, 1),
		"no location":      externalTensor("", "", ""),
		"repeated name":    modelOf(message{}.Nested(5, byteTensor("w", 1)).Nested(5, byteTensor("w", 2))),
		"nested subgraphs": modelOf(deep),
		"nested groups":    bytes.Repeat([]byte{0x0B}, 1000),
	}
}

func TestCorruptFiles(t *testing.T) {
	for name, file := range corruptFiles() {
		wantError(t, name, readAll(file), archive.ErrCorrupt)
	}
	wantError(t, "rank", readAll(onnxproto.Tensor("w", 1, make([]int, 65))), archive.ErrUnsupported)
	wantError(t, "external data without a path", readAll(externalTensor("w.bin", "", "")), archive.ErrUnsupported)
}

func TestEveryCutIsNoticed(t *testing.T) {
	contents, _ := everyDType()
	contents.Items = contents.Items[:1]
	var model, lone bytes.Buffer
	check(t, errors.Join(onnx.Encode(&model, contents), onnx.EncodeTensor(&lone, contents)))
	for _, file := range [][]byte{model.Bytes(), lone.Bytes()} {
		check(t, readAll(file))
		for n := range file {
			wantError(t, "cut file", readAll(file[:n]), archive.ErrCorrupt)
		}
	}
}

func TestExternalData(t *testing.T) {
	root := t.TempDir()
	outside, path := filepath.Join(root, "w.bin"), filepath.Join(root, "model", "m.onnx")
	check(t, os.Mkdir(filepath.Dir(path), 0o700))
	check(t, os.WriteFile(outside, []byte{7, 8, 9}, 0o600))
	check(t, os.WriteFile(filepath.Join(root, "model", "w.bin"), []byte{7, 8, 9}, 0o600))
	for _, c := range []struct {
		location, offset, length string
		want                     float64 // 0 for an error
	}{
		{"w.bin", "", "1", 7}, {"./w.bin", "1", "1", 8}, {"w.bin", "2", "", 9},
		{"w.bin", "", "", 7}, {"w.bin", "1", "", 8}, {"w.bin", "1", "0", 8}, {"w.bin", "3", "", 0}, {"w.bin", "3", "0", 0},
		{"w.bin", "0", "2", 0}, {"w.bin", "3", "1", 0}, {"w.bin", "4", "", 0}, {"w.bin", "-1", "1", 0}, {"w.bin", "0", "x", 0},
		{"w.bin", "1", "18446744073709551615", 0}, {"missing", "0", "1", 0}, {"../w.bin", "0", "1", 0}, {outside, "0", "1", 0},
	} {
		check(t, os.WriteFile(path, modelOf(message{}.Nested(5, externalTensor(c.location, c.offset, c.length))), 0o600))
		got := 0.0
		f, err := onnx.Open(path)
		if err == nil {
			got = floats(must(f.Tensor("w")))[0]
			check(t, f.Close())
		}
		if got != c.want {
			t.Errorf("%v: got %v, error %v", c, got, err)
		}
	}
}

// FuzzDecode covers both parsers, since the contents choose between them.
func FuzzDecode(f *testing.F) {
	for _, file := range corruptFiles() {
		f.Add([]byte(file))
	}
	for number := range onnxtype.Number(27) {
		f.Add([]byte(vector("w", number).Number(5, 1)))
	}
	for _, attribute := range []message{
		message{}.Text(1, "value").Nested(5, byteTensor("", 1)),
		message{}.Text(1, "value_ints").Number(8, 1, -2),
		message{}.Text(1, "value_float").Nested(2, message{0, 0, 0, 0}),
		message{}.Text(1, "value_strings").Text(9, "a"),
		message{}.Text(1, "sparse_value").Nested(22, message{}.Nested(1, byteTensor("", 1))),
	} {
		graph := message{}.Nested(5, byteTensor("w", 1)).Nested(1, message{}.Text(2, "c").Text(4, "Constant").Nested(5, attribute))
		f.Add([]byte(modelOf(graph.Nested(1, message{}.Nested(5, message{}.Nested(6, graph))))))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := readAll(data); err != nil && !errors.Is(err, archive.ErrCorrupt) && !errors.Is(err, archive.ErrUnsupported) {
			t.Errorf("an error with no known cause: %v", err)
		}
	})
}
