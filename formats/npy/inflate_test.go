package npy_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/npy"
)

func TestCompressedMemberIsDecodedInOneBlock(t *testing.T) {
	const size = 4 << 20
	for _, c := range []struct {
		descr string
		count int
		want  []byte
	}{
		{"'<u2'", size / 2, bytes.Repeat([]byte{1, 2}, size/2)},
		{"'>u2'", size / 2, bytes.Repeat([]byte{2, 1}, size/2)},
		{"'|V1'", size, bytes.Repeat([]byte{0x21}, size/2)},
	} {
		data := arrayFile(c.descr, fmt.Sprintf("(%d,)", c.count), strings.Repeat("\x01\x02", size/2))
		f := must(npy.Decode(zipOf(member{"a.npy", zip.Deflate, data, nil}), npy.WithDType(dtype.U4)))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		got := must(must(f.Tensor("a")).Bytes())
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; used > size*9/8 || !bytes.Equal(got, c.want) {
			t.Errorf("%s: allocated %d bytes for %x...", c.descr, used, got[:4])
		}
	}
}
