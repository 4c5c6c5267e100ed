package tensor_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/testenv"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func TestRealWeightsMatchPyTorch(t *testing.T) {
	folder := filepath.Join(testenv.Corpus(t), "raw")
	weights := must(tensor.FromBlob(dtype.F16, must(os.ReadFile(filepath.Join(folder, "fc1_32x11616.f16"))), 32, 11616))
	views := map[string]*tensor.Tensor{
		"as stored":                             weights,
		"Permute(1,0)":                          must(weights.Permute(1, 0)),
		"Reshape(32,24,22,22).Permute(0,2,3,1)": must(must(weights.Reshape(32, 24, 22, 22)).Permute(0, 2, 3, 1)),
		"Slice(1,5,-3,7)":                       must(weights.Slice(1, 5, -3, 7)),
	}
	table := strings.TrimSpace(string(must(os.ReadFile(filepath.Join(folder, "expected.tsv")))))
	rows := strings.Split(table, "\n")[1:]
	if len(rows) != 16 {
		t.Fatalf("found %d hashes, want 16", len(rows))
	}
	for _, row := range rows {
		fields := strings.Split(row, "\t")
		raw := must(must(views[fields[0]].Cast(must(dtype.Parse(fields[1])))).Bytes())
		if got := fmt.Sprintf("%x", sha256.Sum256(raw)); got != fields[2] {
			t.Errorf("%s: got %s", row, got)
		}
	}
}
