package buffer

import (
	"fmt"
	"math/bits"
	"sync"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/memory"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// Pool gives a serving loop its memory back. The zero value is ready to use, it
// is safe for concurrent use, and it must not be copied. As with a sync.Pool,
// the garbage collector takes back memory that lies idle.
type Pool struct {
	classes [classesPerDoubling * bits.UintSize]sync.Pool
}

// With four sizes for each power of two, a block is at most a quarter too large.
const classesPerDoubling = 4

// sizeClass returns the class that holds size bytes, and the size of its blocks.
func sizeClass(size int) (class int, blockSize uint) {
	last := uint(max(size, Alignment) - 1)
	shift := bits.Len(last) - 3
	return shift*classesPerDoubling + int(last>>shift)%classesPerDoubling, (last>>shift + 1) << shift
}

// Get returns n aligned elements of zero bits. [Buffer.Close] hands the memory
// back: the buffer and its tensors then return [ErrClosed], even once the memory
// is in use again, and slices of it must no longer be used. A buffer that is
// never closed is simply collected.
func (p *Pool) Get(dt dtype.DType, n int) (*Buffer, error) {
	if p == nil {
		return nil, fmt.Errorf("%w: the pool", ErrNil)
	}
	var l layout.Layout
	if err := l.SetRowMajor([]int{n}); err != nil {
		return nil, err
	}
	size, err := view.ByteSize(dt, &l)
	if err == nil {
		err = memory.CheckSize(size)
	}
	if err != nil {
		return nil, err
	}
	class, blockSize := sizeClass(size)
	idle := &p.classes[class]
	block, _ := idle.Get().(*[]byte)
	if block != nil && len(*block) >= size {
		memory.Clear((*block)[:size])
	} else {
		fresh, err := memory.Zeroed(int(min(blockSize, uint(memory.Limit()))))
		if err != nil {
			return nil, err
		}
		block = &fresh
	}
	life := memory.NewLifetime(func() { idle.Put(block) })
	return (*Buffer)(view.NewBlock(view.Pointer(*block), dt, n, life, false)), nil
}
