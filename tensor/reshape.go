package tensor

import (
	"fmt"

	"github.com/tensorbuf/tensorbuf/internal/layout"
)

// Reshape returns t's elements, in row-major order, under another shape. One
// axis may be -1. The result is a view wherever NumPy's is, and otherwise a copy.
func (t *Tensor) Reshape(shape ...int) (*Tensor, error) {
	return t.reshape(new(Tensor), shape, true)
}

// View is [Tensor.Reshape], but fails with [ErrNoView] where that would copy.
func (t *Tensor) View(shape ...int) (*Tensor, error) {
	return t.reshape(new(Tensor), shape, false)
}

// Flatten is Reshape(-1).
func (t *Tensor) Flatten() (*Tensor, error) {
	return t.reshape(new(Tensor), []int{-1}, true)
}

func (t *Tensor) reshape(out *Tensor, shape []int, mayCopy bool) (*Tensor, error) {
	if err := out.share(t); err != nil {
		return nil, err
	}
	isView, err := out.layout().Reshape(t.layout(), shape)
	if err != nil || isView {
		return out.unless(err)
	}
	if !mayCopy {
		return nil, fmt.Errorf("%w: %s with strides %s needs a copy to take shape %s; call Reshape",
			ErrNoView, t.view().Describe(), layout.Format(t.layout().Strides()), layout.Format(shape))
	}
	var packed Tensor
	if _, err := t.cast(&packed, t.DType(), nil); err != nil {
		return nil, err
	}
	out.view().Share(packed.view())
	return out, nil
}
