package tensor

import "fmt"

// checkUnset refuses to unmarshal into a tensor that has been made. Other code
// may share that tensor, and relies on its dtype and shape never changing.
func (t *Tensor) checkUnset() error {
	switch {
	case t == nil:
		return fmt.Errorf("%w: cannot unmarshal into a nil *Tensor", ErrNil)
	case !t.view().IsNil():
		return fmt.Errorf("%w: cannot unmarshal into %s; use a nil *Tensor field or a zero Tensor",
			ErrInitialized, t.view().Describe())
	}
	return nil
}
