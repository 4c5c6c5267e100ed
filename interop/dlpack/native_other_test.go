//go:build !(((linux && !android) || darwin || windows) && (amd64 || arm64))

package dlpack

import (
	"errors"
	"testing"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/tensor"
)

func TestUnsupportedPlatform(t *testing.T) {
	p := unsafe.Pointer(new(managedTensor))
	_, exportErr := Export(tensor.Scalar(1))
	_, _, importErr := Import(p)
	for _, err := range []error{exportErr, importErr, Delete(p)} {
		if !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("got %v, want ErrUnsupported", err)
		}
	}
}
