package onnx_test

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/formats/onnx"
	"github.com/tensorbuf/tensorbuf/internal/testenv"
)

func peer(t *testing.T, stdin string, args ...string) []byte {
	t.Helper()
	if testing.Short() {
		t.Skip("runs Python")
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), testenv.Python(t), append([]string{filepath.Join("testdata", "peer.py")}, args...)...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, &stderr)
	}
	return out
}

// agreeWithPeer checks that we and the onnx package find the same in each file.
func agreeWithPeer(t *testing.T, paths []string) {
	t.Helper()
	var files map[string]struct {
		Metadata map[string]string
		Tensors  map[string]struct {
			Type, Hex string
			Shape     []int
		}
	}
	check(t, json.Unmarshal(peer(t, strings.Join(paths, "\n"), "read"), &files))
	for _, path := range paths {
		f, want := open(t, path), files[path]
		if len(f.Entries()) != len(want.Tensors) || !maps.Equal(f.Metadata(), want.Metadata) {
			t.Errorf("%s: got %v and %v, want %v", path, f.Entries(), f.Metadata(), want)
		}
		for _, e := range f.Entries() {
			var data []byte
			if e.Type != "STRING" {
				data = must(must(f.Tensor(e.Name)).AppendBytes(nil, binary.LittleEndian))
			}
			if w := want.Tensors[e.Name]; e.Type != w.Type || !slices.Equal(e.Shape, w.Shape) || hex.EncodeToString(data) != w.Hex {
				t.Errorf("%s: got %v with %x, want %v", path, e, data, w)
			}
		}
		check(t, f.Close())
	}
}

func TestWeReadWhatONNXWrites(t *testing.T) {
	folder := t.TempDir()
	peer(t, "", "write", folder)
	paths := filesUnder(t, folder)
	if want := 25*3*2 + 5; len(paths) != want {
		t.Fatalf("%d files, want %d", len(paths), want)
	}
	agreeWithPeer(t, paths)
}

func TestONNXReadsWhatWeWrite(t *testing.T) {
	folder := t.TempDir()
	contents, tensors := everyDType()
	check(t, onnx.Write(t.Context(), filepath.Join(folder, "inline.onnx"), contents))
	check(t, onnx.WriteWithLimit(t.Context(), filepath.Join(folder, "external.onnx"), contents, 0))
	for i, item := range contents.Items {
		one := archive.Contents{Items: []archive.Item{item}, Metadata: contents.Metadata}
		check(t, onnx.WriteTensor(t.Context(), filepath.Join(folder, fmt.Sprint(i, ".pb")), one))
	}
	paths := filesUnder(t, folder)
	for _, path := range paths {
		f := open(t, path)
		if filepath.Ext(path) == ".onnx" && len(f.Entries()) != len(tensors) || !maps.Equal(f.Metadata(), contents.Metadata) {
			t.Errorf("%s: %d entries and metadata %v", path, len(f.Entries()), f.Metadata())
		}
		for _, e := range f.Entries() {
			identical(t, path, must(f.Tensor(e.Name)), tensors[e.Name])
		}
	}
	agreeWithPeer(t, paths)
}

func TestCorpus(t *testing.T) {
	corpus := testenv.Corpus(t)
	paths := filesUnder(t, filepath.Join(corpus, "onnx"), filepath.Join(corpus, "mnist"))
	if len(paths) < 600 {
		t.Fatalf("only %d files", len(paths))
	}
	agreeWithPeer(t, paths)
}
