package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/tensor"
)

type writeFunc = func(*tensor.Tensor, ...dtype.Option) error

// A job is what the steps of one conversion share. They run one at a time.
type job struct {
	ctx      context.Context
	file     archive.File
	progress func(inputBytes int)
	changes  []change
	slots    []*slot
}

// A change is what a step did to the values of one tensor.
type change struct {
	name     string
	from, to fmt.Stringer
	tensor.Loss
}

// counted makes write stop at a signal, and advance the bar by so many bits of input an element.
func (j *job) counted(write writeFunc, bits int64) writeFunc {
	return func(piece *tensor.Tensor, opts ...dtype.Option) error {
		if err := j.ctx.Err(); err != nil {
			return err
		}
		defer j.progress(int(int64(piece.Len()) * bits / 8))
		return write(piece, opts...)
	}
}

// item returns the Item that stores w as dt, from the pieces of w.
func (j *job) item(w *weight, dt dtype.DType, produce func(sequence, writeFunc) error) archive.Item {
	return archive.Item{Name: w.Name, DType: dt, Shape: w.Shape, Shard: w.Shard, Produce: func(write writeFunc) error {
		source, err := w.values(j.file)
		if err != nil {
			return err
		}
		return produce(source, j.counted(write, int64(w.DType.BitSize())))
	}}
}

// A copyStep keeps the bits of an entry.
type copyStep struct{ entry archive.Entry }

func (s copyStep) inputs() []archive.Entry { return []archive.Entry{s.entry} }

func (s copyStep) items(j *job) []archive.Item {
	return []archive.Item{j.item(plain(s.entry), s.entry.DType, func(source sequence, write writeFunc) error {
		for i := range source.count {
			piece, err := source.at(i)
			if err == nil {
				err = write(piece)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})}
}

// A castStep casts the values of a weight, and measures what that loses.
type castStep struct {
	entry  *weight
	to     dtype.DType
	opts   []dtype.Option
	strict bool // refuse the values that do not fit
}

func (s castStep) inputs() []archive.Entry { return s.entry.parts[:1] }

func (s castStep) items(j *job) []archive.Item {
	return []archive.Item{j.item(s.entry, s.to, func(source sequence, write writeFunc) error {
		loss, err := j.stream(source.count, write, func(i int, room *slot) error {
			piece, err := source.at(i)
			if err != nil {
				return err
			}
			err = room.cast(piece, s.to, s.opts)
			if err == nil && s.strict && room.loss.Overflowed+room.loss.NonFiniteChanged > 0 {
				// A strict cast is slower, so it runs only to find the element.
				err = room.cast(piece, s.to, append([]dtype.Option{dtype.Strict}, s.opts...))
			}
			if misfit, ok := errors.AsType[*dtype.RangeError](err); ok {
				misfit.Index += source.first(i)
				return fmt.Errorf("%w; use --saturate to clamp such values, or --skip to keep the tensor as it is", misfit)
			}
			return err
		})
		j.changes = append(j.changes, change{s.entry.Name, s.entry.kind(), s.to, loss})
		return err
	})}
}

// A slot holds one piece of output, from its making until it is written.
type slot struct {
	busy    sync.WaitGroup
	storage []byte
	piece   *tensor.Tensor
	loss    tensor.Loss
	err     error
}

// cast fills the slot, and measures the loss while both sides are in the cache.
func (s *slot) cast(source *tensor.Tensor, to dtype.DType, opts []dtype.Option) (err error) {
	size, _ := to.ByteSize(source.Len())
	if len(s.storage) < size {
		s.storage = make([]byte, size)
	}
	if s.piece, err = tensor.FromBlob(to, s.storage[:size], source.Shape()...); err != nil {
		return err
	}
	if err := tensor.Copy(s.piece, source, opts...); err != nil {
		return err
	}
	s.loss, err = tensor.Compare(source, s.piece, opts...)
	return err
}

// mostSlots bounds the memory in use. So many threads outrun one writer.
const mostSlots = 16

// stream writes n pieces in order, while other goroutines fill slots with those that follow.
func (j *job) stream(n int, write writeFunc, fill func(i int, room *slot) error) (all tensor.Loss, _ error) {
	for len(j.slots) < min(4*runtime.GOMAXPROCS(0), mostSlots) {
		j.slots = append(j.slots, new(slot))
	}
	defer func() {
		for _, s := range j.slots {
			s.busy.Wait()
		}
	}()
	started := 0
	for i := range n {
		for ; started < min(i+len(j.slots), n); started++ {
			next, s := started, j.slots[started%len(j.slots)]
			s.busy.Go(func() { s.err = fill(next, s) })
		}
		s := j.slots[i%len(j.slots)]
		if s.busy.Wait(); s.err != nil {
			return all, s.err
		}
		if err := write(s.piece); err != nil {
			return all, err
		}
		all.Merge(s.loss)
	}
	return all, nil
}
