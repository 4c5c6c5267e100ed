// Package parallel shares numbered tasks between the calling goroutine and a
// few helpers, within one limit for the whole process.
//
// The caller always works, and tasks are claimed one by one, so it never waits
// for a helper to wake. Waking one takes longer than many jobs do, so a helper
// that runs out of work looks for more for a moment before it exits.
package parallel

import (
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"
)

const (
	linger = 200 * time.Microsecond
	// mostSpins takes longer than linger. It ends the wait where the clock stands
	// still, as it does under testing/synctest.
	mostSpins = 1 << 21
)

var (
	limit   atomic.Int64 // 0 means GOMAXPROCS
	working atomic.Int64 // callers and helpers that are running tasks
	helpers atomic.Int64 // helpers alive
	offered atomic.Pointer[job]
)

// SetLimit sets the most threads to use, or 0 for GOMAXPROCS, and returns the old value.
func SetLimit(n int) int { return int(limit.Swap(int64(max(n, 0)))) }

// Threads returns the most threads that may work at once.
func Threads() int {
	n := int(limit.Load())
	if n == 1 {
		return 1
	}
	if procs := runtime.GOMAXPROCS(0); n == 0 || n > procs {
		return procs
	}
	return n
}

// ThreadBytes is the least work that repays starting a thread. Work counts the
// bytes that are read and written, and computing as the bytes that take as long.
const ThreadBytes = 512 << 10

// IsLarge reports whether so much work would repay threads, if there were any.
// It is for work that is cut into tasks even on one thread, to stay in the cache.
func IsLarge(work int64) bool { return work >= ThreadBytes }

// Worth is the one rule for whether so much work is shared between threads.
func Worth(work int64) bool { return IsLarge(work) && Threads() > 1 }

// A job is reused, perhaps while a helper still holds it from its last use. So
// a helper touches only threads, inside and unclaimed until it has claimed a
// task, inside is never reset, and unclaimed is set last. A late helper then
// either claims nothing, or is a proper helper of the new use.
type job struct {
	task    func(i int) bool
	threads atomic.Int64
	// The caller takes tasks from the front and helpers from the back, so that
	// repeated jobs find their data in the same core's cache.
	unclaimed, back atomic.Int64
	inside          atomic.Int64 // helpers that may be running a task
	failed          atomic.Bool
	panicked        atomic.Pointer[any]
}

var jobs = sync.Pool{New: func() any { return new(job) }}

// For runs task for each i in [0, n), in any order, until one returns false,
// and reports whether none did. A panic in a task, a memory fault included, is
// raised on the calling goroutine once all tasks have stopped.
func For(n int, task func(i int) bool) bool {
	j, threads := jobs.Get().(*job), int64(Threads())
	j.task = task
	j.threads.Store(threads)
	j.failed.Store(false)
	j.back.Store(int64(n))
	j.unclaimed.Store(int64(n))
	if spare := min(threads-working.Add(1), int64(n-1)); spare > 0 {
		offered.Store(j)
		for alive := helpers.Load(); alive < spare; alive = helpers.Load() {
			if helpers.CompareAndSwap(alive, alive+1) {
				go help()
			}
		}
	}
	j.lead()
	if p := j.panicked.Load(); p != nil {
		panic(*p)
	}
	ok := !j.failed.Load()
	j.task = nil
	jobs.Put(j)
	return ok
}

func (j *job) lead() {
	defer j.finish()
	for i := 0; j.unclaimed.Add(-1) >= 0; i++ {
		j.run(i)
	}
}

func (j *job) run(i int) {
	if !j.task(i) {
		j.failed.Store(true)
		j.unclaimed.Store(0)
	}
}

// finish waits for the helpers' last tasks, which are short.
func (j *job) finish() {
	j.unclaimed.Store(0)
	offered.CompareAndSwap(j, nil)
	for spins := 0; j.inside.Load() > 0; spins++ {
		pause(spins)
	}
	working.Add(-1)
}

// pause lets other goroutines run now and then during a busy wait.
func pause(spins int) bool {
	yield := spins%4096 == 4095
	if yield {
		runtime.Gosched()
	}
	return yield
}

func help() {
	defer helpers.Add(-1)
	debug.SetPanicOnFault(true)
	idleSince := time.Now()
	for spins := 0; ; spins++ {
		if j := offered.Load(); j != nil && j.unclaimed.Load() > 0 {
			if !j.assist() {
				return
			}
			idleSince, spins = time.Now(), 0
		} else if pause(spins) && (time.Since(idleSince) > linger || spins > mostSpins) {
			return
		}
	}
}

// assist runs tasks, and reports false if it stopped to make room for callers.
func (j *job) assist() (room bool) {
	j.inside.Add(1)
	working.Add(1)
	defer func() {
		if r := recover(); r != nil {
			j.fail(r)
		}
		working.Add(-1)
		j.inside.Add(-1)
	}()
	for working.Load() <= j.threads.Load() {
		if j.unclaimed.Add(-1) < 0 {
			return true
		}
		j.run(int(j.back.Add(-1)))
	}
	return false
}

func (j *job) fail(panicked any) {
	j.panicked.Store(&panicked)
	j.unclaimed.Store(0)
}

// Occupy counts a goroutine that was started elsewhere against the limit, until it
// calls [Vacate]. Otherwise its calls of [For] would start more helpers than there are cores.
func Occupy() { working.Add(1) }

// Vacate ends an [Occupy].
func Vacate() { working.Add(-1) }
