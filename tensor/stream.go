package tensor

import (
	"iter"
	"sync"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/internal/view"
)

// scratchSize lets two scratches stay in L2, and makes a box's planning cheap beside its work.
const scratchSize = 64 << 10

// scratch holds one box of a tensor that is read in pieces. Its old contents are stale.
type scratch struct{ bytes []byte }

var scratches = sync.Pool{New: func() any { return &scratch{make([]byte, scratchSize)} }}

func newScratch() *scratch { return scratches.Get().(*scratch) }

func (s *scratch) release() { scratches.Put(s) }

// chunksFor cuts a layout into boxes that fit a scratch once they are cast to dt.
func chunksFor(l *layout.Layout, dt dtype.DType) layout.Chunks {
	return layout.NewChunks(l.Shape(), scratchSize*8/dt.BitSize())
}

// boxOf returns box i of src.
func boxOf(src *view.View, chunks *layout.Chunks, i int) (box view.View) {
	box.Share(src)
	chunks.Narrow(box.Layout(), src.Layout(), i)
	return box
}

// readBox returns the elements of a held box, packed as dt: in place where they
// already are, and otherwise in s.
func readBox[T dtype.Element](s *scratch, box *view.View, dt dtype.DType) ([]T, error) {
	if box.DType() == dt && box.IsContiguous() && view.IsAligned[T](box.Dense()) {
		return view.Reinterpret[T](box.Dense()), nil
	}
	size, _ := dt.ByteSize(box.Layout().Len())
	return view.Reinterpret[T](s.bytes[:size]), pack(s.bytes, dt, box)
}

// Values returns an iterator over t's values in row-major order, cast to T. It
// reads ahead in blocks, so a write during the loop may not be seen. If it
// cannot go on, as when the buffer is closed, its last pair holds the error.
func Values[T dtype.Element](t *Tensor) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		if err := yieldValues(t.view(), yield); err != nil {
			var zero T
			yield(zero, err)
		}
	}
}

func yieldValues[T dtype.Element](v *view.View, yield func(T, error) bool) error {
	if err := v.Check(); err != nil {
		return err
	}
	dt := dtype.Of[T]()
	if _, err := dtype.Resolve(dt, v.DType()); err != nil {
		return err
	}
	s := newScratch()
	defer s.release()
	chunks := chunksFor(v.Layout(), dt)
	for i := range chunks.Count() {
		// The loop's body may close the buffer, so it sees only copies, and runs with no hold.
		box := boxOf(v, &chunks, i)
		values := view.Reinterpret[T](s.bytes)[:box.Layout().Len()]
		if err := CopyToSlice(values, (*Tensor)(&box)); err != nil {
			return err
		}
		for _, value := range values {
			if !yield(value, nil) {
				return nil
			}
		}
	}
	return nil
}
