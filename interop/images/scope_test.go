package images_test

import (
	"bytes"
	"errors"
	"image"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/interop/images"
	"github.com/tensorbuf/tensorbuf/tensor"
)

func TestToTensorInAScope(t *testing.T) {
	black := image.NewRGBA(image.Rect(0, 0, 301, 203))
	for range 3 {
		opts := images.Options{Scope: tensor.NewScope()}
		result := tensor.Must(images.ToTensor(black, dtype.F16, opts))
		if data, _ := result.Bytes(); !bytes.Equal(data, make([]byte, 2*result.Len())) {
			t.Error("the result has stale bytes")
		}
		_ = tensor.Fill(result, -1) // The next round gets this memory.
		opts.Scope.Close()
		_, old := result.Bytes()
		if _, err := images.ToTensor(black, dtype.F16, opts); !errors.Is(err, tensor.ErrClosed) || !errors.Is(old, tensor.ErrClosed) {
			t.Errorf("after Close, a new call gave %v, and the old result %v", err, old)
		}
	}
}
