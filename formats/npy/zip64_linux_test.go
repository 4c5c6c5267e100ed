//go:build amd64 || arm64

package npy_test

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/formats/npy"
	"github.com/tensorbuf/tensorbuf/internal/testenv"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// sparseFile leaves holes for zeros, so that gigabytes take no disk.
type sparseFile struct {
	file  *os.File
	zeros []byte
}

func (s sparseFile) Write(p []byte) (int, error) {
	if !bytes.HasPrefix(s.zeros, p) {
		return s.file.Write(p)
	}
	_, err := s.file.Seek(int64(len(p)), io.SeekCurrent)
	return len(p), err
}

func TestMemberPast4GiB(t *testing.T) {
	testenv.Python(t)
	t.Parallel()
	const rows, width = 4097, 1 << 20
	path, zeros := filepath.Join(t.TempDir(), "large.npz"), make([]byte, width)
	large := must(must(tensor.FromBlob(dtype.U8, zeros, width)).BroadcastTo(rows, width))
	small := must(tensor.FromSlice([]float64{1, 2, 3}, 3))
	file := must(os.Create(path))
	check(t, npy.EncodeNPZ(sparseFile{file, zeros}, contents(archive.NewItem("large", large), archive.NewItem("small", small))))
	check(t, file.Close())

	f := must(npy.Open(path))
	defer f.Close()
	if size := f.Entries()[0].Size; size != rows*width {
		t.Errorf("the first member has %d bytes", size)
	}
	if got := must(tensor.Data[float64](must(f.Tensor("small")))); !sameValues(got, values(small)) {
		t.Errorf("read %v", got)
	}
	if got := askNumPy(t, "last", path)[0]; !got.matches(small) {
		t.Errorf("NumPy read %+v", got)
	}
}
