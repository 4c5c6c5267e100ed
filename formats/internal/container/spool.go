package container

import (
	"context"
	"io"
	"sync"
)

const (
	// blockBytes makes a system call cheap beside its copy, while a block still stays in cache.
	blockBytes = 1 << 20
	// inPlaceBytes is the most that is written between two checks for cancellation.
	inPlaceBytes = 16 << 20
)

type block [blockBytes]byte

var blockPool = sync.Pool{New: func() any { return new(block) }}

// spool buffers a file's output in two blocks: a goroutine writes one while
// the caller fills the other, so that casting and writing overlap.
type spool struct {
	ctx           context.Context
	w             io.Writer
	filling, away *block
	used          int
	inFlight      chan error // the result of writing away, or nil
	err           error      // the first failure, which every later call repeats
}

func newSpool(ctx context.Context, w io.Writer) *spool {
	return &spool{ctx: ctx, w: w, filling: blockPool.Get().(*block), away: blockPool.Get().(*block)}
}

func (s *spool) reserve(size int) ([]byte, error) {
	if size > blockBytes-s.used {
		s.send()
	}
	if err := s.check(); err != nil {
		return nil, err
	}
	return s.filling[s.used : s.used+size], nil
}

func (s *spool) commit(size int) error {
	s.used += size
	return nil
}

// Write copies a short p, and writes a long one from where it is.
func (s *spool) Write(p []byte) (n int, err error) {
	if len(p) < blockBytes/2 {
		room, err := s.reserve(len(p))
		if err != nil {
			return 0, err
		}
		return len(p), s.commit(copy(room, p))
	}
	for err = s.flush(); err == nil && n < len(p); err = s.check() {
		var count int
		count, s.err = s.w.Write(p[n:][:min(len(p)-n, inPlaceBytes)])
		n += count
	}
	return n, err
}

func (s *spool) check() error {
	if s.err == nil {
		s.err = s.ctx.Err()
	}
	return s.err
}

// send starts to write what has been filled.
func (s *spool) send() {
	if s.wait(); s.err != nil || s.used == 0 {
		return
	}
	data, result := s.filling[:s.used], make(chan error, 1)
	s.filling, s.away, s.used, s.inFlight = s.away, s.filling, 0, result
	go func() {
		_, err := s.w.Write(data)
		result <- err
	}()
}

func (s *spool) wait() {
	if s.inFlight == nil {
		return
	}
	if err := <-s.inFlight; s.err == nil {
		s.err = err
	}
	s.inFlight = nil
}

func (s *spool) flush() error {
	if s.wait(); s.err == nil && s.used > 0 {
		_, s.err = s.w.Write(s.filling[:s.used])
		s.used = 0
	}
	return s.check()
}

// release ends the spool, and drops what has not been sent.
func (s *spool) release() {
	s.wait()
	blockPool.Put(s.filling)
	blockPool.Put(s.away)
	s.filling, s.away, s.err = nil, nil, io.ErrClosedPipe
}
