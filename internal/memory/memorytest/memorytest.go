// Package memorytest helps to test how long calls treat the garbage collector.
package memorytest

import (
	"runtime"
	"sync/atomic"
	"testing"
)

// LetsCollectorIn fails unless the world can be stopped, as a collection must
// stop it, in the middle of write. That function changes data from front to
// back, and reset prepares data so that both its first and last 16 bytes change.
func LetsCollectorIn(t *testing.T, data []byte, reset, write func()) {
	t.Helper()
	if runtime.NumCPU() == 1 {
		t.Skip("watching a call takes a second CPU")
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	front, back := (*[16]byte)(data), (*[16]byte)(data[len(data)-16:])
	// On a busy machine the watcher may sleep through a call, so it has many tries.
	for range 500 {
		reset()
		oldFront, oldBack := *front, *back
		var done atomic.Bool
		go func() { write(); done.Store(true) }()
		stopped := false
		for !done.Load() {
			if !stopped && changed(front, oldFront) {
				runtime.ReadMemStats(new(runtime.MemStats))
				stopped = !changed(back, oldBack)
			}
			runtime.Gosched()
		}
		if !changed(back, oldBack) {
			t.Fatal("the call did not change the end of its data")
		}
		if stopped {
			return
		}
	}
	t.Error("the world never stopped between the first write and the last")
}

// changed races with the writer, on purpose.
//
//go:norace
//go:noinline
func changed(now *[16]byte, old [16]byte) bool { return *now != old }
