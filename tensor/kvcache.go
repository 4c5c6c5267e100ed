package tensor

import (
	"errors"
	"fmt"

	"github.com/tensorbuf/tensorbuf/dtype"
)

// ErrCacheFull reports a step that does not fit in what is left of a [KVCache].
var ErrCacheFull = errors.New("cache is full")

// KVCache is a tensor that grows along one axis, inside storage made beforehand,
// so that a step never moves those before it. Use one for keys and one for
// values. Calls that change it must not run at the same time as other calls.
type KVCache struct {
	storage      *Tensor
	axis, length int
}

// NewKVCache returns an empty cache that shares storage. The size of the axis
// there is its capacity, as in [batch, heads, capacity, features] with axis 2.
func NewKVCache(storage *Tensor, axis int) (*KVCache, error) {
	if err := storage.view().Check(); err != nil {
		return nil, err
	}
	axis, err := storage.layout().Axis(axis)
	if err != nil {
		return nil, err
	}
	if err := storage.view().CheckWritable(); err != nil {
		return nil, err
	}
	return &KVCache{storage: storage, axis: axis}, nil
}

// state lets a nil cache act as the zero value, whose storage is nil.
func (c *KVCache) state() KVCache {
	if c == nil {
		return KVCache{}
	}
	return *c
}

// Len returns the number of entries that the cache holds along its axis.
func (c *KVCache) Len() int { return c.state().length }

// Cap returns the most entries that the cache can hold.
func (c *KVCache) Cap() int { return max(c.state().storage.Dim(c.state().axis), 0) }

// View returns the entries so far, without copying. Later steps leave that view
// as it is, unless [KVCache.Truncate] has given its entries up.
func (c *KVCache) View() (*Tensor, error) { return c.filled(new(Tensor)) }

func (c *KVCache) filled(out *Tensor) (*Tensor, error) {
	s := c.state()
	return s.storage.narrow(out, s.axis, 0, s.length)
}

// Append casts step to the end of the cache. It has the shape of the storage, but
// any size along the axis. After an error, the cache holds what it did before.
func (c *KVCache) Append(step *Tensor, opts ...dtype.Option) error {
	s := c.state()
	if err := errors.Join(s.storage.view().Check(), step.view().Check()); err != nil {
		return err
	}
	for axis := range max(step.Rank(), s.storage.Rank()) {
		if step.Rank() != s.storage.Rank() || axis != s.axis && step.Dim(axis) != s.storage.Dim(axis) {
			return fmt.Errorf("%w: cannot append %s along axis %d of %s", ErrShape, step.view().Describe(), s.axis, s.storage.view().Describe())
		}
	}
	n := step.Dim(s.axis)
	if n > c.Cap()-s.length {
		return fmt.Errorf("%w: it holds %d of %d entries, and the step has %d", ErrCacheFull, s.length, c.Cap(), n)
	}
	slot, err := s.storage.Narrow(s.axis, s.length, n)
	if err != nil {
		return err
	}
	if err := Copy(slot, step, opts...); err != nil {
		return err
	}
	c.length += n
	return nil
}

// Truncate keeps only the first n entries: 0 to start a new sequence, or a few
// less than Len to drop rejected tokens. It touches no memory.
func (c *KVCache) Truncate(n int) error {
	if c.state().storage == nil {
		return ErrNil
	}
	if n < 0 || n > c.length {
		return fmt.Errorf("%w: cannot keep %d entries of a cache that holds %d", ErrIndex, n, c.length)
	}
	c.length = n
	return nil
}
