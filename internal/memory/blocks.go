package memory

import (
	"math/bits"
	"sync"
	"sync/atomic"
	"time"
	"weak"
)

// A Block is memory from the free lists. Its contents are stale. It lies in Go's heap, so
// a slice of it that is kept by mistake cannot crash the program.
type Block struct {
	Bytes []byte
	class int
	next  *Block // in its scope, or in its free list
}

const (
	// With four sizes for each power of two, a block is at most a quarter too large.
	classesPerDoubling = 4
	// From sharedBytes up, a block of twice the size will do. Otherwise requests of mixed sizes
	// would fill every class with as many blocks as are ever in use at once.
	sharedBytes = 64 << 10
	// A block goes back to the system after one to two idle periods. Faulting it in again costs
	// little beside such a pause.
	idlePeriod = 2 * time.Second
)

// sizeClass returns the class that holds size bytes, and the size of its blocks.
func sizeClass(size int) (class int, blockSize uint) {
	last := uint(max(size, Alignment) - 1)
	shift := bits.Len(last) - 3
	return shift*classesPerDoubling + int(last>>shift)%classesPerDoubling, (last>>shift + 1) << shift
}

// TakeBlock returns a block of at least size aligned bytes, or ErrTooLarge. As with Unzeroed,
// the last of those bytes is zero.
func TakeBlock(size int) (*Block, error) { return takeBlock(size, false) }

// TakeZeroedBlock is TakeBlock for size bytes of zeros.
func TakeZeroedBlock(size int) (*Block, error) { return takeBlock(size, true) }

func takeBlock(size int, zeroed bool) (*Block, error) {
	if err := CheckSize(size); err != nil {
		return nil, err
	}
	class, blockSize := sizeClass(size)
	b := freeLists[class].pop()
	for larger := 1; b == nil && size >= sharedBytes && larger <= classesPerDoubling; larger++ {
		b = freeLists[class+larger].pop()
	}
	switch {
	case b == nil || len(b.Bytes) < size: // A block may have been cut short by a limit.
		allocate := Unzeroed
		if zeroed {
			allocate = Zeroed
		}
		data, err := allocate(int(min(blockSize, uint(Limit()))))
		if err != nil { // Under ulimit, there may be room for no more than was asked.
			if data, err = allocate(size); err != nil {
				return nil, err
			}
		}
		b = &Block{Bytes: data, class: class}
	case zeroed:
		Clear(b.Bytes[:size])
	}
	if size > 0 {
		b.Bytes[size-1] = 0
	}
	return b, nil
}

// Release hands the block back. Nothing may use its bytes afterward. It does nothing to nil.
func (b *Block) Release() {
	if b != nil {
		freeLists[b.class].push(b)
		scheduleTrim()
	}
}

// A freeList has the idle blocks of one class. Only the keeper holds them strongly, so the
// collector takes those of a class that is not used for two of its cycles.
//
// A sync.Pool of the blocks themselves would hide some from other threads, and from trim.
type freeList struct {
	mu     sync.Mutex
	idle   weak.Pointer[blockStack]
	keeper sync.Pool
}

// A blockStack has the block that was used last, which is the warmest, on top.
type blockStack struct {
	top    *Block
	recent int // how many at the top have been used since the last trim
}

var freeLists [classesPerDoubling * bits.UintSize]freeList

func (l *freeList) pop() *Block {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.idle.Value()
	if s == nil || s.top == nil {
		return nil
	}
	b := s.top
	s.top, b.next, s.recent = b.next, nil, max(s.recent-1, 0)
	return b
}

func (l *freeList) push(b *Block) {
	l.mu.Lock()
	s := l.idle.Value()
	if s == nil {
		s = new(blockStack)
		l.idle = weak.Make(s)
	}
	b.next, s.top, s.recent = s.top, b, s.recent+1
	l.mu.Unlock()
	l.keeper.Get() // One reference is enough.
	l.keeper.Put(s)
}

// removeUnused takes out the blocks that have been idle since its last call, and reports whether any are left.
func (l *freeList) removeUnused() (removed *Block, hasMore bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.idle.Value()
	if s == nil {
		return nil, false
	}
	link := &s.top
	for ; s.recent > 0; s.recent-- {
		link = &(*link).next
	}
	removed, *link = *link, nil
	return removed, s.top != nil
}

// isTrimScheduled is set while a timer runs, which is only while there are idle blocks.
var isTrimScheduled atomic.Bool

func scheduleTrim() {
	if !isTrimScheduled.Load() && !isTrimScheduled.Swap(true) {
		time.AfterFunc(idlePeriod, func() {
			isTrimScheduled.Store(false)
			if trim() {
				scheduleTrim()
			}
		})
	}
}

// trim gives up the blocks that have been idle since its last call, and reports whether any are left.
// An idle program may not collect for minutes, so their pages go back to the system at once.
func trim() (hasMore bool) {
	for class := range freeLists {
		removed, more := freeLists[class].removeUnused()
		for b := removed; b != nil; b = b.next {
			discardPages(b.Bytes)
		}
		hasMore = hasMore || more
	}
	return hasMore
}

// dropIdleBlocks leaves every idle block to the next collection.
func dropIdleBlocks() {
	for class := range freeLists {
		for freeLists[class].pop() != nil {
		}
	}
}
