package checkpoint

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func filled(name string, dt dtype.DType, value float64, shape ...int) archive.Item {
	return archive.NewItem(name, tensor.Must(tensor.Full(dt, value, shape...)))
}

func listed[T dtype.Element](name string, dt dtype.DType, values []T, shape ...int) archive.Item {
	return archive.CastItem(name, tensor.Must(tensor.FromSlice(values, shape...)), dt)
}

func text(name, content string) archive.Item { return listed(name, dtype.U8, []byte(content), -1) }

// noise returns seeded weights whose magnitude drifts, so that no two blocks have the same scale.
func noise(dt dtype.DType, shape ...int) *tensor.Tensor {
	random, values := rand.New(rand.NewPCG(1, uint64(shape[0]))), make([]float32, elementCount(shape))
	for i := range values {
		values[i] = (random.Float32() - 0.5) * float32(1+i/50%7+i/5000%11) / 64
	}
	return tensor.Must(tensor.Must(tensor.FromSlice(values, shape...)).Cast(dt))
}

func save(t *testing.T, path string, metadata map[string]string, items ...archive.Item) {
	t.Helper()
	if err := formats.Write(t.Context(), path, archive.Contents{Items: items, Metadata: metadata}); err != nil {
		t.Fatal(err)
	}
}

func put(t *testing.T, path, content string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
		t.Fatal(err)
	}
}

func contentOf(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func opened(t *testing.T, path string, opts ...Option) *Model {
	t.Helper()
	m, err := Open(path, opts...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = m.Close() })
	return m
}

func valuesOf(t *testing.T, path, name string, dt dtype.DType, opts ...Option) *tensor.Tensor {
	t.Helper()
	m, err := Open(path, opts...)
	if err != nil {
		t.Fatal(err)
	}
	defer m.Close()
	values, err := m.Read(name, dt)
	if err != nil {
		t.Fatal(err)
	}
	return values
}

func converted(t *testing.T, in, out string, opts ...Option) *Report {
	t.Helper()
	report, err := Convert(t.Context(), in, out, append(opts, WithOverwrite())...)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

// refused wants an error of a kind, with each phrase in it, and no output.
func refused(t *testing.T, cause error, phrase, in, out string, opts ...Option) {
	t.Helper()
	if _, err := Convert(t.Context(), in, out, opts...); !errors.Is(err, cause) || !strings.Contains(err.Error(), phrase) {
		t.Errorf("got %v; want %v with %q", err, cause, phrase)
	}
	if _, err := os.Stat(out); err == nil {
		t.Errorf("%s was written", out)
	}
}

func wantSame(t *testing.T, what string, got, want *tensor.Tensor) {
	t.Helper()
	if same, err := tensor.Identical(got, want); !same {
		t.Errorf("%s: got %v, want %v (%v)", what, got, want, err)
	}
}

func namesIn(t *testing.T, path string) string {
	t.Helper()
	var names []string
	for _, e := range opened(t, path).File().Entries() {
		names = append(names, e.Name)
	}
	return strings.Join(names, " ")
}

func filesIn(t *testing.T, folder string) string {
	t.Helper()
	var names []string
	err := filepath.WalkDir(folder, func(path string, entry os.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, filepath.ToSlash(path[len(folder)+1:]))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return strings.Join(names, " ")
}
