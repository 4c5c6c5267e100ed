package container

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"syscall"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/internal/cast"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/loop"
	"github.com/tensorbuf/tensorbuf/internal/planner"
	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// group is a number of elements that fills whole bytes in every dtype.
const group = 8

// WriteElements streams the packed elements of an item that passed [Check],
// and no byte beyond them. Its errors name the item.
func WriteElements(w io.Writer, item archive.Item, order binary.ByteOrder) error {
	e := elementWriter{dt: item.DType, swapWidth: 1}
	if order.Uint16([]byte{0, 1}) == 1 {
		e.swapWidth = max(1, item.DType.Real().BitSize()/8)
	}
	if file, ok := w.(*spool); ok {
		e.out, e.file = file, file
	} else {
		buffer := blockPool.Get().(*block)
		defer blockPool.Put(buffer)
		e.out = plainSink{w, buffer}
	}
	if err := e.writeItem(item); err != nil {
		return fmt.Errorf("tensor %q: %w", item.Name, err)
	}
	return nil
}

// A sink provides the buffer into which a chunk is cast, and then writes it.
type sink interface {
	// reserve returns size bytes, at most those of a block, with stale contents.
	reserve(size int) ([]byte, error)
	// commit writes the first size bytes of the last reservation.
	commit(size int) error
}

type plainSink struct {
	w      io.Writer
	buffer *block
}

func (s plainSink) reserve(size int) ([]byte, error) { return s.buffer[:size], nil }

func (s plainSink) commit(size int) error {
	_, err := s.w.Write(s.buffer[:size])
	return err
}

type elementWriter struct {
	out       sink
	file      *spool // the same as out if that is a file, which may be handed a tensor's own memory
	dt        dtype.DType
	swapWidth int

	total, written int // elements
	// The last few sub-byte elements wait here until their group is full.
	carry   [group]byte
	carried int
}

func (e *elementWriter) writeItem(item archive.Item) (err error) {
	if e.total, err = layout.Count(item.Shape); err != nil {
		return err
	}
	var failure error // kept, in case Produce drops it
	err = item.Produce(func(piece *tensor.Tensor, opts ...dtype.Option) error {
		if failure == nil {
			failure = e.writePiece((*view.View)(piece), opts)
		}
		return failure
	})
	if err = cmp.Or(err, failure); err != nil {
		return err
	}
	if e.written != e.total {
		return fmt.Errorf("%w: got %d of the %d elements of %v", tensor.ErrShape, e.written, e.total, item.Shape)
	}
	return e.writeCarry()
}

func (e *elementWriter) writePiece(piece *view.View, opts []dtype.Option) error {
	if err := piece.Check(); err != nil {
		return err
	}
	plan, err := cast.Lookup(e.dt, piece.DType(), opts...)
	if err != nil {
		return err
	}
	n := piece.Layout().Len()
	if n > e.total-e.written {
		return fmt.Errorf("%w: got %d more elements after %d of %d", tensor.ErrShape, n, e.written, e.total)
	}
	isVerbatim := plan.IsCopy() && e.swapWidth == 1 && e.dt.BitSize() >= 8 && piece.IsContiguous()
	if isVerbatim && e.file != nil {
		return e.writeInPlace(piece)
	}
	chunks := loop.Cut(piece.Layout().Shape(), blockBytes*8/e.dt.BitSize()-e.spareElements())
	for i := range chunks.Count() {
		chunk := chunks.Of(piece, i)
		if err := e.writeChunk(&chunk, opts); err != nil {
			return err
		}
	}
	return nil
}

// spareElements is the room that a chunk leaves for the carry.
func (e *elementWriter) spareElements() int {
	if e.dt.BitSize() < 8 {
		return group
	}
	return 0
}

// writeInPlace hands a piece's own memory to the system.
func (e *elementWriter) writeInPlace(piece *view.View) (err error) {
	hold, err := piece.Hold()
	if err != nil {
		return err
	}
	defer hold.Release(&err)
	e.written += piece.Layout().Len()
	if _, err = e.file.Write(piece.Dense()); errors.Is(err, syscall.EFAULT) {
		return fmt.Errorf("%w: the memory is gone, as when a mapped file is cut short", tensor.ErrFault)
	}
	return err
}

func (e *elementWriter) writeChunk(chunk *view.View, opts []dtype.Option) error {
	n := e.carried + chunk.Layout().Len()
	room, err := e.out.reserve(e.size(n))
	if err != nil {
		return err
	}
	copy(room, e.carry[:e.size(e.carried)])
	packed := view.New(view.Pointer(room), e.dt, layout.New(e.carried, chunk.Layout().Shape(), nil))
	if err := tensor.Copy((*tensor.Tensor)(&packed), (*tensor.Tensor)(chunk), opts...); err != nil {
		return planner.CountFrom(e.written, err)
	}
	e.written += chunk.Layout().Len()
	if e.swapWidth > 1 {
		cast.SwapBytes(room, e.swapWidth)
	}
	if e.dt.BitSize() < 8 {
		e.carried = n % group
	}
	whole := e.size(n - e.carried)
	copy(e.carry[:], room[whole:])
	return e.out.commit(whole)
}

// writeCarry ends a sub-byte tensor, with its spare bits zero.
func (e *elementWriter) writeCarry() error {
	if e.carried == 0 {
		return nil
	}
	room, err := e.out.reserve(e.size(e.carried))
	if err != nil {
		return err
	}
	copy(room, e.carry[:])
	room[len(room)-1] &= 0xFF >> (len(room)*8 - e.carried*e.dt.BitSize())
	return e.out.commit(len(room))
}

// size returns the bytes of n elements, which fit a block.
func (e *elementWriter) size(n int) int { return (n*e.dt.BitSize() + 7) / 8 }
