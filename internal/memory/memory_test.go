package memory

import (
	"bytes"
	"errors"
	"runtime"
	"runtime/debug"
	"testing"
	"unsafe"
)

func TestAllocation(t *testing.T) {
	for _, size := range []int{0, 1, 63, 64, 65, 1000, 40000, hugeThreshold + 1} {
		for range 3 {
			zeroed, err1 := Zeroed(size)
			stale, err2 := Unzeroed(size)
			if err := errors.Join(err1, err2); err != nil {
				t.Fatal(err)
			}
			if bytes.Count(zeroed, []byte{0}) != size || size > 0 && stale[size-1] != 0 {
				t.Fatalf("size %d: not zeroed", size)
			}
			for _, data := range [][]byte{zeroed, stale} {
				if len(data) != size || cap(data) != size || size > 0 && uintptr(unsafe.Pointer(&data[0]))%Alignment != 0 {
					t.Fatalf("size %d: got %d of %d at %p", size, len(data), cap(data), data)
				}
				for i := range data {
					data[i] = 0xFF
				}
			}
			runtime.GC() // The next round reuses dirty memory.
		}
	}
}

func TestCloseWaitsForHolds(t *testing.T) {
	releases := 0
	life := NewLifetime(func() { releases++ })
	hold, err := life.Hold()
	if err != nil {
		t.Fatal(err)
	}
	closed := make(chan struct{})
	go func() {
		life.Close()
		close(closed)
	}()
	for life.Check() == nil {
		runtime.Gosched()
	}
	if _, err := life.Hold(); !errors.Is(err, ErrClosed) || releases != 0 {
		t.Errorf("while Close waits: %v, %d releases", err, releases)
	}
	hold.Release(&err)
	<-closed
	life.Close()
	if err != nil || releases != 1 {
		t.Errorf("after Close: %v, %d releases", err, releases)
	}
}

func TestReleaseLetsOtherPanicsThrough(t *testing.T) {
	life := NewLifetime(nil)
	defer func() {
		if cause := recover(); cause != "bug" {
			t.Errorf("recovered %v", cause)
		}
		if debug.SetPanicOnFault(false) {
			t.Error("the goroutine still panics on faults")
		}
		life.Close() // It would hang if the hold had leaked.
	}()
	hold, err := life.Hold()
	defer hold.Release(&err)
	panic("bug")
}
