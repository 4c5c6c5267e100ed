package safetensors_test

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/formats/safetensors"
	"github.com/tensorbuf/tensorbuf/internal/safepath"
	"github.com/tensorbuf/tensorbuf/internal/testenv"
	"github.com/tensorbuf/tensorbuf/tensor"
)

const (
	single = "model.safetensors"
	index  = "model.safetensors.index.json"
	first  = "model-00001-of-00002.safetensors"
	second = "model-00002-of-00002.safetensors"
)

// inShards has a tensor for each shard name, which may be empty.
func inShards(shards ...string) archive.Contents {
	c := archive.Contents{Sync: true}
	for i, shard := range shards {
		item := archive.NewItem(string(rune('a'+i)), powers)
		item.Shard = shard
		c.Items = append(c.Items, item)
	}
	return c
}

func companion(name string) archive.Companion {
	return archive.Companion{Name: name, Write: func(w io.Writer) error {
		_, err := io.WriteString(w, name)
		return err
	}}
}

// wantFiles checks everything below a folder, in which a subfolder ends in a slash.
func wantFiles(t *testing.T, folder string, want ...string) {
	t.Helper()
	var got []string
	must(t, fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && name != "." {
			if entry.IsDir() {
				name += "/"
			}
			got = append(got, name)
		}
		return err
	}))
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Errorf("%s holds %q, want %q", folder, got, want)
	}
}

func TestCompanions(t *testing.T) {
	t.Chdir(t.TempDir())
	c := inShards("")
	c.Companions = []archive.Companion{companion("config.json"), companion("a/b/c"), {Name: "absent/file"}}
	must(t, safetensors.Write(t.Context(), "new/m/", c))
	wantFiles(t, "new/m", single, "config.json", "a/", "a/b/", "a/b/c")
	if got, err := os.ReadFile("new/m/a/b/c"); string(got) != "a/b/c" {
		t.Errorf("got %q: %v", got, err)
	}
	want := []string{"new/m/" + single, "new/m/config.json", "new/m/" + filepath.FromSlash("a/b/c")}
	if got := safetensors.Outputs("new/m/", c); !slices.Equal(got, want) {
		t.Errorf("Outputs gave %q", got)
	}
	must(t, safetensors.Write(t.Context(), "new/lone.safetensors", c))
	c.Companions = []archive.Companion{{Name: "config.json"}}
	must(t, safetensors.Write(t.Context(), "new/m", c))
	wantFiles(t, "new", "lone.safetensors", "m/", "m/"+single, "m/a/", "m/a/b/", "m/a/b/c")
}

func TestBadNamesAreRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"", ".", "../x", "/x", single, index, "./twice"} {
		c := inShards("")
		c.Companions = []archive.Companion{companion("twice"), companion(name)}
		if err := safetensors.Write(t.Context(), "m/", c); !errors.Is(err, archive.ErrUnsupported) {
			t.Errorf("companion %q: %v", name, err)
		}
	}
	for _, stem := range []string{"../x", "a/b", ".hidden", "a-1-of-2"} {
		if err := safetensors.Write(t.Context(), "m/", archive.Contents{Stem: stem}); !errors.Is(err, archive.ErrUnsupported) {
			t.Errorf("stem %q: %v", stem, err)
		}
	}
	wantFiles(t, ".")
}

func TestFailureChangesNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	old := inShards("x", "y")
	old.Companions = []archive.Companion{companion("config.json")}
	must(t, safetensors.Write(t.Context(), "m/", old))
	// A folder that takes the weights' name makes the last move fail, after all the others.
	blocker := archive.Companion{Name: "sub/deep/file", Write: func(io.Writer) error { return os.Mkdir("m/"+single, 0o700) }}
	c := inShards("")
	c.Companions = []archive.Companion{{Name: "config.json"}, blocker}
	if safetensors.Write(t.Context(), "m", c) == nil {
		t.Error("the write succeeded")
	}
	c.Companions[1].Write = func(io.Writer) error { return io.ErrNoProgress }
	if err := safetensors.Write(t.Context(), "new/m/", c); !errors.Is(err, io.ErrNoProgress) {
		t.Errorf("got %v", err)
	}
	must(t, os.Remove("m/"+single))
	wantFiles(t, ".", "m/", "m/config.json", "m/"+first, "m/"+second, "m/"+index)
	checkPowers(t, open(t, "m"), old)
}

func TestReplacingLeavesNoOldFile(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, step := range []struct {
		path         string
		shards, want []string
	}{
		{"m/", []string{"x", "y", "z"}, nil},
		{"m/" + index, []string{"x", "y"}, []string{first, second, index}},
		{"m", []string{"", ""}, []string{single}},
		{"m", []string{"x", "y"}, []string{first, second, index}},
		{"m", []string{"x"}, []string{"model-00001-of-00001.safetensors", index}},
	} {
		must(t, safetensors.Write(t.Context(), step.path, inShards(step.shards...)))
		if step.want != nil {
			wantFiles(t, "m", step.want...)
		}
	}
}

