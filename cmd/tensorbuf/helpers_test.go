package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// TestMain lets a test start this binary as the real command.
func TestMain(m *testing.M) {
	if os.Getenv("TENSORBUF_TEST_MAIN") != "" {
		main()
	}
	os.Exit(m.Run())
}

func item(name string, dt dtype.DType, values ...float64) archive.Item {
	return archive.CastItem(name, tensor.Must(tensor.FromSlice(values, len(values))), dt, dtype.NoSaturate)
}

func save(t *testing.T, path string, metadata map[string]string, items ...archive.Item) {
	t.Helper()
	if err := formats.Write(t.Context(), path, archive.Contents{Items: items, Metadata: metadata}); err != nil {
		t.Fatal(err)
	}
}

func put(t *testing.T, path, data string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(data), 0o600); err != nil {
		t.Fatal(err)
	}
}

func load(t *testing.T, path, name string) *tensor.Tensor {
	t.Helper()
	file, err := formats.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	return tensor.Must(tensor.Must(file.Tensor(name)).Clone())
}

func wantHalves(t *testing.T, got *tensor.Tensor, dt dtype.DType, want ...uint16) {
	t.Helper()
	if bits, err := tensor.Data[uint16](got); err != nil || got.DType() != dt || !slices.Equal(bits, want) {
		t.Errorf("got %v %04x, %v; want %v %04x", got.DType(), bits, err, dt, want)
	}
}

// wantText looks for each phrase, however the columns are spaced.
func wantText(t *testing.T, text string, phrases []string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), phrase) {
			t.Errorf("%q is missing from:\n%s", phrase, text)
		}
	}
}

func succeeds(t *testing.T, line string, phrases ...string) string {
	t.Helper()
	var stdout, stderr strings.Builder
	if status := run(t.Context(), strings.Fields(line), &stdout, &stderr); status != 0 || stderr.Len() > 0 {
		t.Fatalf("%s: status %d: %s", line, status, &stderr)
	}
	wantText(t, stdout.String(), phrases)
	return stdout.String()
}

func folder() []string {
	top, _ := filepath.Glob("*")
	below, _ := filepath.Glob("*/*")
	return append(top, below...)
}

// fails wants status 1, one line on stderr, and no new file.
func fails(t *testing.T, line string, phrases ...string) {
	t.Helper()
	before := folder()
	var stdout, stderr strings.Builder
	if status := run(t.Context(), strings.Fields(line), &stdout, &stderr); status != 1 || strings.Contains(stdout.String(), "Wrote") || strings.Count(stderr.String(), "\n") != 1 {
		t.Errorf("%s: status %d, stdout %q, stderr %q", line, status, &stdout, &stderr)
	}
	wantText(t, stderr.String(), phrases)
	if after := folder(); !slices.Equal(before, after) {
		t.Errorf("%s: the folder went from %v to %v", line, before, after)
	}
}
