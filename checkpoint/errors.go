package checkpoint

import (
	"errors"
	"fmt"

	"github.com/tensorbuf/tensorbuf/tensor"
)

// The causes of failure, for errors.Is. A value that does not fit its new dtype
// gives dtype.ErrRange, and an output that exists fs.ErrExist.
var (
	// ErrUnknownLayout reports a quantized weight whose layout is not known, or that lacks a part.
	ErrUnknownLayout = errors.New("not in a known layout")
	// ErrAmbiguousLayout reports a weight that several layouts would store alike. [WithPacking] chooses.
	ErrAmbiguousLayout = errors.New("ambiguous layout")
	// ErrNoDType reports an entry that has no dtype here, such as an array of strings.
	ErrNoDType = errors.New("no dtype")
	// ErrLossy reports a cast with no scale that would lose most of a tensor.
	ErrLossy = errors.New("the cast would lose most of the values")
	// ErrUnquantizable reports a weight whose shape or values the layout cannot hold.
	ErrUnquantizable = errors.New("cannot quantize")
	// ErrNoLoader reports a model folder that Transformers would not load, or would misread.
	ErrNoLoader = errors.New("no loader would read the result")
	// ErrOption reports options that are out of range, or do not go together.
	ErrOption = errors.New("bad option")
)

// inTensor adds a tensor's name to an error, if there is one.
func inTensor(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("tensor %q: %w", name, err)
}

// firstError lets a run of calls on tensors be checked once, at its end. That is
// safe because a failed call returns nil, which makes the calls after it fail too.
type firstError struct{ err error }

func (f *firstError) get(t *tensor.Tensor, err error) *tensor.Tensor {
	f.check(err)
	return t
}

func (f *firstError) check(err error) {
	if f.err == nil {
		f.err = err
	}
}
