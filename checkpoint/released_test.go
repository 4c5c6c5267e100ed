package checkpoint

import (
	"path/filepath"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
)

// testdata/v1 holds what version 0.1.0 wrote in each layout, and what it dequantized that to.
func TestFilesOfTheFirstReleaseKeepTheirValues(t *testing.T) {
	for _, layout := range []Layout{MXFP4, NVFP4, FP8Block, FP8Channel, FP8Tensor} {
		path := filepath.Join("testdata", "v1", string(layout))
		want := opened(t, path+".f32.safetensors")
		if w := opened(t, path+".safetensors").byName["l.weight"]; w.Layout != layout {
			t.Errorf("%v opens as %v", layout, w.Kind())
		}
		for _, w := range want.Weights() {
			wantSame(t, string(layout)+" "+w.Name, valuesOf(t, path+".safetensors", w.Name, dtype.F32), valuesOf(t, path+".f32.safetensors", w.Name, dtype.F32))
		}
	}
}
