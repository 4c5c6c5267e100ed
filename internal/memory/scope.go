package memory

import (
	"math/bits"
	"sync"
)

// A Block is memory from the free lists. Its contents are stale.
type Block struct {
	Bytes []byte
	class int
}

// With four sizes for each power of two, a block is at most a quarter too large.
const classesPerDoubling = 4

var idleBlocks [classesPerDoubling * bits.UintSize]sync.Pool

// sizeClass returns the class that holds size bytes, and the size of its blocks.
func sizeClass(size int) (class int, blockSize uint) {
	last := uint(max(size, Alignment) - 1)
	shift := bits.Len(last) - 3
	return shift*classesPerDoubling + int(last>>shift)%classesPerDoubling, (last>>shift + 1) << shift
}

// TakeBlock returns a block of at least size aligned bytes, or ErrTooLarge.
func TakeBlock(size int) (*Block, error) {
	if err := CheckSize(size); err != nil {
		return nil, err
	}
	class, blockSize := sizeClass(size)
	if b, _ := idleBlocks[class].Get().(*Block); b != nil && len(b.Bytes) >= size {
		return b, nil
	}
	data, err := Unzeroed(int(min(blockSize, uint(Limit()))))
	return &Block{data, class}, err
}

// Release hands the block back. Nothing may use its bytes afterward.
func (b *Block) Release() { idleBlocks[b.class].Put(b) }

// A Scope lends blocks until its Lifetime is closed. A nil *Scope stands for the garbage collector.
type Scope struct {
	life   Lifetime
	mu     sync.Mutex
	blocks []*Block
}

// Scope returns the scope from which results that are computed from this memory take theirs, or nil.
func (l *Lifetime) Scope() *Scope {
	if l == nil {
		return nil
	}
	return l.scope
}

// Unzeroed is the function of that name, for memory that lasts as long as the Lifetime that it returns.
func (s *Scope) Unzeroed(size int) (_ []byte, _ *Lifetime, err error) {
	if s == nil {
		data, err := Unzeroed(size)
		return data, nil, err
	}
	hold, err := s.life.Hold()
	if err != nil {
		return nil, nil, err
	}
	defer hold.Release(&err)
	b, err := TakeBlock(size)
	if err != nil {
		return nil, nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.blocks = append(s.blocks, b); size > 0 {
		b.Bytes[size-1] = 0
	}
	return b.Bytes[:size:size], &s.life, nil
}
