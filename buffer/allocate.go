package buffer

import (
	"fmt"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/memory"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// Alignment is the number of bytes to which every allocation is aligned.
const Alignment = memory.Alignment

// Allocate is make([]T, n), aligned to [Alignment]. Like make, it panics if n is
// negative or too large, which here means past [AllocationLimit]. For a length
// that comes from data, use [New], which returns an error.
func Allocate[T dtype.Element](n int) []T {
	b, err := New(dtype.Of[T](), n)
	if err != nil {
		panic(fmt.Errorf("buffer.Allocate: %w", err))
	}
	return view.Reinterpret[T](b.view().Dense())
}

// AllocateHalf is [Allocate] for the bits of n F16 or BF16 elements.
func AllocateHalf(n int) []uint16 { return Allocate[uint16](n) }

// AllocationLimit returns the size in bytes of the largest single allocation
// that this module will try. Go aborts the program when an allocation fails, so
// a larger one is refused with [ErrTooLarge]. Views have no such limit.
//
// On Linux, the default is the least of physical memory plus swap, the
// container's memory quota, and the room under ulimit -v and -d at first use.
// Under those two limits, a request of 1 MiB or more must also fit the room that is left.
// Elsewhere it is 64 GiB. On 32-bit systems and WebAssembly it is at most 1 GiB.
func AllocationLimit() int { return memory.Limit() }

// SetAllocationLimit changes [AllocationLimit] for the whole program, and
// returns the previous setting. A size of 0 or less stands for the default. A server
// that takes shapes from requests should set it to what one request may use.
func SetAllocationLimit(size int) (previous int) { return memory.SetLimit(size) }