func TestReplacingSparesWhatIsNotTheOldModels(t *testing.T) {
	testenv.PosixFiles(t)
	t.Chdir(t.TempDir())
	must(t, errors.Join(os.Mkdir("m", 0o700), os.Mkdir("disk", 0o700)))
	for _, name := range []string{"disk/a.safetensors", "m/shared.safetensors", "m/target.safetensors", "m/own", "m/unlisted-1-of-1.safetensors"} {
		must(t, os.WriteFile(name, file("{}", ""), 0o600))
	}
	must(t, errors.Join(
		os.Symlink("../disk", "m/far"), os.Symlink("../disk/a.safetensors", "m/link.safetensors"), os.Symlink("target.safetensors", "m/via"),
		os.WriteFile("m/config.json", []byte("{}"), 0o600),
		os.WriteFile("m/other.index.json", []byte(`{"weight_map":{"a":"./shared.safetensors","b":"via"}}`), 0o600),
		os.WriteFile("m/"+index, []byte(`{"weight_map":{"a":"../disk/a.safetensors","b":"far/a.safetensors","c":"link.safetensors",
			"d":"shared.safetensors","e":"target.safetensors","f":"config.json","g":"own","h":"missing.safetensors"}}`), 0o600),
	))
	c := inShards("")
	must(t, safetensors.Write(t.Context(), "m", c))
	wantFiles(t, "m", single, "far", "via", "config.json", "other.index.json", "shared.safetensors", "target.safetensors", "unlisted-1-of-1.safetensors")
	c.Companions = []archive.Companion{{Name: "far/a.safetensors"}}
	if err := safetensors.Write(t.Context(), "m", c); !errors.Is(err, safepath.ErrOutside) {
		t.Errorf("a companion beyond a link: %v", err)
	}
	wantFiles(t, "disk", "a.safetensors")
}

func TestKeepExistingSparesEitherFormAndCompanions(t *testing.T) {
	for _, old := range []string{single, index, "adapter_model.safetensors", "config.json", "removed"} {
		for _, c := range []archive.Contents{inShards(""), inShards("x", "y")} {
			t.Chdir(t.TempDir())
			must(t, os.WriteFile(old, nil, 0o600))
			c.KeepExisting, c.Companions = true, []archive.Companion{companion("config.json"), {Name: "removed"}}
			if err := safetensors.Write(t.Context(), ".", c); !errors.Is(err, fs.ErrExist) {
				t.Errorf("beside %s: %v", old, err)
			}
			wantFiles(t, ".", old)
		}
	}
	t.Chdir(t.TempDir())
	c := inShards("")
	c.KeepExisting = true
	c.Companions = []archive.Companion{{Name: "x", Write: func(io.Writer) error { return os.WriteFile(index, nil, 0o600) }}}
	if err := safetensors.Write(t.Context(), ".", c); !errors.Is(err, fs.ErrExist) {
		t.Errorf("an index that appears meanwhile: %v", err)
	}
	wantFiles(t, ".", index)
}

func TestStem(t *testing.T) {
	t.Chdir(t.TempDir())
	c := inShards("")
	c.Stem = "adapter_model"
	must(t, safetensors.Write(t.Context(), "m/", c))
	wantFiles(t, "m", "adapter_model.safetensors")
	must(t, safetensors.Write(t.Context(), "m/", inShards("x")))
	wantFiles(t, "m", "adapter_model-00001-of-00001.safetensors", "adapter_"+index)
	if path, err := safetensors.Find("m/"); path != "m/adapter_"+index || safetensors.Stem(path) != c.Stem {
		t.Errorf("found %q: %v", path, err)
	}
	must(t, safetensors.Write(t.Context(), "m/"+single, inShards("")))
	must(t, safetensors.Write(t.Context(), "m/", c))
	wantFiles(t, "m", "adapter_model.safetensors", single)
}

func TestItemsAreProducedInOrderWhereAlignmentAllows(t *testing.T) {
	var c archive.Contents
	var produced string
	add := func(name string, dt dtype.DType, n int) {
		produce := func(write func(*tensor.Tensor, ...dtype.Option) error) error {
			produced += name
			return write(tensor.Must(tensor.Zeros(dt, n)))
		}
		c.Items = append(c.Items, archive.Item{Name: name, DType: dt, Shape: []int{n}, Produce: produce})
	}
	add("g", dtype.U8, 3)
	add("a", dtype.U8, 8)
	add("f", dtype.F16, 2)
	add("b", dtype.F32, 2)
	add("e", dtype.F32, 1)
	add("c", dtype.F4E2M1, 16)
	add("d", dtype.F64, 1)
	if must(t, safetensors.Encode(io.Discard, c)); produced != "abcdefg" {
		t.Errorf("produced %s", produced)
	}
}
