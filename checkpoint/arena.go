package checkpoint

import (
	"github.com/tensorbuf/tensorbuf/buffer"
	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/layout"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// An arena lends the tensors that one piece needs, and takes them all back at
// once. Pieces are alike, so after the first few it allocates nothing.
type arena struct {
	memory []byte
	used   int
}

func (a *arena) reset() { a.used = 0 }

// tensor returns a dense tensor with stale contents.
func (a *arena) tensor(dt dtype.DType, shape ...int) (*tensor.Tensor, error) {
	const cacheLine = 64
	n, err := layout.Count(shape)
	if err != nil {
		return nil, err
	}
	size, _ := dt.ByteSize(n)
	start := a.used
	a.used += ceilDiv(size, cacheLine) * cacheLine
	if a.used > len(a.memory) {
		// Earlier tensors keep the old memory alive for as long as they need it.
		b, err := buffer.New(dtype.U8, a.used+a.used/4)
		if err == nil {
			a.memory, err = b.Bytes()
		}
		if err != nil {
			return nil, err
		}
	}
	return tensor.FromBlob(dt, a.memory[start:start+size], shape...)
}

// cast returns a dense copy of t.
func (a *arena) cast(t *tensor.Tensor, dt dtype.DType, opts ...dtype.Option) (*tensor.Tensor, error) {
	dst, err := a.tensor(dt, t.Shape()...)
	if err != nil {
		return nil, err
	}
	return dst, tensor.Copy(dst, t, opts...)
}

// dense is cast for a tensor that may be dense and of dtype dt already.
func (a *arena) dense(t *tensor.Tensor, dt dtype.DType) (*tensor.Tensor, error) {
	if t.DType() == dt && t.IsContiguous() {
		return t, nil
	}
	return a.cast(t, dt)
}
