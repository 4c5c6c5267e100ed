package container

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func text(s string) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, s)
		return err
	}
}

func writeOne(t *testing.T, path string, write func(io.Writer) error) error {
	return WriteFiles(t.Context(), []Output{{Path: path, Write: write}}, archive.Contents{})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func checkFolder(t *testing.T, want map[string]string) {
	t.Helper()
	files, err := os.ReadDir(".")
	must(t, err)
	got := map[string]string{}
	for _, file := range files {
		data, err := os.ReadFile(file.Name())
		must(t, err)
		got[file.Name()] = string(data)
	}
	if !maps.Equal(got, want) {
		t.Errorf("the folder holds %.20q, want %q", got, want)
	}
}

func TestPermissions(t *testing.T) {
	t.Chdir(t.TempDir())
	defer syscall.Umask(syscall.Umask(0o027))
	for _, want := range []fs.FileMode{0o640, 0o600, 0o775} {
		_ = os.Chmod("a", want) // at first there is no file
		must(t, writeOne(t, "a", text("new")))
		info, err := os.Stat("a")
		must(t, err)
		if info.Mode() != want {
			t.Errorf("mode %v, want %v", info.Mode(), want)
		}
	}
}

func TestLinkIsReplacedAndPipeIsNot(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, errors.Join(os.WriteFile("blob", []byte("old"), 0o600), os.Symlink("blob", "a"), writeOne(t, "a", text("new"))))
	checkFolder(t, map[string]string{"blob": "old", "a": "new"})
	must(t, syscall.Mkfifo("pipe", 0o600))
	if err := writeOne(t, "pipe", text("new")); !errors.Is(err, fs.ErrExist) {
		t.Errorf("write: %v", err)
	}
	if _, err := Map("pipe"); !errors.Is(err, archive.ErrUnsupported) {
		t.Errorf("map: %v", err)
	}
}

func TestFailureKeepsTheOldFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, WriteFiles(t.Context(), []Output{{Path: "a", Write: text("old a")}, {Path: "c", Write: text("old c")}}, archive.Contents{}))
	old := map[string]string{"a": "old a", "c": "old c"}
	try := func(ctx context.Context, want error, last func(io.Writer) error) {
		t.Helper()
		err := WriteFiles(ctx, []Output{{Path: "a", Write: text("new")}, {Path: "b", Write: text("new")}, {Path: "c", Write: last}}, archive.Contents{})
		if !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
		checkFolder(t, old)
	}
	try(t.Context(), io.ErrNoProgress, func(io.Writer) error { return io.ErrNoProgress })

	ctx, cancel := context.WithCancel(t.Context())
	try(ctx, context.Canceled, func(w io.Writer) error {
		cancel()
		return text("new")(w)
	})

	// Without its temporary file, the last move fails after the others have been made.
	try(t.Context(), fs.ErrNotExist, func(io.Writer) error {
		names, err := filepath.Glob(".tensorbuf-*")
		for _, name := range names {
			if data, _ := os.ReadFile(name); len(data) == 0 {
				err = os.Remove(name)
			}
		}
		return err
	})
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, syscall.ENOSPC }

func TestSpoolReportsAFullDisk(t *testing.T) {
	for _, size := range []int{1, blockBytes / 3, 2 * blockBytes} {
		s := newSpool(t.Context(), fullDisk{})
		for range 8 {
			_, _ = s.Write(make([]byte, size))
		}
		if err := s.flush(); !errors.Is(err, syscall.ENOSPC) {
			t.Errorf("writes of %d bytes: %v", size, err)
		}
		s.release()
	}
}

func TestInputCutShortWhileItIsWritten(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("under emulation, a bus error may carry no address")
	}
	t.Chdir(t.TempDir())
	must(t, writeOne(t, "in", text(strings.Repeat("x", 4<<20))))
	source, err := Map("in")
	must(t, errors.Join(err, os.Truncate("in", 0)))
	defer source.Close()
	for _, n := range []int{100, 2 << 20} {
		for _, to := range []dtype.DType{dtype.F16, dtype.F32} {
			item := archive.CastItem("x", tensor.Must(source.Tensor(dtype.F16, source.Bytes(), []int{n}, nil)), to)
			err := writeOne(t, "out", func(w io.Writer) error { return WriteElements(w, item, binary.LittleEndian) })
			if !errors.Is(err, tensor.ErrFault) {
				t.Errorf("%d elements to %v: %v", n, to, err)
			}
		}
	}
	checkFolder(t, map[string]string{"in": ""})
}
