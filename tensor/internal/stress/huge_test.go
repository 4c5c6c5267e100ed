//go:build amd64 || arm64

package stress

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime/debug"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// Element (r, c) of the huge matrix is (r + 3c) mod period. The period is odd, so
// an index that wraps at a power of two finds another value.
const (
	hugeRows    = 65539
	hugeColumns = 65600
	period      = 13
)

// e4m3 holds the F8E4M3FN codes of 0 to 12.
var e4m3 = [period]byte{0x00, 0x38, 0x40, 0x44, 0x48, 0x4A, 0x4C, 0x4E, 0x50, 0x51, 0x52, 0x53, 0x54}

var integers = [period]byte{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}

// pattern returns the distinct rows of the matrix codes[(r×down + c×across) mod period].
func pattern(codes [period]byte, down, across, columns int) (rows [period][]byte) {
	for r := range rows {
		rows[r] = make([]byte, columns)
		for c := range rows[r] {
			rows[r][c] = codes[(r*down+c*across)%period]
		}
	}
	return rows
}

func checkRows(t *testing.T, step string, x *tensor.Tensor, want [period][]byte) {
	t.Helper()
	data, columns := must(x.Bytes()), len(want[0])
	if len(data) != hugeRows*hugeColumns || x.Dim(1) != columns {
		t.Fatalf("%s: %d bytes of shape %v", step, len(data), x.Shape())
	}
	for r := range x.Dim(0) {
		if !bytes.Equal(data[r*columns:][:columns], want[r%period]) {
			t.Fatalf("%s: row %d differs", step, r)
		}
	}
}

// It needs 9 GB of memory and 4.3 GB of disk.
func TestExhaustiveMoreThan2To32Elements(t *testing.T) {
	if os.Getenv("TENSORBUF_EXHAUSTIVE") != "all" {
		t.Skip("set TENSORBUF_EXHAUSTIVE=all")
	}
	source := must(tensor.Zeros(dtype.U8, hugeRows, hugeColumns))
	data, rows := must(source.Bytes()), pattern(integers, 1, 3, hugeColumns)
	for r := range hugeRows {
		copy(data[r*hugeColumns:], rows[r%period])
	}
	last := must(tensor.At[int](must(source.Flatten()), -1))
	if want := (hugeRows - 1 + 3*(hugeColumns-1)) % period; last != want {
		t.Fatalf("the last element is %d, want %d", last, want)
	}

	cast := must(source.Cast(dtype.F8E4M3FN))
	checkRows(t, "cast", cast, pattern(e4m3, 1, 3, hugeColumns))

	transposed := must(must(source.Bitcast(dtype.F8E4M3FN)).View(hugeColumns, hugeRows))
	check(t, tensor.Copy(transposed, must(cast.Transpose(0, 1))))
	checkRows(t, "transpose", transposed, pattern(e4m3, 3, 1, hugeRows))
	debug.FreeOSMemory() // of cast

	for _, extension := range []string{".safetensors", ".npz"} {
		path := filepath.Join(t.TempDir(), "huge"+extension)
		items := []archive.Item{archive.CastItem("x", transposed, dtype.U8)}
		check(t, formats.Write(t.Context(), path, archive.Contents{Items: items}))
		file := must(formats.Open(path))
		checkRows(t, extension, must(file.Tensor("x")), pattern(integers, 3, 1, hugeRows))
		check(t, file.Close())
		check(t, os.Remove(path))
	}
}
