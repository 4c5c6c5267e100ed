package memory

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"testing"
	"weak"
)

// isolate empties the free lists, and keeps the collector and new timers from doing so during a test.
func isolate(t *testing.T) {
	percent := debug.SetGCPercent(-1)
	isTrimScheduled.Store(true)
	dropIdleBlocks()
	t.Cleanup(func() {
		debug.SetGCPercent(percent)
		isTrimScheduled.Store(false)
	})
}

func mustTake(t *testing.T, size int) *Block {
	b, err := TakeBlock(size)
	if err != nil || len(b.Bytes) < size {
		t.Fatalf("taking %d bytes: %v", size, err)
	}
	return b
}

func TestSizeClassesHoldTheirSizes(t *testing.T) {
	sizes := map[int]uint{}
	for size := range 70000 {
		class, block := sizeClass(size)
		if known, ok := sizes[class]; ok && known != block || block < uint(size) || block > uint(max(Alignment, size+size/4)) {
			t.Fatalf("size %d has class %d of %d bytes", size, class, block)
		}
		sizes[class] = block
	}
}

func TestTheWarmestBlockComesFirst(t *testing.T) {
	isolate(t)
	cold, warm := mustTake(t, 1000), mustTake(t, 1000)
	cold.Release()
	warm.Release()
	if mustTake(t, 990) != warm || mustTake(t, 1010) != cold {
		t.Error("the blocks came in another order")
	}
}

func TestMixedSizesShareBlocks(t *testing.T) {
	isolate(t)
	const largest, atOnce = 1 << 20, 8
	random, seen, total := rand.New(rand.NewPCG(1, 2)), map[*Block]bool{}, 0
	var held [atOnce]*Block
	for range 50000 {
		b := &held[random.IntN(atOnce)]
		(*b).Release()
		if *b = mustTake(t, random.IntN(largest)); !seen[*b] {
			seen[*b], total = true, total+len((*b).Bytes)
		}
	}
	if total > 3*atOnce*largest {
		t.Errorf("%d blocks of up to %d bytes at a time took %d bytes", atOnce, largest, total)
	}
}

func TestTrimGivesUpOnlyIdleBlocks(t *testing.T) {
	isolate(t)
	const size = 1 << 20
	idle, busy := mustTake(t, size), mustTake(t, size)
	idle.Bytes[size/2], busy.Bytes[size/2] = 1, 1
	idle.Release()
	busy.Release()
	for range 3 {
		if !trim() || mustTake(t, size) != busy || busy.Bytes[size/2] != 1 {
			t.Fatal("a block that is in use was given up")
		}
		busy.Release()
	}
	if runtime.GOOS == "linux" && idle.Bytes[size/2] != 0 {
		t.Error("the idle block still has its pages")
	}
	if trim(); trim() {
		t.Error("the timer would run on with nothing in use")
	}
}

func TestTheCollectorTakesIdleBlocks(t *testing.T) {
	isolate(t)
	var s Scope
	data, _, _ := s.Unzeroed(1 << 20)
	first := weak.Make(&data[0])
	s.Close()
	runtime.GC()
	runtime.GC()
	if first.Value() != nil {
		t.Error("the block outlived two collections")
	}
	runtime.KeepAlive(&s)
}

func TestBlocksUnderALimit(t *testing.T) {
	isolate(t)
	defer SetLimit(SetLimit(900))
	mustTake(t, 900).Release() // Its class is that of 1024 bytes.
	if _, err := TakeBlock(901); !errors.Is(err, ErrTooLarge) {
		t.Errorf("a size past the limit gave %v", err)
	}
	SetLimit(0)
	if b, err := TakeZeroedBlock(1024); err != nil || !bytes.Equal(b.Bytes, make([]byte, 1024)) {
		t.Errorf("a short block was not replaced: %v", err)
	}
}
