package tensor

import "github.com/tensorbuf/tensorbuf/internal/parallel"

// SetMaxThreads limits the threads that large calls share, across the whole
// process, and returns the previous limit. With 1, every call stays on its own
// goroutine. With 0 (the default) or less, the limit is GOMAXPROCS, which no
// limit exceeds.
//
// Callers count towards the limit, so when as many goroutines are in large calls
// at once, none of them gets help. Results never depend on the number of threads.
func SetMaxThreads(n int) (previous int) { return parallel.SetLimit(n) }
