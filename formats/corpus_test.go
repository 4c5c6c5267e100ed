package formats_test

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/internal/testenv"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// described is one tensor, as testdata/corpus.py prints it.
type described struct {
	Name   string
	DType  dtype.DType // invalid, with no digest, if it has none here
	Shape  []int
	SHA256 string
}

func digest(t *testing.T, x *tensor.Tensor) string {
	t.Helper()
	if x.DType().BitSize() < 8 {
		x = tensor.Must(x.Cast(dtype.F32))
	}
	data, err := x.AppendBytes(nil, binary.LittleEndian)
	must(t, err)
	return fmt.Sprintf("%x", sha256.Sum256(data))
}

func describe(t *testing.T, path string) []described {
	t.Helper()
	f, err := formats.Open(path)
	must(t, err)
	defer f.Close()
	var all []described
	for _, e := range f.Entries() {
		d := described{Name: e.Name, DType: e.DType, Shape: e.Shape}
		x, err := f.Tensor(e.Name)
		if e.DType.IsValid() {
			must(t, err)
			d.Shape, d.SHA256 = x.Shape(), digest(t, x)
		} else if !errors.Is(err, archive.ErrUnsupported) || !strings.Contains(err.Error(), strconv.Quote(e.Name)) {
			t.Errorf("%s: the error for unsupported %q is %v", path, e.Name, err)
		}
		all = append(all, d)
	}
	return all
}

// tensorFiles lists all of the corpus but its notes, raw files and external data,
// and the formats that have no reader here.
func tensorFiles(t *testing.T) (paths []string) {
	skipped := []string{".md", ".tsv", ".f16", ".bin", ".gguf", ".pt", ".pte"}
	must(t, filepath.WalkDir(testenv.Corpus(t), func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() && !slices.Contains(skipped, filepath.Ext(path)) {
			paths = append(paths, path)
		}
		return err
	}))
	if len(paths) == 0 {
		t.Fatal("the corpus is empty")
	}
	return paths
}

// TOSA has no Python peer, so its values are checked in its own package.
func TestCorpusAgreesWithPython(t *testing.T) {
	paths := tensorFiles(t)
	peer := exec.Command(testenv.Python(t), "-I", "testdata/corpus.py")
	peer.Stdin, peer.Stderr = strings.NewReader(strings.Join(paths, "\n")), os.Stderr
	out, err := peer.Output()
	must(t, err)
	var expected map[string][]described
	must(t, json.Unmarshal(out, &expected))
	for _, path := range paths {
		got, want := describe(t, path), expected[path]
		if filepath.Ext(path) == ".tosa" {
			continue
		}
		if len(got) != len(want) {
			t.Errorf("%s: got %v, want %v", path, got, want)
		}
		for _, w := range want {
			if !slices.ContainsFunc(got, func(g described) bool {
				return (w.Name == "" || g.Name == w.Name) && g.DType == w.DType && slices.Equal(g.Shape, w.Shape) && g.SHA256 == w.SHA256
			}) {
				t.Errorf("%s: %v is not in %v", path, w, got)
			}
		}
	}
}

func TestCorpusOpensByContentAlone(t *testing.T) {
	for _, path := range tensorFiles(t) {
		named := describe(t, path)
		if len(named) == 0 || filepath.Ext(path) == ".json" {
			continue
		}
		data, err := os.ReadFile(path)
		must(t, err)
		f, err := formats.Decode(data)
		if err != nil || len(f.Entries()) != len(named) {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestCorpusRawFile(t *testing.T) {
	folder := filepath.Join(testenv.Corpus(t), "raw")
	f, err := formats.Open(filepath.Join(folder, "fc1_32x11616.f16"), formats.WithRaw(dtype.F16, []int{32, -1}))
	must(t, err)
	defer f.Close()
	digests, err := os.ReadFile(filepath.Join(folder, "expected.tsv"))
	must(t, err)
	got := digest(t, tensor.Must(tensor.Must(f.Tensor("fc1_32x11616")).Cast(dtype.F32)))
	if !strings.Contains(string(digests), "as stored\tF32\t"+got) {
		t.Errorf("PyTorch's digest is not %s", got)
	}
}
