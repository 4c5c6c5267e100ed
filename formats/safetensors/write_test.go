package safetensors_test

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/formats/safetensors"
	"github.com/tensorbuf/tensorbuf/internal/testenv"
	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// powers holds only values that every dtype but Bool has exactly.
var powers = tensor.Must(tensor.FromSlice([]float32{1, 2, 4, 4, 1, 1, 2, 1, 4, 2, 2, 4}, 3, 4))

// everyDType has an item for each dtype of the format, named after it.
func everyDType() archive.Contents {
	c := archive.Contents{Metadata: map[string]string{"format": "pt", "é": "\"<\n>"}}
	for _, dt := range dtype.All() {
		if !slices.Contains([]dtype.DType{dtype.I2, dtype.U2, dtype.I4, dtype.U4, dtype.C128}, dt) {
			c.Items = append(c.Items, archive.CastItem(dt.String(), powers, dt))
		}
	}
	return c
}

func open(t *testing.T, path string) archive.File {
	t.Helper()
	f, err := safetensors.Open(path)
	must(t, err)
	t.Cleanup(func() { must(t, f.Close()) })
	return f
}

func checkPowers(t *testing.T, f archive.File, want archive.Contents) {
	t.Helper()
	if len(f.Entries()) != len(want.Items) || !maps.Equal(f.Metadata(), want.Metadata) {
		t.Errorf("got %d entries and %q, want %d and %q", len(f.Entries()), f.Metadata(), len(want.Items), want.Metadata)
	}
	for _, item := range want.Items {
		got := tensor.Must(f.Tensor(item.Name))
		if same, err := tensor.Identical(got, tensor.Must(powers.Cast(item.DType))); !same {
			t.Errorf("%s is %v: %v", item.Name, got, err)
		}
	}
}

func TestRoundTripKeepsOrderAndAligns(t *testing.T) {
	c := everyDType()
	var out bytes.Buffer
	must(t, safetensors.Encode(&out, c))
	f, err := safetensors.Decode(out.Bytes())
	must(t, err)
	checkPowers(t, f, c)
	for i, e := range f.Entries() {
		raw, err := tensor.Must(f.Tensor(e.Name)).Bytes()
		must(t, err)
		offset := int(uintptr(view.Pointer(raw)) - uintptr(view.Pointer(out.Bytes())))
		if e.Name != c.Items[i].Name || offset%max(1, e.DType.BitSize()/8) != 0 {
			t.Errorf("entry %d is %q, at byte %d", i, e.Name, offset)
		}
	}
}

func TestUnsupportedItems(t *testing.T) {
	for _, item := range []archive.Item{
		archive.CastItem("a", powers, dtype.I4),
		archive.CastItem("a", powers, dtype.C128),
		archive.NewItem("__metadata__", powers),
		archive.NewItem("a", tensor.Must(tensor.Ones(dtype.F4E2M1, 3))),
	} {
		if err := safetensors.Encode(io.Discard, archive.Contents{Items: []archive.Item{item}}); !errors.Is(err, archive.ErrUnsupported) {
			t.Errorf("%q of %v: %v", item.Name, item.DType, err)
		}
	}
}

func sharded() archive.Contents {
	c := everyDType()
	c.Metadata["total_parameters"] = "264"
	for i := range c.Items {
		c.Items[i].Shard = []string{"../x", "y"}[i%2]
	}
	return c
}

// asF16 reads from f while it is written.
func asF16(f archive.File) archive.Contents {
	c := archive.Contents{Metadata: f.Metadata()}
	for _, e := range f.Entries() {
		if e.DType.IsFloat() {
			item := archive.CastItem(e.Name, tensor.Must(f.Tensor(e.Name)), dtype.F16)
			item.Shard = e.Shard
			c.Items = append(c.Items, item)
		}
	}
	return c
}

