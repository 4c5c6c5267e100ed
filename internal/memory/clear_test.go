package memory

import (
	"bytes"
	"testing"

	"github.com/tensorbuf/tensorbuf/internal/memory/memorytest"
)

func TestClearLetsTheCollectorIn(t *testing.T) {
	data := bytes.Repeat([]byte{1}, 64<<20+5)
	if Clear(data); bytes.Count(data, []byte{0}) != len(data) {
		t.Fatal("some bytes are left")
	}
	memorytest.LetsCollectorIn(t, data, func() { data[0], data[len(data)-1] = 1, 1 }, func() { Clear(data) })
}
