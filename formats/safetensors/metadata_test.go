package safetensors_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/formats/safetensors"
	"github.com/tensorbuf/tensorbuf/tensor"
)

const manyShards = 100

func shardName(i int) string { return fmt.Sprintf("model-%05d-of-%05d.safetensors", i+1, manyShards) }

// writeShards makes a model as another writer would, given the JSON members of each shard's metadata.
func writeShards(t *testing.T, folder string, metadata func(shard int) string) {
	must(t, os.Mkdir(folder, 0o700))
	var weights []string
	for i := range manyShards {
		header := fmt.Sprintf(`{"__metadata__":{"format":"pt",%s},"w%d":%s}`, metadata(i), i, oneByte)
		must(t, os.WriteFile(filepath.Join(folder, shardName(i)), file(header, "x"), 0o600))
		weights = append(weights, fmt.Sprintf(`"w%d":%q`, i, shardName(i)))
	}
	must(t, os.WriteFile(filepath.Join(folder, index), []byte(`{"weight_map":{`+strings.Join(weights, ",")+"}}"), 0o600))
}

func copyOf(f archive.File) archive.Contents {
	c := archive.Contents{Metadata: f.Metadata()}
	for _, e := range f.Entries() {
		item := archive.NewItem(e.Name, tensor.Must(f.Tensor(e.Name)))
		item.Shard = e.Shard
		c.Items = append(c.Items, item)
	}
	return c
}

func folderSize(t *testing.T, folder string) (size int64) {
	files, err := os.ReadDir(folder)
	must(t, err)
	for _, file := range files {
		info, err := file.Info()
		must(t, err)
		size += info.Size()
	}
	return size
}

func TestMetadataGrowsLinearly(t *testing.T) {
	for name, metadata := range map[string]func(int) string{
		"values differ": func(i int) string { return fmt.Sprintf(`"k":"%d"`, i) },
		"keys differ":   func(i int) string { return fmt.Sprintf(`"key of shard %d":"v"`, i) },
		"one is long":   func(i int) string { return `"k":"` + strings.Repeat("v", max(0, 1-i)*20000) + `"` },
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			writeShards(t, "in", metadata)
			in := open(t, "in")
			for _, stem := range []string{"model", "renamed"} {
				c := copyOf(in)
				c.Stem = stem
				must(t, safetensors.Write(t.Context(), stem+"/", c))
				if got, limit := folderSize(t, stem), 3*folderSize(t, "in"); got > limit {
					t.Errorf("%s takes %d bytes, which is over %d", stem, got, limit)
				}
				if got := open(t, stem).Metadata(); !maps.Equal(got, in.Metadata()) {
					t.Errorf("%s has the metadata %.20q", stem, got)
				}
			}
			last := open(t, "model/"+shardName(manyShards-1)).Metadata()
			if last["format"] != "pt" || last["k"] != open(t, "in/"+shardName(manyShards-1)).Metadata()["k"] {
				t.Errorf("the last shard has %.20q", last)
			}
		})
	}
}

func TestLargeShardsRepeatTheMetadata(t *testing.T) {
	t.Chdir(t.TempDir())
	c := inShards("x", "y")
	c.Items[1] = archive.NewItem("b", tensor.Must(tensor.Zeros(dtype.U8, 1<<20)))
	c.Metadata = map[string]string{"config": strings.Repeat("x", 5000)}
	must(t, safetensors.Write(t.Context(), "m/", c))
	if got := open(t, "m/"+second).Metadata(); !maps.Equal(got, c.Metadata) {
		t.Errorf("got %.20q", got)
	}
}

func TestShardsThatEachHoldEveryShardsKey(t *testing.T) {
	t.Chdir(t.TempDir())
	writeShards(t, "m", func(int) string { return `"k":"1","` + shardName(1) + `:k":"2"` })
	want := map[string]string{"format": "pt", "k": "1", shardName(1) + ":k": "2"}
	if got := open(t, "m").Metadata(); !maps.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