func TestShards(t *testing.T) {
	testenv.PosixFiles(t)
	t.Chdir(t.TempDir())
	must(t, safetensors.Write(t.Context(), "m/", sharded()))
	want := []string{"m/model-00001-of-00002.safetensors", "m/model-00002-of-00002.safetensors", "m/model.safetensors.index.json"}
	checkFiles := func() {
		t.Helper()
		if got, _ := filepath.Glob("m/*"); !slices.Equal(got, want) {
			t.Errorf("got %q", got)
		}
	}
	checkFiles()
	if got := safetensors.Outputs("m", sharded()); !slices.Equal(got, want) {
		t.Errorf("Outputs gave %q", got)
	}
	original := open(t, "m")
	half := asF16(original)

	must(t, safetensors.Write(t.Context(), "m", half))
	checkFiles()
	checkPowers(t, open(t, "m"), half)
	checkPowers(t, original, sharded())

	// An index beside the first leaves that one's shards alone.
	must(t, safetensors.Write(t.Context(), "m", sharded()))
	must(t, safetensors.Write(t.Context(), "m/half.safetensors.index.json", half))
	checkPowers(t, open(t, "m"), sharded())
	checkPowers(t, open(t, "m/half.safetensors.index.json"), half)

	must(t, safetensors.Write(t.Context(), "m/model.safetensors", half))
	checkPowers(t, open(t, "m/model.safetensors"), half)
	if _, err := safetensors.Open("m"); !errors.Is(err, archive.ErrAmbiguous) {
		t.Errorf("two models: %v", err)
	}
}

func TestFailedWriteLeavesNoFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	c := sharded()
	c.Items[1].Shape = []int{8}
	if err := safetensors.Write(t.Context(), "m/", c); !errors.Is(err, tensor.ErrShape) {
		t.Errorf("got %v", err)
	}
	if left, _ := os.ReadDir("."); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

func TestIndexFromAnotherWriter(t *testing.T) {
	testenv.PosixFiles(t)
	t.Chdir(t.TempDir())
	must(t, os.Mkdir("m", 0o700))
	must(t, os.WriteFile("blob", file(`{"__metadata__":{"k":"1"},"a":`+oneByte+`,"extra":`+entry("U8", "", "1,2")+"}", "xy"), 0o600))
	must(t, os.Symlink("../blob", "m/s-1-of-2.safetensors"))
	must(t, os.WriteFile("m/s-2-of-2.safetensors", file(`{"__metadata__":{"k":"2"},"b":`+oneByte+"}", "z"), 0o600))
	if _, err := safetensors.Open("m"); !errors.Is(err, archive.ErrNotFound) {
		t.Errorf("shards alone: %v", err)
	}
	writeIndex := func(second string) {
		must(t, os.WriteFile("m/s.safetensors.index.json",
			[]byte("\uFEFF\r\n"+`{"weight_map":{"a":"./s-1-of-2.safetensors","`+second+`":"s-2-of-2.safetensors"}}`), 0o600))
	}
	writeIndex("b")
	f := open(t, "m")
	if want := map[string]string{"k": "1", "s-2-of-2.safetensors:k": "2"}; len(f.Entries()) != 3 || !maps.Equal(f.Metadata(), want) {
		t.Errorf("got %v and %q", f.Entries(), f.Metadata())
	}
	writeIndex("c")
	if _, err := safetensors.Open("m"); !errors.Is(err, archive.ErrCorrupt) {
		t.Errorf("a tensor that its shard lacks: %v", err)
	}
}

func TestPython(t *testing.T) {
	python, dir := testenv.Python(t), t.TempDir()
	must(t, safetensors.Write(t.Context(), dir, sharded()))
	if out, err := exec.Command(python, "-I", "testdata/peer.py", dir).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	want := everyDType()
	// Python can read the 6-bit types, but has no way to write them.
	want.Items = slices.DeleteFunc(want.Items, func(item archive.Item) bool { return item.DType.BitSize() == 6 })
	checkPowers(t, open(t, filepath.Join(dir, "python.safetensors")), want)
}
