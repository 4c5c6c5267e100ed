package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func TestInputRewrittenInPlaceLeavesNoOutput(t *testing.T) {
	folder := t.TempDir()
	shard, out := filepath.Join(folder, "shard"), filepath.Join(folder, "out.safetensors")
	if err := os.WriteFile(shard, []byte("old"), 0o600); err != nil {
		t.Fatal(err)
	}
	x := tensor.Must(tensor.Ones(dtype.F16, 2))
	items := []archive.Item{archive.NewItem("a", x), archive.NewItem("b", x)}
	statInputs(folder, []archive.Entry{{Shard: "shard"}}).checkAfter(items)
	if err := os.Chtimes(shard, time.Time{}, time.Now().Add(time.Hour)); err != nil {
		t.Fatal(err)
	}
	err := formats.Write(t.Context(), out, archive.Contents{Items: items})
	if err == nil || !strings.Contains(err.Error(), "shard changed") {
		t.Errorf("got %v", err)
	}
	if left, _ := os.ReadDir(folder); len(left) != 1 {
		t.Errorf("files were left: %v", left)
	}
}
