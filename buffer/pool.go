package buffer

import (
	"fmt"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/memory"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// Pool gives a serving loop its memory back, one buffer at a time. The zero value is
// ready to use, and it is safe for concurrent use. All pools and every tensor.Scope
// draw on the same memory, which goes back to the system when it lies idle.
type Pool struct{}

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
	if err != nil {
		return nil, err
	}
	block, err := memory.TakeZeroedBlock(size)
	if err != nil {
		return nil, err
	}
	return (*Buffer)(view.NewBlock(view.Pointer(block.Bytes), dt, n, memory.NewLifetime(block.Release), false)), nil
}
