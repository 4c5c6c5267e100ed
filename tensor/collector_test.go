package tensor_test

import (
	"bytes"
	"encoding/binary"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/tensorbuf/tensorbuf/buffer"
	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/simd/simdtest"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// The test stamps both ends of a full slice with a count of the times that it
// has stopped the world. A copy in one piece cannot see the count rise by two.
func TestGrowingLetsTheCollectorIn(t *testing.T) {
	if runtime.NumCPU() == 1 || simdtest.Race {
		t.Skip("watching a call takes a second CPU, and races with it on purpose")
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	x, full := must(tensor.Ones(dtype.U8)), make([]byte, 32<<20)
	last := len(full) - 1
	// On a busy machine the watcher may sleep through a call, so it has many tries.
	for range 500 {
		var result atomic.Pointer[[]byte]
		full[0], full[last] = 0, 0
		go func() { result.Store(new(must(x.AppendBytes(full, binary.LittleEndian)))) }()
		for stops := byte(0); result.Load() == nil; stops = min(stops+1, 254) {
			full[0], full[last] = stops, stops
			runtime.ReadMemStats(new(runtime.MemStats))
		}
		if grown := *result.Load(); int(grown[last])-int(grown[0]) >= 2 {
			return
		}
	}
	t.Error("the world never stopped while the slice was copied")
}

// Go's append clears new memory in one piece, and rounds its size up. A large
// result of the exact size has come from the module's own allocator instead.
func TestLargeAppendsAvoidTheBuiltin(t *testing.T) {
	const size = 1<<20 + 1
	x := must(tensor.Full(dtype.U8, 7, size))
	first := must(x.AppendBytes(nil, binary.LittleEndian))
	if cap(first) != size {
		t.Errorf("the capacity is %d, want %d", cap(first), size)
	}
	defer buffer.SetAllocationLimit(buffer.SetAllocationLimit(2*size + 100))
	second := must(x.AppendBytes(first, binary.LittleEndian))
	if want := append(bytes.Repeat([]byte{7}, 2*size), make([]byte, 100)...); len(second) != 2*size || !bytes.Equal(second[:cap(second)], want) {
		t.Errorf("got %d bytes of %d, want both copies and then zeros up to the limit", len(second), cap(second))
	}
}
