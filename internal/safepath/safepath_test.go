package safepath_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tensorbuf/tensorbuf/internal/safepath"
	"github.com/tensorbuf/tensorbuf/internal/testenv"
)

// enterCache makes a Hugging Face cache beside some other files. Each file holds its own path.
func enterCache(t *testing.T) {
	testenv.PosixFiles(t)
	t.Chdir(t.TempDir())
	var err error
	for _, name := range []string{"private/key", "blobs/model", "blobs/data", "blobs2/data", "snapshots/rev/plain", "snapshots/rev/sub/file"} {
		err = errors.Join(err, os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(name), 0o600))
	}
	for link, target := range map[string]string{
		"model": "../../blobs/model", "data": "../../blobs/data", "near": "sub/file", "alias": "sub",
		"key": "../../private/key", "chain": "key", "sub/out": "../../../private", "prefix": "../../blobs2/data",
		"dangling": "nothing", "../../current": "snapshots/rev",
	} {
		err = errors.Join(err, os.Symlink(target, filepath.Join("snapshots/rev", link)))
	}
	if err != nil {
		t.Fatal(err)
	}
}

func wantFile(t *testing.T, anchor, relative, want string) {
	t.Helper()
	real, err := safepath.Resolve(anchor, relative)
	if got, _ := os.ReadFile(real); string(got) != want || !filepath.IsAbs(real) {
		t.Errorf("%s beside %s is %q: %v", relative, anchor, real, err)
	}
}

func TestLinksWithinTheModelAreFollowed(t *testing.T) {
	enterCache(t)
	for relative, want := range map[string]string{
		"plain": "snapshots/rev/plain", "./sub/../plain": "snapshots/rev/plain", "data": "blobs/data",
		"near": "snapshots/rev/sub/file", "alias/file": "snapshots/rev/sub/file",
	} {
		wantFile(t, "snapshots/rev/model", relative, want)
		wantFile(t, "current/model", relative, want)
	}
	t.Chdir("current")
	wantFile(t, "model", "data", "blobs/data")
	wantFile(t, "../rev/model", "data", "blobs/data")
}

func TestLinksOutOfTheModelAreRefused(t *testing.T) {
	enterCache(t)
	for relative, link := range map[string]string{
		"key": "rev/key", "chain": "rev/chain", "sub/out/key": "rev/sub/out", "prefix": "rev/prefix",
		"../../private/key": "../../private/key", "/private/key": "/private/key",
	} {
		if _, err := safepath.Resolve("snapshots/rev/model", relative); !errors.Is(err, safepath.ErrOutside) || !strings.Contains(err.Error(), link+`"`) {
			t.Errorf("%s: %v", relative, err)
		}
	}
	if _, err := safepath.Resolve("snapshots/rev/plain", "data"); !errors.Is(err, safepath.ErrOutside) {
		t.Errorf("a blob, beside a model that is none: %v", err)
	}
	if _, err := safepath.Within("snapshots/rev", "data"); !errors.Is(err, safepath.ErrOutside) {
		t.Errorf("a blob, within the folder alone: %v", err)
	}
	if _, err := safepath.Resolve("snapshots/rev/model", "dangling"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a dangling link: %v", err)
	}
}
