package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

func TestEachTaskRunsOnce(t *testing.T) {
	var group sync.WaitGroup
	for range 6 {
		group.Go(func() {
			for n := range 200 {
				runs := make([]int, n)
				For(n, func(i int) bool { runs[i]++; return true })
				for i, count := range runs {
					if count != 1 {
						t.Errorf("task %d of %d ran %d times", i, n, count)
					}
				}
			}
		})
	}
	group.Wait()
}

func TestAHelpersPanicReachesTheCaller(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	defer func() {
		if r := recover(); r != "helper" {
			t.Errorf("recovered %v", r)
		}
	}()
	for range 1000 { // a helper that is about to exit may miss a job
		var started atomic.Bool
		For(2, func(i int) bool {
			if i == 1 {
				started.Store(true)
				panic("helper")
			}
			for spins := 0; spins < 1e5 && !started.Load(); spins++ {
				runtime.Gosched()
			}
			return true
		})
	}
}

func TestBusyCallersGetNoHelp(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(8))
	defer SetLimit(SetLimit(2))
	entered, leave := make(chan bool), make(chan bool)
	go For(1, func(int) bool { entered <- true; return <-leave })
	<-entered
	next := 0
	For(1000, func(i int) bool {
		runtime.Gosched()
		if i != next {
			t.Errorf("task %d ran on a third thread", i)
		}
		next++
		return true
	})
	close(leave)
}

func TestFailureStopsTheJob(t *testing.T) {
	var runs atomic.Int64
	if For(1e6, func(int) bool { runs.Add(1); return false }) || runs.Load() > int64(Threads()) {
		t.Errorf("%d tasks ran", runs.Load())
	}
}

// A fake clock stands still while a goroutine spins, and the test waits for every goroutine.
func TestHelpersExitUnderAFakeClock(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	for helpers.Load() > 0 {
		runtime.Gosched()
	}
	synctest.Test(t, func(*testing.T) { For(100, func(int) bool { return true }) })
}

// Jobs are reused at once, while helpers may still hold them.
func TestPooledRangesCoverEachIndexOnce(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	var pool Pool[[]int]
	for round := range 20_000 {
		runs := make([]int, round%23)
		ok := pool.For(&runs, len(runs), 1+round%3, func(runs *[]int, first, stop int) bool {
			for i := first; i < stop; i++ {
				(*runs)[i]++
			}
			return len(*runs) != 7
		})
		if ok != (len(runs) != 7) {
			t.Fatalf("round %d reported %v", round, ok)
		}
		for i, count := range runs {
			if ok && count != 1 {
				t.Fatalf("index %d of %d ran %d times", i, len(runs), count)
			}
		}
	}
}
