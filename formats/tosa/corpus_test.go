package tosa

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/internal/testenv"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// No file of the corpus needs its schema named.
func TestCorpus(t *testing.T) {
	root := filepath.Join(testenv.Corpus(t), "tosa")
	rows := strings.Split(strings.TrimSpace(string(must(os.ReadFile("testdata/corpus.tsv")))), "\n")[1:]
	if paths := must(filepath.Glob(filepath.Join(root, "*", "*.tosa"))); len(paths) != len(rows) {
		t.Errorf("%d files, but %d digests", len(paths), len(rows))
	}
	for _, row := range rows {
		name, want, _ := strings.Cut(strings.TrimSpace(row), "\t")
		t.Run(name, func(t *testing.T) {
			f, err := Open(filepath.Join(root, name))
			if err != nil {
				t.Fatal(err)
			}
			defer f.Close()
			hash := sha256.New()
			for _, e := range f.Entries() {
				var bits []uint64
				for _, v := range must(tensor.ToSlice[float64](must(f.Tensor(e.Name)))) {
					bits = append(bits, math.Float64bits(v))
				}
				fmt.Fprintln(hash, e.Name, e.Type, e.Shape, bits)
			}
			if got := fmt.Sprintf("%d\t%x", len(f.Entries()), hash.Sum(nil)[:8]); got != want {
				t.Errorf("got %s, want %s: %v", got, want, f.Entries())
			}
		})
	}
}

func TestAGraphWithOperatorsIsNotReplaced(t *testing.T) {
	data := must(os.ReadFile(filepath.Join(testenv.Corpus(t), "tosa", "0.90", "test_add_1x4x4x4_f32.tf.tosa")))
	if n := Operators(must(Decode(data))); n != 1 {
		t.Errorf("a graph of one ADD has %d operators", n)
	}
	path := filepath.Join(t.TempDir(), "add.tosa")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := Write(t.Context(), path, archive.Contents{}); !errors.Is(err, archive.ErrUnsupported) {
		t.Errorf("got %v", err)
	}
}
