package onnx_test

import (
	"errors"
	"os"
	"testing"

	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/formats/onnx"
	"github.com/tensorbuf/tensorbuf/internal/safepath"
	"github.com/tensorbuf/tensorbuf/internal/testenv"
)

func TestExternalDataFollowsOnlyTheModelsLinks(t *testing.T) {
	testenv.PosixFiles(t)
	t.Chdir(t.TempDir())
	check(t, errors.Join(
		os.Mkdir("blobs", 0o700), os.Mkdir("snapshot", 0o700),
		os.WriteFile("blobs/1", modelOf(message{}.Nested(5, externalTensor("w.bin", "0", "1"))), 0o600),
		os.WriteFile("blobs/2", []byte{7}, 0o600), os.WriteFile("private", []byte{9}, 0o600),
		os.Symlink("../blobs/1", "snapshot/m.onnx"), os.Symlink("../blobs/2", "snapshot/w.bin"),
	))
	if got := floats(must(open(t, "snapshot/m.onnx").Tensor("w"))); got[0] != 7 {
		t.Errorf("in a Hugging Face cache: got %v", got)
	}
	check(t, errors.Join(os.Remove("snapshot/w.bin"), os.Symlink("../private", "snapshot/w.bin")))
	_, err := onnx.Open("snapshot/m.onnx")
	wantError(t, "a link to another file", err, safepath.ErrOutside)
	wantError(t, "a link to another file", err, archive.ErrCorrupt)
}
