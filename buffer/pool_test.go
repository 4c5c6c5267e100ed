package buffer

import (
	"bytes"
	"errors"
	"math"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
)

func TestPoolReusesMemoryWithoutShowingIt(t *testing.T) {
	var pool Pool
	seen, reused := map[*byte]bool{}, false
	var last *Buffer
	for i := range 50 {
		b, err := pool.Get(dtype.F16, 1000+i%3)
		if err != nil {
			t.Fatal(err)
		}
		data, _ := b.Bytes()
		if !bytes.Equal(data, make([]byte, 2*b.Len())) {
			t.Fatal("stale bytes")
		}
		if _, err := last.Bytes(); i > 0 && !errors.Is(err, ErrClosed) {
			t.Fatalf("a closed buffer gave %v", err)
		}
		reused, seen[&data[0]] = reused || seen[&data[0]], true
		copy(data, bytes.Repeat([]byte{0xff}, len(data)))
		_, _, last = b.Close(), b.Close(), b
	}
	if !reused {
		t.Error("no memory was reused")
	}
	if _, err := pool.Get(dtype.F64, math.MaxInt/8); !errors.Is(err, ErrTooLarge) {
		t.Errorf("a huge size gave %v", err)
	}
}
